"""What the nights would have told, had driftline been watching while old logs were written."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import takewhile

from monitor.config.schedule import Window, day_of, slots_after
from monitor.config.settings import EARLY_WINDOW, Config
from monitor.detectors import silence
from monitor.detectors.tool_health.rises import PAST
from monitor.model.findings import TOOL_KINDS
from monitor.model.records import Value
from monitor.model.results import Failure, Report
from monitor.store import Store, Transaction
from monitor.store.audits import daily, findings
from monitor.store.canary import reports
from monitor.store.runs import agents, runs
from monitor.text.times import EPOCH
from monitor.text.wording import date

from ..alerts.night_incidents import NEW_SILENCE
from ..audits.daily import describe
from ..audits.nightly import audit
from ..canary.agent_report import judge_early
from .job_log import isolated

_PATTERNS = ("search-empty", "search-irrelevant")  # their first instance is no finding yet


class Morning(Value, frozen=True):
    """One thing that a night would have found."""

    at: datetime  # the midnight before its audit
    agent_name: str
    kind: str  # a finding's, `drift` or `quiet`
    message: str


def past_nights(
    store: Store, config: Config, now: datetime, failures: list[Failure]
) -> list[Morning]:
    """Audit the stored runs and list the news, oldest first. It moves no incident."""
    with store.read() as tx:
        names = [name for name in agents.names(tx) if config.agent(name).enabled]
        last = [each.last_run_at for name in names for each in runs.activity(tx, name, now)]
    if not last:
        return []
    end = min(now, day_of(max(last), config.zone).end)
    failures += audit(store, config, end, now, is_rehearsal=True).failures
    found: list[Morning] = []
    for agent in names:
        with isolated(agent, failures):
            with store.read() as tx:
                found += _audited(tx, config, agent, end)
                early = list(_first_early_reports(tx, config, agent, end))
            with store.write() as tx:
                for report in early:
                    reports.save_early(tx, report)
            found += (Morning(each.window_end, agent, "drift", each.message) for each in early)
    return sorted(found, key=lambda each: (each.at, each.agent_name))


def _audited(tx: Transaction, config: Config, agent: str, end: datetime) -> Iterator[Morning]:
    zone, days = config.zone, daily.days(tx, agent, Window(EPOCH, end))
    for episode in daily.standing(tx, agent).episodes:
        if finding := describe(tx, config, agent, episode, days):
            yield Morning(day_of(episode.found, zone).end, agent, finding.kind, finding.message)
    for each in findings.find(tx, findings.Filter(agent)):
        if each.kind not in TOOL_KINDS:
            known_by = each.last_seen if each.kind in _PATTERNS else each.first_seen
            yield Morning(day_of(known_by, zone).end, agent, each.kind, each.message)
    for place, day in enumerate(days):
        back_at = next((d.start + timedelta(hours=d.hours[0]) for d in days[place + 1 :]), end)
        past = [each for each in days[: place + 1] if each.start > day.start - PAST]
        until = min(back_at, day.start + NEW_SILENCE)
        nights = takewhile(until.__ge__, slots_after(config.schedule.nightly, zone, day.start))
        if at := next((at for at in nights if silence.is_unusual(past, at, zone)), None):
            message = f"Quiet: no run after {date(day.start, zone)}."
            yield Morning(day_of(at, zone).start, agent, "quiet", message)


def _first_early_reports(
    tx: Transaction, config: Config, agent: str, end: datetime
) -> Iterator[Report]:
    """Look early only where a weekly report first showed drift: every night would take too long."""
    where = reports.Filter(agent, status="drift", until=end, configured=True)
    drifted = reports.find(tx, where, brief=True)
    ends = {report.window_end for report in drifted}
    for report in (each for each in drifted if each.window_start not in ends):
        nights = _midnights(Window(report.window_start - EARLY_WINDOW, report.window_end), config)
        yield from next(filter(None, (judge_early(tx, config, agent, at) for at in nights)), ())


def _midnights(span: Window, config: Config) -> Iterator[datetime]:
    """Yield those after the span's start, up to and with its end."""
    at = span.start
    while (at := day_of(at, config.zone).end) <= span.end:
        yield at
