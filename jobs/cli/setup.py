"""Commands for getting started."""

from importlib.resources import files

import typer

from monitor.errors import InputError

from .output import print_json, say
from .session import DEFAULT_CONFIG, AsJson, session_of

commands = typer.Typer()


@commands.command()
def init(context: typer.Context, as_json: AsJson = False) -> None:
    """Write a starter config, and create the store if there is none."""
    from ..atomic_write import write_file

    session = session_of(context)
    path = session.config_path or DEFAULT_CONFIG
    if path.exists():
        raise InputError(f"{path} exists already; edit it, or name another with --config")
    write_file(path, files("monitor.templates").joinpath("starter.toml").read_bytes())
    database = session.store.location
    if as_json:
        print_json({"config": str(path), "database": database})
    else:
        say(
            f"Wrote {path}. The store is {database}.",
            "Next: name your logs in it under [[sources]], and say where to send alerts.",
            "Then check with `driftline doctor`, and call `driftline tick` from cron.",
        )
