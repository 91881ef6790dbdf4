"""What the audits noticed in each stream. Replaying a stream replaces its sightings."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

import msgspec
import sqlalchemy as sa

from monitor.config.schedule import Window
from monitor.model.findings import Searched, Sighting, Tally, finding_id
from monitor.store.audits import findings
from monitor.store.db.bulk import insert_new
from monitor.store.db.columns import in_micros, to_json, to_micros
from monitor.store.db.schema import search_counts, sightings
from monitor.store.runs import agents
from monitor.store.runs.agents import AGENT_ID
from monitor.text.times import EPOCH

_EXAMPLES, _SAMPLE = 3, 500
_DAY_MICROS = 86_400 * 10**6
_table = sightings.c
_OF_FINDING = _table.finding_id == sa.bindparam("id")
_decode = msgspec.json.Decoder(Sighting).decode


def forget(
    tx: sa.Connection, agent: str, streams: Collection[int], since: datetime = EPOCH
) -> None:
    touched: set[str] = set()
    for table, time in ((sightings, _table.at), (search_counts, search_counts.c.day)):
        own = (table.c.agent_id == AGENT_ID, table.c.stream.in_(streams), time >= since)
        statement = sa.delete(table).where(*own).returning(table.c.finding_id)
        touched.update(tx.scalars(statement, {"agent": agent}))
    findings.mark_stale(tx, agent, touched)


def add(
    tx: sa.Connection,
    agent: str,
    found: Sequence[tuple[int, Sighting]],
    searches: Sequence[tuple[int, Searched]] = (),
) -> None:
    """Store sightings, and count all replayed searches. Each comes with its stream."""
    agent_id = agents.agent_ids(tx, [agent])[agent]
    rows = [
        (
            agent_id,
            stream,
            finding_id(agent, each.kind, each.subject),
            to_micros(each.at),
            int(each.saved),
            int(each.alerts),
            to_json(each),
        )
        for stream, each in found
    ]
    columns = ("agent_id", "stream", "finding_id")
    insert_new(tx, sightings, (*columns, "at", "saved", "alerts", "body"), rows)
    days = Counter((stream, each.engine, _midnight(each.ts)) for stream, each in searches)
    ids = {engine: finding_id(agent, "search-irrelevant", engine) for _, engine, _ in days}
    counted = [(agent_id, stream, ids[engine], day, n) for (stream, engine, day), n in days.items()]
    insert_new(tx, search_counts, (*columns, "day", "searches"), counted)
    diluted = {finding_id(agent, "search-empty", engine) for engine in ids}
    findings.mark_stale(tx, agent, {row[2] for row in rows} | set(ids.values()) | diluted)


def _midnight(time: datetime) -> int:
    return to_micros(time) // _DAY_MICROS * _DAY_MICROS


_SUMS = sa.select(
    sa.func.count(),
    sa.func.sum(_table.saved),
    sa.func.max(sa.case((_table.alerts == 1, _table.at))),
    sa.func.min(_table.at),
    sa.func.max(_table.at),
).where(_OF_FINDING)
_NEWEST = (
    sa.select(_table.body)
    .where(_OF_FINDING)
    .order_by(_table.at.desc(), _table.stream, _table.id.desc())
    .limit(_EXAMPLES)
)


def tally(tx: sa.Connection, finding: str, recent: timedelta) -> Tally | None:
    """Sum up a finding's sightings. It alerts if one within `recent` of the last one does."""
    count, saved, alerted, first, last = tx.execute(_SUMS, {"id": finding}).one()
    if not count:
        return None
    examples = tuple(map(_decode, tx.scalars(_NEWEST, {"id": finding})))
    return Tally(
        count, int(saved), alerted is not None and last - alerted < recent, first, last, examples
    )


def emptiness(
    tx: sa.Connection, agent: str, engine: str, least: int
) -> tuple[list[Sighting], int, int]:
    """Give some empty answers, their count and that of all searches, on the newest days.

    It takes as many days as have `least` searches between them.
    """
    table, since, searches = search_counts.c, EPOCH, 0
    own = table.finding_id == finding_id(agent, "search-irrelevant", engine)
    days = sa.select(table.day, sa.func.sum(table.searches)).where(own).group_by(table.day)
    for day, count in tx.execute(days.order_by(table.day.desc()).limit(least)).all():
        if searches < least:
            since, searches = day, searches + int(count)
    where = {"id": finding_id(agent, "search-empty", engine)}
    sample = tx.scalars(_NEWEST.where(_table.at >= since).limit(_SAMPLE), where)
    empty = list(map(_decode, sample))
    return empty, tx.execute(_SUMS.where(_table.at >= since), where).one()[0], searches


def irrelevance(tx: sa.Connection, finding: str, span: Window) -> tuple[int, int, int]:
    """Count the irrelevant answers on a span's days, all searches, and the most in one session."""
    start, end = _midnight(span.start), _midnight(span.end) + _DAY_MICROS - 1
    at, day = (in_micros(column) for column in (_table.at, search_counts.c.day))
    each = sa.select(sa.func.count()).where(_OF_FINDING, at.between(start, end))
    sessions = list(tx.scalars(each.group_by(_table.stream), {"id": finding}))
    own = (search_counts.c.finding_id == finding, day.between(start, end))
    searches = tx.scalar(sa.select(sa.func.sum(search_counts.c.searches)).where(*own))
    return sum(sessions), int(searches or 0), max(sessions, default=0)
