"""Which runs may trade sides in a shuffle.

A unit moves as one, and only within its block. A task seen on both sides is a block of single
runs. Any other task is one unit in the block of its task type. Without this, repeats of one task
or a new mix of tasks would look like drift.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import lgamma
from statistics import median_low

import numpy as np
from numpy.typing import NDArray

from monitor.detectors.verdict.behaviour import Behaviour, Run
from monitor.detectors.verdict.sampling import Stratum

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
_Unit = list[Behaviour]
_Block = tuple[list[_Unit], list[_Unit]]  # the baseline's units and the candidates'


@dataclass(frozen=True)
class Design:
    """Runs lie unit by unit, and units block by block."""

    runs: list[Behaviour]
    unit_starts: Indices  # each unit's first run
    block_starts: Indices  # each block's first unit
    block: Indices  # of each unit
    is_candidate: Floats  # of each unit

    @property
    def sizes(self) -> tuple[int, int]:
        """The units of the baseline and of the candidates."""
        candidates = int(self.is_candidate.sum())
        return len(self.is_candidate) - candidates, candidates

    @cached_property
    def block_sizes(self) -> tuple[Floats, Floats]:
        """The units of each block, and how many of them are candidates."""
        units, candidates = np.bincount(self.block), np.bincount(self.block, self.is_candidate)
        return units.astype(float), candidates.astype(float)

    @cached_property
    def unit_variances(self) -> Floats:
        """Times a centred column's squares: the variance of its sum over shuffled candidates."""
        n, k = self.block_sizes
        return (k * (n - k) / (n * (n - 1)))[self.block]

    @property
    def log_arrangements(self) -> float:
        """The logarithm of the number of distinct shuffles."""
        sizes = zip(*self.block_sizes, strict=True)
        return sum(lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1) for n, k in sizes)

    def shuffles(self, count: int, rng: np.random.Generator) -> Floats:
        """A row of `is_candidate` for each shuffle."""
        keys = rng.random((count, len(self.block))) + self.block
        return self.is_candidate[keys.argsort(axis=1)]


def by_task(strata: list[Stratum]) -> Design:
    """Like is compared with like, so a block that lies on one side only is left out."""
    return _lay_out([block for stratum in strata for block in _blocks(stratum) if all(block)])


def by_run(baseline: list[Run], candidates: list[Run]) -> Design:
    """Every run for itself, whatever its task."""
    return _lay_out([([[r.behaviour] for r in baseline], [[r.behaviour] for r in candidates])])


def _blocks(stratum: Stratum) -> Iterator[_Block]:
    tasks = [{run.record.task for run in side if run.record.task} for side in stratum]
    shared = tasks[0] & tasks[1]
    types = _task_types(stratum)
    within: dict[str | None, _Block] = defaultdict(lambda: ([], []))
    between: dict[str | None, _Block] = defaultdict(lambda: ([], []))
    for side, runs in enumerate(stratum):
        units: dict[str | int, _Unit] = {}
        for position, (record, behaviour) in enumerate(runs):
            if record.task in shared:
                within[record.task][side].append([behaviour])
                continue
            # A label that only one side logs tells nothing about the other.
            key = record.task if record.task and all(tasks) else position
            if key not in units:
                task_type = record.task_type if record.task_type in types else None
                between[task_type][side].append(units.setdefault(key, []))
            units[key].append(behaviour)
    yield from within.values()
    yield from (_evened(block) for block in between.values() if all(block))


def _task_types(stratum: Stratum) -> set[str]:
    """The types that sort runs into groups: none if one side has none, nor any used only once."""
    before, after = (Counter(r.record.task_type or "" for r in side) for side in stratum)
    if set(before) <= {""} or set(after) <= {""}:
        return set()
    return {name for name, count in (before + after).items() if name and count > 1}


def _evened(block: _Block) -> _Block:
    """Cut units to a size common on both sides: a larger unit would not pass for a smaller."""
    size = min(median_low(map(len, side)) for side in block)
    before, after = ([unit[:: max(1, len(unit) // size)][:size] for unit in s] for s in block)
    return before, after


def _lay_out(blocks: list[_Block]) -> Design:
    units = [unit for before, after in blocks for unit in before + after]
    sizes = [len(before) + len(after) for before, after in blocks]
    return Design(
        runs=[run for unit in units for run in unit],
        unit_starts=np.cumsum([0, *map(len, units)])[:-1],
        block_starts=np.cumsum([0, *sizes])[:-1],
        block=np.repeat(np.arange(len(blocks)), sizes),
        is_candidate=np.array([s for block in blocks for s in (0, 1) for _ in block[s]], float),
    )
