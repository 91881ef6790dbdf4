"""Commands for incidents."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

import typer

from monitor.errors import InputError
from monitor.model.incidents import Incident
from monitor.text.times import parse_duration
from monitor.text.wording import minute

from .output import print_json, say, warn
from .session import AsJson, AsOf, ClosedToo, NoteText, OnlyAgent, Session, session_of
from .tables import print_table

commands = typer.Typer(name="incidents", help="List, acknowledge and silence incidents.")

Which = Annotated[
    str, typer.Argument(metavar="ID|AGENT", help="An agent stands for all of its open incidents.")
]


@commands.command("list")
def list_incidents(
    context: typer.Context,
    agent: OnlyAgent = None,
    closed_too: ClosedToo = False,
    as_json: AsJson = False,
) -> None:
    """List the open incidents, newest first."""
    from monitor.store.alerts import incidents
    from monitor.store.runs import agents

    session = session_of(context)
    with session.store.read() as tx:
        if agent is not None:
            agents.require(tx, agent)
        found = incidents.find(tx, incidents.Filter(agent, None if closed_too else "open"))
    _show(session, found, session.now(), as_json)


@commands.command()
def ack(context: typer.Context, which: Which, note: NoteText = "", as_json: AsJson = False) -> None:
    """Say that someone is on it. The digest still shows it, as acknowledged."""
    from ..alerts.incidents import acknowledge

    session = session_of(context)
    with session.store.write() as tx:
        changed = acknowledge(tx, which, session.now(), note)
    _show(session, changed, session.now(), as_json)


@commands.command()
def silence(
    context: typer.Context,
    which: Which,
    length: Annotated[
        str | None, typer.Option("--for", metavar="LENGTH", help="Such as 12h or 2w. Default: 7d.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Instead of --for.")] = None,
    note: NoteText = "",
    as_of: AsOf = None,
    as_json: AsJson = False,
) -> None:
    """Send nothing about it for a while, also if it ends and comes back."""
    from ..alerts.incidents import silence

    if length and until:
        raise InputError("give --for or --until, not both")
    session = session_of(context)
    now = session.as_of(as_of)
    end = session.time("--until", until) or now + parse_duration(length or "7d")
    if end < now:
        warn(f"warning: --until {until} is in the past, so nothing is silenced now")
    with session.store.write() as tx:
        changed = silence(tx, which, now, end, note)
    _show(session, changed, now, as_json)


@commands.command()
def unsilence(
    context: typer.Context, which: Which, note: NoteText = "", as_json: AsJson = False
) -> None:
    """Lift a silence before its time."""
    from ..alerts.incidents import unsilence

    session = session_of(context)
    with session.store.write() as tx:
        changed = unsilence(tx, which, session.now(), note)
    _show(session, changed, session.now(), as_json)


def _show(session: Session, found: Sequence[Incident], now: datetime, as_json: bool) -> None:
    zone = session.config.zone

    def state(incident: Incident) -> str:
        if incident.status == "open" and incident.silenced_until and incident.is_silenced(now):
            return f"silenced until {minute(incident.silenced_until, zone)}"
        return incident.ending or ("acknowledged" if incident.acknowledged else "open")

    if as_json:
        print_json({"incidents": found})
    elif found:
        print_table(
            ("id", "opened", "agent", "kind", "state", "what happened"),
            (
                (i.id, minute(i.opened_at, zone), i.agent_name, i.kind, state(i), i.message)
                for i in found
            ),
        )
    else:
        say("No incident is open.")
