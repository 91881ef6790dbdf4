"""Each agent's daily tallies, which outlive its runs, and how far the daily audit has got."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec
import sqlalchemy as sa

from monitor.config.schedule import Window
from monitor.model.days import Day, Standing
from monitor.model.records import Experiment
from monitor.store.db.bulk import insert, insert_new
from monitor.store.db.columns import by_bytes, to_json, to_micros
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

_runs, _versions = experiments.c, prompt_versions.c
_ROWS = sa.select(_runs.id).where(
    _runs.version_id.in_(sa.select(_versions.id).where(_versions.agent_id == AGENT_ID)),
    _runs.traced.in_([sa.true(), sa.false()]),  # lets the index reach `started_at`
    _runs.started_at >= sa.bindparam("start"),
    _runs.started_at < sa.bindparam("end"),
    JUDGED,
)
_BODIES = sa.select(_runs.id, _runs.body).where(_runs.id.in_(sa.bindparam("rows", expanding=True)))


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


def runs_in(tx: sa.Connection, agent: str, span: Window) -> Iterator[Experiment]:
    """Stream the agent's runs of all versions, whole and oldest first."""
    query = _ROWS.order_by(_runs.started_at, by_bytes(tx, _runs.key))
    where = {"agent": agent, "start": max(span.start, EARLIEST), "end": span.end}
    # The bodies are fetched apart, so that the database need not sort them.
    with tx.scalars(query, where, execution_options={"yield_per": 500}) as found:
        for rows in found.partitions():
            bodies = {row.id: row.body for row in tx.execute(_BODIES, {"rows": rows})}
            yield from (_decode_run(bodies[row]) for row in rows)
