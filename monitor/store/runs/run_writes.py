"""Stores, replaces and removes runs."""

from collections.abc import Callable, Collection, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

import msgspec
import sqlalchemy as sa

from monitor.model.records import Experiment
from monitor.store.db.bulk import chunks, insert_new, last_id, update_all
from monitor.store.db.columns import to_json, to_micros
from monitor.store.db.schema import experiments
from monitor.store.runs import agents
from monitor.store.runs.agents import AGENT_ID
from monitor.store.runs.runs import key_of
from monitor.store.schedule import slots

# From a stored run and its new form to what is kept; `None` turns the new form down.
Merge = Callable[[Experiment, Experiment], Experiment | None]

_COLUMNS = ("agent_id", "key", "version_id", "traced", "started_at", "body")
_decode = msgspec.json.Decoder(Experiment).decode
_runs = experiments.c
_BODIES = sa.select(_runs.key, _runs.body).where(
    _runs.agent_id == sa.bindparam("agent_id"), _runs.key.in_(sa.bindparam("keys", expanding=True))
)


def add(
    tx: sa.Connection, runs: Sequence[Experiment], merge: Merge = lambda _, new: new
) -> tuple[Collection[int], Collection[int]]:
    """Insert the new runs, and merge the others into their stored forms.

    Return the indexes of the new ones, and of those that were turned down.
    """
    rows = _rows(tx, runs)
    before = last_id(tx, experiments)
    # Agent by agent, each page of an index is visited once.
    added = insert_new(tx, experiments, _COLUMNS, sorted(rows, key=itemgetter(0)))
    changed, turned_down = ([], ()) if added == len(rows) else _merged(tx, rows, runs, merge)
    replaced = _rows(tx, changed)
    update_all(tx, experiments, _COLUMNS, replaced, keys=2)
    if (added or replaced) and (judged := slots.judged_until(tx)):
        late = sa.select(_runs.agent_id).where(_runs.id > before, _runs.started_at < judged)
        again = {row[0] for row in replaced if row[4] < to_micros(judged)}
        slots.mark_late(tx, again.union(tx.scalars(late)))
    if added == len(rows):
        return range(added), ()
    first = {row[:2]: index for index, row in reversed(list(enumerate(rows)))}
    new = tx.execute(sa.select(_runs.agent_id, _runs.key).where(_runs.id > before))
    return {first[agent_id, key] for agent_id, key in new}, turned_down


def remove(tx: sa.Connection, agent: str, run_id: str) -> int:
    own = (_runs.agent_id == AGENT_ID, _runs.key == key_of(run_id))
    return tx.execute(sa.delete(experiments).where(*own), {"agent": agent}).rowcount


def _rows(tx: sa.Connection, runs: Sequence[Experiment]) -> list[tuple[Any, ...]]:
    ids = agents.version_ids(tx, {(run.agent_name, run.prompt_version) for run in runs})
    rows = []
    for run in runs:
        agent_id, version_id = ids[run.agent_name, run.prompt_version]
        traced, started_at = run.trace is not None, to_micros(run.started_at)
        rows.append((agent_id, key_of(run.id), version_id, traced, started_at, to_json(run)))
    return rows


def _merged(
    tx: sa.Connection, rows: Sequence[tuple[Any, ...]], runs: Sequence[Experiment], merge: Merge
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
        if place in best or row[-1] != stored[place]:
            if merged := merge(best.get(place) or _decode(stored[place]), run):
                best[place] = merged
            else:
                turned_down.add(index)
    return [run for place, run in best.items() if run != _decode(stored[place])], turned_down
