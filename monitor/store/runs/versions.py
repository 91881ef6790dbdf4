"""Declared prompt versions, and when each was activated."""

from collections.abc import Sequence
from datetime import datetime
from functools import reduce

import msgspec
import sqlalchemy as sa
from msgspec.structs import asdict, replace

from monitor.model.records import PromptVersion
from monitor.model.versions import Activation, Version
from monitor.store.db.bulk import insert
from monitor.store.db.columns import to_json
from monitor.store.db.schema import activations, prompt_versions
from monitor.store.runs import agents
from monitor.store.runs.agents import AGENT_ID

_versions = prompt_versions.c
_decode = msgspec.json.Decoder(PromptVersion).decode


def declare(tx: sa.Connection, records: Sequence[PromptVersion]) -> int:
    """Count the records that said something new. What a record leaves out stays as it was."""
    ids = agents.version_ids(tx, {(record.agent_name, record.version) for record in records})
    by_version: dict[int, list[PromptVersion]] = {}
    for record in records:
        by_version.setdefault(ids[record.agent_name, record.version][1], []).append(record)
    new = 0
    for version_id, own in by_version.items():
        activated = sum(_activate(tx, version_id, each.created_at) for each in own if each.active)
        stored = tx.scalar(sa.select(_versions.body).where(_versions.id == version_id))
        merged = reduce(_merged, own, _decode(stored) if stored else own[0])
        body = to_json(replace(merged, active=False))
        if body != stored:
            tx.execute(sa.update(prompt_versions).where(_versions.id == version_id), {"body": body})
        new += max(activated, body != stored)
    return new


def _merged(old: PromptVersion, new: PromptVersion) -> PromptVersion:
    given = {name: value for name, value in asdict(new).items() if value is not None}
    return replace(old, **given | {"created_at": min(old.created_at, new.created_at)})


def activate(tx: sa.Connection, agent: str, version: str, at: datetime) -> None:
    agents.require_version(tx, agent, version)
    _activate(tx, agents.version_ids(tx, [(agent, version)])[agent, version][1], at)


def _activate(tx: sa.Connection, version_id: int, at: datetime) -> bool:
    statement = insert(tx, activations).values(version_id=version_id, at=at)
    return tx.scalar(statement.on_conflict_do_nothing().returning(activations.c.at)) is not None


_ACTIVATIONS = (
    sa.select(_versions.name, activations.c.at)
    .join_from(prompt_versions, activations)
    .where(_versions.agent_id == AGENT_ID)
)


def activations_of(tx: sa.Connection, agent: str) -> list[Activation]:
    """Oldest first."""
    found = (Activation(*row) for row in tx.execute(_ACTIVATIONS, {"agent": agent}))
    return sorted(found, key=lambda activation: (activation.at, activation.version))


def of_agent(tx: sa.Connection, agent: str, only: Sequence[str] = ()) -> list[Version]:
    """List its versions as they came into the store: all, or `only` those of these names."""
    query = sa.select(_versions.name, _versions.body).where(_versions.agent_id == AGENT_ID)
    if only:
        query = query.where(_versions.name.in_(only))
    return [
        msgspec.json.decode(body, type=Version) if body else Version(agent, name)
        for name, body in tx.execute(query.order_by(_versions.id), {"agent": agent})
    ]
