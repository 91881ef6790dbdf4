"""One p-value from many statistics, by shuffling the labels "baseline" and "candidate"."""

from collections.abc import Callable
from math import ceil, sqrt
from typing import NamedTuple

import numpy as np

from monitor.detectors.verdict.design import Design, Floats

_FIRST_ROUND = 125
_SURE_AFTER = 2000
_BATCH = 500
_SHARPNESS = 3  # a soft maximum is the likelihood that one feature rose by this z
_TAIL = 0.1


class Statistic(NamedTuple):
    """A figure that is large for one way of changing."""

    share: float  # of the false-alarm rate
    weights: Floats  # `labels @ weights` gives z-scores, a row for each shuffle
    combine: Callable[[Floats], Floats]  # makes one figure of each row


def p_value(
    statistics: list[Statistic], design: Design, rate: float, rng: np.random.Generator
) -> float:
    """Shuffles in growing rounds, until it is plain on which side of `rate` the p-value lies."""

    def measure(labels: Floats) -> Floats:
        # Ties are everywhere, and must not be broken by the order of a float sum.
        return np.column_stack([s.combine(labels @ s.weights) for s in statistics]).round(7)

    shares = np.array([each.share for each in statistics])
    most = max(4 * _SURE_AFTER, ceil(10 / rate))
    rows = [measure(design.is_candidate[None, :])]
    done, goal = 1, _FIRST_ROUND
    while True:
        for start in range(done, goal, _BATCH):
            rows.append(measure(design.shuffles(min(_BATCH, goal - start), rng)))
        done, goal = goal, min(most, 4 * goal)
        scores = shares @ (1 / np.array([_p_values(column) for column in np.vstack(rows).T]))
        reached = _as_large_as_first(scores)
        allowed = rate * done
        margin = 2.5 * sqrt(allowed)
        plainly_above = reached > allowed + margin + 3
        plainly_below = reached < allowed - margin and done >= _SURE_AFTER
        if plainly_above or plainly_below or done == most:
            return reached / done


def sum_of_squares(z: Floats) -> Floats:
    return np.asarray((z**2).sum(axis=1))


def soft_maximum(z: Floats) -> Floats:
    top = z.max(axis=1, initial=-30.0)
    total = np.exp(_SHARPNESS * (z - top[:, None])).sum(axis=1)
    return np.asarray(_SHARPNESS * top + np.log(np.maximum(1, total)))


def _p_values(statistic: Floats) -> Floats:
    """Each row's rank among all rows, with an exponential tail in place of the top ranks.

    By rank alone, an overwhelming result would only tie with the luckiest shuffle of every other
    statistic. The true labels are treated like any shuffle, so the test stays exact.
    """
    ordered = np.sort(statistic)
    p = 1 - ordered.searchsorted(statistic) / len(ordered)
    excess = statistic - ordered[int((1 - _TAIL) * len(ordered))]
    tail = excess > 0
    if tail.any():
        p[tail] = tail.mean() * np.exp(-np.minimum(100, excess[tail] / excess[tail].mean()))
    return p


def _as_large_as_first(scores: Floats) -> int:
    return int((scores >= scores[0] * (1 - 1e-9)).sum())
