"""Tables for a terminal of any width, and for pipes."""

import sys
from collections.abc import Iterable, Sequence
from typing import get_args

from monitor.model.results import Reason

from .output import printable

_GAP = "  "
_NARROWEST = 30  # with less room, the last column goes on lines of its own
_STYLES = {
    "drift": "bold red",
    "failed": "bold red",
    "ok": "green",
    "done": "green",
    **dict.fromkeys(("no-trajectory", *get_args(Reason)), "yellow"),
}


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Only the last column wraps, so that ids and names can be copied. In a pipe nothing does."""
    from rich.console import Console
    from rich.text import Text

    table = [[Text(header.upper(), "dim") for header in headers]]
    for row in rows:
        texts = ("-" if cell is None else printable(str(cell)) for cell in row)
        table.append([Text(text, _STYLES.get(text, "")) for text in texts])
    *widths, last = (max(cell.cell_len for cell in column) for column in zip(*table, strict=True))

    console = Console(width=None if sys.stdout.isatty() else sys.maxsize, soft_wrap=True)
    margin = sum(width + len(_GAP) for width in widths)
    if goes_below := console.width - margin < min(last, _NARROWEST):
        margin = len(_GAP)
    room = max(1, min(last, console.width - margin))

    with console.capture() as captured:
        for *cells, end in table:
            for cell, width in zip(cells, widths, strict=True):
                cell.align("left", width)
            lines = list(end.wrap(console, room)) if end else []
            beside = lines.pop(0) if lines and not goes_below else Text()
            console.print(Text(_GAP).join([*cells, beside]))
            for line in lines:
                console.print(Text(" " * margin) + line)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))
