"""Commands that judge."""

from collections.abc import Sequence
from datetime import datetime, timedelta, tzinfo
from pathlib import Path
from typing import Annotated

import typer

from monitor.config import Method
from monitor.results import Report, worst_first
from monitor.words import date, minute, plural

from .by_hand import routine
from .ingest import read_sources
from .output import print_json, print_table, raise_for, say
from .session import AsJson, AsOf, ExitOnDrift, NoNotify, OnlyAgent, session_of

commands = typer.Typer()

MethodOption = Annotated[
    Method | None,
    typer.Option(help="auto: the calibrated test. rule: fixed thresholds. Default: as configured."),
]


@commands.command()
def weekly(
    context: typer.Context,
    as_of: AsOf = None,
    agent: OnlyAgent = None,
    method: MethodOption = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="For the digest. Default: the config's, or ./reports."),
    ] = None,
    no_notify: NoNotify = False,
    exit_on_drift: ExitOnDrift = False,
    as_json: AsJson = False,
) -> None:
    """Judge the latest window for drift. Record the reports, write the digest and notify."""
    session = session_of(context)
    config, end = session.config, session.as_of(as_of)
    with routine(session, end, notify=not no_notify) as run:
        judged, path = run.weekly(end, agent=agent, method=method, out=out)
    if as_json:
        print_json(
            {
                "asOf": end,
                "digest": str(path),
                "reports": judged.reports,
                "failures": judged.failures,
            }
        )
    else:
        _print_verdicts(judged.reports, end, config.zone)
        say("", f"Digest: {path}")
    raise_for(judged.failures, "judge")
    raise typer.Exit(1 if exit_on_drift and any(each.drifting for each in judged.reports) else 0)


@commands.command()
def backfill(context: typer.Context, method: MethodOption = None, as_json: AsJson = False) -> None:
    """Judge every past window of the schedule, in order. It never notifies."""
    from ..journal import journal
    from ..weekly import backfill

    session = session_of(context)
    zone, now = session.config.zone, session.now()
    read_sources(session)
    kept: list[Report] = []
    windows, last = 0, None
    with journal(session.store, "backfill", now, session.now) as entry:
        for judged in backfill(session.store, session.config, now, method=method):
            windows, last = windows + 1, judged.as_of
            entry.failures += judged.failures
            if as_json:
                kept += judged.reports
            elif judged.reports:
                say(f"{minute(judged.as_of, zone)}  {judged.summary}")
        entry.summary = f"{plural(windows, 'window')} judged"
    if as_json:
        print_json({"reports": kept, "failures": entry.failures})
    elif last is None:
        say("No window with a run in it has ended yet. `driftline weekly` judges up to now.")
    else:
        chosen = f" --method {method}" if method else ""
        as_of = minute(last, zone).removesuffix(" 00:00").replace(" ", "T")
        say("", f"For the newest digest: driftline weekly --as-of {as_of}{chosen} --no-notify")
    raise_for(entry.failures, "judge")


def _print_verdicts(reports: Sequence[Report], end: datetime, zone: tzinfo) -> None:
    if not reports:
        say(f"No agent has run in the eight weeks before {minute(end, zone)}.")
        say("`driftline ingest` adds runs; --as-of or `driftline backfill` judges older ones.")
        return
    print_table(
        ("agent", "version", "status", "what happened"),
        (
            (report.agent_name, report.prompt_version, report.status, report.message)
            for main in worst_first(reports)
            for report in (main, *main.other_versions)
        ),
    )
    newest = max(filter(None, (report.last_run_at for report in reports)), default=None)
    if newest and all(newest < report.window_start for report in reports):
        day_after = date(newest + timedelta(days=1), zone)
        say("", f"No agent ran in this window. For the last runs, add --as-of {day_after}.")
