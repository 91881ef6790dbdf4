"""Does whatever the schedule says is due, then delivers. What is due is derived from the store."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import groupby, takewhile

from monitor.config.schedule import latest_slot, slots_after, window_end
from monitor.config.settings import Config
from monitor.errors import StoreError
from monitor.model.records import Value
from monitor.model.results import Judged
from monitor.store import Store, Transaction
from monitor.store.runs import agents
from monitor.store.schedule import job_runs, slots
from monitor.store.schedule.slots import Slot

from ..alerts.deliver import Delivered, deliver
from ..alerts.enqueue import announce_incidents
from ..audits.nightly import Audited
from ..canary.weekly import judge_again
from ..ingest.sources import ingest_sources, survey
from ..retention.prune import prune
from .job_log import Clock, describe, failure_text, journal
from .runner import Routine

log = logging.getLogger("driftline")

_AGAIN = "judged again, "
_CLOCKS_DIFFER = timedelta(hours=1)  # at most, between two hosts


class Done(Value, frozen=True):
    job: str
    as_of: datetime
    summary: str
    failed: bool = False


class Ticked(Value, frozen=True):
    as_of: datetime
    busy: bool = False  # another process was at it, so this one did nothing
    jobs: tuple[Done, ...] = ()
    delivered: Delivered = Delivered()


def tick(store: Store, config: Config, now: datetime, clock: Clock) -> Ticked:
    with store.turn("tick") as is_ours:
        if not is_ours:
            return Ticked(now, busy=True)
        done = _Tick(Routine(store, config, clock, now), now).run()
        announce_incidents(store, config, now)  # also those whose silence has just expired
        return Ticked(now, jobs=tuple(done), delivered=deliver(store, config, now))


def due(tx: Transaction, config: Config, now: datetime) -> list[Slot]:
    """Oldest first. A new store starts with the latest slot of each job."""
    found = []
    for job, cron in (("nightly", config.schedule.nightly), ("weekly", config.schedule.weekly)):
        if last := slots.newest(tx, job):
            times = list(
                takewhile(lambda at: at <= now, slots_after(cron, config.zone, last.due_at))
            )
        else:
            times = [latest_slot(cron, config.zone, now)]
        found += [
            Slot(job, at, window_end(at, config.zone) if job == "weekly" else at) for at in times
        ]
    found.sort(key=lambda slot: (slot.due_at, slot.job))
    # An audit covers all that came before it, and slots of one day share their window.
    alike = groupby(found, key=lambda slot: slot.as_of if slot.job == "weekly" else None)
    return [max(group) for _, group in alike]


def _mark_everyone(tx: Transaction) -> None:
    slots.mark_late(tx, agents.agent_ids(tx, agents.names(tx)).values())


class _Tick:
    def __init__(self, routine: Routine, now: datetime) -> None:
        self.routine, self.now = routine, now
        self.store, self.config = routine.store, routine.config
        self.silently = replace(routine, notify_at=None)
        self.done: list[Done] = []

    def run(self) -> list[Done]:
        if self.config.sources:
            self._read_sources()
        with self.store.write() as tx:
            slots.forget_after(tx, max(self.now, self.routine.clock()) + _CLOCKS_DIFFER)
            judged = slots.newest(tx, "weekly")
        if judged and judged.due_at <= self.now and not self._finish_if_cut_short(judged):
            judged = None  # one failure a tick is enough
        with self.store.read() as tx:
            waiting, late = due(tx, self.config, self.now), slots.late(tx)
        last = {slot.job: slot for slot in waiting}
        stopped = set()
        for slot in waiting:
            # Missed slots move incidents in order, but only what still holds afterwards is news.
            is_missed = slot.due_at < last.get("weekly", waiting[-1]).due_at
            routine = self.silently if is_missed else self.routine
            if slot.job not in stopped and not self._do(routine, slot, late):
                stopped.add(slot.job)
        if late and judged and judged.due_at <= self.now and "weekly" not in last:
            with self._noting_failure(judged):
                self._judge_again(judged, late)
        if (retention := self.config.database.retention) and "nightly" in last and not stopped:
            self._prune(last["nightly"]._replace(job="prune"), retention)
        return self.done

    def _prune(self, slot: Slot, retention: timedelta) -> None:
        now = min(self.now, self.routine.clock())  # a mistaken as-of time must not cost data
        with self._noting_failure(slot), self.silently.job(slot.job, slot.as_of) as entry:
            entry.summary = prune(self.store, self.config, now - retention, now).summary
            self.done.append(Done(slot.job, slot.as_of, entry.summary))

    def _finish_if_cut_short(self, slot: Slot) -> bool:
        """A slot is claimed with its reports, before its digest is written. False if it raised."""
        with self.store.write() as tx:
            run = job_runs.newest(tx, "weekly")
            if not run or run.failures or (run.as_of, run.status) != (slot.as_of, "failed"):
                return True
            _mark_everyone(tx)
            everyone = slots.late(tx)
        with self._noting_failure(slot):
            self._judge_again(slot, everyone)
            return True
        return False

    def _read_sources(self) -> None:
        try:
            # An idle tick leaves no record, or there would be one a minute.
            if (found := survey(self.store, self.config)).changed:
                with journal(self.store, "ingest", self.now, self.routine.clock) as entry:
                    ingested = ingest_sources(self.store, self.config, found, self.now)
                    entry.summary = ingested.outcome
                for problem in ingested.problems:
                    log.warning("%s", problem)
            error = found.breakdown()
        except StoreError:
            raise
        except Exception as failure:
            error = describe(failure)
        if error:
            self.done.append(Done("ingest", self.now, error, failed=True))
        self.silently.report("ingest", error, self.now)

    def _do(self, routine: Routine, slot: Slot, late: Mapping[str, int]) -> bool:
        """False if the job raised."""
        with self._noting_failure(slot):
            if slot.job == "nightly":
                self._note(slot, routine.nightly(slot.as_of, slot=slot))
            else:
                judged, _ = routine.weekly(slot.as_of, slot=slot)
                self._note(slot, judged)
                self._settle_late(late, judged)
            return True
        if slot.job == "weekly":  # its reports may be recorded, and only its digest unwritten
            with self.store.write() as tx:
                _mark_everyone(tx)
        return False

    def _judge_again(self, slot: Slot, late: Mapping[str, int]) -> None:
        horizon = max(self.now, self.routine.clock())
        with self.silently.job("weekly", slot.as_of) as entry:
            judged = judge_again(self.store, self.config, slot.as_of, late, horizon)
            entry.summary, entry.failures = _AGAIN + judged.summary, list(judged.failures)
            self.routine.write_digest(judged)
        self._note(slot, judged, _AGAIN)
        self._settle_late(late, judged)

    def _settle_late(self, late: Mapping[str, int], judged: Judged) -> None:
        """An agent whose judging failed is tried again, like one that has got late runs."""
        with self.store.write() as tx:
            slots.clear_late(tx, late)
            failed = {failure.agent_name for failure in judged.failures}
            slots.mark_late(tx, agents.agent_ids(tx, failed).values())

    def _note(self, slot: Slot, outcome: Judged | Audited, prefix: str = "") -> None:
        summary = failure_text(outcome.failures) if outcome.failures else prefix + outcome.summary
        self.done.append(Done(slot.job, slot.as_of, summary, bool(outcome.failures)))

    @contextmanager
    def _noting_failure(self, slot: Slot) -> Iterator[None]:
        """One job's failure must not stop the other, or the mail about it."""
        try:
            yield
        except StoreError:
            raise
        except Exception as error:
            log.debug("%s failed", slot.job, exc_info=True)
            self.done.append(Done(slot.job, slot.as_of, describe(error), failed=True))
