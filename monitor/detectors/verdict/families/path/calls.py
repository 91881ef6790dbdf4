"""The calls of many runs as arrays, from which the path's tables are counted."""

from typing import NamedTuple

import numpy as np

from monitor.detectors.verdict.behaviour import EDGE, Behaviour
from monitor.detectors.verdict.design import Floats, Indices


class Calls(NamedTuple):
    """Calls lie run by run, in the order in which they were made."""

    names: list[str]  # by code: the edge of a path, and then the tools, sorted
    lengths: Indices  # of each run
    rows: Indices  # each call's run
    tools: Indices  # each call's code
    firsts: Indices  # the calls that are their run's first of that tool
    users: Indices  # by code: how many runs call it

    def most_used(self, limit: int) -> Indices:
        """The codes of the tools that most runs call."""
        return np.argsort(-self.users, kind="stable")[: min(limit, np.count_nonzero(self.users))]

    def counts(self, codes: Indices) -> Floats:
        """How often each run calls each of these tools."""
        width = len(codes) + 1
        cells = self.rows * width + self.columns(codes)
        counts = np.bincount(cells, minlength=len(self.lengths) * width)
        return counts.reshape(-1, width)[:, :-1].astype(float)

    def columns(self, codes: Indices) -> Indices:
        """Each call's place among `codes`. A spare last place takes the other tools."""
        places = np.full(len(self.names), len(codes))
        places[codes] = np.arange(len(codes))
        return places[self.tools]


def made_and_failed(runs: list[Behaviour]) -> tuple[Calls, Calls]:
    """All calls, and those that failed, with the same codes."""
    names = [EDGE, *sorted({tool for run in runs for tool in run.path})]
    return _calls([run.path for run in runs], names), _calls([run.failed for run in runs], names)


def _calls(paths: list[tuple[str, ...]], names: list[str]) -> Calls:
    code = {name: i for i, name in enumerate(names)}
    lengths = np.array([len(path) for path in paths])
    rows = np.arange(len(paths)).repeat(lengths)
    tools = np.array([code[tool] for path in paths for tool in path], np.intp)
    _, firsts = np.unique(rows * len(names) + tools, return_index=True)
    users = np.bincount(tools[firsts], minlength=len(names))
    return Calls(names, lengths, rows, tools, firsts, users)
