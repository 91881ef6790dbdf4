"""Each agent's environments, and which of them are judged.

The choice is stored, so that the canary, the audits and the pages all leave out the same runs.
"""

from collections.abc import Collection
from typing import NamedTuple

import msgspec
import sqlalchemy as sa

from monitor.store.db.columns import to_json
from monitor.store.db.schema import agents, environments, experiments
from monitor.store.runs.agents import AGENT_ID

_table = environments.c
_LEFT_OUT = sa.select(_table.id).where(_table.judged == sa.false())
_AGENTS_LEFT_OUT = _LEFT_OUT.add_columns(_table.name).where(_table.agent_id == AGENT_ID)
NONE_LEFT_OUT = ~_LEFT_OUT.exists()
IS_LEFT_OUT = experiments.c.environment_id.in_(_LEFT_OUT)
# A condition on runs. Its first two parts spare most stores a look beyond the index.
JUDGED = sa.or_(
    sa.bindparam("everywhere", False, type_=sa.Boolean),
    NONE_LEFT_OUT,
    experiments.c.environment_id.is_(None),
    ~IS_LEFT_OUT,
)


class Environment(NamedTuple):
    id: int
    agent_id: int
    agent: str
    name: str
    judged: bool


def every(tx: sa.Connection) -> list[Environment]:
    query = sa.select(_table.id, _table.agent_id, agents.c.name, _table.name, _table.judged)
    return [
        Environment(number, agent_id, agent, msgspec.json.decode(name), judged)
        for number, agent_id, agent, name, judged in tx.execute(query.join(agents))
    ]


def left_out(tx: sa.Connection, agent: str) -> dict[int, str]:
    """Name the agent's environments that are not judged, by id."""
    rows = tx.execute(_AGENTS_LEFT_OUT, {"agent": agent})
    return {row.id: msgspec.json.decode(row.name) for row in rows}


def ids(tx: sa.Connection, wanted: Collection[tuple[int, str]]) -> dict[tuple[int, str], int]:
    """Give the id for each agent's id and name. A new one is judged until a job says otherwise."""
    known = {(each.agent_id, each.name): each.id for each in every(tx)} if wanted else {}
    for agent_id, name in sorted(set(wanted) - known.keys()):
        row = {"agent_id": agent_id, "name": to_json(name), "judged": True}
        added = tx.execute(sa.insert(environments).returning(_table.id), row)
        known[agent_id, name] = added.scalar_one()
    return known


def set_judged(tx: sa.Connection, environment: Environment, *, judged: bool) -> None:
    tx.execute(sa.update(environments).where(_table.id == environment.id), {"judged": judged})
