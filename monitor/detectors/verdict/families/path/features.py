"""Runs as columns of numbers, in four families. Nothing here knows which side a run is on."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from monitor.detectors.verdict.behaviour import MEASURES, Behaviour, Feature, failure_share
from monitor.detectors.verdict.design import Floats
from monitor.detectors.verdict.traits import tabulate_traits

_MAX_FAILING_TOOLS = 200
_STREAKS = np.array([2, 3, 4, 5, 6, 8, 12])


class Family(NamedTuple):
    features: list[Feature]
    values: Floats  # a row for each run, a column for each feature; NaN where it does not apply


class Families(NamedTuple):
    measures: Family
    traits: Family
    failures: Family
    streaks: Family


def tabulate(runs: list[Behaviour]) -> Families:
    distinct: dict[Behaviour, int] = {}
    rows = np.array([distinct.setdefault(run, len(distinct)) for run in runs])
    measured = {
        kind: np.array([measure(run) for run in distinct], float)[rows]
        for kind, measure in MEASURES.items()
    }
    return Families(
        _measures(runs, measured),
        Family(*tabulate_traits(runs)),
        _failures(runs),
        _streaks(measured["streak"]),
    )


def ranks(values: Floats) -> Floats:
    """Mid-ranks between 0 and 1, so that no one run weighs much. NaN stays NaN."""
    known = ~np.isnan(values)
    ordered = np.sort(values[known])
    middle = (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2
    return np.where(known, middle / max(1, len(ordered)), np.nan)


def _measures(runs: list[Behaviour], measured: dict[str, Floats]) -> Family:
    columns = {kind: ranks(values) for kind, values in measured.items()}
    # Plain ranks barely notice a few more very long runs.
    columns["long-runs"] = -np.log1p(-columns["calls"])
    # Made-up or ever new tool names are each too rare to be a trait, but count together.
    users = Counter(tool for run in runs for tool in set(run.path))
    rarest = [min(map(users.__getitem__, run.path), default=np.inf) for run in runs]
    columns["rare-tools"] = 1 / np.array(rarest, float)
    return Family([(kind, "", "") for kind in columns], np.column_stack(list(columns.values())))


def _failures(runs: list[Behaviour]) -> Family:
    """Each tool's share of failed calls, among only the runs that use it."""
    failing = Counter(tool for run in runs for tool in set(run.failed))
    tools = sorted(failing, key=lambda tool: (-failing[tool], tool))[:_MAX_FAILING_TOOLS]
    columns = {tool: column for column, tool in enumerate(tools)}
    values = np.full((len(runs), len(tools)), np.nan)
    for row, run in enumerate(runs):
        for tool in columns.keys() & run.path:
            values[row, columns[tool]] = failure_share(run, tool)
    return Family([("failures", tool, "") for tool in tools], values)


def _streaks(longest: Floats) -> Family:
    """Bands as well as bounds, so that an old habit of long loops cannot hide new short ones."""
    reaches = longest[:, None] >= _STREAKS
    values = np.column_stack([ranks(longest), reaches, reaches & (longest[:, None] < 2 * _STREAKS)])
    kinds = ["streak"] * (1 + len(_STREAKS)) + ["streak-band"] * len(_STREAKS)
    return Family([(kind, "", "") for kind in kinds], values)
