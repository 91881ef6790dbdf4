"""How far the two sides differ in each feature, in standard errors of the shuffles."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from monitor.detectors.verdict.behaviour import Feature
from monitor.detectors.verdict.design import Design, Floats, Indices
from monitor.model.records import Value

_NO_VARIANCE = 1e-9


class Table(NamedTuple):
    features: list[Feature]
    values: Floats  # a row for each run, a column for each feature; NaN where it does not apply
    least: float = 0  # a smaller difference between the sides counts as none


class Signal(Value, frozen=True):
    """The difference in one feature. Both figures are positive where the candidates have more."""

    family: str
    kind: str
    tool: str
    detail: str
    z: float
    effect: float  # in standard deviations between the runs that it applies to


@dataclass(frozen=True)
class Contrast:
    """A table's features that can differ at all, with a row for each unit."""

    design: Design
    features: list[Feature]
    centred: Floats  # on the block's mean; 0 where the feature does not apply
    known: Floats  # 1 where it applies
    mean: Floats  # over both sides

    @cached_property
    def variance(self) -> Floats:
        """Of the sum over the candidates, from shuffle to shuffle."""
        return np.asarray(self.design.unit_variances @ self.centred**2)

    @property
    def z(self) -> Floats:
        return np.asarray(self.design.is_candidate @ self.weights())

    @cached_property
    def _sides(self) -> Floats:
        return _centre(self.design.is_candidate[:, None] * self.known, self.known, self.design)

    @cached_property
    def precision(self) -> Floats:
        """What a difference rests on: with one block, 1 / (1 / baseline + 1 / candidates)."""
        return np.asarray((self._sides**2).sum(axis=0).clip(_NO_VARIANCE))

    @property
    def difference(self) -> Floats:
        """Candidates less baseline, within blocks, in the feature's own unit."""
        return np.asarray(self.design.is_candidate @ self.centred / self.precision)

    def weights(self, damping: float = 0) -> Floats:
        """`is_candidate @ weights` gives z-scores. Damping quiets features seen in few runs."""
        return self.centred * (self.variance + damping) ** -0.5

    def discounted(self, kept: Floats) -> "Contrast":
        """Move the sides together, until only this share of each difference is left."""
        centred = self.centred - self._sides * self.difference * (1 - kept)
        moved = replace(self, centred=centred)
        return moved.only(np.flatnonzero(moved.variance > _NO_VARIANCE))

    def only(self, columns: Indices) -> "Contrast":
        features = [self.features[column] for column in columns.tolist()]
        centred, known = self.centred[:, columns], self.known[:, columns]
        return Contrast(self.design, features, centred, known, self.mean[columns])


def ranks(values: Floats) -> Floats:
    """Mid-ranks between 0 and 1, so that no one run weighs much. NaN stays NaN."""
    known = ~np.isnan(values)
    ordered = np.sort(values[known])
    middle = (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2
    return np.where(known, middle / max(1, len(ordered)), np.nan)


def contrast(table: Table, design: Design) -> Contrast:
    """Average each unit's runs, and leave out a table that only one side logs."""
    unknown = np.isnan(table.values)
    values, known = np.where(unknown, 0, table.values), 1.0 - unknown
    if len(design.unit_starts) < len(design.runs):
        values, known = (np.add.reduceat(each, design.unit_starts) for each in (values, known))
        values, known = values / np.maximum(1, known), np.minimum(1, known)
    mean = values.sum(axis=0) / np.maximum(1, known.sum(axis=0))
    whole = Contrast(design, table.features, _centre(values, known, design), known, mean)
    is_logged = all(known[design.is_candidate == side].any() for side in (0, 1))
    found = whole.only(np.flatnonzero((whole.variance > _NO_VARIANCE) & is_logged))
    if not table.least:
        return found
    return found.discounted((abs(found.difference) >= table.least).astype(np.float64))


def _centre(values: Floats, known: Floats, design: Design) -> Floats:
    sums, counts = (np.add.reduceat(each, design.block_starts) for each in (values, known))
    return np.asarray(values - known * (sums / np.maximum(1, counts))[design.block])


def signals(family: str, table: Contrast, limit: int) -> list[Signal]:
    """The largest differences as they are, unshuffled."""
    z, is_candidate = table.z, table.design.is_candidate
    before, after = ((side @ table.known).clip(1) for side in (1 - is_candidate, is_candidate))
    effect = z * np.sqrt(1 / before + 1 / after)
    z = _less_skew(z, table).round(6)
    top = np.argsort(-abs(z), kind="stable")[:limit]
    figures = zip(top.tolist(), z[top].tolist(), effect[top].round(6).tolist(), strict=True)
    return [
        Signal(family, kind, tool, detail, score, size)
        for i, score, size in figures
        for kind, tool, detail in [table.features[i]]
    ]


def _less_skew(z: Floats, table: Contrast) -> Floats:
    """With few runs on one side, a single odd run gives a huge z: read it off a Poisson tail."""
    sizes, candidates = table.design.block_sizes
    share = (candidates / sizes)[table.design.block]
    cubes = table.centred**2 * table.centred
    skew = (share * (1 - share) * (1 - 2 * share)) @ cubes / table.variance**1.5
    x = np.maximum(skew * z, 1e-4)
    return np.asarray(z * np.sqrt(2 * ((1 + x) * np.log1p(x) - x)) / x)
