"""Each agent's daily tallies, which outlive its runs, and how far the daily audit has got."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

import msgspec
import sqlalchemy as sa

from monitor.config.schedule import Window
from monitor.model.days import Day, Standing
from monitor.model.records import Experiment
from monitor.store.db.bulk import insert, insert_new
from monitor.store.db.columns import to_json, to_micros
from monitor.store.db.schema import daily_audits, day_tallies, experiments, prompt_versions
from monitor.store.runs import agents
from monitor.store.runs.agents import AGENT_ID
from monitor.store.runs.environments import JUDGED
from monitor.text.times import EARLIEST, EPOCH

_audits, _tallies = daily_audits.c, day_tallies.c
_OF_AGENT = _audits.agent_id == AGENT_ID
_decode_day = msgspec.json.Decoder(Day).decode
_decode_standing = msgspec.json.Decoder(Standing).decode
_decode_run = msgspec.json.Decoder(Experiment).decode

# Both go through the index of version, whether there is a trace, and start.
_runs, _versions = experiments.c, prompt_versions.c
_IN_SPAN = (
    _runs.started_at >= sa.bindparam("start"),
    _runs.started_at < sa.bindparam("end"),
    JUDGED,
)
_EITHER = (sa.true(), sa.false())
_FIRST_STARTS = sa.select(
    *(
        sa.select(sa.func.min(_runs.started_at))
        .where(_runs.version_id == _versions.id, _runs.traced == traced, *_IN_SPAN)
        .scalar_subquery()
        for traced in _EITHER
    )
).where(_versions.agent_id == AGENT_ID)
_RUNS = (
    sa.select(_runs.body)
    .where(
        _runs.version_id.in_(sa.select(_versions.id).where(_versions.agent_id == AGENT_ID)),
        _runs.traced.in_(_EITHER),
        *_IN_SPAN,
    )
    .order_by(_runs.started_at)
    .execution_options(yield_per=1000)
)


class Turn(NamedTuple):
    """One audit of one agent. If another begins meanwhile, only that one's results are kept."""

    agent_id: int
    number: int
    tallied_until: datetime  # the tallies of earlier days are up to date
    standing: Standing


def begin(tx: sa.Connection, agent: str) -> Turn:
    """Take over the mark of changed runs, so that those which arrive from now on set a new one."""
    is_changed = _audits.changed_from < _audits.tallied_until
    until = sa.case((is_changed, _audits.changed_from), else_=_audits.tallied_until)
    first = {"turn": 0, "tallied_until": EPOCH, "body": to_json(Standing())}
    statement = (
        insert(tx, daily_audits)
        .values(agent_id=agents.agent_ids(tx, [agent])[agent], **first)
        .on_conflict_do_update(
            index_elements=["agent_id"],
            set_={"turn": _audits.turn + 1, "tallied_until": until, "changed_from": None},
        )
        .returning(_audits.agent_id, _audits.turn, _audits.tallied_until, _audits.body)
    )
    agent_id, number, tallied_until, body = tx.execute(statement).one()
    return Turn(agent_id, number, tallied_until, _decode_standing(body))


def finish(tx: sa.Connection, turn: Turn, since: datetime, tallied: Sequence[Day]) -> bool:
    """Save the turn, and replace the tallies from a time on. False if it has been overtaken."""
    own = (_audits.agent_id == turn.agent_id, _audits.turn == turn.number)
    values = {"tallied_until": turn.tallied_until, "body": to_json(turn.standing)}
    if not tx.execute(sa.update(daily_audits).where(*own), values).rowcount:
        return False
    tx.execute(
        sa.delete(day_tallies).where(_tallies.agent_id == turn.agent_id, _tallies.day >= since)
    )
    rows = [(turn.agent_id, to_micros(day.start), to_json(day)) for day in tallied]
    insert_new(tx, day_tallies, ("agent_id", "day", "body"), rows)
    return True


def standing(tx: sa.Connection, agent: str) -> Standing:
    body = tx.scalar(sa.select(_audits.body).where(_OF_AGENT), {"agent": agent})
    return _decode_standing(body) if body else Standing()


def is_tallied(tx: sa.Connection, agent: str, until: datetime) -> bool:
    query = sa.select(_audits.tallied_until, _audits.changed_from).where(_OF_AGENT)
    row = tx.execute(query, {"agent": agent}).first()
    return row is not None and min(filter(None, row)) >= until


def days(tx: sa.Connection, agent: str, span: Window) -> list[Day]:
    """Load the days that start in the span and had a run, oldest first."""
    within = (_tallies.agent_id == AGENT_ID, _tallies.day >= span.start, _tallies.day < span.end)
    query = sa.select(_tallies.body).where(*within).order_by(_tallies.day)
    return [_decode_day(body) for body in tx.scalars(query, {"agent": agent})]


def first_start(tx: sa.Connection, agent: str, span: Window) -> datetime | None:
    """Find when the agent's first stored run of a span started."""
    starts = tx.execute(_FIRST_STARTS, _where(agent, span))
    return min((start for row in starts for start in row if start), default=None)


def runs_in(tx: sa.Connection, agent: str, span: Window) -> Iterator[Experiment]:
    """Stream the agent's runs of all versions, whole and oldest first."""
    found = map(_decode_run, tx.scalars(_RUNS, _where(agent, span)))
    for _, at_once in groupby(found, key=lambda run: run.started_at):
        yield from sorted(at_once, key=lambda run: run.id)


def _where(agent: str, span: Window) -> dict[str, object]:
    return {"agent": agent, "start": max(span.start, EARLIEST), "end": span.end}
