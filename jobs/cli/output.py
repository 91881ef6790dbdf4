"""Printing. Text from logs is shown as text: it cannot move the cursor or forge a line."""

import sys
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal, get_args

import msgspec
import typer

from monitor.errors import InputError, JobError
from monitor.messages import Delivery
from monitor.results import Failure, Reason
from monitor.words import one_line, plural

Format = Annotated[Literal["text", "csv"], typer.Option("--format", help="csv: for a spreadsheet.")]

_STYLES = {
    "drift": "bold red",
    "failed": "bold red",
    "ok": "green",
    "done": "green",
    **dict.fromkeys(("no-trajectory", *get_args(Reason)), "yellow"),
}


def say(*lines: str) -> None:
    for line in lines or ("",):
        print(_encodable(one_line(line)))


def warn(line: str) -> None:
    print(one_line(line), file=sys.stderr)


def raise_for(failures: Sequence[Failure], verb: str) -> None:
    if failures:
        first, others = failures[0], len(failures) - 1
        more = f" (and {plural(others, 'more failure')})" if others else ""
        raise JobError(
            f"could not {verb} {first.agent_name}: {first.error}{more}; the rest is done"
        )


def warn_of_undelivered(failed: Sequence[Delivery]) -> None:
    for error in dict.fromkeys(each.error for each in failed):
        warn(f"warning: not sent, and kept for the next try: {error}")


def wants_csv(form: Format, as_json: bool) -> bool:
    if form == "csv" and as_json:
        raise InputError("give --json or --format csv, not both")
    return form == "csv"


def print_json(document: Any) -> None:
    write_bytes(msgspec.json.format(msgspec.json.encode(document)) + b"\n")


def write_bytes(data: bytes) -> None:
    """Data is UTF-8, whatever the terminal's encoding."""
    sys.stdout.buffer.write(data)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """The last column wraps on a terminal. In a pipe a row stays on one line."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, header_style="dim")
    for header in headers:
        table.add_column(header.upper(), overflow="fold", min_width=len(header))
    for row in rows:
        cells = ("-" if cell is None else _encodable(one_line(str(cell))) for cell in row)
        table.add_row(*(Text(cell, _STYLES.get(cell, "")) for cell in cells))
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def _encodable(text: str) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)
