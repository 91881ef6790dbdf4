"""Which tools runs call, how much and in what order: the family with a column for each habit."""

from typing import NamedTuple

import numpy as np

from monitor.detectors.verdict.behaviour import Feature
from monitor.detectors.verdict.design import Floats, Indices
from monitor.detectors.verdict.families.path.calls import Calls

_MAX_TRAITS = 600


class _Tally(NamedTuple):
    codes: Indices
    counts: Floats  # a row for each run, a column for each code


def tabulate_traits(names: list[str], made: Calls, failed: Calls) -> tuple[list[Feature], Floats]:
    """The most widespread traits first, with a row for each run."""
    lengths = made.lengths
    pairs, taken = _steps(made, len(names))
    calls, steps, fails = _tally(made, least=1), _tally(taken), _tally(failed)
    first, second = np.divmod(pairs[steps.codes], len(names))
    # A run has one first call and one last, however long it is.
    step_shares = np.where(first * second == 0, steps.counts, _graded(steps.counts, lengths))
    groups = [
        ("uses", calls.codes, 0 * calls.codes, calls.counts > 0),
        ("repeats", calls.codes, 0 * calls.codes, calls.counts > 1),
        ("share", calls.codes, 0 * calls.codes, _graded(calls.counts, lengths)),
        ("fails", fails.codes, 0 * fails.codes, fails.counts > 0),
        ("step", first, second, step_shares),
    ]
    features = [
        (kind, names[tool], names[following])
        for kind, tools, next_tools, _ in groups
        for tool, following in zip(tools.tolist(), next_tools.tolist(), strict=True)
    ]
    values = np.hstack([columns for *_, columns in groups])
    seen = np.count_nonzero(values, axis=0).tolist()
    common = [i for i, (kind, _, _) in enumerate(features) if seen[i] > 1 or kind == "uses"]
    keep = sorted(common, key=lambda i: -seen[i])[:_MAX_TRAITS]
    return [features[i] for i in keep], values[:, keep]


def _tally(calls: Calls, least: int = 2) -> _Tally:
    """How often each run has each code, for the most widespread codes that `least` runs have."""
    codes = calls.most_used(_MAX_TRAITS, least)
    return _Tally(codes, calls.counts(codes))


def _steps(made: Calls, names: int) -> tuple[Indices, Calls]:
    """Give the pairs of tools that occur, and each run's steps as places among those."""
    edges = np.append(0, made.lengths.cumsum())  # around each path
    chain = np.insert(made.codes, edges, 0)
    pairs, codes = np.unique(chain[:-1] * names + chain[1:], return_inverse=True)
    return pairs, Calls.of(made.lengths + 1, codes, len(pairs))


def _graded(counts: Floats, lengths: Indices) -> Floats:
    """Shares of a run's calls: in a long run, nearly every yes-or-no trait is yes.

    The root steadies their variance. They are scaled like a yes-or-no trait that is as widespread,
    so that damping treats both alike.
    """
    roots = np.sqrt(counts / np.maximum(1, lengths)[:, None])
    seen = np.minimum(0.5, (counts > 0).mean(axis=0))
    return np.asarray(roots * (np.sqrt(seen * (1 - seen)) / np.maximum(1e-3, roots.std(axis=0))))
