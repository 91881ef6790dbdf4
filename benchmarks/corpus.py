"""The runs that accuracy is scored on: those of a folder, or simulated ones."""

import gzip
import json
from collections import defaultdict
from random import Random
from typing import NamedTuple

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
    setups = []
    for path in sorted([*folder.glob("*.jsonl"), *folder.glob("*.jsonl.gz")]):
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as lines:
            runs = [_run(json.loads(line)) for line in lines if line.strip()]
        suite = path.name.rpartition("__")[0] or path.name
        setups.append(Setup(suite, [run for run in runs if run.trace]))
    return setups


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
    return summarised(parse_experiment(nested(row) | {"agentName": "agent", "startedAt": day(0)}))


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
