"""The command that writes the history pages as static files."""

from pathlib import Path
from typing import Annotated

import typer

from monitor.text.wording import plural

from .output import print_json, say
from .session import AsJson, session_of

commands = typer.Typer()


@commands.command()
def site(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="DIR", show_default=False)],
    as_json: AsJson = False,
) -> None:
    """Write the history pages as static files. Open them from disk, or put them on any web host."""
    from ..web.backend import Backend
    from ..web.site import write_site

    session = session_of(context)
    written = write_site(Backend(session.store, session.config, session.now), folder.expanduser())
    if as_json:
        print_json(written)
    else:
        say(f"Wrote {plural(written.files, 'file')}. Open {written.index}")
