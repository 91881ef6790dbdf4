"""Commands that show the stored runs, and the lines that were rejected."""

import typer

from .output import print_json, say, write_bytes
from .session import AsJson, Limit, OnlyAgent, session_of
from .tables import print_table

commands = typer.Typer(name="runs", help="Export the stored runs, or see what was rejected.")


@commands.command()
def export(context: typer.Context, agent: OnlyAgent = None, as_json: AsJson = False) -> None:
    """Print every stored run as native JSON Lines, oldest first."""
    from monitor.store.runs import agents, runs

    with session_of(context).store.read() as tx:
        if agent is not None:
            agents.require(tx, agent)
        if not as_json:
            for line in runs.export(tx, agent):
                write_bytes(f"{line}\n".encode())
            return
        write_bytes(b'{"runs": [')
        for number, line in enumerate(runs.export(tx, agent)):
            write_bytes(f"{',' if number else ''}\n{line}".encode())
        write_bytes(b"\n]}\n")


@commands.command()
def rejected(context: typer.Context, limit: Limit = 100, as_json: AsJson = False) -> None:
    """List the lines that could not be read, newest first. --json has their text."""
    from monitor.store.runs import rejections

    with session_of(context).store.read() as tx:
        found = rejections.newest(tx, limit)
    if as_json:
        print_json({"rejected": found})
    elif found:
        print_table(("file", "line", "cause"), ((r.source, r.line, r.cause) for r in found))
    else:
        say("Nothing was rejected.")
