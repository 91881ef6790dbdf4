"""Keeps the record of each job run."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime

from monitor.errors import DriftlineError, StoreError
from monitor.model.results import Failure
from monitor.store import Store
from monitor.store.schedule import job_runs
from monitor.text.encoding import escape_surrogates
from monitor.text.wording import plural

log = logging.getLogger("driftline")

Clock = Callable[[], datetime]


@dataclass
class JobNotes:
    """What a job reports about its run, for the record."""

    summary: str = ""
    failures: list[Failure] = field(default_factory=list)
    is_whole: bool = True  # only such a run counts as the job having run
    error: str | None = None  # why it failed, if it did without raising
    is_idle: bool = False  # it found nothing to do, and leaves no record


@contextmanager
def journal(store: Store, job: str, as_of: datetime, clock: Clock) -> Iterator[JobNotes]:
    """Record the start and end of a job's run. Ctrl-C, like a kill, shows as a run cut short."""
    with store.write() as tx:
        job_runs.note_if_cut_short(tx, job)
    with store.attending(job):
        with store.write() as tx:
            run_id = job_runs.start(tx, job, as_of, clock())
        entry = JobNotes()

        def finish(summary: str, *, failed: bool) -> None:
            with store.write() as tx:
                notes = {"failed": failed, "is_whole": entry.is_whole}
                job_runs.finish(tx, run_id, clock(), summary, entry.failures, **notes)
            fields = {"job": job, "asOf": as_of, "summary": summary}
            log.info("job failed" if failed else "job done", extra={"fields": fields})

        try:
            yield entry
        except Exception as error:
            # If the store is what failed, that first error is the one to show.
            with suppress(StoreError):
                finish(describe(error), failed=True)
            raise
        if entry.is_idle:
            with store.write() as tx:
                job_runs.remove(tx, run_id)
        else:
            finish(entry.error or entry.summary, failed=bool(entry.error or entry.failures))


@contextmanager
def isolated(agent: str, failures: list[Failure]) -> Iterator[None]:
    """Add an error in the block to `failures`, so that one agent does not stop the others."""
    try:
        yield
    except StoreError:
        raise
    except Exception as error:
        log.debug("%r failed", agent, exc_info=True)
        failures.append(Failure(agent, describe(error)))


def failure_text(failures: Sequence[Failure]) -> str:
    first, count = failures[0], plural(len(failures), "agent")
    return f"It failed for {count}, such as `{first.agent_name}`: {first.error}"


def describe(error: Exception) -> str:
    text = str(error) if isinstance(error, DriftlineError) else f"{type(error).__name__}: {error}"
    return escape_surrogates(text)[:500]
