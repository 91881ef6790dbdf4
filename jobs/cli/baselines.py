"""Commands for baselines."""

from datetime import tzinfo
from typing import Annotated

import typer

from monitor.model.versions import BASELINE_RUNS, BASELINE_SPAN, BaselineEntry
from monitor.reports.commands import undo as undo_command
from monitor.text.wording import minute, plural

from .output import print_json, say
from .session import Agent, AsJson, NoteText, session_of
from .tables import print_table

commands = typer.Typer(
    name="baseline", help="Show an agent's baselines, accept a change as normal, or undo that."
)


@commands.command()
def show(context: typer.Context, agent: Agent, as_json: AsJson = False) -> None:
    """Show the baseline of the newest report, and every stored one."""
    from monitor.store.canary import baselines, reports
    from monitor.store.runs import agents

    session = session_of(context)
    with session.store.read() as tx:
        agents.require(tx, agent)
        entries = baselines.entries(tx, agent)
        report = reports.newest(tx, reports.Filter(agent))
    if as_json:
        print_json(
            {
                "agentName": agent,
                "promptVersion": report and report.prompt_version,
                "baselineId": report and report.baseline_id,
                "baseline": report and report.baseline,
                "baselines": entries,
            }
        )
        return
    zone = session.config.zone
    if report and (used := report.baseline):
        say(
            f"The newest report compared {report.prompt_version} with "
            f"{plural(used.profile.runs, 'run')} from {minute(used.start, zone)} to "
            f"{minute(used.end, zone)}; the earliest is {report.baseline_id}."
        )
    if not entries:
        say(
            f"No baseline of {agent} is frozen yet. `driftline weekly` freezes one once a version "
            f"has {BASELINE_SPAN.days} days and {BASELINE_RUNS} runs before its window."
        )
        return
    say()
    print_table(
        ("version", "kind", "state", "from", "to", "runs", "note"),
        (_row(entry, zone) for entry in entries),
    )


def _row(entry: BaselineEntry, zone: tzinfo) -> tuple[object, ...]:
    accepted = entry.acceptance
    start = entry.start or (accepted and accepted.since)
    return (
        entry.prompt_version,
        "accepted" if accepted else "first",
        "frozen" if entry.frozen else "growing",
        start and minute(start, zone),
        entry.end and minute(entry.end, zone),
        entry.runs,
        accepted.note if accepted else "",
    )


@commands.command()
def accept(
    context: typer.Context,
    agent: Agent,
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Default: the onset, else the newest window's start."),
    ] = None,
    prompt_version: Annotated[
        str | None,
        typer.Option(metavar="VERSION", help="Default: the one that drifted, else the active one."),
    ] = None,
    note: NoteText = "",
    as_json: AsJson = False,
) -> None:
    """Say that a change is fine: the runs since it began become the baseline."""
    from ..canary import baselines

    session = session_of(context)
    entry = baselines.accept(
        session.store,
        agent,
        session.now(),
        since=session.time("--since", since),
        version=prompt_version,
        note=note,
    )
    if as_json:
        print_json({"agentName": agent, "baseline": entry})
    elif accepted := entry.acceptance:
        zone = session.config.zone
        say(
            f"The runs of {agent} on {entry.prompt_version} since {minute(accepted.since, zone)} "
            f"are its baseline for windows that end after {minute(accepted.applies_after, zone)}."
        )
        with session.store.read() as tx:
            for finding in baselines.unwell_tools(tx, agent):
                say(f"From the next audit on, this is normal too: {finding.message}")
        say(f"If that was a mistake: {undo_command(agent)}")


@commands.command()
def undo(
    context: typer.Context,
    agent: Agent,
    prompt_version: Annotated[
        str | None, typer.Option(metavar="VERSION", help="Default: that of the newest acceptance.")
    ] = None,
    note: NoteText = "",
    as_json: AsJson = False,
) -> None:
    """Take back the newest acceptance: the old baseline and the incident come back."""
    from ..canary.undo import undo_acceptance

    session = session_of(context)
    entry = undo_acceptance(
        session.store, session.config, agent, session.now(), version=prompt_version, note=note
    )
    if as_json:
        print_json({"agentName": agent, "baseline": entry})
    elif accepted := entry.acceptance:
        say(
            f"Undid the acceptance of {minute(accepted.accepted_at, session.config.zone)}. "
            f"{agent} on {entry.prompt_version} is compared with its earlier baseline again."
        )
