"""How far the store has been pruned. Nothing from before then is taken in again."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from monitor.store.db.bulk import chunks, insert_new
from monitor.store.db.columns import to_micros
from monitor.store.db.schema import agents, horizons, prompt_versions, pruned_runs, traces
from monitor.store.runs.run_writes import EncodedRun
from monitor.store.runs.runs import key_of
from monitor.text.hashing import digest_of

_pruned = pruned_runs.c
_NEWEST = sa.select(horizons).order_by(horizons.c.cut.desc()).limit(1)


class Horizon(NamedTuple):
    cut: datetime
    newest_window_end: datetime  # at the time of the cut


def get(tx: sa.Connection) -> Horizon | None:
    row = tx.execute(_NEWEST).first()
    return Horizon(*row) if row else None


def advance(tx: sa.Connection, to: Horizon) -> None:
    """Move the horizon forward, and never back."""
    if (stored := get(tx)) is None or stored.cut < to.cut:
        tx.execute(sa.delete(horizons))
        tx.execute(sa.insert(horizons), to._asdict())


def newest_pruned_run(tx: sa.Connection) -> datetime | None:
    """Return its start, which lies past the cut only after a prune under a wrong clock."""
    at: datetime | None = tx.scalar(sa.select(sa.func.max(_pruned.started_at)))
    return at


def remember(tx: sa.Connection, dropped: Iterable[tuple[str, int, bool, datetime]]) -> None:
    """Record pruned runs, each by its key, version's id, whether it was traced, and start."""
    rows = [(_digest(key), version, traced, to_micros(at)) for key, version, traced, at in dropped]
    insert_new(tx, pruned_runs, ("digest", "version_id", "traced", "started_at"), rows)


def runs_behind(
    tx: sa.Connection, runs: Sequence[EncodedRun], cut: datetime, untimed: Collection[str]
) -> set[int]:
    """Return the indexes of the runs from pruned time; by id, for those dated by their file."""
    known = _pruned_among(tx, cut, untimed)
    return {
        index
        for index, run in enumerate(runs)
        if run.started_at < cut or (known and (run.agent_name, run.id) in known)
    }


def traces_behind(tx: sa.Connection, arrived: Mapping[str, datetime], cut: datetime) -> set[str]:
    """Return the traces, given with their starts, that began before the cut or were pruned."""
    ids = {key_of(trace_id): trace_id for trace_id in arrived}
    stored = {
        ids[key]: at
        for keys in chunks(list(ids))
        for key, at in tx.execute(
            sa.select(traces.c.key, traces.c.at).where(traces.c.key.in_(keys))
        )
    }
    return {trace_id for _, trace_id in _pruned_among(tx, cut, arrived.keys() - stored.keys())} | {
        trace_id for trace_id, start in arrived.items() if stored.get(trace_id, start) < cut
    }


def _pruned_among(
    tx: sa.Connection, cut: datetime, run_ids: Collection[str]
) -> set[tuple[str, str]]:
    """Return the agent and id of those that were pruned."""
    ids = {_digest(key_of(run_id)): run_id for run_id in run_ids}
    query = (
        sa.select(agents.c.name, _pruned.digest)
        .join_from(pruned_runs, prompt_versions, _pruned.version_id == prompt_versions.c.id)
        .join(agents)
        .where(_pruned.started_at < cut)  # a later one was pruned under a wrong clock
    )
    return {
        (agent, ids[digest])
        for part in chunks(list(ids))
        for agent, digest in tx.execute(query.where(_pruned.digest.in_(part)))
    }


def _digest(key: str) -> int:
    return int(digest_of(key, size=8), 16) - 2**63
