"""Keeps the readers' corrections from looking like drift, in a store that is older than they are.

Stored spans are assembled again, and frozen baselines follow the runs. Runs that can neither be
corrected that way nor were read again are left out of comparisons, which start afresh after them.
"""

import logging
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from itertools import takewhile

from msgspec.structs import replace

from monitor.config.schedule import Window
from monitor.config.settings import Config
from monitor.intake import batches, corrections, old_spans
from monitor.model.records import Experiment
from monitor.model.spans import Span
from monitor.model.versions import Acceptance
from monitor.readers.naming import is_instance_id
from monitor.store import Store, Transaction
from monitor.store.canary import baselines
from monitor.store.db.bulk import chunks
from monitor.store.runs import agents, recounts, runs, traces
from monitor.store.runs.recounts import Recount, Stage
from monitor.text.times import EPOCH, TICK

log = logging.getLogger("driftline")

AFRESH = "driftline now counts calls differently, and could not count the earlier runs again"


def recount(store: Store, config: Config, now: datetime) -> None:
    """Take each agent's recount as far as it can go. Call it before anything is compared."""
    with store.read() as tx:
        waiting = [each for each in recounts.every(tx) if each.stage != "done"]
    for each in waiting:
        if each.stage == "new":
            _assemble_again(store, config, each, now)
    if waiting:
        with store.write() as tx:
            _drop_runs_stored_twice(tx, [each.agent for each in waiting])
            waiting = [each for each in recounts.every(tx) if each.stage != "done"]
    for each in waiting:
        _finish(store, each, now)


def renamed(tx: Transaction, as_of: datetime) -> set[str]:
    """Find the agents that only seem to have gone quiet, as their runs now get a better name."""
    known = recounts.every(tx)
    idle = {each.agent for each in known if each.stage != "done" and each.last_run_at < as_of}
    successors = set(agents.names(tx)) - {each.agent for each in known} if idle else ()
    newest = [run.id for name in successors if (run := recounts.newest(tx, name))]
    claims = (
        kept.span.agent for each in traces.load(tx, newest).values() for kept in each.spans.values()
    )
    return idle & {claim.name for claim in claims if claim}


def counted_alike(
    tx: Transaction, agent: str, sides: list[list[Experiment]]
) -> list[list[Experiment]]:
    """Where old counts would meet new ones, cut each side after its last run with old counts."""
    if not any(_is_recounted(run) for side in sides for run in side):
        return sides
    upgrade = next((each.last_run_at for each in recounts.every(tx) if each.agent == agent), EPOCH)

    def is_alike(run: Experiment) -> bool:
        return _is_recounted(run) or run.started_at > upgrade

    return [list(takewhile(is_alike, reversed(side)))[::-1] for side in sides]


def _assemble_again(store: Store, config: Config, recount: Recount, now: datetime) -> None:
    with store.read() as tx:
        trace_ids = recounts.ids_with_spans(tx, recount.agent)
    readings = (*config.sources, config.receiver)
    has_all_results = config.privacy.store_content and not any(r.error_pattern for r in readings)
    names = set()
    for part in chunks(trace_ids, 200):
        with store.write() as tx:
            updates = list(_correct_spans(tx, part, has_all_results=has_all_results))
        batches.write_all(store, updates, config)
        with store.read() as tx:
            names |= {trace.agent_name for trace in traces.load(tx, part).values()}
    with store.write() as tx:
        if trace_ids:
            _follow_runs(tx, recount.agent, now)
        known = {each.agent: each for each in recounts.every(tx)}
        for name in filter(None, names - {recount.agent}):  # those that its runs have moved to
            other = known.get(name, Recount(name, recount.last_run_at, "done"))
            stage: Stage = "new" if other.stage == "new" else "assembled"
            recounts.save(tx, Recount(name, max(other.last_run_at, recount.last_run_at), stage))
        recounts.save(tx, known[recount.agent]._replace(stage="assembled"))


