"""The weekly canary: judges the agents in one window, and records what follows from that."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime, timedelta, tzinfo
from itertools import takewhile

from monitor.config.schedule import Window, end_as_judged, window_ending, window_ends_after
from monitor.config.settings import Config, Method
from monitor.detectors.shared_causes import with_shared_causes
from monitor.errors import InputError
from monitor.intake import corrections
from monitor.model.results import Failure, Judged, Report
from monitor.store import Store, Transaction
from monitor.store.canary import browsing, reports
from monitor.store.retention import horizon
from monitor.store.runs import agents, runs
from monitor.store.schedule import slots
from monitor.store.schedule.slots import Slot
from monitor.text.times import TICK

from ..alerts import digest, incidents
from ..alerts.enqueue import announce_digest, announce_incidents
from ..environments import choose_environments
from ..recount import recount, renamed
from ..schedule.job_log import isolated
from .agent_report import judge_agent
from .recovery import unproven_recoveries
from .version_history import VersionHistory, read_history


def weekly(
    store: Store,
    config: Config,
    as_of: datetime,
    *,
    agent: str | None = None,
    method: Method | None = None,
    notify_at: datetime | None = None,
    slot: Slot | None = None,
    now: datetime | None = None,
) -> Judged:
    """Judge a window, record its reports and incidents together, then post the messages.

    An agent that is asked for by name is judged even if it is disabled or long quiet. Without
    `notify_at`, the time that messages bear, no one is told. A report on a window that ends after
    `now` was made with a mistaken as-of time, and does not count as newer than these; nor does such
    a window show that an agent has been quiet for weeks.
    """
    with store.read() as tx:
        is_pruned = bool(
            _reports_of_pruned(tx, config, [agent] if agent else agents.names(tx), as_of, method)
        )
    judged = _judge(store, config, as_of, [agent] if agent else None, method, by_name=bool(agent))
    if is_pruned and not (judged.reports or judged.failures):
        raise InputError(
            "that window's runs have been pruned, and it has no such report; "
            "`driftline reports list` shows the windows that have"
        )
    is_whole = (
        agent is None and not is_pruned and all(report.configured for report in judged.reports)
    )
    unproven = unproven_recoveries(store, config, judged.reports)
    with store.write() as tx:
        newest = reports.newest_window_ends(tx, now and max(now, as_of))
        is_newest = all(end <= as_of for end in newest.values())
        reports.save(tx, judged.reports)
        incidents.follow_reports(tx, config, judged.reports, newest, unproven)
        if is_whole:
            seen = {each.agent_name for each in judged.reports + judged.failures}
            if now and as_of > now:
                seen.update(name for name in agents.names(tx) if config.agent(name).enabled)
            incidents.retire_all_but(tx, seen, as_of, newest)
    if notify_at and any(report.configured for report in judged.reports):
        announce_incidents(store, config, notify_at)
    if is_whole and (is_newest or slot):
        digest.keep(store, config, judged, notify_at or as_of)
        if notify_at:
            announce_digest(store, config, judged, notify_at)
    if slot:  # last, so that a slot that was cut short before its digest is still due
        with store.write() as tx:
            slots.claim(tx, slot)
    return judged


def judge_again(
    store: Store, config: Config, as_of: datetime, late: Collection[str], now: datetime
) -> Judged:
    """Judge the agents that got late runs. The outcome is that of the whole window.

    Where someone has judged a later window by hand, that is the one that moves the incidents.
    """
    enabled = [name for name in sorted(late) if config.agent(name).enabled]
    with store.read() as tx:
        newest = reports.newest_window_ends(tx, now)
    later = {name: newest[name] for name in enabled if newest.get(name, as_of) > as_of}
    windows = [_judge(store, config, as_of, enabled, None)]
    for end in sorted(set(later.values())):
        windows.append(_judge(store, config, end, [n for n in later if later[n] == end], None))
    unproven = unproven_recoveries(store, config, (r for each in windows for r in each.reports))
    with store.write() as tx:
        for judged in windows:
            reports.save(tx, judged.reports)
            incidents.follow_reports(tx, config, judged.reports, newest, unproven)
        failures = tuple(failure for judged in windows for failure in judged.failures)
        return Judged(as_of, tuple(reports.of_window(tx, as_of)), failures)


def backfill(
    store: Store, config: Config, now: datetime, *, method: Method | None = None
) -> Iterator[Judged]:
    """Judge, in order, each ended window of the schedule from the first run to the last."""
    choose_environments(store, config)
    with store.read() as tx:
        # A window keeps the end that it got in another time zone, up to a day later.
        until = now + timedelta(days=1)
        histories = {agent: read_history(tx, agent, until) for agent in agents.names(tx)}
        starts = [
            runs.start_after_strays(tx, agent, Window(history.lives[0].first_run_at, until))
            for agent, history in histories.items()
            if history.lives
        ]
    if not starts:
        return
    first = min(starts)
    last = max(each.last_run_at for history in histories.values() for each in history.lives)
    ends = window_ends_after(config.schedule.weekly, config.zone, first)
    for scheduled in takewhile(lambda end: end <= now, ends):
        with store.read() as tx:
            as_of = end_as_stored(tx, scheduled, config.zone)
        judged = _judge(store, config, as_of, None, method, histories=histories)
        with store.write() as tx:
            reports.save(tx, judged.reports)
        yield judged
        if as_of > last:
            return


def end_as_stored(tx: Transaction, end: datetime, zone: tzinfo) -> datetime:
    """Keep the end that a week got in another time zone, or it would be listed twice."""
    day = timedelta(days=1)
    near = browsing.windows(tx, end - day, end + day, limit=100, offset=0)
    return end_as_judged(end, (each.end for each in near), zone)


def _judge(
    store: Store,
    config: Config,
    as_of: datetime,
    only: list[str] | None,
    method: Method | None,
    *,
    by_name: bool = False,
    histories: Mapping[str, VersionHistory] | None = None,
) -> Judged:
    recount(store, config, as_of)
    choose_environments(store, config)
    corrections.revise_baselines(store)  # if the ingest that should have was cut short
    with store.read() as tx:
        names = [n for n in agents.names(tx) if config.agent(n).enabled] if only is None else only
        names = names if by_name else sorted(set(names) - renamed(tx, as_of))
        standing = _reports_of_pruned(tx, config, names, as_of, method)
    judged: list[Report] = []
    failures: list[Failure] = []
    for name in (name for name in names if name not in standing):
        with isolated(name, failures):
            if report := judge_agent(
                store,
                config,
                name,
                as_of,
                method=method,
                even_if_retired=by_name,
                history=histories.get(name) if histories else None,
            ):
                judged.append(report)
    peers = []
    if only is not None and any(report.drifting for report in judged):
        with store.read() as tx:
            peers = [each for each in reports.of_window(tx, as_of) if each.agent_name not in only]
    found = (*with_shared_causes(judged + peers)[: len(judged)], *filter(None, standing.values()))
    return Judged(as_of, tuple(sorted(found, key=lambda each: each.agent_name)), tuple(failures))


def _reports_of_pruned(
    tx: Transaction, config: Config, names: Sequence[str], as_of: datetime, method: Method | None
) -> dict[str, Report | None]:
    """Find the agents whose runs in this window were pruned, each with the report that stands."""
    pruned = horizon.get(tx)
    # A later window is judged on what there is, even if it has been made longer since.
    if pruned is None or as_of >= pruned.newest_window_end:
        return {}
    found = reports.find(tx, reports.Filter(after=as_of - TICK, until=as_of))
    stored = {(report.agent_name, report.configured): report for report in found}
    standing, whole_from = {}, max(pruned.cut, horizon.newest_pruned_run(tx) or pruned.cut)
    for name in names:
        settings = config.canary_for(name)
        report = stored.get((name, method in (None, settings.method)))
        # A report's onset may rest on the window before its own.
        reach = settings.window * (2 if report else 1)
        if window_ending(as_of, reach, config.zone).start < (whole_from if report else pruned.cut):
            standing[name] = report
    return standing
