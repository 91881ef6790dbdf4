"""Frozen and accepted baselines. None is ever removed, and a frozen one keeps its runs."""

from collections.abc import Iterable, Sequence
from datetime import datetime

import msgspec
import sqlalchemy as sa

from monitor.model.records import Experiment
from monitor.model.results import Report
from monitor.model.summarise import summarised
from monitor.model.versions import Acceptance, Baseline, BaselineEntry
from monitor.store.db.columns import to_json
from monitor.store.db.schema import agents, baselines, prompt_versions
from monitor.store.runs.agents import AGENT_ID, VERSION_ID

_table = baselines.c
_ENTRIES = (
    sa.select(
        _table.id,
        prompt_versions.c.name,
        _table.acceptance,
        _table.first_run,
        _table.starts_at,
        _table.ends_at,
        _table.run_count,
    )
    .join_from(baselines, prompt_versions)
    .where(prompt_versions.c.agent_id == AGENT_ID)
    .order_by(_table.id)
)
_FROZEN = sa.select(_table.starts_at, _table.ends_at, _table.runs).where(
    _table.id == sa.bindparam("id")
)
_FIRST = sa.select(_table.id).where(_table.version_id == VERSION_ID, _table.acceptance.is_(None))
_ADD = sa.insert(baselines).values(version_id=VERSION_ID)
_decode_runs = msgspec.json.Decoder(tuple[Experiment, ...]).decode


def entries(tx: sa.Connection, agent: str) -> list[BaselineEntry]:
    """List them in the order in which they were stored, without those that were undone."""
    stored = [
        BaselineEntry(
            id=row.id,
            prompt_version=row.name,
            acceptance=msgspec.json.decode(row.acceptance or "null", type=Acceptance | None),
            frozen=row.ends_at is not None,
            baseline_id=msgspec.json.decode(row.first_run or "null"),
            start=row.starts_at,
            end=row.ends_at,
            runs=row.run_count,
        )
        for row in tx.execute(_ENTRIES, {"agent": agent})
    ]
    return [each for each in stored if not (each.acceptance and each.acceptance.undone_at)]


def load(tx: sa.Connection, entry: BaselineEntry) -> Baseline:
    start, end, runs = tx.execute(_FROZEN, {"id": entry.id}).one()
    kept = tuple(map(summarised, _decode_runs(runs)))  # an older one has tasks, but no shapes
    return Baseline("accepted" if entry.acceptance else "first", start, end, kept, complete=True)


def accepted(
    tx: sa.Connection, reports: Iterable[Report | None], until: datetime | None = None
) -> set[tuple[str, str, datetime]]:
    """The agent, version and window's end of each accepted change, for the agents that drift."""
    names = {report.agent_name for report in reports if report and report.drifting}
    query = (
        sa.select(agents.c.name, prompt_versions.c.name, baselines.c.acceptance)
        .select_from(baselines.join(prompt_versions).join(agents))
        .where(agents.c.name.in_(names), baselines.c.acceptance.is_not(None))
    )
    found = ((a, v, msgspec.json.decode(body, type=Acceptance)) for a, v, body in tx.execute(query))
    return {
        (agent, version, it.applies_after)
        for agent, version, it in found
        if not it.undone_at and (not until or it.accepted_at <= until)
    }


def accept(tx: sa.Connection, agent: str, version: str, acceptance: Acceptance) -> None:
    tx.execute(_ADD, {"agent": agent, "version": version, "acceptance": to_json(acceptance)})


def amend(tx: sa.Connection, entry: BaselineEntry, acceptance: Acceptance) -> None:
    statement = sa.update(baselines).where(_table.id == entry.id)
    tx.execute(statement, {"acceptance": to_json(acceptance)})


def freeze(
    tx: sa.Connection, agent: str, version: str, baseline: Baseline, entry: BaselineEntry | None
) -> None:
    """Keep a copy of the runs, unless another process has just done so."""
    names = {"agent": agent, "version": version}
    values = {
        "first_run": to_json(baseline.runs[0].id),
        "starts_at": baseline.start,
        "ends_at": baseline.end,
        "run_count": len(baseline.runs),
        "runs": to_json(baseline.runs),
    }
    if entry is not None:
        still_open = (_table.id == entry.id, _table.ends_at.is_(None))
        tx.execute(sa.update(baselines).where(*still_open), values)
    elif tx.scalar(_FIRST, names) is None:
        tx.execute(_ADD, names | values)


def revise(tx: sa.Connection, entry: BaselineEntry, runs: Sequence[Experiment]) -> None:
    """Replace a frozen baseline's runs with the same ones, as they should have been read."""
    tx.execute(sa.update(baselines).where(_table.id == entry.id), {"runs": to_json(runs)})
