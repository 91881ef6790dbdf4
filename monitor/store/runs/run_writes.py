"""Stores, replaces and removes runs."""

from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from typing import Any

import msgspec
import sqlalchemy as sa

from monitor.model.records import Experiment
from monitor.store.db.bulk import as_text, chunks, insert_new, last_id, update_all
from monitor.store.db.columns import to_micros
from monitor.store.db.schema import daily_audits, experiments
from monitor.store.runs import agents, environments
from monitor.store.runs.agents import AGENT_ID
from monitor.store.runs.runs import key_of
from monitor.store.schedule import slots

# From a stored run and its new form to what is kept; `None` turns the new form down.
Merge = Callable[[Experiment, Experiment], Experiment | None]

_COLUMNS = ("agent_id", "key", "version_id", "traced", "started_at", "environment_id", "body")
_decode = msgspec.json.Decoder(Experiment).decode
_encode = msgspec.json.Encoder().encode
_runs = experiments.c
_BODIES = sa.select(_runs.key, _runs.body).where(
    _runs.agent_id == sa.bindparam("agent_id"), _runs.key.in_(sa.bindparam("keys", expanding=True))
)
_AT = sa.bindparam("at", type_=sa.BigInteger)
_MARK = (
    sa.update(daily_audits)
    .where(daily_audits.c.agent_id == sa.bindparam("whose"))
    .where(sa.or_(daily_audits.c.changed_from.is_(None), daily_audits.c.changed_from > _AT))
    .values(changed_from=_AT)
)


class EncodedRun(msgspec.Struct, frozen=True, gc=False):
    """A run as JSON, with what it is filed under."""

    id: str
    agent_name: str
    prompt_version: str
    environment: str | None
    started_at: datetime
    is_traced: bool
    body: bytes

    def decoded(self) -> Experiment:
        return _decode(self.body)


def encoded(run: Experiment) -> EncodedRun:
    names = run.id, run.agent_name, run.prompt_version, run.environment
    return EncodedRun(*names, run.started_at, run.trace is not None, _encode(run))


def add(
    tx: sa.Connection,
    runs: Sequence[EncodedRun],
    merge: Merge = lambda _, new: new,
    *,
    likely_new: bool = False,
) -> tuple[Collection[int], Collection[int]]:
    """Insert the new runs, and merge the others into their stored forms.

    Return the indexes of the new ones, and of those that were turned down.
    """
    rows = _rows(tx, runs)
    before = last_id(tx, experiments)
    # Agent by agent, each page of an index is visited once.
    by_agent = sorted(rows, key=itemgetter(0))
    added = insert_new(tx, experiments, _COLUMNS, by_agent, likely_new=likely_new)
    if added == len(rows):
        mark_changed(tx, ((row[0], row[4]) for row in rows))
        return range(added), ()
    first = {row[:2]: index for index, row in reversed(list(enumerate(rows)))}
    inserted = tx.execute(sa.select(_runs.agent_id, _runs.key).where(_runs.id > before))
    new = {first[agent_id, key] for agent_id, key in inserted}
    mark_changed(tx, ((rows[index][0], rows[index][4]) for index in new))
    changed, turned_down = _merged(tx, rows, runs, merge)
    update_all(tx, experiments, _COLUMNS, _rows(tx, [encoded(run) for run in changed]), keys=2)
    return new, turned_down


def remove(tx: sa.Connection, agent: str, run_id: str) -> int:
    own = (_runs.agent_id == AGENT_ID, _runs.key == key_of(run_id))
    removal = sa.delete(experiments).where(*own).returning(_runs.agent_id, _runs.started_at)
    gone = [(row[0], to_micros(row[1])) for row in tx.execute(removal, {"agent": agent})]
    mark_changed(tx, gone)
    return len(gone)


def mark_changed(tx: sa.Connection, changes: Iterable[tuple[int, int]]) -> None:
    """Have the jobs look again from each change on: an agent's id, and a time in microseconds."""
    earliest: dict[int, int] = {}
    for agent_id, at in changes:
        if at < earliest.get(agent_id, at + 1):
            earliest[agent_id] = at
    if earliest:
        tx.execute(_MARK, [{"whose": whose, "at": at} for whose, at in earliest.items()])
        if judged := slots.judged_until(tx):
            slots.mark_late(tx, {key for key, at in earliest.items() if at < to_micros(judged)})


def _rows(tx: sa.Connection, runs: Sequence[EncodedRun]) -> list[tuple[Any, ...]]:
    ids = agents.version_ids(tx, {(run.agent_name, run.prompt_version) for run in runs})
    named = {(ids[r.agent_name, r.prompt_version][0], r.environment) for r in runs if r.environment}
    environment_ids = environments.ids(tx, named)
    rows = []
    for run in runs:
        agent_id, version_id = ids[run.agent_name, run.prompt_version]
        key, started_at, body = key_of(run.id), to_micros(run.started_at), as_text(tx, run.body)
        where = environment_ids[agent_id, run.environment] if run.environment else None
        rows.append((agent_id, key, version_id, run.is_traced, started_at, where, body))
    return rows


def _merged(
    tx: sa.Connection, rows: Sequence[tuple[Any, ...]], runs: Sequence[EncodedRun], merge: Merge
) -> tuple[list[Experiment], Collection[int]]:
    """Return the stored runs that change, and the indexes of the runs that are turned down."""
    stored: dict[tuple[int, str], str] = {}
    for agent_id, group in groupby(sorted(row[:2] for row in rows), key=lambda pair: pair[0]):
        for keys in chunks([key for _, key in group]):
            found = tx.execute(_BODIES, {"agent_id": agent_id, "keys": keys})
            stored |= {(agent_id, key): body for key, body in found}
    best: dict[tuple[int, str], Experiment] = {}
    turned_down = set()
    for index, (row, run) in enumerate(zip(rows, runs, strict=True)):
        place = row[0], row[1]
        if place in best or run.body.decode() != stored[place]:
            if merged := merge(best.get(place) or _decode(stored[place]), run.decoded()):
                best[place] = merged
            else:
                turned_down.add(index)
    changed = [
        (place, old, new) for place, new in best.items() if new != (old := _decode(stored[place]))
    ]
    mark_changed(
        tx, ((place[0], to_micros(min(a.started_at, b.started_at))) for place, a, b in changed)
    )
    return [new for _, _, new in changed], turned_down
