"""The runs of a folder, or simulated ones, for scoring accuracy and timing ingest."""

import gzip
import json
from collections import defaultdict
from itertools import cycle
from random import Random
from typing import NamedTuple

from msgspec import to_builtins
from msgspec.structs import replace

from monitor import parse_experiment
from monitor.jobs.demo.simulator import probe_requests, simulate_run
from monitor.jobs.demo.stories import STORIES
from monitor.model.summarise import summarised
from monitor.readers.native import nested
from tests.builders import day

_SIMULATED_RUNS, _SIMULATED_REPEATS = 600, 4


class Setup(NamedTuple):
    """One unchanged agent. The set-ups of a suite were given the same kind of work."""

    suite: str
    runs: list

    def by_task(self):
        found = defaultdict(list)
        for run in self.runs:
            found[run.task].append(run)
        return {task: runs for task, runs in found.items() if task}


def from_folder(folder):
    """A set-up for each JSON Lines file. `SUITE__NAME.jsonl` names its suite."""
    return [
        Setup(name.rpartition("__")[0] or name, [summarised(run) for run in runs if run.trace])
        for name, runs in _files(folder)
    ]


def repeated(folder, count):
    """A folder's runs as native records, over and over, for a week. Each file is an agent."""
    runs = [(name, run) for name, runs in _files(folder) for run in runs]
    Random(0).shuffle(runs)
    for i, (name, run) in zip(range(count), cycle(runs)):
        at = day(7 * i / count)
        trace = run.trajectory and replace(run.trajectory, reader_version=None)  # no logger's key
        logged = replace(run, id=f"run-{i:08}", agent_name=name, started_at=at, trajectory=trace)
        yield to_builtins(logged)


def _files(folder):
    for path in sorted([*folder.glob("*.jsonl"), *folder.glob("*.jsonl.gz")]):
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as lines:
            yield path.name, [_run(json.loads(line)) for line in lines if line.strip()]


def _run(row):
    """A native run, or a flat one as evaluations export them."""
    if "toolCalls" in row:
        row = row | {
            "task": row.get("input") or row.get("task"),
            "metrics": {"qualityScore": row.get("score")},
            "toolCalls": [
                call | {"resultSummary": call.get("result")} for call in row["toolCalls"]
            ],
            "errors": [{}] * row.get("errors", 0),
        }
    return parse_experiment(nested(row) | {"agentName": "agent", "startedAt": day(0)})


def simulated():
    """The demo's agents, before and after a change of model or prompt, with some tasks repeated."""
    agents = {
        (agent.name, agent.model, agent.version): agent
        for story in STORIES
        if not story.is_probe
        for agent in (phase.agent for phase in reversed(story.phases))
    }
    setups = []
    for key, agent in agents.items():
        rng = Random(str(key))
        requests = [None] * _SIMULATED_RUNS + probe_requests(agent) * _SIMULATED_REPEATS
        runs = [summarised(simulate_run(agent, day(0), rng, request)) for request in requests]
        setups.append(Setup(agent.name, runs))
    return setups
