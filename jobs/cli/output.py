"""Printing. Text from logs is shown as text: it cannot move the cursor or forge a line."""

import sys
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import msgspec
import typer

from monitor.errors import InputError, JobError
from monitor.model.messages import Delivery
from monitor.model.results import Failure
from monitor.text.wording import one_line, plural

Format = Annotated[Literal["text", "csv"], typer.Option("--format", help="csv: for a spreadsheet.")]


def say(*lines: str) -> None:
    for line in lines or ("",):
        print(printable(line))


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
    for refused, error in dict.fromkeys((each.refused, each.error) for each in failed):
        kept = "until `driftline notify retry`" if refused else "for the next try"
        warn(f"warning: not sent, and kept {kept}: {error}")


def wants_csv(form: Format, as_json: bool) -> bool:
    if form == "csv" and as_json:
        raise InputError("give --json or --format csv, not both")
    return form == "csv"


def print_json(document: Any) -> None:
    write_bytes(msgspec.json.format(msgspec.json.encode(document)) + b"\n")


def write_bytes(data: bytes) -> None:
    """Data is UTF-8, whatever the terminal's encoding."""
    sys.stdout.buffer.write(data)


def printable(text: str) -> str:
    """On one line, and in the terminal's encoding."""
    encoding = sys.stdout.encoding or "utf-8"
    return one_line(text).encode(encoding, "backslashreplace").decode(encoding)
