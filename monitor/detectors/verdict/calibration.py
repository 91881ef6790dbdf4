"""Tries the verdict on an agent's own runs: how often does it alarm, with and without cause?"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import combinations
from math import sqrt

import numpy as np

from monitor.detectors.options import require_positive
from monitor.detectors.verdict import Judge
from monitor.detectors.verdict.behaviour import in_order
from monitor.detectors.verdict.design import Floats
from monitor.detectors.verdict.faults import faults_for, most_used_tool
from monitor.detectors.verdict.requests import group_requests
from monitor.detectors.verdict.sampling import evenly, generator
from monitor.detectors.verdict.wander import judge_beyond_wander, learn_wander
from monitor.errors import InputError
from monitor.model.records import Experiment, Value

_DEFAULT_JUDGE = Judge()
_FURTHER_TRIALS = 50  # of each fault in content, as a catch rate needs fewer than a rare alarm does
_ALWAYS_TRIED = ("broken-tool", "grinding")
_KINDS_OF_WORK = 8
_MIXED_RUNS = 1000
_Z_95 = 1.96


class Rate(Value, frozen=True):
    """`low` and `high` bound a 95% Wilson interval, which covers only the luck of the splits."""

    count: int
    trials: int
    rate: float
    low: float
    high: float


class Story(Value, frozen=True):
    name: str
    text: str
    is_fault: bool  # so drift is a catch, and not a false alarm
    drift: Rate


class Calibration(Value, frozen=True):
    runs: int
    baseline_size: int
    window_size: int
    false_alarm_rate: float  # the one asked for
    provisional_trials: int  # splits with too few runs for the test, which the rule decided
    false_alarms: Rate
    tool: str | None  # the most used; with none, there is nothing to break or repeat
    tool_share: float  # of the runs that use it
    broken_tool: Rate | None  # that tool fails four calls in five
    grinding: Rate | None  # half of the runs repeat one of their calls four more times
    stories: tuple[Story, ...]  # these three, and all others that the runs allow


Split = tuple[list[Experiment], list[Experiment]]


def calibrate(
    runs: Iterable[Experiment],
    *,
    baseline_size: int,
    window_size: int,
    trials: int = 200,
    judge: Judge = _DEFAULT_JUDGE,
) -> Calibration:
    """Judge splits of the runs: at random, in time, with another mix of work, and with faults."""
    require_positive(baseline_size=baseline_size, window_size=window_size, trials=trials)
    observed = in_order(runs)
    ordered, sizes = [run.record for run in observed], (baseline_size, window_size)
    if len(ordered) < sum(sizes):
        raise InputError(
            f"A baseline of {baseline_size} and a window of {window_size} take {sum(sizes)} traced "
            f"runs, and there are {len(ordered)}: ingest more, or use smaller sizes."
        )
    rng, sessions = generator(observed), _sessions(ordered)
    splits = [_draw(sessions, np.ones((2, len(sessions))), sizes, rng) for _ in range(trials)]
    verdicts = [judge(*split) for split in splits]
    quiet = {
        ("random", "nothing changed, split at random"): [each.drifted for each in verdicts],
        ("by-time", "as it happened, split by time"): list(_by_time(ordered, sizes, trials, judge)),
        ("new-mix", "only the mix of requests changed"): [
            judge(*split).drifted for split in _remixed(sessions, sizes, trials, rng)
        ],
    }
    stories = [Story(*story, False, rate_of(alarms)) for story, alarms in quiet.items() if alarms]
    for name, text, harm in faults_for(ordered):
        tried = splits if name in _ALWAYS_TRIED else splits[:_FURTHER_TRIALS]
        caught = [judge(old, [harm(run, rng) for run in new]).drifted for old, new in tried]
        stories.append(Story(name, text, True, rate_of(caught)))
    rates = {story.name: story.drift for story in stories}
    tool, users = most_used_tool(ordered)
    return Calibration(
        runs=len(ordered),
        baseline_size=baseline_size,
        window_size=window_size,
        false_alarm_rate=judge.false_alarm_rate,
        provisional_trials=sum(each.provisional for each in verdicts),
        false_alarms=rates["random"],
        tool=tool,
        tool_share=round(users / len(ordered), 4),
        broken_tool=rates.get("broken-tool"),
        grinding=rates.get("grinding"),
        stories=tuple(stories),
    )


def _sessions(runs: list[Experiment]) -> list[list[Experiment]]:
    """Sessions stay whole in a split, as in real weeks, unless they are too few to draw from."""
    sessions = defaultdict(list)
    for position, run in enumerate(runs):
        sessions[run.session_id or position].append(run)
    return list(sessions.values()) if len(sessions) >= 20 else [[run] for run in runs]


def _draw(
    sessions: Sequence[list[Experiment]],
    weights: Floats,
    sizes: tuple[int, int],
    rng: np.random.Generator,
) -> Split:
    """Draw each side by its own weights, with no session on both."""
    sides: Split = [], []
    free, left = np.ones(len(sessions), bool), sum(map(len, sessions))
    for side, own, size, needed in zip(sides, weights, sizes, (sizes[1], 0), strict=True):
        for drawn in (rng.exponential(size=len(own)) / own).argsort().tolist():
            if len(side) >= size:
                break
            if free[drawn] and left - len(sessions[drawn]) >= needed:
                free[drawn], left = False, left - len(sessions[drawn])
                side += sessions[drawn][: size - len(side)]
    return sides


def _by_time(
    runs: list[Experiment], sizes: tuple[int, int], trials: int, judge: Judge
) -> Iterator[bool]:
    """Cut the runs into windows. The baseline starts at one, and a later one is judged."""
    baseline_size, size = sizes
    starts = range(len(runs) % size, len(runs), size)
    pairs = [(a, b) for a, b in combinations(starts, 2) if a + baseline_size <= b]
    for first, judged in evenly(pairs, trials):
        past = [runs[start : start + size] for start in range(first, judged, size)]
        baseline, window = runs[first : first + baseline_size], runs[judged : judged + size]
        yield judge_beyond_wander(
            judge, baseline, window, partial(learn_wander, past, judge)
        ).drifted


def _remixed(
    sessions: list[list[Experiment]], sizes: tuple[int, int], trials: int, rng: np.random.Generator
) -> Iterator[Split]:
    """Give each side its own random weights on the kinds of request, if the runs show any."""
    pool = evenly(sessions, _MIXED_RUNS)
    requests = [session[0].request_shape or () for session in pool]
    kinds = np.array(group_requests(requests, len(pool) // (2 * _KINDS_OF_WORK))) + 1
    if len(set(kinds.tolist())) > 1 and sum(map(len, pool)) >= 2 * sum(sizes):
        for _ in range(trials):
            yield _draw(pool, rng.lognormal(size=(2, len(pool) + 1))[:, kinds], sizes, rng)


def rate_of(alarms: Sequence[bool]) -> Rate:
    count, trials = sum(alarms), len(alarms)
    whole = trials + _Z_95**2
    centre = (count + _Z_95**2 / 2) / whole
    margin = _Z_95 * sqrt(count * (trials - count) / trials + _Z_95**2 / 4) / whole
    low, high = round(abs(centre - margin), 6), round(centre + margin, 6)
    return Rate(count, trials, count / trials, low, high)
