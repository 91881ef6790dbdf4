"""Commands that judge."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from monitor.config.schedule import window_ending
from monitor.config.settings import Method
from monitor.model.results import Report, worst_first
from monitor.text.wording import date, listed, minute, plural

from .by_hand import empty_store, run_by_hand
from .ingest import read_sources
from .output import print_json, raise_for, say
from .session import AsJson, AsOf, ExitOnDrift, NoNotify, OnlyAgent, Session, session_of
from .tables import print_table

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
    end = session.as_of(as_of)
    with run_by_hand(session, end, notify=not no_notify, is_gate=exit_on_drift) as run:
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
        if judged.reports:
            _print_verdicts(session, judged.reports)
        if pointer := _where_the_runs_are(session, agent, end):
            say(*([""] if judged.reports else []), pointer)
        say("", f"Digest: {path}")
    raise_for(judged.failures, "judge")
    raise typer.Exit(1 if exit_on_drift and any(each.drifting for each in judged.reports) else 0)


@commands.command()
def backfill(context: typer.Context, method: MethodOption = None, as_json: AsJson = False) -> None:
    """Judge every past window, and show what the nights would have found. It never notifies."""
    from ..canary.weekly import backfill
    from ..schedule.job_log import journal
    from ..schedule.past_nights import past_nights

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
                drifting = listed([each.agent_name for each in judged.reports if each.drifting])
                say(f"{minute(judged.as_of, zone)}  {judged.summary}{drifting and ': '}{drifting}")
        nights = past_nights(session.store, session.config, now, entry.failures)
        entry.summary = f"{plural(windows, 'window')} judged"
    if nights and not as_json:
        say("", "The nights would have found:")
        rows = ((date(each.at, zone), each.agent_name, each.kind, each.message) for each in nights)
        print_table(("morning", "agent", "kind", "what happened"), rows)
    if as_json:
        print_json({"reports": kept, "nights": nights, "failures": entry.failures})
    elif last is None:
        say("No window with a run in it has ended yet. `driftline weekly` judges up to now.")
    else:
        chosen = f" --method {method}" if method else ""
        as_of = minute(last, zone).removesuffix(" 00:00").replace(" ", "T")
        say("", f"For the newest digest: driftline weekly --as-of {as_of}{chosen} --no-notify")
    raise_for(entry.failures, "judge")


def _print_verdicts(session: Session, reports: Sequence[Report]) -> None:
    from monitor.reports.acceptances import state_of
    from monitor.store.canary import baselines

    with session.store.read() as tx:
        accepted = baselines.accepted(tx, reports)
    print_table(
        ("agent", "version", "status", "what happened"),
        (
            (report.agent_name, report.prompt_version, state_of(report, accepted), report.message)
            for main in worst_first(reports)
            for report in (main, *main.other_versions)
        ),
    )


def _where_the_runs_are(session: Session, agent: str | None, end: datetime) -> str | None:
    """Say where the runs are, if the window holds none."""
    from monitor.store.runs import agents, runs

    config, zone = session.config, session.config.zone
    times: list[datetime] = []
    with session.store.read() as tx:
        names = [agent] if agent else agents.names(tx)
        for name in names:
            own = [each.last_run_at for each in runs.activity(tx, name, end)]
            if own and max(own) >= window_ending(end, config.canary_for(name).window, zone).start:
                return None
            times += own
    if not names:
        return f"Nothing was judged: {empty_store(session)}."
    if not times:
        return f"There is no run{f' of {agent}' if agent else ''} before {minute(end, zone)}."
    day_after = date(max(times) + timedelta(days=1), zone)
    return f"This window has no run. To judge the last ones, add --as-of {day_after}."
