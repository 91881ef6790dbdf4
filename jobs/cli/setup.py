"""Commands that start and check a set-up."""

from importlib.resources import files

import typer

from monitor.errors import InputError
from monitor.text.wording import plural

from .output import print_json, say, warn
from .session import DEFAULT_CONFIG, AsJson, session_of
from .tables import print_table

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


@commands.command()
def doctor(context: typer.Context, as_json: AsJson = False) -> None:
    """Check the config, store, sources and mail login. Sends nothing."""
    from ..status.doctor import examine

    session = session_of(context)
    file = session.config_file
    found = examine(file, lambda: session.config, lambda: session.store, session.now())
    failed = [check for check in found.checks if check.status == "failed"]
    if as_json:
        print_json({"ok": not failed, "checks": found.checks, "nextDue": found.next_due})
    else:
        rows = ((check.name, check.status, check.message) for check in found.checks)
        print_table(("check", "status", "message"), rows)
    if failed:
        more = f" (and {plural(len(failed) - 1, 'more failure')})" if failed[1:] else ""
        warn(f"error: {failed[0].message}{more}")
        raise typer.Exit(found.exit_code)
