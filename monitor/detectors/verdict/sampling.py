"""Cuts a large window down to what the test needs."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple, TypeVar
from zlib import crc32

import numpy as np

from monitor.detectors.verdict.behaviour import Run

SAMPLE_SIZE = 500  # a side; at this size the least effect that counts is six standard errors
_RARE_SHARE = 0.05
_RARE_TOOLS = 8
_RARE_SAMPLE_SIZE = 100

T = TypeVar("T")


class Stratum(NamedTuple):
    """Runs that were sampled alike, and so may be compared."""

    baseline: list[Run]
    candidates: list[Run]


def generator(runs: list[Run]) -> np.random.Generator:
    """Randomness seeded by the data, the same in every process."""
    lengths = bytes(len(run.behaviour.path) % 256 for run in runs)
    return np.random.default_rng(crc32(lengths))


def thin(runs: list[Run], size: int, rng: np.random.Generator) -> list[Run]:
    if len(runs) <= size:
        return runs
    return [runs[i] for i in np.sort(rng.choice(len(runs), size, replace=False))]


def evenly(items: Sequence[T], most: int) -> Sequence[T]:
    """Take at most so many, from all over."""
    return items if len(items) <= most else [items[i * len(items) // most] for i in range(most)]


def sample(baseline: list[Run], candidates: list[Run], rng: np.random.Generator) -> list[Stratum]:
    """The users of a rare tool that often fails are sampled apart, so as not to be lost."""
    if max(len(baseline), len(candidates)) <= SAMPLE_SIZE:
        return [Stratum(baseline, candidates)]
    rare = _rare_failing_tools(baseline, candidates)
    strata: dict[str | None, Stratum] = defaultdict(lambda: Stratum([], []))
    for side, runs in enumerate((baseline, candidates)):
        for run in runs:
            tool = next((tool for tool in rare if tool in run.behaviour.path), None)
            strata[tool][side].append(run)
    return [
        Stratum(*(thin(side, _RARE_SAMPLE_SIZE if tool else SAMPLE_SIZE, rng) for side in stratum))
        for tool, stratum in strata.items()
    ]


def _rare_failing_tools(baseline: list[Run], candidates: list[Run]) -> list[str]:
    """Failures are counted over both sides together, so the choice favours neither."""
    before, after = (
        Counter(tool for run in side for tool in set(run.behaviour.path))
        for side in (baseline, candidates)
    )
    failing = Counter(tool for run in baseline + candidates for tool in set(run.behaviour.failed))
    # One failure in one use says little, so every tool is granted a few good uses.
    shares = {
        tool: count / (before[tool] + after[tool] + 10)
        for tool, count in failing.items()
        if 0 < before[tool] < _RARE_SHARE * len(baseline)
        and 0 < after[tool] < _RARE_SHARE * len(candidates)
    }
    return sorted(shares, key=lambda tool: (-shares[tool], tool))[:_RARE_TOOLS]
