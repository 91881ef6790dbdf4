"""Ticks once a minute, in a process that stays."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from threading import Event

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler

from monitor.config.settings import Config
from monitor.errors import DriftlineError
from monitor.store import Store

from .job_log import Clock, describe
from .tick import tick

log = logging.getLogger("driftline")


@contextmanager
def ticking(
    store: Store,
    config: Config,
    clock: Clock,
    config_file: Path | None = None,
    *,
    second: str = "0",
) -> Iterator[None]:
    """Tick now and on every minute, in a thread. Leaving the block ends the running probes,
    and lets the rest of a tick finish.

    APScheduler only keeps the beat. Its reading of cron text is not crontab's, and it forgets a
    slot that fell due while it was down; `tick` does both from the store. `second` is the beat,
    as a cron field.
    """
    stop = Event()

    def beat() -> None:
        try:
            tick(store, config, clock(), clock, stop, config_file)
        except Exception as error:
            is_bug = not isinstance(error, DriftlineError)
            log.error("%s; trying again in a minute", describe(error), exc_info=is_bug)

    logging.getLogger("apscheduler").setLevel(logging.ERROR)  # a long tick is no cause for warning
    ticks = 1 + len(config.probes)  # each probe may keep one waiting
    scheduler = BackgroundScheduler(timezone=UTC, executors={"default": ThreadPoolExecutor(ticks)})
    scheduler.add_job(
        beat,
        "cron",
        second=second,
        next_run_time=datetime.now(UTC),  # the beat is real time, whatever `clock` says
        coalesce=True,
        max_instances=ticks,
        misfire_grace_time=None,
    )
    scheduler.start()
    log.info("scheduler started", extra={"fields": {"database": store.location}})
    try:
        yield
    finally:
        stop.set()
        scheduler.shutdown()
        log.info("scheduler stopped")
