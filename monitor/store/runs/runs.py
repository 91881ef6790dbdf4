"""Finds stored runs, always through an index.

What is found by time leaves out the environments that are not judged, unless `everywhere` is set.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import cache, lru_cache
from itertools import chain, islice, pairwise
from sys import intern
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa
from msgspec.structs import replace

from monitor.config.schedule import Window
from monitor.model.records import Experiment, Outcome, ToolCall
from monitor.model.summarise import summarised
from monitor.model.versions import Activity
from monitor.store.db.bulk import chunks
from monitor.store.db.columns import by_bytes
from monitor.store.db.schema import experiments, prompt_versions, pruned_runs
from monitor.store.runs import environments
from monitor.store.runs.agents import AGENT_ID, VERSION_ID
from monitor.text.hashing import digest_of
from monitor.text.times import EARLIEST, EPOCH

MAX_SUMMARISED = 2000
_MOST_STRAYS, _STRAY_GAP = 9, timedelta(days=365)
_METRICS = ("qualityScore", "durationMs")

_decode = msgspec.json.Decoder(Experiment).decode
_runs = experiments.c
_IN_SPAN = (
    _runs.started_at >= sa.bindparam("start"),
    _runs.started_at < sa.bindparam("end"),
    environments.JUDGED,
)
_EITHER = _runs.traced.in_([sa.true(), sa.false()])  # lets the index reach `started_at`


class Stub(NamedTuple):
    """Enough of a run to choose it. These sort oldest first, the same on every database."""

    started_at: datetime
    key: str
    row: int


def key_of(run_id: str) -> str:
    fits_an_index = len(run_id) <= 200 and "\0" not in run_id
    return run_id if fits_an_index else f"#{digest_of(run_id)}"


def get(tx: sa.Connection, agent: str, run_id: str) -> Experiment | None:
    query = sa.select(_runs.body).where(_runs.agent_id == AGENT_ID, _runs.key == key_of(run_id))
    body = tx.scalar(query, {"agent": agent})
    return None if body is None else _decode(body)


def each_of(tx: sa.Connection, agent: str, run_ids: Sequence[str]) -> Iterator[Experiment]:
    """Load the runs with these ids, whole, in no order."""
    for keys in chunks([key_of(run_id) for run_id in run_ids], 500):
        query = sa.select(_runs.body).where(_runs.agent_id == AGENT_ID, _runs.key.in_(keys))
        yield from map(_decode, tx.scalars(query, {"agent": agent}).all())


def export(tx: sa.Connection, agent: str | None = None) -> Iterator[str]:
    """Every run as one line of native JSON, oldest first."""
    key = by_bytes(tx, _runs.key)
    query = sa.select(_runs.body).order_by(_runs.started_at, key, _runs.agent_id)
    if agent is not None:
        query = query.where(_runs.agent_id == AGENT_ID)
    yield from tx.scalars(query.execution_options(yield_per=1000), {"agent": agent})


_TRACED = (_runs.version_id == VERSION_ID, _runs.traced == sa.true(), *_IN_SPAN)
_TRACED_OR_NOT = (_runs.version_id == VERSION_ID, _EITHER, *_IN_SPAN)
_TRACED_BODIES = sa.select(_runs.body).where(*_TRACED).execution_options(yield_per=2000)
_STUBS = sa.select(_runs.started_at, _runs.key, _runs.id).where(*_TRACED)
_NTH_START = sa.select(_runs.started_at).where(*_TRACED).order_by(_runs.started_at).limit(1)
_BY_ROW = sa.select(_runs.body).where(_runs.id.in_(sa.bindparam("rows", expanding=True)))


def traced(tx: sa.Connection, agent: str, version: str, span: Window) -> list[Experiment]:
    """Load the version's traced runs, oldest first, with shapes in place of their content.

    More than `MAX_SUMMARISED` come without shapes or requests, so that a huge week stays small.
    """
    bodies = iter(tx.scalars(_TRACED_BODIES, _where(agent, span, version=version)))
    first = list(islice(bodies, MAX_SUMMARISED + 1))
    return _lean(chain(first, bodies), with_shapes=len(first) <= MAX_SUMMARISED)


def stubs(
    tx: sa.Connection, agent: str, version: str, span: Window, *, everywhere: bool = False
) -> list[Stub]:
    where = _where(agent, span, version=version, everywhere=everywhere)
    return sorted(Stub(*row) for row in tx.execute(_STUBS, where))


def stubs_traced_or_not(
    tx: sa.Connection, agent: str, version: str | None, span: Window
) -> list[Stub]:
    """Find the runs on a version, or on any. One that crashed often has no trace."""
    among = _ON_ANY_VERSION if version is None else _TRACED_OR_NOT
    query = sa.select(_runs.started_at, _runs.key, _runs.id).where(*among)
    where = _where(agent, span, version=version or "")
    return sorted(Stub(*row) for row in tx.execute(query, where))


def nth_trace_at(
    tx: sa.Connection, agent: str, version: str, span: Window, n: int
) -> datetime | None:
    """When the version's `n`th traced run in the span started, if it has that many."""
    at: datetime | None = tx.scalar(_NTH_START.offset(n - 1), _where(agent, span, version=version))
    return at


