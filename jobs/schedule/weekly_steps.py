"""Judges a weekly slot, and judges it again if it was cut short or its runs came late."""

from collections.abc import Mapping
from datetime import datetime, tzinfo

from monitor.config.schedule import end_as_judged
from monitor.errors import StoreError
from monitor.model.results import Judged
from monitor.store import Store, Transaction
from monitor.store.runs import agents
from monitor.store.schedule import job_runs, slots
from monitor.store.schedule.slots import Slot

from ..canary.weekly import end_as_stored, judge_again
from .runner import Runner
from .steps import Done, Tick, done_with

_AGAIN = "judged again, "


def run_weekly(runner: Runner, slot: Slot) -> Done:
    with runner.store.read() as tx:
        late = slots.late(tx)
        slot = slot._replace(as_of=_end_to_judge(tx, slot, runner.config.zone))
    try:
        judged, _ = runner.weekly(slot.as_of, slot=slot)
    except Exception as error:
        if not isinstance(error, StoreError):  # its reports may be recorded, and not its digest
            with runner.store.write() as tx:
                _mark_everyone_late(tx)
        raise
    _settle_late(runner.store, late, judged)
    return done_with(slot, judged)


def _end_to_judge(tx: Transaction, slot: Slot, zone: tzinfo) -> datetime:
    """Keep the end of a week that falls due again because the time zone has changed.

    Once the schedule has run, only its own windows count, and none that was judged by hand.
    """
    if last := slots.newest(tx, slot.job):
        return end_as_judged(slot.as_of, [last.as_of], zone)
    return end_as_stored(tx, slot.as_of, zone)


def finish_interrupted_weekly(tick: Tick) -> None:
    """Judge again a slot that was claimed, with its reports, but whose digest was not written."""
    with tick.runner.store.write() as tx:
        slot, run = slots.newest(tx, "weekly"), job_runs.newest(tx, "weekly")
        if not slot or slot.due_at > tick.now or not run:
            return
        if run.failures or (run.as_of, run.status) != (slot.as_of, "failed"):
            return
        _mark_everyone_late(tx)
    judge_late_runs(tick)


def judge_late_runs(tick: Tick) -> None:
    """Judge the newest window again for the agents that got runs after it was judged."""
    if tick.due_last("weekly") or any(done.job == "weekly" for done in tick.done):
        return
    with tick.runner.store.read() as tx:
        slot, late = slots.newest(tx, "weekly"), slots.late(tx)
    if slot and slot.due_at <= tick.now and late:
        tick.attempt(slot.job, slot.as_of, lambda: _judge_again(tick, slot, late))


def _judge_again(tick: Tick, slot: Slot, late: Mapping[str, int]) -> Done:
    runner = tick.runner
    horizon = max(tick.now, runner.clock())
    with runner.silent.job("weekly", slot.as_of) as entry:
        judged = judge_again(runner.store, runner.config, slot.as_of, late, horizon)
        entry.summary, entry.failures = _AGAIN + judged.summary, list(judged.failures)
        runner.write_digest(judged)
    _settle_late(runner.store, late, judged)
    return done_with(slot, judged, _AGAIN)


def _mark_everyone_late(tx: Transaction) -> None:
    slots.mark_late(tx, agents.agent_ids(tx, agents.names(tx)).values())


def _settle_late(store: Store, late: Mapping[str, int], judged: Judged) -> None:
    """Clear the marks, but mark each agent whose judging failed, so that it is tried again."""
    with store.write() as tx:
        slots.clear_late(tx, late)
        failed = {failure.agent_name for failure in judged.failures}
        slots.mark_late(tx, agents.agent_ids(tx, failed).values())
