"""Commands that show the history pages: served, or as static files."""

import os
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer
from msgspec.structs import replace

from monitor.text.wording import plural

from .output import print_json, say, warn
from .session import AsJson, session_of
from .unattended import stop_signal

commands = typer.Typer()

_SHORTEST_SAFE_TOKEN = 16


@commands.command()
def serve(
    context: typer.Context,
    host: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Default: 127.0.0.1. Beyond loopback, set a token."),
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="N", help="Default: 8321. 0 takes a free one."),
    ] = None,
    with_scheduler: Annotated[
        bool, typer.Option("--with-scheduler", help="Also run the schedule, in this process.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Serve the history pages and the API until SIGTERM or Ctrl-C."""
    from ..schedule.loop import ticking
    from ..web.app import create_app
    from ..web.backend import Backend
    from ..web.server import listen, serving, url_of

    session = session_of(context)
    settings = session.config.serve
    settings = replace(
        settings,
        host=host or settings.host,
        port=settings.port if port is None else port,
        token=os.environ.get("DRIFTLINE_TOKEN", "").strip() or settings.token.strip(),
    )
    config = replace(session.config, serve=settings)
    with listen(settings) as listener:
        if 0 < len(settings.token) < _SHORTEST_SAFE_TOKEN:
            warn("warning: the token is short enough to guess; `openssl rand -hex 32` makes one")
        app = create_app(Backend(session.store, config, session.now))
        session.log_everything()
        stop = stop_signal()
        schedule = (
            ticking(session.store, config, session.now, session.config_file)
            if with_scheduler
            else nullcontext()
        )
        url = url_of(listener) + urlsplit(config.base_url).path.rstrip("/")
        with serving(app, listener), schedule:
            if as_json:
                print_json({"url": url})
            else:
                say(f"Serving on {url} (Ctrl-C stops it)")
            sys.stdout.flush()
            stop.wait()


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