def start_after_strays(
    tx: sa.Connection, agent: str, span: Window, version: str | None = None
) -> datetime:
    """Move the span's start past a few first runs that lie over a year before the rest.

    It looks at the traced runs of `version`, or without one at all of the agent's.
    """
    among = _ON_ANY_VERSION if version is None else _TRACED
    query = sa.select(_runs.started_at).where(*among).order_by(_runs.started_at)
    first = tx.scalars(query.limit(_MOST_STRAYS + 1), _where(agent, span, version=version or ""))
    return max((b for a, b in pairwise(first) if b - a > _STRAY_GAP), default=span.start)


def newest(
    tx: sa.Connection, agent: str, version: str, before: datetime, limit: int
) -> list[Experiment]:
    """Load the last `limit` runs that `traced` would give before a time.

    A version that has not yet run in a judged environment is taken from the others.
    """
    query = _NTH_START.order_by(None).order_by(_runs.started_at.desc()).offset(limit - 1)
    ever = Window(EPOCH, before)
    everywhere = nth_trace_at(tx, agent, version, ever, 1) is None
    since = tx.scalar(query, _where(agent, ever, version=version, everywhere=everywhere))
    found = stubs(tx, agent, version, Window(since or EPOCH, before), everywhere=everywhere)
    return load(tx, found[-limit:])


def newest_traced_or_not(
    tx: sa.Connection, agent: str, version: str, before: datetime, limit: int
) -> list[Experiment]:
    """Load runs as `newest` does, and also those without a trace."""
    ever = Window(EPOCH, before)
    everywhere = nth_trace_at(tx, agent, version, ever, 1) is None
    query = (
        sa.select(_runs.body)
        .where(*_TRACED_OR_NOT)
        .order_by(_runs.started_at.desc(), by_bytes(tx, _runs.key).desc())
        .limit(limit)
    )
    return _lean(tx.scalars(query, _where(agent, ever, version=version, everywhere=everywhere)))


def load(tx: sa.Connection, chosen: Sequence[Stub]) -> list[Experiment]:
    """Load the chosen runs, oldest first, with shapes in place of their content."""
    parts = chunks([stub.row for stub in chosen])
    return _lean(body for rows in parts for body in tx.scalars(_BY_ROW, {"rows": rows}))


def _lean(bodies: Iterable[str], *, with_shapes: bool = True) -> list[Experiment]:
    runs = map(_with_shapes_only if with_shapes else _bare, map(_decode, bodies))
    return sorted(runs, key=lambda run: (run.started_at, run.id))


def _with_shapes_only(run: Experiment) -> Experiment:
    run = summarised(run)
    if trace := run.trajectory:
        calls = [replace(call, args=None, result_summary=None) for call in trace.tool_calls]
        trace = replace(trace, tool_calls=tuple(calls))
    return replace(run, trajectory=trace, output=None)


def _bare(run: Experiment) -> Experiment:
    """Keep what is counted over all of a huge week's runs, and share what repeats."""
    if trace := run.trajectory:
        calls = [
            _bare_call(c.tool, c.outcome, c.turn, c.error_class, c.error_message)
            for c in trace.tool_calls
        ]
        trace = replace(trace, tool_calls=tuple(calls))
    return replace(
        run,
        agent_name=intern(run.agent_name),
        prompt_version=intern(run.prompt_version),
        model=run.model and intern(run.model),
        metrics=run.metrics and {key: run.metrics[key] for key in _METRICS if key in run.metrics},
        trajectory=trace,
        task=None,
        request_shape=None,
        output=None,
        output_shape=None,
    )


