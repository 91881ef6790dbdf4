"""A tick in progress, and its steps. Those that judge a window are in `weekly_steps`."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path

from monitor.config.probes import PROBE_SUFFIX, ProbeConfig
from monitor.errors import StoreError
from monitor.intake import batches
from monitor.model.records import Value
from monitor.model.results import Judged
from monitor.store.retention import wrong_clock
from monitor.store.runs import source_marks
from monitor.store.schedule import job_runs
from monitor.store.schedule.slots import Slot

from ..alerts import incidents
from ..audits.nightly import Audited
from ..ingest.hosts import record_jobs, record_sources
from ..ingest.sources import ingest_sources, survey
from ..retention.prune import apply_retention, loss_message
from .job_log import describe, failure_text, journal
from .runner import Runner

log = logging.getLogger("driftline")

SECONDS_A_SOURCE = 15.0  # so that a long first pull does not hold up jobs and mail


class Done(Value, frozen=True):
    job: str
    as_of: datetime
    summary: str
    failed: bool = False


@dataclass
class Tick:
    """A tick in progress."""

    runner: Runner
    now: datetime
    config_file: Path | None = None  # with the machine's name, it tells hosts apart
    due: Sequence[Slot] = ()
    done: list[Done] = field(default_factory=list)
    stopped: set[str] = field(default_factory=set)  # the jobs that raised in a slot

    def attempt(self, job: str, as_of: datetime, action: Callable[[], Done | None]) -> bool:
        """Note the action's outcome or error, and return whether it ran to its end."""
        try:
            self.done += filter(None, [action()])
        except StoreError:
            raise
        except Exception as error:  # it must not stop the other jobs, or the mail about it
            log.debug("%s failed", job, exc_info=True)
            self.done.append(Done(job, as_of, describe(error), failed=True))
            return False
        return True

    def due_last(self, job: str) -> Slot | None:
        return max((slot for slot in self.due if slot.job == job), default=None)


def run_nightly(runner: Runner, slot: Slot) -> Done:
    return done_with(slot, runner.nightly(slot.as_of, is_scheduled=True))


def repair_horizon(tick: Tick) -> None:
    with tick.runner.store.write() as tx:
        wrong_clock.move_horizon_back(tx, tick.runner.config, tick.runner.clock())


def run_probe(probe: ProbeConfig, runner: Runner, slot: Slot) -> Done:
    now = runner.notify_at or slot.as_of  # its runs bear the time at which they are made
    return Done(slot.job, now, runner.silent.probe(probe, now, is_scheduled=True).summary)


def read_sources(tick: Tick) -> None:
    """Read what is new. The ingest job fails while a source of any host gives nothing."""
    runner, store, config = tick.runner, tick.runner.store, tick.runner.config
    with store.read() as tx:
        if not (config.sources or source_marks.states(tx)):
            return
        last = job_runs.newest(tx, "ingest")
    recorded = error = last.summary if last and last.status == "failed" else None

    def read() -> Done | None:
        nonlocal error
        surveyed = survey(store, config)
        changed = [task for each in surveyed for task in each.changed]
        record = partial(record_sources, store, surveyed, tick.config_file, runner.clock())
        # An idle tick leaves no record, or there would be one a minute.
        if changed or record() != recorded:
            with journal(store, "ingest", tick.now, runner.clock) as entry:
                done = ingest_sources(store, config, surveyed, tick.now, seconds=SECONDS_A_SOURCE)
                entry.summary = done.outcome
                entry.error = error = record()
                has_news = (
                    done.counts.runs
                    or done.counts.events
                    or any(task.signature for task in changed)
                )
                entry.is_idle = error == recorded and not has_news
            for problem in () if entry.is_idle else done.warnings + done.problems:
                log.warning("%s", problem)
        own = next(filter(None, (each.breakdown for each in surveyed)), None)
        return Done("ingest", tick.now, own, True) if own else None

    if not tick.attempt("ingest", tick.now, read):
        error = tick.done[-1].summary
    runner.silent.report("ingest", error, tick.now)


def retire_removed_jobs(tick: Tick) -> None:
    """End the incident of a probe, or of pruning, that no host's config has any more."""
    runner, config = tick.runner, tick.runner.config
    own = [probe.name for probe in config.probes] + ["prune"] * bool(config.database.retention)
    with runner.store.write() as tx:
        kept = record_jobs(tx, frozenset(own), tick.config_file, runner.clock())
        failed = incidents.open_by_agent(tx, "job-failed")[None]
        optional = (i for i in failed if i.subject == "prune" or i.subject.endswith(PROBE_SUFFIX))
        removed = [each for each in optional if each.subject not in kept]
        incidents.reconcile(tx, None, removed, (), tick.now, lambda _: "retired")


def assemble_waiting_spans(tick: Tick) -> None:
    batches.assemble_waiting(tick.runner.store, tick.runner.config)


def prune_after_nightly(tick: Tick) -> None:
    runner, slot = tick.runner.silent, tick.due_last("nightly")
    retention = runner.config.database.retention
    if not retention or not slot or tick.stopped:
        return

    def run() -> Done:
        now = min(tick.now, runner.clock())  # a mistaken as-of time must not cost data
        with runner.job("prune", slot.as_of) as entry:
            entry.summary = apply_retention(runner.store, runner.config, retention, now).summary
        return Done("prune", slot.as_of, entry.summary)

    tick.attempt("prune", slot.as_of, run)


def report_lost_runs(tick: Tick) -> None:
    error = loss_message(tick.runner.store)
    if error:
        tick.done.append(Done("retention", tick.now, error, failed=True))
    tick.runner.silent.report("retention", error, tick.now)


def done_with(slot: Slot, outcome: Judged | Audited, prefix: str = "") -> Done:
    summary = failure_text(outcome.failures) if outcome.failures else prefix + outcome.summary
    return Done(slot.job, slot.as_of, summary, bool(outcome.failures))
