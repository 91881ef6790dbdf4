"""How far the two sides differ in each feature, in standard errors of the shuffles."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from monitor.detectors.verdict.behaviour import Feature
from monitor.detectors.verdict.design import Design, Floats
from monitor.model.records import Value

_NO_VARIANCE = 1e-9


class Table(NamedTuple):
    features: list[Feature]
    values: Floats  # a row for each run, a column for each feature; NaN where it does not apply


class Signal(Value, frozen=True):
    """The difference in one feature. Both figures are positive where the candidates have more."""

    family: str
    kind: str
    tool: str
    next_tool: str
    z: float
    effect: float  # in standard deviations between runs


@dataclass(frozen=True)
class Contrast:
    """The features of a table that can differ at all, with a row for each unit."""

    features: list[Feature]
    centred: Floats
    known: Floats  # how many of the unit's runs the feature applies to
    mean: Floats  # over the runs of both sides
    variance: Floats  # of the sum over the candidates, from shuffle to shuffle

    def weights(self, damping: float = 0) -> Floats:
        """`is_candidate @ weights` gives z-scores. Damping quiets features seen in few runs."""
        return self.centred * (self.variance + damping) ** -0.5


def ranks(values: Floats) -> Floats:
    """Mid-ranks between 0 and 1, so that no one run weighs much. NaN stays NaN."""
    known = ~np.isnan(values)
    ordered = np.sort(values[known])
    middle = (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2
    return np.where(known, middle / max(1, len(ordered)), np.nan)


def contrast(table: Table, design: Design) -> Contrast:
    unknown = np.isnan(table.values)
    values, known = np.where(unknown, 0, table.values), 1.0 - unknown
    if len(design.unit_starts) < len(design.runs):
        values, known = (np.add.reduceat(each, design.unit_starts) for each in (values, known))
    sums, counts = (np.add.reduceat(each, design.block_starts) for each in (values, known))
    centred = values - known * (sums / np.maximum(1, counts))[design.block]
    variance = design.unit_variances @ centred**2
    keep = np.flatnonzero(variance > _NO_VARIANCE)
    features = [table.features[column] for column in keep.tolist()]
    mean = sums.sum(axis=0)[keep] / counts.sum(axis=0)[keep]
    return Contrast(features, centred[:, keep], known[:, keep], mean, variance[keep])


def with_volume(failures: Contrast, design: Design) -> Contrast:
    """Halfway from each tool's share of failures to their number.

    Shares alone say little where the baseline hardly used the tool, and numbers alone are noisy
    where its use varies.
    """
    means = np.add.reduceat(failures.known, design.block_starts) / design.block_sizes[0][:, None]
    centred = failures.centred + (failures.known - means[design.block]) * failures.mean / 2
    return replace(failures, centred=centred, variance=design.unit_variances @ centred**2)


def signals(family: str, table: Contrast, design: Design, limit: int) -> list[Signal]:
    """The largest differences as they are, unshuffled."""
    z = design.is_candidate @ table.centred / np.sqrt(table.variance)
    applies = np.minimum(1, table.known)
    before, after = (1 - design.is_candidate) @ applies, design.is_candidate @ applies
    effect = z * np.sqrt(1 / np.maximum(1, before) + 1 / np.maximum(1, after))
    z = _less_skew(z, table, design).round(6)
    top = np.argsort(-abs(z), kind="stable")[:limit]
    figures = zip(top.tolist(), z[top].tolist(), effect[top].round(6).tolist(), strict=True)
    return [
        Signal(family, kind, tool, next_tool, score, size)
        for i, score, size in figures
        for kind, tool, next_tool in [table.features[i]]
    ]


def _less_skew(z: Floats, table: Contrast, design: Design) -> Floats:
    """With few runs on one side, a single odd run gives a huge z: read it off a Poisson tail."""
    sizes, candidates = design.block_sizes
    share = (candidates / sizes)[design.block]
    cubes = table.centred**2 * table.centred
    skew = (share * (1 - share) * (1 - 2 * share)) @ cubes / table.variance**1.5
    x = np.maximum(skew * z, 1e-4)
    return np.asarray(z * np.sqrt(2 * ((1 + x) * np.log1p(x) - x)) / x)
