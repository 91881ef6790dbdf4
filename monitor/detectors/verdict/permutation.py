"""One p-value from many statistics, by shuffling the labels "baseline" and "candidate"."""

from collections.abc import Callable
from math import ceil, sqrt
from typing import NamedTuple

import numpy as np

from monitor.detectors.verdict.design import Design, Floats

LEAST_P = 1e-5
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


def any_of(share: float, weights: Floats) -> Statistic:
    """Make a statistic that is large when any one feature rises or falls."""
    return Statistic(share, weights, lambda z: soft_maximum(abs(z)))


def many_of(share: float, weights: Floats) -> Statistic:
    """Many features shift a little."""
    return Statistic(share, weights, lambda z: np.einsum("ij,ij->i", z, z))


def jointly(share: float, weights: Floats, design: Design) -> Statistic:
    """Features that overlap (more calls, more turns) shift: Hotelling's T² counts that once.

    Each gets a unit of noise of its own (a ridge), so one with smaller weights is trusted less.
    """
    deviations = np.sqrt(design.unit_variances)[:, None]
    scaled = weights * deviations
    if len(weights) < weights.shape[1]:  # the same figure, from a smaller matrix
        values, vectors = np.linalg.eigh(scaled @ scaled.T)
        return many_of(share, vectors * np.sqrt(values.clip(0) / (values + 1)) / deviations)
    root = np.linalg.cholesky(scaled.T @ scaled + np.eye(weights.shape[1]))
    return many_of(share, weights @ np.linalg.inv(root).T)


def p_value(
    statistics: list[Statistic],
    design: Design,
    rate: float,
    rng: np.random.Generator,
    *,
    rough: bool = False,
) -> float:
    """Shuffle in growing rounds, until it is plain on which side of `rate` the p-value lies."""
    if not statistics:
        return 1

    def measure(labels: Floats) -> Floats:
        # Ties are everywhere, and must not be broken by the order of a float sum.
        return np.array([each.combine(labels @ each.weights) for each in statistics]).round(7)

    shares = np.array([each.share for each in statistics])
    most = _FIRST_ROUND if rough else min(round(1 / LEAST_P), max(4 * _SURE_AFTER, ceil(10 / rate)))
    columns = [measure(design.is_candidate[None, :])]
    done, goal = 1, _FIRST_ROUND
    while True:
        for start in range(done, goal, _BATCH):
            columns.append(measure(design.shuffles(min(_BATCH, goal - start), rng)))
        done = goal
        scores = shares @ (1 / np.array([_p_values(row) for row in np.hstack(columns)]))
        reached = int((scores >= scores[0] * (1 - 1e-9)).sum())
        allowed = rate * done
        margin = 2.5 * sqrt(allowed)
        plainly_above = reached > allowed + margin + 3
        plainly_below = reached < allowed - margin or (reached == 1 and allowed >= 3)
        if plainly_above or (plainly_below and done >= _SURE_AFTER) or done == most:
            return reached / done
        goal = min(most, (4 if done < _SURE_AFTER else 2) * done)


def soft_maximum(z: Floats) -> Floats:
    top = z.max(axis=1, initial=-30.0)
    total = np.exp(_SHARPNESS * (z - top[:, None])).sum(axis=1)
    return np.asarray(_SHARPNESS * top + np.log(np.maximum(1, total)))


def _p_values(statistic: Floats) -> Floats:
    """Each row's rank among all rows, with an exponential tail in place of the top ranks.

    By rank alone, an overwhelming result would only tie with the luckiest shuffle of every other
    statistic. The true labels are treated like any shuffle, so the test stays exact.
    """
    order, p = statistic.argsort(), np.empty(len(statistic))
    ordered = statistic[order]
    p[order] = 1 - ordered.searchsorted(ordered) / len(ordered)  # far quicker in order
    excess = statistic - ordered[int((1 - _TAIL) * len(ordered))]
    tail = excess > 0
    if tail.any():
        p[tail] = tail.mean() * np.exp(-np.minimum(100, excess[tail] / excess[tail].mean()))
    return p
