"""A progress bar for the commands that take a while."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Give a function that shows a label and the share that is done, if stderr is a terminal."""
    if not sys.stderr.isatty():
        yield lambda label, share: None
        return

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        row = bar.add_task("", total=1)
        yield lambda label, share: bar.update(row, description=escape(label[-60:]), completed=share)
