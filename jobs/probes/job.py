"""Runs a probe's tasks, a few at a time, and stores a run for each."""

import secrets
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from threading import Event

from msgspec.structs import replace

from monitor.config.probes import ProbeConfig
from monitor.config.settings import Config
from monitor.errors import InputError, JobError
from monitor.intake.batches import write_all
from monitor.model.records import UNVERSIONED, Experiment, Trace, TurnError
from monitor.model.spans import Claim, Rank, Span, to_nanos
from monitor.privacy.secrets import masked
from monitor.store import Store
from monitor.store.runs import runs
from monitor.text.times import TICK
from monitor.text.wording import clip, plural

from .answers import Content, read_answer
from .calling import NOT_STARTED, Stopped, call
from .task_file import Task, read_tasks

Progress = Callable[[int, int], None]  # is told how many tasks have ended, of how many


@dataclass(frozen=True)
class Probed:
    runs: int
    failures: tuple[tuple[str, str], ...]  # each task that gave no usable answer, and why

    @property
    def summary(self) -> str:
        return f"{plural(self.runs, 'run')}, {len(self.failures):,} failed"


@dataclass(frozen=True)
class _Attempt:
    """One task, sent once."""

    task: Task
    root: Span  # which the agent's own spans join, through TRACEPARENT
    started_at: datetime
    completed_at: datetime
    content: Content
    error: TurnError | None


def run_probe(
    store: Store,
    config: Config,
    probe: ProbeConfig,
    as_of: datetime,
    stop: Event,
    progress: Progress,
) -> Probed:
    """Run every task, as if the first began at `as_of`.

    Raises `JobError` if none reached the agent, or if `stop` is set; what has ended is kept.
    """
    tasks = read_tasks(Path(probe.tasks)) * probe.repeats
    began = time.monotonic()

    def clock() -> datetime:
        return as_of + timedelta(seconds=time.monotonic() - began)

    this = _Round(store, config, probe, clock, stop)
    errors: list[tuple[Task, TurnError | None]] = []
    with ThreadPoolExecutor(probe.concurrency) as pool:
        try:
            progress(0, len(tasks))
            for ended in as_completed(pool.submit(this.attempt, task) for task in tasks):
                errors += filter(None, [ended.result()])
                progress(len(errors), len(tasks))
        finally:
            pool.shutdown(cancel_futures=True)
    failed = [(task, error) for task, error in errors if error]
    failures = tuple((clip(masked(t.text)), masked(e.message or "")) for t, e in failed)
    if sum(error.error_class == NOT_STARTED for _, error in failed) == len(tasks):
        raise JobError(
            f"the probe of {probe.agent} cannot start: {failures[0][1]}. Once that is mended, "
            f"`driftline probe {probe.agent}` runs it"
        )
    this.store_held()
    if len(errors) < len(tasks):
        raise JobError(f"it was stopped after {len(errors):,} of {plural(len(tasks), 'task')}")
    return Probed(len(tasks), failures)


class _Round:
    """One pass over the tasks. Its methods run in several threads."""

    def __init__(
        self,
        store: Store,
        config: Config,
        probe: ProbeConfig,
        clock: Callable[[], datetime],
        stop: Event,
    ) -> None:
        self.store, self.config, self.probe = store, config, probe
        self.clock, self.stop = clock, stop
        self.held: list[_Attempt] = []

    def attempt(self, task: Task) -> tuple[Task, TurnError | None] | None:
        """Send a task and store its run. Return its error, or `None` if it was stopped."""
        if self.stop.is_set():
            return None
        probe, started_at = self.probe, self.clock()
        root = Span(
            secrets.token_hex(16),
            secrets.token_hex(8),
            kind="plain",
            start=to_nanos(started_at),
            chosen_time=to_nanos(started_at),
            agent=Claim(probe.name, Rank.CHOSEN),
            version=Claim(probe.prompt_version, Rank.CHOSEN) if probe.prompt_version else None,
            task=task.text,
            task_type=task.type,
        )
        write_all(self.store, [root], self.config)  # first, so that no span counts as traffic
        try:
            body, error = call(
                probe, task.request, f"00-{root.trace_id}-{root.span_id}-01", self.stop
            )
        except Stopped:
            return None
        completed_at = self.clock()
        try:
            content = read_answer(body, probe.name, probe.read_options(started_at))
        except InputError as problem:
            content = Content()
            error = error or TurnError("Unreadable", f"its answer cannot be read: {problem}")
        attempt = _Attempt(task, root, started_at, completed_at, content, error)
        if error:
            self.held.append(attempt)
        else:
            self._store(attempt, UNVERSIONED)
        return task, error

    def store_held(self) -> None:
        """Store the failed runs, on the version that the agent last named.

        On a version of their own they would start a new baseline, and hide the failure.
        """
        with self.store.read() as tx:
            seen = runs.activity(tx, self.probe.name, self.clock() + TICK)
        version = max(seen, key=lambda each: each.last_run_at).version if seen else UNVERSIONED
        for attempt in self.held:
            self._store(attempt, version)

    def _store(self, attempt: _Attempt, default_version: str) -> None:
        made = _logged_run if attempt.content.run else _closed_root
        items = [made(attempt, default_version), *attempt.content.others]
        write_all(self.store, items, self.config)


def _logged_run(attempt: _Attempt, default_version: str) -> Experiment:
    """The run that the answer logged, with what the probe knows of it."""
    run, root = attempt.content.run, attempt.root
    assert run and root.agent
    trace = run.trajectory or Trace()
    errors = (*trace.errors, *filter(None, [attempt.error]))
    logged = default_version if run.prompt_version == UNVERSIONED else run.prompt_version
    return replace(
        run,
        id=root.trace_id,
        agent_name=root.agent.name,
        prompt_version=root.version.name if root.version else logged,
        started_at=attempt.started_at,
        completed_at=attempt.completed_at,
        task=attempt.task.text,
        task_type=attempt.task.type or run.task_type,
        session_id=None,  # tasks are independent, whatever one harness calls its session
        environment=None,  # or `[canary] environments` could leave the probe out
        success=not attempt.error and run.success is not False,
        trajectory=replace(trace, errors=errors),
    )


def _closed_root(attempt: _Attempt, default_version: str) -> Span:
    """The span that makes a run of an answer in text, with any spans that the agent sends."""
    error = attempt.error or TurnError()
    fallback = None if default_version == UNVERSIONED else Claim(default_version, Rank.HINT)
    return replace(
        attempt.root,
        kind="agent",
        end=to_nanos(attempt.completed_at),
        version=attempt.root.version or fallback,
        output=attempt.content.text,
        outcome="error" if attempt.error else "success",
        error_class=error.error_class,
        error_message=error.message,
    )
