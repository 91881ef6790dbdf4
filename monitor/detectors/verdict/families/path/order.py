"""What comes before what: among the runs that call one tool, whether another came before it."""

import numpy as np

from monitor.detectors.verdict.contrast import Table
from monitor.detectors.verdict.families.path.calls import Calls

_MAX_TOOLS = 40
_MAX_PAIRS = 200
_LEAST_RUNS = 3


def tabulate_order(names: list[str], made: Calls) -> Table:
    codes = made.most_used(_MAX_TOOLS)
    tools = [names[code] for code in codes]
    first = np.full((len(made.lengths), len(codes) + 1), np.inf)
    first[made.rows[made.firsts], made.columns(codes)[made.firsts]] = made.firsts
    first = first[:, :-1]
    calls = np.isfinite(first)
    follows = (first[:, :, None] > first[:, None, :]) & calls[:, :, None]
    counts = follows.sum(axis=0)
    variety = np.minimum(counts, calls.sum(axis=0)[:, None] - counts).ravel()
    best = np.argsort(-variety, kind="stable")[: min(_MAX_PAIRS, (variety >= _LEAST_RUNS).sum())]
    later, earlier = np.divmod(best, max(1, len(tools)))
    features = [("follows", tools[b], tools[a]) for b, a in zip(later, earlier, strict=True)]
    return Table(features, np.where(calls[:, later], follows[:, later, earlier], np.nan))
