"""Sums up what a dry run read into its scratch store."""

from datetime import datetime

import msgspec
from msgspec.structs import replace

from monitor.model.records import Experiment, Value
from monitor.store import Store
from monitor.store.runs import runs


class Group(Value, frozen=True):
    agent_name: str
    prompt_version: str
    runs: int
    traced: int
    tool_calls: int
    failed_calls: int
    first_run_at: datetime
    last_run_at: datetime


def groups(store: Store) -> list[Group]:
    """Count the runs by agent and version."""
    found: dict[tuple[str, str], Group] = {}
    with store.read() as tx:
        for run in map(msgspec.json.Decoder(Experiment).decode, runs.export(tx)):
            key = run.agent_name, run.prompt_version
            group = found.get(key) or Group(*key, 0, 0, 0, 0, run.started_at, run.started_at)
            found[key] = _with_run(group, run)
    return [found[key] for key in sorted(found)]


def _with_run(group: Group, run: Experiment) -> Group:
    """Add a run to its group. Runs come oldest first."""
    calls = run.trace.tool_calls if run.trace else ()
    return replace(
        group,
        runs=group.runs + 1,
        traced=group.traced + (run.trace is not None),
        tool_calls=group.tool_calls + len(calls),
        failed_calls=group.failed_calls + sum(call.outcome == "error" for call in calls),
        last_run_at=run.started_at,
    )
