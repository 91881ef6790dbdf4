"""Runs a job with all that goes with it: its record, its incident, its files and its heartbeat."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from msgspec import structs

from monitor.config.probes import ProbeConfig
from monitor.config.settings import Config, Method
from monitor.errors import InputError, JobError, StoreError
from monitor.model.results import Judged
from monitor.notify.heartbeat import beat
from monitor.privacy.redact import kept_text
from monitor.store import Store
from monitor.store.runs import agents
from monitor.store.schedule import job_runs
from monitor.store.schedule.slots import Slot

from ..alerts import digest, incidents
from ..alerts.enqueue import announce_incidents
from ..canary.early import look_early
from ..canary.weekly import weekly
from .job_log import Clock, JobNotes, describe, failure_text, journal

if TYPE_CHECKING:  # each is slow to import, and one job's alone
    from ..audits.nightly import Audited
    from ..probes.job import Probed, Progress

log = logging.getLogger("driftline")


@dataclass(frozen=True)
class Runner:
    store: Store
    config: Config
    clock: Clock  # for the record of how long things took
    notify_at: datetime | None  # the time that messages bear; `None` tells no one
    stop: Event = field(default_factory=Event)  # when set, a probe ends early

    @property
    def silent(self) -> "Runner":
        return replace(self, notify_at=None)

    def weekly(
        self,
        as_of: datetime,
        *,
        agent: str | None = None,
        method: Method | None = None,
        out: Path | None = None,
        slot: Slot | None = None,
    ) -> tuple[Judged, Path]:
        if agent is not None:  # before the job, as a typing error is no failure of it
            with self.store.read() as tx:
                agents.require(tx, agent)
        is_whole = agent is None and method in (None, self.config.canary.method)
        with self.job("weekly", as_of, is_whole=is_whole, is_scheduled=bool(slot)) as entry:
            judged = weekly(
                self.store,
                self.config,
                as_of,
                agent=agent,
                method=method,
                notify_at=self.notify_at,
                slot=slot,
                now=self.clock(),
            )
            entry.summary, entry.failures = judged.summary, list(judged.failures)
            return judged, self.write_digest(judged, out, agent, method)

    def nightly(self, as_of: datetime, *, is_scheduled: bool = False) -> "Audited":
        from ..audits.nightly import nightly

        with self.job("nightly", as_of, is_scheduled=is_scheduled) as entry:
            # The audits come first, as a tool's finding may explain what the early look sees.
            audited = nightly(self.store, self.config, as_of, now=self.clock())
            entry.failures = failures = list(audited.failures)
            early = look_early(self.store, self.config, as_of, self.clock(), failures)
            audited = structs.replace(audited, early_reports=tuple(early), failures=tuple(failures))
            if self.notify_at:
                announce_incidents(self.store, self.config, self.notify_at)
            entry.summary = audited.summary
            return audited

    def probe(
        self,
        probe: ProbeConfig,
        as_of: datetime,
        progress: "Progress" = lambda ended, total: None,
        *,
        is_scheduled: bool = False,
    ) -> "Probed":
        from ..probes.job import run_probe

        with self.job(probe.name, as_of, is_scheduled=is_scheduled) as entry:
            probed = run_probe(self.store, self.config, probe, as_of, self.stop, progress)
            entry.summary = probed.summary
            with self.store.read() as tx:
                is_new = job_runs.last_finished(tx, probe.name, only_done=True) is None
            # Later, the verdict tells of this. But a baseline of failures would look steady.
            if is_scheduled and is_new and len(probed.failures) == probed.runs:
                cause = kept_text(probed.failures[0][1], self.config.privacy)  # this is stored
                hint = f"`driftline probe {probe.agent}` shows why"
                raise JobError(f"every task of its first round failed: {cause or hint}")
            return probed

    def write_digest(
        self,
        judged: Judged,
        out: Path | None = None,
        agent: str | None = None,
        method: Method | None = None,
    ) -> Path:
        now, only = self.notify_at or judged.as_of, None if agent is None else {agent}
        with self.store.read() as tx:
            content = digest.gather(tx, self.config, judged, now, only)
        folder = out or Path(self.config.digest.dir)
        return digest.write(content, self.config, folder, digest.suffix(judged, agent, method))

    @contextmanager
    def job(
        self, name: str, as_of: datetime, *, is_whole: bool = True, is_scheduled: bool = True
    ) -> Iterator[JobNotes]:
        """Record a run of a job. One over the whole fleet also moves its incident, and beats."""
        try:
            with journal(self.store, name, as_of, self.clock) as entry:
                entry.is_whole = is_whole
                yield entry
                if is_whole:  # within the record, so that a run which is on it as done has told
                    trouble = failure_text(entry.failures) if entry.failures else None
                    self.report(name, trouble, as_of)
        except Exception as error:
            # Someone who mistyped a flag is looking at the error already.
            if is_whole and (is_scheduled or not isinstance(error, InputError)):
                with suppress(StoreError):
                    self.report(name, describe(error), as_of)
            raise
        if entry.failures or not is_whole:
            return
        if self.notify_at and (problem := beat(self.config.heartbeat)):
            log.warning("the heartbeat failed: %s", problem)

    def report(self, job: str, error: str | None, as_of: datetime) -> None:
        """Open or close the job's own incident."""
        with self.store.write() as tx:
            incidents.follow_job(tx, job, error, as_of)
        if self.notify_at:
            announce_incidents(self.store, self.config, self.notify_at)
