"""Tests one figure, such as success, on like requests."""

from collections.abc import Callable, Sequence
from datetime import UTC
from math import ceil, log
from typing import NamedTuple

import numpy as np

from monitor.detectors.verdict.behaviour import Behaviour, Run
from monitor.detectors.verdict.design import Floats, like_with_like
from monitor.detectors.verdict.sampling import generator, sample
from monitor.model.records import Experiment

_FIRST_SHUFFLES, _SHUFFLES, _BATCH = 199, 4999, 250
_HEADROOM = 2  # or no p-value could reach a strict rate
_PLAINLY_CHANCE = 20  # of the first shuffles go as far
_NO_PATH = Behaviour((), (), None, 0)


class Shift(NamedTuple):
    difference: float  # candidates less baseline, within groups of like requests
    p_rise: float
    p_fall: float


def shift(
    before: Sequence[Experiment],
    after: Sequence[Experiment],
    measure: Callable[[Experiment], float | None],
    rate: float,
) -> Shift | None:
    """Give `None` where no like runs on both sides have the figure. Runs need no trace.

    The shuffling stops once neither p-value can be as low as `rate`, so higher ones are rough.
    """
    old, new = (
        [Run(run, _NO_PATH) for run in side if measure(run) is not None] for side in (before, after)
    )
    if not old or not new:
        return None
    rng, most = generator(old + new), max(_SHUFFLES, ceil(_HEADROOM / rate))
    design = like_with_like(sample(old, new, rng), UTC, rng, log(most))
    if not design.runs:
        return None
    of_runs = np.array([measure(run.record) for run in design.runs], float)
    sizes = np.diff(design.unit_starts, append=len(of_runs))
    of_units = np.add.reduceat(of_runs, design.unit_starts) / sizes
    units, candidates = design.block_sizes
    centred = of_units - (np.bincount(design.block, of_units) / units)[design.block]
    found = round(float(design.is_candidate @ centred), 9)

    def as_far(shuffles: int) -> Floats:
        """Count the shuffles that rise as far, and those that fall as far."""
        by_chance = (design.shuffles(shuffles, rng) @ centred).round(9)
        return np.array([(by_chance >= found).sum(), (by_chance <= found).sum()])

    reached, done = as_far(_FIRST_SHUFFLES), _FIRST_SHUFFLES
    if reached.min() < _PLAINLY_CHANCE:
        reached, done = np.zeros(2), 0
        while done < most and reached.min() <= rate * most:
            more = min(_BATCH, most - done)
            reached, done = reached + as_far(more), done + more
    p_rise, p_fall = ((1 + reached) / (1 + done)).tolist()
    return Shift(float(found / (candidates * (1 - candidates / units)).sum()), p_rise, p_fall)
