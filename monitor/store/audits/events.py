"""The facts that the audits read, and which of their streams have changed."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any

import msgspec
import sqlalchemy as sa

from monitor.config.schedule import Window
from monitor.model.findings import AnyFact, FiledFact, Offered
from monitor.model.records import ToolDefinition
from monitor.store.audits import streams
from monitor.store.db.bulk import chunks, insert_new, last_id
from monitor.store.db.columns import in_micros, to_json, to_micros
from monitor.store.db.schema import events, experiments, toolsets
from monitor.store.runs import agents, environments
from monitor.store.runs.agents import AGENT_ID

# An agent, and the key of the run or record that entries came from.
Origin = tuple[str, str]
EncodedFact = tuple[int, str, int, int, str]  # the columns after those two

_COLUMNS = ("agent_id", "origin", "position", "kind", "stream", "ts", "body")
_table = events.c
_RAW = sa.select(*(in_micros(_table.ts) if c == "ts" else _table[c] for c in _COLUMNS))
_decode = msgspec.json.Decoder(AnyFact).decode
_decode_tools = msgspec.json.Decoder(tuple[ToolDefinition, ...]).decode


def encoded(entries: Iterable[FiledFact]) -> list[EncodedFact]:
    """Encode entries for `add` or `put`, which is best done before the transaction."""
    return [(e.position, e.kind, e.stream, to_micros(e.fact.ts), to_json(e.fact)) for e in entries]


def add(
    tx: sa.Connection, entries: Mapping[Origin, Sequence[EncodedFact]], *, likely_new: bool = False
) -> set[Origin]:
    """Add the entries that are not there yet, and return their origins."""
    ids = agents.agent_ids(tx, {agent for agent, _ in entries})
    rows: Sequence[Any] = _rows(entries, ids)
    if not rows:
        return set()
    before = last_id(tx, events)
    if insert_new(tx, events, _COLUMNS, rows, likely_new=likely_new) < len(rows):
        rows = tx.execute(_RAW.where(_table.id > before)).all()
    _mark_changed(tx, rows)
    names = {agent_id: name for name, agent_id in ids.items()}
    return {(names[row[0]], row[1]) for row in rows}


def put(tx: sa.Connection, entries: Mapping[Origin, Sequence[EncodedFact]]) -> None:
    """Make these the entries of runs that may have had others."""
    ids = agents.agent_ids(tx, {agent for agent, _ in entries})
    wanted = _rows(entries, ids)
    stored: dict[tuple[Any, ...], int] = {}
    for agent, group in groupby(sorted(entries), key=lambda origin: origin[0]):
        for keys in chunks([key for _, key in group]):
            own = (_table.agent_id == ids[agent], _table.origin.in_(keys), _table.position != -1)
            stored |= {
                row[:-1]: row[-1] for row in tx.execute(_RAW.add_columns(_table.id).where(*own))
            }
    outdated, missing = stored.keys() - set(wanted), [row for row in wanted if row not in stored]
    for part in chunks([stored[row] for row in outdated]):
        tx.execute(sa.delete(events).where(_table.id.in_(part)))
    insert_new(tx, events, _COLUMNS, missing)
    _mark_changed(tx, [*outdated, *missing])


def remove(tx: sa.Connection, agent: str, key: str) -> None:
    """Remove the entries of one run or record."""
    own = _table.agent_id == AGENT_ID, _table.origin == key
    _mark_changed(tx, tx.execute(_RAW.where(*own), {"agent": agent}).all())
    tx.execute(sa.delete(events).where(*own), {"agent": agent})


def _rows(
    entries: Mapping[Origin, Sequence[EncodedFact]], ids: dict[str, int]
) -> list[tuple[Any, ...]]:
    rows = [(ids[agent], key, *each) for (agent, key), found in entries.items() for each in found]
    return sorted(rows, key=itemgetter(0))  # agent by agent, each page of an index is visited once


def _mark_changed(tx: sa.Connection, rows: Iterable[Sequence[Any]]) -> None:
    earliest: dict[tuple[int, str, int], int] = {}
    for agent_id, _, _, kind, stream, ts, _ in rows:
        if ts < earliest.setdefault(key := (agent_id, kind, stream), ts):
            earliest[key] = ts
    streams.mark_changed(tx, earliest)


_OF_STREAMS = (
    _table.agent_id == AGENT_ID,
    _table.stream.in_(sa.bindparam("streams", expanding=True)),
)
_IN_SPAN = (_table.ts >= sa.bindparam("start"), _table.ts < sa.bindparam("end"))
_OF_ITS_RUN = (experiments.c.agent_id == _table.agent_id, experiments.c.key == _table.origin)
_JUDGED = environments.NONE_LEFT_OUT | ~sa.exists().where(*_OF_ITS_RUN, environments.IS_LEFT_OUT)
_FACTS = (
    sa.select(_table.stream, _table.body)
    .where(*_OF_STREAMS, *_IN_SPAN, _JUDGED)
    .order_by(_table.stream, _table.ts, _table.id)
    .execution_options(yield_per=5000)
)


def facts(
    tx: sa.Connection, agent: str, wanted: Collection[int], span: Window
) -> Iterator[tuple[int, AnyFact]]:
    """Stream by stream, in time order; facts of one instant in the order in which they came."""
    where = {"agent": agent, "streams": list(wanted), "start": span.start, "end": span.end}
    return ((stream, _decode(body)) for stream, body in tx.execute(_FACTS, where))


def next_times(
    tx: sa.Connection, agent: str, wanted: Collection[int], since: datetime
) -> dict[int, datetime]:
    """Each stream's first fact from a time on, if it has one."""
    query = sa.select(_table.stream, sa.func.min(_table.ts)).where(*_OF_STREAMS, _table.ts >= since)
    found = tx.execute(query.group_by(_table.stream), {"agent": agent, "streams": list(wanted)})
    return {row[0]: row[1] for row in found}


