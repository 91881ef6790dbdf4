"""Commands for prompt versions."""

from pathlib import Path
from typing import Annotated

import typer

from monitor.errors import InputError
from monitor.text.encoding import decode_file
from monitor.text.wording import minute

from .output import print_json, say
from .session import Agent, AsJson, session_of
from .tables import print_table

commands = typer.Typer(name="versions", help="List, declare and activate prompt versions.")

Version = Annotated[str, typer.Argument(metavar="VERSION", show_default=False)]
At = Annotated[str | None, typer.Option(metavar="TIME", help="Default: now.")]


@commands.command("list")
def list_versions(
    context: typer.Context,
    agent: Annotated[str | None, typer.Argument(metavar="AGENT", show_default=False)] = None,
    as_json: AsJson = False,
) -> None:
    """List the versions of one agent, or of all."""
    from monitor.store.runs import agents

    from ..status.overview import versions_of

    session = session_of(context)
    with session.store.read() as tx:
        names = [agent] if agent else agents.names(tx)
        found = [each for name in names for each in versions_of(tx, name, session.now())]
    if as_json:
        print_json({"versions": found})
        return
    if not found:
        say("No version is known yet. They come with the runs: `driftline ingest FILE`.")
        return
    zone = session.config.zone
    print_table(
        ("agent", "version", "active", "runs", "first run", "last run", "reason"),
        (
            (
                each.agent_name,
                each.version,
                "yes" if each.active else "",
                each.runs,
                each.first_run_at and minute(each.first_run_at, zone),
                each.last_run_at and minute(each.last_run_at, zone),
                each.change_reason or "",
            )
            for each in found
        ),
    )


@commands.command()
def add(
    context: typer.Context,
    agent: Agent,
    version: Version,
    prompt_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The prompt's text.")
    ] = None,
    parent: Annotated[
        str | None, typer.Option(metavar="VERSION", help="The version that it came from.")
    ] = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Why it changed.")] = None,
    activate: Annotated[bool, typer.Option("--activate", help="Make it the active one.")] = False,
    at: At = None,
    as_json: AsJson = False,
) -> None:
    """Declare a version, or add to what is known of one."""
    session = session_of(context)
    record = {
        "type": "promptVersion",
        "agentName": agent,
        "version": version,
        "createdAt": session.time("--at", at) or session.now(),
        "promptText": _read_prompt(prompt_file) if prompt_file else None,
        "parentVersion": parent,
        "changeReason": reason,
        "active": activate,
    }
    session.store.add(record)
    if as_json:
        print_json(record)
    else:
        say(f"Recorded {version} of {agent}{', now active' if activate else ''}.")


def _read_prompt(path: Path) -> str:
    try:
        return decode_file(path.read_bytes()).replace("\r\n", "\n")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None


@commands.command()
def activate(
    context: typer.Context, agent: Agent, version: Version, at: At = None, as_json: AsJson = False
) -> None:
    """Say which version the agent's reports are about."""
    from monitor.store.runs import versions

    session = session_of(context)
    time = session.time("--at", at) or session.now()
    with session.store.write() as tx:
        versions.activate(tx, agent, version, time)
    if as_json:
        print_json({"agentName": agent, "version": version, "activatedAt": time})
    else:
        say(f"{version} of {agent} is active from {minute(time, session.config.zone)}.")
