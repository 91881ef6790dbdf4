"""Commands that show past reports."""

from itertools import islice
from typing import Annotated

import typer

from monitor.errors import InputError
from monitor.model.results import Status
from monitor.text.times import TICK
from monitor.text.wording import date

from .output import Format, print_json, say, wants_csv, write_bytes
from .session import AsJson, AsOf, OnlyAgent, session_of
from .tables import print_table

commands = typer.Typer(name="reports", help="List past reports, or show one.")

_SHOWN_REPORTS = 100


@commands.command("list")
def list_reports(
    context: typer.Context,
    agent: OnlyAgent = None,
    status: Annotated[Status | None, typer.Option(help="Only this status.")] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only windows that end then or later.")
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, max=10**9, metavar="N", help="Default: 100; as JSON or CSV, all."),
    ] = None,
    early: Annotated[
        bool, typer.Option("--early", help="Those of the early looks instead.")
    ] = False,
    form: Format = "text",
    as_json: AsJson = False,
) -> None:
    """List reports, newest first."""
    from monitor.reports import spreadsheet
    from monitor.reports.acceptances import state_of
    from monitor.store.canary import baselines, reports
    from monitor.store.runs import agents

    session = session_of(context)
    start = session.time("--since", since)
    where = reports.Filter(agent, status, after=start - TICK if start else None)
    as_csv = wants_csv(form, as_json)
    limit = limit or (None if as_json or as_csv else _SHOWN_REPORTS)
    with session.store.read() as tx:
        if agent is not None:
            agents.require(tx, agent)
        if as_csv:
            every = reports.early(tx, where) if early else reports.each(tx, where)
            write_bytes(spreadsheet.of_reports(islice(every, limit)))
            return
        found = (
            reports.early(tx, where)[:limit]
            if early
            else reports.find(tx, where, brief=not as_json, limit=limit)
        )
        accepted = baselines.accepted(tx, found)
    if as_json:
        print_json({"reports": found})
        return
    if not found:
        say("No report matches. `driftline weekly` and `driftline backfill` make them.")
        return
    zone = session.config.zone
    print_table(
        ("id", "window end", "agent", "version", "method", "status", "what happened"),
        (
            (
                r.id,
                date(r.window_end, zone),
                r.agent_name,
                r.prompt_version,
                r.method,
                state_of(r, accepted),
                r.message,
            )
            for main in found
            for r in (main, *main.other_versions)
        ),
    )
    if len(found) == limit:
        say("", f"These are the newest {limit}; --limit shows more.")


@commands.command("show")
def show_report(
    context: typer.Context,
    which: Annotated[str, typer.Argument(metavar="AGENT|ID", show_default=False)],
    as_of: AsOf = None,
    as_json: AsJson = False,
) -> None:
    """Show one report: an agent's newest, or the one with this id."""
    from monitor.reports.text import report_lines
    from monitor.store.canary import baselines, reports
    from monitor.store.runs import agents

    session = session_of(context)
    with session.store.read() as tx:
        report = reports.get(tx, which)
        if report is None:
            agents.require(tx, which)
            report = reports.newest(tx, reports.Filter(which, until=session.time("--as-of", as_of)))
        if report is None:
            raise InputError(
                f"{which} has no report yet; run `driftline weekly` or `driftline backfill`"
            )
        accepted = baselines.accepted(tx, [report])
        verdict = None if report.result else reports.verdict_before(tx, report)
    if as_json:
        print_json(report)
        return
    for number, each in enumerate((report, *report.other_versions)):
        if number:
            say()
        say(*report_lines(each, accepted, session.config.zone))
    if verdict:
        said = f"{verdict.condition}, on {date(verdict.window_end, session.config.zone)}"
        say("", f"Its last verdict was {said}: driftline reports show {verdict.id}")
