"""One p-value from six statistics, by shuffling the labels "baseline" and "candidate"."""

from math import ceil, sqrt

import numpy as np

from monitor.detectors.verdict.contrast import Contrast, with_volume
from monitor.detectors.verdict.design import Design, Floats

_FIRST_ROUND = 125
_SURE_AFTER = 2000
_BATCH = 500
# In the joint statistic, a feature counts as if it had this much noise of its own. Traits are many
# and thinly seen, so they are trusted less than measures.
_MEASURE_RIDGE, _TRAIT_RIDGE = 0.1, 4.0
_JOINT_TRAITS = 64
_TRAIT_DAMPING = 0.5
_FAILURE_DAMPING = 0.3
_SHARPNESS = 3  # a soft maximum is the likelihood that one feature rose by this z
_TAIL = 0.1
# How the statistics share the false-alarm rate. A streak or a new tool is sharp, and needs less.
_SHARES = np.array([0.3, 0.1, 0.1, 0.3, 0.13, 0.07])


class Statistics:
    """Each is large for one way of changing."""

    def __init__(self, families: list[Contrast], design: Design) -> None:
        measures, traits, failures, streaks = families
        self._measures = measures.weights()
        self._traits = traits.weights(_TRAIT_DAMPING)
        self._joint = _decorrelated(self._measures, self._traits[:, :_JOINT_TRAITS], design)
        self._failures = with_volume(failures, design).weights(_FAILURE_DAMPING)
        self._streaks = streaks.weights()
        uses = [i for i, (kind, _, _) in enumerate(traits.features) if kind == "uses"]
        self._uses = traits.centred[:, uses] / np.sqrt(traits.variance[uses])
        self._use_shares = traits.mean[uses]
        self._sizes = design.sizes

    def of(self, labels: Floats) -> Floats:
        """A row of statistics for each row of labels."""
        columns = [
            ((labels @ self._joint) ** 2).sum(axis=1),
            _soft_maximum(abs(labels @ self._measures)),
            ((labels @ self._traits) ** 2).sum(axis=1),
            _soft_maximum(labels @ self._failures),
            _soft_maximum(labels @ self._streaks),
            _soft_maximum(_deviance(labels @ self._uses, self._use_shares, self._sizes) ** 0.5),
        ]
        # Ties are everywhere, and must not be broken by the order of a float sum.
        return np.column_stack(columns).round(7)


def p_value(statistics: Statistics, design: Design, rate: float, rng: np.random.Generator) -> float:
    """Shuffles in growing rounds, until it is plain on which side of `rate` the p-value lies."""
    most = max(4 * _SURE_AFTER, ceil(10 / rate))
    rows = [statistics.of(design.is_candidate[None, :])]
    done, goal = 1, _FIRST_ROUND
    while True:
        for start in range(done, goal, _BATCH):
            rows.append(statistics.of(design.shuffles(min(_BATCH, goal - start), rng)))
        done, goal = goal, min(most, 4 * goal)
        scores = _SHARES @ (1 / np.array([_p_values(column) for column in np.vstack(rows).T]))
        reached = _as_large_as_first(scores)
        allowed = rate * done
        margin = 2.5 * sqrt(allowed)
        plainly_above = reached > allowed + margin + 3
        plainly_below = reached < allowed - margin and done >= _SURE_AFTER
        if plainly_above or plainly_below or done == most:
            return reached / done


def _decorrelated(measures: Floats, traits: Floats, design: Design) -> Floats:
    """Features overlap (more calls, more turns): Hotelling's T² counts what they share once."""
    weights = np.hstack([measures, traits])
    ridge = np.repeat([_MEASURE_RIDGE, _TRAIT_RIDGE], [measures.shape[1], traits.shape[1]])
    correlation = weights.T @ (weights * design.unit_variances[:, None])
    root = np.linalg.cholesky(correlation + np.diag(ridge))
    return np.asarray(weights @ np.linalg.inv(root).T)


def _deviance(z: Floats, share: Floats, sizes: tuple[int, int]) -> Floats:
    """The likelihood-ratio counterpart of z² for a yes-or-no trait.

    It is the larger where one side has none at all, as with a tool that is new or gone.
    """
    before, after = sizes
    surplus = z * np.sqrt(share * (1 - share) * before * after / (before + after))
    total = np.zeros_like(z)
    for size, own in ((before, share - surplus / before), (after, share + surplus / after)):
        p = own.clip(1e-12, 1 - 1e-12)
        total += size * (p * np.log(p / share) + (1 - p) * np.log((1 - p) / (1 - share)))
    return np.maximum(0, 2 * total).round(9)


def _soft_maximum(z: Floats) -> Floats:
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
