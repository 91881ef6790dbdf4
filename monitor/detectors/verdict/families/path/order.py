"""What comes before what: among the runs that call one tool, whether another came before it."""

from collections import Counter

import numpy as np

from monitor.detectors.verdict.behaviour import Behaviour
from monitor.detectors.verdict.contrast import Table

_MAX_TOOLS = 40
_MAX_PAIRS = 200
_LEAST_RUNS = 3


def tabulate_order(runs: list[Behaviour]) -> Table:
    users = Counter(tool for run in runs for tool in set(run.path))
    tools = sorted(users, key=lambda tool: (-users[tool], tool))[:_MAX_TOOLS]
    columns = {tool: column for column, tool in enumerate(tools)}
    first = np.full((len(runs), len(tools)), np.inf)
    for row, run in enumerate(runs):
        for position, tool in enumerate(dict.fromkeys(run.path)):
            if tool in columns:
                first[row, columns[tool]] = position
    calls = np.isfinite(first)
    follows = (first[:, :, None] > first[:, None, :]) & calls[:, :, None]
    counts = follows.sum(axis=0)
    variety = np.minimum(counts, calls.sum(axis=0)[:, None] - counts).ravel()
    best = np.argsort(-variety, kind="stable")[: min(_MAX_PAIRS, (variety >= _LEAST_RUNS).sum())]
    later, earlier = np.divmod(best, max(1, len(tools)))
    features = [("follows", tools[b], tools[a]) for b, a in zip(later, earlier, strict=True)]
    return Table(features, np.where(calls[:, later], follows[:, later, earlier], np.nan))