@lru_cache(maxsize=20_000)
def _bare_call(
    tool: str, outcome: Outcome, turn: int | None, error_class: str | None, message: str | None
) -> ToolCall:
    return ToolCall(tool, outcome, turn, error_class=error_class, error_message=message)


def _edge(pick: Any, table: Any, *, traced: bool) -> Any:
    is_traced = table.traced == (sa.true() if traced else sa.false())
    of_version = table.version_id == prompt_versions.c.id
    in_span = table.started_at >= sa.bindparam("start"), table.started_at < sa.bindparam("end")
    query = sa.select(pick(table.started_at)).where(of_version, is_traced, *in_span)
    return (query.where(environments.JUDGED) if table is _runs else query).scalar_subquery()


_OF_AGENT = prompt_versions.c.agent_id == AGENT_ID
_ACTIVITY = sa.select(
    prompt_versions.c.name,
    *(
        _edge(pick, table, traced=traced)
        for pick in (sa.func.min, sa.func.max)
        for traced in (True, False)
        for table in (_runs, pruned_runs.c)
    ),
).where(_OF_AGENT)
_ON_ANY_VERSION = (
    _runs.version_id.in_(sa.select(prompt_versions.c.id).where(_OF_AGENT)),
    _EITHER,
    *_IN_SPAN,
)
_COUNTS = sa.select(
    prompt_versions.c.name,
    sa.select(sa.func.count())
    .where(_runs.version_id == prompt_versions.c.id, _EITHER, *_IN_SPAN)
    .scalar_subquery(),
).where(_OF_AGENT)


def activity(
    tx: sa.Connection,
    agent: str,
    before: datetime,
    since: datetime = EPOCH,
    *,
    everywhere: bool = False,
    only: Collection[str] | None = None,
) -> list[Activity]:
    """The versions that ran in the span, pruned or not, first seen first."""
    found = []
    where = _where(agent, Window(since, before), everywhere=everywhere)
    for version, *edges in _of_versions(tx, _ACTIVITY, where, only):
        if times := [edge for edge in edges if edge is not None]:
            first_trace_at = min(filter(None, edges[:2]), default=None)
            found.append(Activity(version, min(times), max(times), first_trace_at))
    return sorted(found, key=lambda each: (each.first_run_at, each.version))


def counts(
    tx: sa.Connection,
    agent: str,
    span: Window,
    *,
    everywhere: bool = False,
    only: Collection[str] | None = None,
) -> dict[str, int]:
    """The number of runs on each version that has any."""
    found = _of_versions(tx, _COUNTS, _where(agent, span, everywhere=everywhere), only)
    return {name: count for name, count in found if count}


def _of_versions(
    tx: sa.Connection, query: sa.Select[Any], where: dict[str, Any], only: Collection[str] | None
) -> Iterable[Any]:
    """Run a query that has a row for each version: on all of the agent's, or `only` on some."""
    if only is None:
        return tx.execute(query, where)
    parts = (where | {"only": part} for part in chunks(list(only)))
    return (row for part in parts for row in tx.execute(_narrowed(query), part))


@cache
def _narrowed(query: sa.Select[Any]) -> sa.Select[Any]:
    return query.where(prompt_versions.c.name.in_(sa.bindparam("only", expanding=True)))


def left_out(tx: sa.Connection, agent: str, span: Window) -> dict[str, int]:
    """Count the runs of each environment that is not judged."""
    if not (names := environments.left_out(tx, agent)):
        return {}
    query = sa.select(_runs.environment_id, sa.func.count()).group_by(_runs.environment_id)
    found = tx.execute(query.where(*_ON_ANY_VERSION), _where(agent, span, everywhere=True))
    return dict(sorted((names[number], count) for number, count in found if number in names))


def _where(agent: str, span: Window, **more: str | bool) -> dict[str, Any]:
    return {"agent": agent, "start": max(span.start, EARLIEST), "end": span.end, **more}
