"""Goes through stored runs from the newest back, for the pages that list them."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

import msgspec
import sqlalchemy as sa

from monitor.model.records import Experiment, Value
from monitor.store.db.bulk import chunks
from monitor.store.db.conditions import between, equal
from monitor.store.db.schema import agents, experiments, prompt_versions
from monitor.store.runs.environments import JUDGED

_runs = experiments.c
_decode = msgspec.json.Decoder(Experiment).decode


class Filter(Value, frozen=True):
    agent: str | None = None
    version: str | None = None
    after: datetime | None = None  # started later than this
    until: datetime | None = None
    everywhere: bool = False  # also in the environments that are not judged


class Place(NamedTuple):
    """A run's place in the list, from which the next page goes on."""

    started_at: datetime
    row: int


def newest_first(
    tx: sa.Connection, where: Filter, limit: int, before: Place | None = None
) -> Iterator[tuple[Place, Experiment]]:
    """Order by the index alone, and load the runs only as they are asked for."""
    named = (*equal(agents.c.name, where.agent), *equal(prompt_versions.c.name, where.version))
    query = sa.select(_runs.started_at, _runs.id).where(
        _runs.version_id.in_(sa.select(prompt_versions.c.id).join(agents).where(*named)),
        _runs.traced.in_([sa.true(), sa.false()]),  # lets the index reach `started_at`
        *between(_runs.started_at, where.after, where.until),
        sa.true() if where.everywhere else JUDGED,
    )
    if before:
        is_earlier = sa.or_(_runs.started_at < before.started_at, _runs.id < before.row)
        query = query.where(_runs.started_at <= before.started_at, is_earlier)
    ordered = query.order_by(_runs.started_at.desc(), _runs.id.desc()).limit(limit)
    for part in chunks([Place(*row) for row in tx.execute(ordered)], 100):
        wanted = sa.select(_runs.id, _runs.body).where(_runs.id.in_([each.row for each in part]))
        bodies = {row.id: row.body for row in tx.execute(wanted)}
        yield from ((each, _decode(bodies[each.row])) for each in part if each.row in bodies)
