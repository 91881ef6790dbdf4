"""Commands for the audits."""

from collections.abc import Sequence
from datetime import tzinfo
from typing import Annotated

import typer

from monitor.model.findings import Coverage, Finding
from monitor.text.times import EPOCH
from monitor.text.wording import minute, plural

from .by_hand import run_by_hand
from .output import Format, print_json, raise_for, say, wants_csv, write_bytes
from .session import AsJson, AsOf, ClosedToo, NoNotify, OnlyAgent, session_of

commands = typer.Typer()
finding_commands = typer.Typer(help="List what the audits found.")
commands.add_typer(finding_commands, name="findings")


@commands.command()
def nightly(
    context: typer.Context,
    as_of: AsOf = None,
    no_notify: NoNotify = False,
    exit_on_findings: Annotated[
        bool, typer.Option("--exit-on-findings", help="Exit with 1 if a finding is open.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Audit tools, rules, memory and search, and look early for drift.

    Finds tools that broke, whatever the prompt version; broken rules; agents that stopped; memory
    anchoring; search collapse; and schemas that broke their callers.
    """
    from monitor.store.audits import findings

    session = session_of(context)
    end = session.as_of(as_of)
    with run_by_hand(session, end, notify=not no_notify, is_gate=exit_on_findings) as run:
        audited = run.nightly(end)
    if as_json:
        print_json(audited)
    else:
        with session.store.read() as tx:
            closed = findings.count(tx, findings.Filter(status="closed"))
        _print_coverage("New since the last audit", audited.audited)
        _print_findings(audited.findings, closed, session.config.zone)
        for report in audited.early_reports:
            say(
                "",
                f"{report.agent_name} drifts: {report.message}",
                f"  driftline reports show {report.id}",
            )
    raise_for(audited.failures, "audit")
    raise typer.Exit(1 if exit_on_findings and audited.findings else 0)


@finding_commands.command("list")
def list_findings(
    context: typer.Context,
    agent: OnlyAgent = None,
    closed_too: ClosedToo = False,
    form: Format = "text",
    as_json: AsJson = False,
) -> None:
    """List the open findings, most recently seen first."""
    from monitor.reports import spreadsheet
    from monitor.store.audits import findings
    from monitor.store.runs import agents

    session = session_of(context)
    with session.store.read() as tx:
        if agent is not None:
            agents.require(tx, agent)
        found = findings.find(tx, findings.Filter(agent, None if closed_too else "open"))
        hidden = 0 if closed_too else findings.count(tx, findings.Filter(agent, "closed"))
        seen = findings.coverage_since(tx, EPOCH, session.now())
    if wants_csv(form, as_json):
        write_bytes(spreadsheet.of_findings(found))
    elif as_json:
        print_json({"findings": found})
    elif seen is None and not found:
        say("Nothing has been audited yet; run `driftline nightly`.")
    else:
        _print_coverage("Audited so far, for all agents", seen or Coverage())
        _print_findings(found, hidden, session.config.zone)


def _print_coverage(heading: str, seen: Coverage) -> None:
    from monitor.reports.finding_text import coverage_lines

    say(heading, *(f"  {line}" for line in coverage_lines(seen)), "")


def _print_findings(found: Sequence[Finding], hidden: int, zone: tzinfo) -> None:
    for finding in found:
        seen = f"{minute(finding.first_seen, zone)} to {minute(finding.last_seen, zone)}"
        state = finding.closed_because or ("open" if finding.alerts else "open, no alert")
        say(f"{finding.agent_name}: {finding.message}", f"  {finding.kind}, {state}, seen {seen}")
        for text in finding.coincided:
            say(f"  coincided: {text}")
        for example in finding.examples:
            if where := example.run_id or example.session_id:
                say(f"  in {where}: {example.detail}")
        say(f"  {finding.advice}", "")
    if not found:
        say("No finding is open.")
    if hidden:
        say(f"{plural(hidden, 'finding')} closed; see `driftline findings list --all`.")
