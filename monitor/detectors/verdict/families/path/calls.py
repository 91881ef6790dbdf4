"""The calls of many runs as arrays, from which the path's tables are counted."""

from typing import NamedTuple

import numpy as np

from monitor.detectors.verdict.behaviour import EDGE, Behaviour
from monitor.detectors.verdict.design import Floats, Indices


class Calls(NamedTuple):
    """Calls, or steps from one call to the next, run by run and in the order of each run."""

    lengths: Indices  # of each run
    rows: Indices  # each call's run
    codes: Indices  # each call's tool, or each step's pair of tools
    firsts: Indices  # the calls that are their run's first with that code
    users: Indices  # by code: how many runs have it

    @classmethod
    def of(cls, lengths: Indices, codes: Indices, kinds: int) -> "Calls":
        """Take the codes, each below `kinds`, of runs that have these lengths."""
        rows = np.arange(len(lengths)).repeat(lengths)
        _, firsts = np.unique(rows * kinds + codes, return_index=True)
        return cls(lengths, rows, codes, firsts, np.bincount(codes[firsts], minlength=kinds))

    def most_used(self, limit: int, least: int = 1) -> Indices:
        """The codes that most runs have, of those that `least` runs have."""
        return np.argsort(-self.users, kind="stable")[: min(limit, (self.users >= least).sum())]

    def counts(self, codes: Indices) -> Floats:
        """How often each run has each of these codes."""
        width = len(codes) + 1
        cells = self.rows * width + self.columns(codes)
        counts = np.bincount(cells, minlength=len(self.lengths) * width)
        return counts.reshape(-1, width)[:, :-1].astype(float)

    def columns(self, codes: Indices) -> Indices:
        """Each call's place among `codes`. A spare last place takes the others."""
        places = np.full(len(self.users), len(codes))
        places[codes] = np.arange(len(codes))
        return places[self.codes]


def coded(runs: list[Behaviour]) -> tuple[list[str], Calls, Calls]:
    """Give the names by code (a path's edge, then the tools), all calls, and those that failed."""
    names = [EDGE, *sorted({tool for run in runs for tool in run.path})]
    code = {name: i for i, name in enumerate(names)}

    def calls(paths: list[tuple[str, ...]]) -> Calls:
        codes = np.array([code[tool] for path in paths for tool in path], np.intp)
        return Calls.of(np.array([len(path) for path in paths]), codes, len(names))

    return names, calls([run.path for run in runs]), calls([run.failed for run in runs])