def revisit_calls(tx: sa.Connection, agent: str, first_hour: int, last_hour: int) -> None:
    """Have arguments validated again, as a listing that applies to them has arrived."""
    earliest = sa.func.min(in_micros(_table.ts))
    query = (
        sa.select(_table.agent_id, _table.stream, earliest)
        .where(_table.agent_id == AGENT_ID, _table.stream.between(first_hour, last_hour))
        .group_by(_table.agent_id, _table.stream)
    )
    found = tx.execute(query, {"agent": agent})
    streams.mark_changed(tx, {(agent_id, "calls", hour): ts for agent_id, hour, ts in found})


def revisit_runs(tx: sa.Connection, environment: environments.Environment) -> None:
    """Have the streams replayed that an environment's runs have a part in."""
    is_its = sa.exists().where(*_OF_ITS_RUN, experiments.c.environment_id == environment.id)
    stream = _table.agent_id, _table.kind, _table.stream
    query = sa.select(*stream, sa.func.min(in_micros(_table.ts))).group_by(*stream)
    found = tx.execute(query.where(_table.agent_id == environment.agent_id, is_its))
    streams.mark_changed(tx, {row[:3]: row[3] for row in found})


def listings(tx: sa.Connection, agent: str, span: Window) -> list[Offered]:
    """Each server's listing at the start of a span, and those within it; oldest first."""
    found = []
    for stream in streams.ids(tx, agent, "tools"):
        where = {"agent": agent, "streams": [stream]}
        last = sa.select(_table.ts).where(*_OF_STREAMS, _table.ts < span.start)
        start = tx.scalar(last.order_by(_table.ts.desc()).limit(1), where) or span.start
        within = facts(tx, agent, [stream], Window(start, span.end))
        found += [fact for _, fact in within if isinstance(fact, Offered)]
    return sorted(found, key=lambda listing: listing.ts)


def add_toolsets(tx: sa.Connection, by_digest: Mapping[str, Sequence[ToolDefinition]]) -> None:
    rows = [(digest, to_json(tools)) for digest, tools in by_digest.items()]
    insert_new(tx, toolsets, ("digest", "body"), rows)


def toolsets_in(tx: sa.Connection) -> Callable[[str], dict[str, ToolDefinition]]:
    """A function from a digest to its definitions by name, good while the transaction is open."""

    @lru_cache(maxsize=256)
    def toolset(digest: str) -> dict[str, ToolDefinition]:
        body = tx.execute(
            sa.select(toolsets.c.body).where(toolsets.c.digest == digest)
        ).scalar_one()
        return {tool.name: tool for tool in _decode_tools(body)}

    return toolset
