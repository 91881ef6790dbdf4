"""What a job that is run by hand has in common with a tick."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING

from monitor.errors import InputError, StoreError

from .ingest import read_sources
from .output import warn_of_undelivered
from .session import Session

if TYPE_CHECKING:
    from ..schedule.runner import Runner


@contextmanager
def run_by_hand(
    session: Session, now: datetime, *, notify: bool, is_gate: bool
) -> Iterator["Runner"]:
    """Give a runner for the block. The sources are read before it, and the mail goes after."""
    from ..alerts.deliver import deliver
    from ..schedule.runner import Runner

    if is_gate and not session.config.sources:
        session.notes_new_store = False  # it fails below, and says so
    read_sources(session)
    if is_gate:
        _require_agents(session)
    try:
        yield Runner(session.store, session.config, session.now, now if notify else None)
    finally:
        if notify and not isinstance(sys.exception(), StoreError | KeyboardInterrupt):
            warn_of_undelivered(deliver(session.store, session.config, now).failed)


def _require_agents(session: Session) -> None:
    """A mistyped path makes an empty store, which would pass any check."""
    from monitor.store.runs import agents

    with session.store.read() as tx:
        if not agents.any_exists(tx):
            raise InputError(f"there is nothing to check: {empty_store(session)}")


def empty_store(session: Session) -> str:
    return (
        f"{session.store.location} is empty; `driftline ingest` adds runs, and --db names another"
    )
