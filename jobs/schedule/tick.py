"""Does whatever the schedule says is due, then delivers. What is due is derived from the store."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, tzinfo
from functools import partial
from itertools import takewhile
from pathlib import Path
from threading import Event

from monitor.config.schedule import latest_slot, slots_after
from monitor.config.settings import Config
from monitor.model.records import Value
from monitor.store import Store, Transaction
from monitor.store.schedule import slots
from monitor.store.schedule.slots import Slot

from ..alerts.deliver import Delivered, deliver
from ..alerts.enqueue import announce_incidents
from . import table
from .job_log import Clock
from .runner import Runner
from .signals import stopping_first
from .steps import Done, Tick
from .table import Job

_CLOCKS_DIFFER = timedelta(hours=1)  # at most, between two hosts


class Ticked(Value, frozen=True):
    as_of: datetime
    busy: bool = False  # another process was at it, so this one did nothing
    jobs: tuple[Done, ...] = ()
    delivered: Delivered = Delivered()


def tick(
    store: Store,
    config: Config,
    now: datetime,
    clock: Clock,
    stop: Event | None = None,
    config_file: Path | None = None,
) -> Ticked:
    """Run what is due as of `now`, and deliver. Setting `stop` ends the slow jobs early."""
    this = Tick(Runner(store, config, clock, now, stop or Event()), now, config_file)
    jobs = table.jobs(config)
    with store.turn("tick") as is_ours:
        if not is_ours:
            return Ticked(now, busy=True)
        with store.write() as tx:
            slots.forget_after(tx, max(now, clock()) + _CLOCKS_DIFFER)
        for step in table.BEFORE_SLOTS:
            step(this)
        _run_slots(this, {job.name: job for job in jobs if job.catch_up != "skip"})
        for step in table.AFTER_SLOTS:
            step(this)
        delivered = _notify(store, config, now)
    if _run_apart(this, {job.name: job for job in jobs if job.catch_up == "skip"}):
        more = _notify(store, config, now)
        delivered = Delivered(delivered.sent + more.sent, delivered.failed + more.failed)
    return Ticked(now, jobs=tuple(this.done), delivered=delivered)


def _notify(store: Store, config: Config, now: datetime) -> Delivered:
    announce_incidents(store, config, now)  # also those whose silence has just expired
    return deliver(store, config, now)


def _run_slots(tick: Tick, jobs: Mapping[str, Job]) -> None:
    with tick.runner.store.read() as tx:
        tick.due = _due(tx, jobs, tick.runner.config.zone, tick.now)
    replayed = [slot.due_at for slot in tick.due if jobs[slot.job].catch_up == "each"]
    for slot in (slot for slot in tick.due if slot.job not in tick.stopped):
        # Missed slots move incidents in order, but only what still holds afterwards is news.
        runner = tick.runner.silent if replayed and slot.due_at < replayed[-1] else tick.runner
        if not tick.attempt(slot.job, slot.as_of, partial(_run, jobs[slot.job], runner, slot)):
            tick.stopped.add(slot.job)


def _run(job: Job, runner: Runner, slot: Slot) -> Done:
    done = job.run(runner, slot)
    with runner.store.write() as tx:
        slots.claim(tx, slot)  # unless the job has, together with its results
    return done


def _run_apart(tick: Tick, jobs: Mapping[str, Job]) -> bool:
    """Run the slow jobs that are due, side by side. Return whether any was."""
    runner = tick.runner

    def run(slot: Slot) -> Done | None:
        with runner.store.turn(f"{slot.job}-slot") as is_ours:  # or the last slot is still running
            with runner.store.write() as tx:
                is_claimed = is_ours and not runner.stop.is_set() and slots.claim(tx, slot)
            return jobs[slot.job].run(runner, slot) if is_claimed else None

    with runner.store.read() as tx:
        due = _due(tx, jobs, runner.config.zone, tick.now)
    if due:
        with stopping_first(runner.stop), ThreadPoolExecutor(len(due)) as pool:
            for slot, running in [(slot, pool.submit(run, slot)) for slot in due]:
                tick.attempt(slot.job, tick.now, running.result)
    return bool(due)


def _due(tx: Transaction, jobs: Mapping[str, Job], zone: tzinfo, now: datetime) -> list[Slot]:
    """List the slots to run, oldest first. A new store starts with the latest of each job."""
    waiting: list[Slot] = []
    for job in jobs.values():
        if last := slots.newest(tx, job.name):
            times = list(takewhile(now.__ge__, slots_after(job.cron, zone, last.due_at)))
        else:
            times = [latest_slot(job.cron, zone, now)]
        # Of the slots that share an as-of time, the last stands for all.
        last_for = {job.as_of(at, zone): at for at in times}
        waiting += (Slot(job.name, at, as_of) for as_of, at in last_for.items())
    kept: list[Slot] = []
    covered: set[str] = set()
    for slot in sorted(waiting, key=lambda slot: (slot.due_at, slot.job), reverse=True):
        if slot.job not in covered:
            kept.append(slot)
        covered = set() if jobs[slot.job].catch_up == "each" else covered | {slot.job}
    return kept[::-1]
