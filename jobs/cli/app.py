"""The `driftline` command: its global options, and its table of commands."""

import os
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

import monitor

from .logs import LogFormat
from .session import Session

_MODULES = (
    "setup",
    "notify",
    "demo",
    "ingest",
    "runs",
    "canary",
    "audits",
    "schemas",
    "status",
    "reports",
    "compare",
    "calibrate",
    "probes",
    "versions",
    "baselines",
    "incidents",
    "unattended",
    "serve",
    "database",
)

app = typer.Typer(
    help="Notice when an AI agent changes how it works. New here? Try `driftline demo`.",
    epilog="The options above go before the command: driftline --db other.db status",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for module in _MODULES:
    app.add_typer(import_module(f"{__package__}.{module}").commands)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"driftline {monitor.__version__}")
        raise typer.Exit


@app.callback()
def _start(
    context: typer.Context,
    config: Annotated[
        Path | None,
        typer.Option(
            envvar="DRIFTLINE_CONFIG", metavar="FILE", help="Default: ./driftline.toml, if any."
        ),
    ] = None,
    db: Annotated[
        str | None,
        typer.Option(
            envvar="DRIFTLINE_DB", metavar="URL|PATH", help="Overrules the config's database."
        ),
    ] = None,
    log_format: Annotated[
        LogFormat | None,
        typer.Option(envvar="DRIFTLINE_LOG_FORMAT", help="Log what the jobs do, on stderr."),
    ] = None,
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    context.obj = session = Session(config, db, os.environ, log_format)
    context.call_on_close(session.close)


@cache
def command_line() -> Any:
    """Build the commands from their signatures, once for a program that runs many."""
    return typer.main.get_command(app)