def _correct_spans(
    tx: Transaction, trace_ids: Sequence[str], *, has_all_results: bool
) -> Iterator[Span]:
    """Correct the stored spans, and yield an empty update that has each trace assembled again."""
    changed = []
    for trace_id, trace in traces.load(tx, trace_ids).items():
        spans = [kept.span for kept in trace.spans.values()]
        if all(span.emitter is None for span in spans):
            spans = old_spans.corrected(spans, has_all_results=has_all_results)
        kept = {span.span_id: replace(trace.spans[span.span_id], span=span) for span in spans}
        # With another time it counts as changed, even if no span is.
        changed.append(traces.row_of(trace_id, replace(trace, spans=kept, at=trace.at + TICK)))
        yield Span(trace_id, spans[0].span_id, start=spans[0].start, position=spans[0].position)
    traces.save(tx, new=(), known=changed)


def _drop_runs_stored_twice(tx: Transaction, old_agents: Collection[str]) -> None:
    """A conversation that was stored under a UUID has another agent once it is read again."""
    newest = (recounts.newest(tx, name) for name in old_agents if is_instance_id(name))
    by_id = {run.id: run.agent_name for run in newest if run}
    for name in agents.names(tx) if by_id else ():
        for run in runs.each_of(tx, name, list(by_id)) if not is_instance_id(name) else ():
            corrections.remove_run(tx, by_id[run.id], run.id)


def _finish(store: Store, recount: Recount, now: datetime) -> None:
    """Wait for the agent's next run: it shows whether another format's reader counts its runs."""
    agent, last_old = recount.agent, None
    with store.read() as tx:
        newest = recounts.newest(tx, agent)
        if is_affected := newest is not None and _is_recounted(newest):
            old = recounts.newest_first(tx, agent, recount.last_run_at)
            last_old = next((run for run in old if not _is_recounted(run)), None)
        elif newest and newest.started_at <= recount.last_run_at:
            return
    with store.write() as tx:
        if is_affected:
            _follow_runs(tx, agent, now)
        if last_old:
            _start_afresh(tx, agent, last_old.started_at + TICK, now)
        recounts.save(tx, recount._replace(stage="done"))


def _is_recounted(run: Experiment) -> bool:
    return bool(run.trajectory and run.trajectory.reader_version)


def _follow_runs(tx: Transaction, agent: str, now: datetime) -> None:
    """Give each frozen baseline its runs as they are now, or give it up if some are gone."""
    for entry in baselines.entries(tx, agent):
        if entry.frozen and entry.end:
            run_ids = [run.id for run in baselines.load(tx, entry).runs]
            keys = set(map(runs.key_of, run_ids))
            span = Window(EPOCH, entry.end)
            stored = runs.stubs(tx, agent, entry.prompt_version, span, everywhere=True)
            same = runs.load(tx, [stub for stub in stored if stub.key in keys])
            if len(same) == len(keys):
                baselines.revise(tx, entry, same)
            elif same or not any(runs.each_of(tx, agent, run_ids)):  # else all are on a new version
                later = Window(entry.end, max(now, entry.end))
                first = runs.nth_trace_at(tx, agent, entry.prompt_version, later, 1)
                _start_afresh(tx, agent, first or entry.end, now, entry.prompt_version)


def _start_afresh(
    tx: Transaction, agent: str, since: datetime, now: datetime, only: str | None = None
) -> None:
    entries = baselines.entries(tx, agent)
    for version in [only] if only else [each.version for each in runs.activity(tx, agent, since)]:
        accepted = (each.acceptance for each in entries if each.prompt_version == version)
        if not any(each and each.since >= since for each in accepted):
            baselines.accept(
                tx, agent, version, Acceptance(since, since, now, AFRESH, is_recount=True)
            )
            log.warning(
                "%s on %s starts a new baseline on %s: %s", agent, version, since.date(), AFRESH
            )
