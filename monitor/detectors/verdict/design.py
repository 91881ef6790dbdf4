"""Which runs may trade sides in a shuffle: a unit moves as one, and only within its block."""

from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property
from math import lgamma

import numpy as np
from numpy.typing import NDArray

from monitor.detectors.verdict.behaviour import Run
from monitor.detectors.verdict.grouping import GROUP_SIZE, Unit, like_work
from monitor.detectors.verdict.sampling import Stratum, thin

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Design:
    """Runs lie unit by unit, and units block by block."""

    runs: list[Run]
    unit_starts: Indices  # each unit's first run
    block_starts: Indices  # each block's first unit
    block: Indices  # of each unit
    is_candidate: Floats  # of each unit
    groups: list[list[Unit]]  # the blocks, and those left out for lying on one side only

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
        keys = (rng.random((count, len(self.block))) + self.block).view(np.int64)
        # The side rides in each key's last bit, as a sort is far quicker than an argsort.
        keys &= ~1
        keys |= self.is_candidate.astype(np.int64)
        keys.sort(axis=1)
        return (keys & 1).astype(float)


def like_with_like(
    strata: list[Stratum],
    zone: tzinfo,
    rng: np.random.Generator,
    log_arrangements: float = 0,
) -> Design:
    """Make a block of each group of like work, or of coarser ones if shuffles would be too few."""
    design = _lay_out([group for each in strata for group in like_work(*each, zone)], rng)
    if design.log_arrangements >= log_arrangements:
        return design
    sizes = [sum(map(len, side)) for side in zip(*strata, strict=True)]
    least = max(GROUP_SIZE, 2 * sum(sizes) // min(sizes))
    return _lay_out([group for each in strata for group in like_work(*each, None, least)], rng)


def by_run(baseline: list[Run], candidates: list[Run], rng: np.random.Generator) -> Design:
    """Make one block, with every run for itself."""
    sides = enumerate((baseline, candidates))
    return _lay_out([[Unit(side, [run]) for side, runs in sides for run in runs]], rng)


def _lay_out(groups: list[list[Unit]], rng: np.random.Generator) -> Design:
    blocks = [group for group in groups if len({unit.side for unit in group}) == 2]
    units = [unit for block in blocks for unit in block]
    # A large unit would not pass for a small one, so all are cut to a size that both sides have.
    lengths = (sorted(len(unit.runs) for unit in units if unit.side == side) for side in (0, 1))
    most = min((each[len(each) * 9 // 10] for each in lengths if each), default=1)
    kept = [thin(unit.runs, most, rng) for unit in units]
    return Design(
        runs=[run for runs in kept for run in runs],
        unit_starts=np.cumsum([0, *map(len, kept)])[:-1],
        block_starts=np.cumsum([0, *map(len, blocks)])[:-1],
        block=np.repeat(np.arange(len(blocks)), [len(block) for block in blocks]),
        is_candidate=np.array([unit.side for unit in units], float),
        groups=groups,
    )
