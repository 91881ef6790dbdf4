"""Chooses tasks for a probe from the requests that an agent has really had."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

from monitor.errors import InputError
from monitor.model.records import Experiment
from monitor.privacy.redact import is_whole, without_digest
from monitor.store import Transaction
from monitor.store.runs import agents, runs

_POOL = 5000

_Path = tuple[str, ...]


class Suggested(NamedTuple):
    runs: list[Experiment]  # one for each task
    uncovered: list[str]  # the agent's tools that none of them called


def suggest(tx: Transaction, agent: str, count: int, now: datetime) -> Suggested:
    """Choose from the agent's newest runs, of any version."""
    agents.require(tx, agent)
    pool: list[Experiment] = []
    for seen in sorted(runs.activity(tx, agent, now), key=lambda each: each.last_run_at)[::-1]:
        if len(pool) < _POOL:
            pool += runs.newest(tx, agent, seen.version, now, _POOL - len(pool))
    pool.sort(key=lambda run: run.started_at, reverse=True)
    if not (chosen := _choose(pool, count)):
        raise InputError(
            f"{agent} has no traced run whose request was stored whole; log each run's `task`, "
            "with privacy.store_content on, or write the task file by hand"
        )
    return Suggested(chosen, sorted(_tools(pool) - _tools(chosen)))


def _choose(pool: Sequence[Experiment], count: int) -> list[Experiment]:
    """First cover every tool, then give each path its share of the places."""
    shares = Counter(map(_path, pool))
    waiting: dict[_Path, list[Experiment]] = defaultdict(list)
    for run in _requests(pool):
        waiting[_path(run)].append(run)
    chosen: list[Experiment] = []
    taken: Counter[_Path] = Counter()
    missing = _tools(pool)
    while waiting and len(chosen) < count:
        path = max(waiting, key=lambda p: (len(missing & set(p)), shares[p] / (2 * taken[p] + 1)))
        chosen.append(waiting[path].pop(0))
        taken[path] += 1
        missing -= set(path)
        if not waiting[path]:
            del waiting[path]
    return chosen


def _requests(pool: Sequence[Experiment]) -> Iterable[Experiment]:
    """A run for each request that can be sent again as it is, the most suitable first."""
    opening = {run.session_id: run for run in pool}  # the pool is newest first

    def drawbacks(run: Experiment) -> tuple[bool, bool]:
        # "Yes, do that" means nothing without the turns before it.
        is_follow_up = run.session_id is not None and opening[run.session_id] is not run
        return is_follow_up, run.success is False

    found: dict[str, Experiment] = {}
    for run in sorted(pool, key=drawbacks):
        if (task := (run.task or "").strip()) and is_whole(task) and without_digest(task):
            found.setdefault(task, run)
    return found.values()


def _path(run: Experiment) -> _Path:
    """Its tools in order, with a streak of one tool as one step."""
    calls = run.trace.tool_calls if run.trace else ()
    return tuple(tool for tool, _ in groupby(call.tool for call in calls))


def _tools(pool: Iterable[Experiment]) -> set[str]:
    return {tool for run in pool for tool in _path(run)}
