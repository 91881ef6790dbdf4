"""Learns how much an agent's windows differ from each other when nothing is wrong.

Each window is compared with the next, whatever its verdict was, and medians are taken. So a lasting
change, which shows in one pair, teaches nothing; and creep teaches only its small weekly step.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from statistics import median_low

import numpy as np

from monitor.detectors.verdict.behaviour import Feature, observe
from monitor.detectors.verdict.comparison import Comparison, TableName, Wander, compare
from monitor.detectors.verdict.contrast import Contrast
from monitor.detectors.verdict.decision import Judge, Verdict
from monitor.detectors.verdict.design import like_with_like
from monitor.detectors.verdict.permutation import p_value
from monitor.detectors.verdict.sampling import evenly, generator, sample
from monitor.model.records import Experiment

REMEMBERED_WINDOWS = 8
RUNS_A_WINDOW = 150  # that are read of the past
_LEAST_RUNS = 15
_LEAST_PAIRS = 2
_UNLIKE = 0.2  # a p-value
_MEDIAN_SQUARE = 0.455  # of a standard normal
# A few windows give only a rough figure, and the rare window lies far beyond the usual one.
_MARGIN = 4
_NEVER = ("path", "failures")  # a tool that keeps breaking is not thereby in order


def judge_beyond_wander(
    judge: Judge,
    baseline: Sequence[Experiment],
    candidates: Sequence[Experiment],
    wander: Callable[[], Wander],
) -> Verdict:
    """Judge; and only on drift learn the wander, which is costly, and judge again with it."""
    verdict = judge(baseline, candidates)
    if verdict.drifted and not verdict.provisional and (learned := wander()):
        return judge(baseline, candidates, learned)
    return verdict


def learn_wander(windows: Sequence[Sequence[Experiment]], judge: Judge) -> Wander:
    """Measure the wander. It is empty unless most recent windows differ from their neighbours."""
    full = (runs for runs in windows[-REMEMBERED_WINDOWS:] if len(runs) >= _LEAST_RUNS)
    recent = [evenly(runs, RUNS_A_WINDOW) for runs in full]
    if len(recent) <= _LEAST_PAIRS:
        return {}
    pairs, unlike = [], 0
    for earlier, later in pairwise(recent):
        before, after = observe(earlier, later)
        rng = generator(before + after)
        design = like_with_like(sample(before, after, rng), judge.zone, rng)
        pairs.append(compare(design, judge.watch))
        unlike += p_value(pairs[-1].statistics(), design, _UNLIKE, rng, rough=True) <= _UNLIKE
    return _variances(pairs) if unlike >= _LEAST_PAIRS and 2 * unlike > len(pairs) else {}


def _variances(pairs: list[Comparison]) -> Wander:
    """Estimate each feature's variance between windows, as at least that of its whole table."""
    seen: dict[TableName, dict[Feature | None, list[float]]] = {}
    for name, table in (each for pair in pairs for each in pair.tables()):
        for feature, excess in _excesses(table) if name != _NEVER else ():
            seen.setdefault(name, {}).setdefault(feature, []).append(excess)
    return {
        name: {
            feature: _MARGIN * max(0, median_low(values), median_low(features[None]))
            for feature, values in features.items()
            if feature is None or len(values) >= _LEAST_PAIRS
        }
        for name, features in seen.items()
    }


def _excesses(table: Contrast) -> Iterator[tuple[Feature | None, float]]:
    """Estimate the variance between two windows beyond chance: the table's, and each feature's."""
    table = table.only(np.flatnonzero(table.precision >= 1))
    squares = table.z**2
    yield None, float((squares - 1).sum() / max(1, table.precision.sum()))
    each = (squares / _MEDIAN_SQUARE - 1) / table.precision
    yield from zip(table.features, each.tolist(), strict=True)
