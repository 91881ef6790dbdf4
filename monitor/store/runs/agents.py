"""Agents and the ids of their versions. Both come into being when a record first names them."""

from collections.abc import Collection
from difflib import get_close_matches
from typing import Any

import sqlalchemy as sa

from monitor.errors import InputError
from monitor.store.db.bulk import chunks
from monitor.store.db.schema import (
    agents,
    events,
    experiments,
    prompt_versions,
    reports,
    settled_audits,
)

# For statements that are built once and run with the parameters `agent` and `version`.
AGENT_ID = sa.select(agents.c.id).where(agents.c.name == sa.bindparam("agent")).scalar_subquery()
_named = prompt_versions.alias("named")
VERSION_ID = (
    sa.select(_named.c.id)
    .where(_named.c.agent_id == AGENT_ID, _named.c.name == sa.bindparam("version"))
    .scalar_subquery()
)

# A trace may be stored under a guessed name until its root span arrives, and leave that one empty.
_declared = prompt_versions.c.body.is_not(None)
_NAMES = sa.select(agents.c.name).where(
    sa.or_(
        *(
            sa.exists().where(table.c.agent_id == agents.c.id)
            for table in (experiments, reports, events, settled_audits)
        ),
        sa.exists().where(prompt_versions.c.agent_id == agents.c.id, _declared),
    )
)


def names(tx: sa.Connection) -> list[str]:
    return sorted(tx.scalars(_NAMES))


def require(tx: sa.Connection, agent: str) -> None:
    _require(agent, names(tx), "agent", "`driftline ingest` adds runs")


def require_version(tx: sa.Connection, agent: str, version: str) -> None:
    if tx.scalar(sa.select(VERSION_ID), {"agent": agent, "version": version}) is not None:
        return
    require(tx, agent)
    query = sa.select(prompt_versions.c.name).where(prompt_versions.c.agent_id == AGENT_ID)
    known = sorted(tx.scalars(query, {"agent": agent}))
    _require(version, known, f"version of {agent}", "`driftline versions add` declares one")


def _require(name: str, known: list[str], what: str, when_none: str) -> None:
    if name in known:
        return
    if nearest := get_close_matches(name, known, n=1):
        cure = f"did you mean {nearest[0]!r}?"
    elif known:
        cure = f"there are {', '.join(known[:8])}{', …' if len(known) > 8 else ''}"
    else:
        cure = when_none
    raise InputError(f"no {what} is called {name!r}; {cure}")


def agent_ids(tx: sa.Connection, wanted: Collection[str]) -> dict[str, int]:
    def stored() -> dict[str, int]:
        query = sa.select(agents.c.name, agents.c.id)
        return {
            row.name: row.id
            for part in chunks(list(wanted))
            for row in tx.execute(query.where(agents.c.name.in_(part)))
        }

    ids = stored()
    if missing := sorted(set(wanted) - ids.keys()):
        tx.execute(sa.insert(agents), [{"name": name} for name in missing])
        return stored()
    return ids


def version_ids(
    tx: sa.Connection, wanted: Collection[tuple[str, str]]
) -> dict[tuple[str, str], tuple[int, int]]:
    """The agent's id and the version's id, for each pair of names."""
    owners = agent_ids(tx, {agent for agent, _ in wanted})

    def stored() -> dict[tuple[int, str], Any]:
        table = prompt_versions.c
        return {
            (row.agent_id, row.name): row.id
            for part in chunks(list(wanted))
            for row in tx.execute(
                sa.select(table.agent_id, table.name, table.id).where(
                    table.agent_id.in_({owners[agent] for agent, _ in part}),
                    table.name.in_({version for _, version in part}),
                )
            )
        }

    ids = stored()
    if missing := sorted({(owners[agent], version) for agent, version in wanted} - ids.keys()):
        rows = [{"agent_id": agent_id, "name": name} for agent_id, name in missing]
        tx.execute(sa.insert(prompt_versions), rows)
        ids = stored()
    return {
        (agent, version): (owners[agent], ids[owners[agent], version]) for agent, version in wanted
    }


def any_exists(tx: sa.Connection) -> bool:
    return tx.scalar(sa.select(agents.c.id).limit(1)) is not None


def names_of_newest_runs(tx: sa.Connection, limit: int) -> list[tuple[str, str]]:
    """List the agent and version of each of the runs that were stored last."""
    runs = sa.select(experiments.c.version_id).order_by(experiments.c.id.desc()).limit(limit)
    newest = runs.subquery()
    query = (
        sa.select(agents.c.name, prompt_versions.c.name)
        .join_from(newest, prompt_versions, prompt_versions.c.id == newest.c.version_id)
        .join(agents)
    )
    return [(agent, version) for agent, version in tx.execute(query)]
