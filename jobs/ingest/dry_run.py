"""Sums up what a dry run read into its scratch store."""

from datetime import datetime

import msgspec

from monitor.model.records import Experiment
from monitor.store import Store
from monitor.store.runs import runs


class Group(msgspec.Struct, rename="camel"):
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
        for run in map(msgspec.json.Decoder(Experiment).decode, runs.export(tx)):  # oldest first
            key = run.agent_name, run.prompt_version
            group = found.setdefault(key, Group(*key, 0, 0, 0, 0, run.started_at, run.started_at))
            group.runs += 1
            group.last_run_at = run.started_at
            if trace := run.trace:
                group.traced += 1
                group.tool_calls += len(trace.tool_calls)
                group.failed_calls += sum(call.outcome == "error" for call in trace.tool_calls)
    return [found[key] for key in sorted(found)]
