"""The path as columns of numbers, and the statistics that test them."""

from dataclasses import replace

import numpy as np

from monitor.detectors.verdict.behaviour import MEASURES, Behaviour, Run
from monitor.detectors.verdict.contrast import Contrast, Table, ranks
from monitor.detectors.verdict.design import Floats
from monitor.detectors.verdict.families.path.calls import Calls, coded
from monitor.detectors.verdict.families.path.order import tabulate_order
from monitor.detectors.verdict.families.path.traits import tabulate_traits
from monitor.detectors.verdict.permutation import Statistic, any_of, many_of, soft_maximum

_MAX_FAILING_TOOLS = 200
_STREAKS = np.array([2, 3, 4, 5, 6, 8, 12])
_CORE_TRAITS = 128
_TRAIT_DAMPING = 0.5
_FAILURE_DAMPING = _ORDER_DAMPING = 0.3


def tabulate(observed: list[Run]) -> dict[str, Table]:
    runs = [run.behaviour for run in observed]
    names, made, failed = coded(runs)
    distinct: dict[Behaviour, int] = {}
    rows = np.array([distinct.setdefault(run, len(distinct)) for run in runs])
    measured = {
        kind: np.array([*map(measure, distinct)], float)[rows] for kind, measure in MEASURES.items()
    }
    return {
        "measures": _measures(made, measured),
        "traits": Table(*tabulate_traits(names, made, failed)),
        "failures": _failures(names, made, failed),
        "streaks": _streaks(measured["streak"]),
        "order": tabulate_order(names, made),
    }


def statistics(tables: dict[str, Contrast]) -> list[Statistic]:
    """A streak or a new tool is sharp, and needs less of the false-alarm rate."""
    design = tables["traits"].design
    uses = tables["traits"].only(
        np.flatnonzero([f[0] == "uses" for f in tables["traits"].features])
    )

    def tool_use(z: Floats) -> Floats:
        return soft_maximum(_deviance(z, uses.mean, design.sizes) ** 0.5)

    return [
        any_of(0.06, tables["measures"].weights()),
        many_of(0.1, tables["traits"].weights(_TRAIT_DAMPING)),
        Statistic(0.58, _with_volume(tables["failures"]).weights(_FAILURE_DAMPING), soft_maximum),
        Statistic(0.12, tables["streaks"].weights(), soft_maximum),
        Statistic(0.07, uses.weights(), tool_use),
        any_of(0.07, tables["order"].weights(_ORDER_DAMPING)),
    ]


def core(tables: dict[str, Contrast]) -> Floats:
    """Traits are many and thinly seen, so they are trusted less than measures."""
    traits = tables["traits"].weights(_TRAIT_DAMPING)[:, :_CORE_TRAITS]
    return np.hstack([2 * tables["measures"].weights(), 0.7 * traits])


def _with_volume(failures: Contrast) -> Contrast:
    """Go halfway from each tool's share of failures to their number.

    Shares alone say little where the baseline hardly used the tool, and numbers alone are noisy
    where its use varies.
    """
    design = failures.design
    means = np.add.reduceat(failures.known, design.block_starts) / design.block_sizes[0][:, None]
    volume = (failures.known - means[design.block]) * failures.mean / 2
    return replace(failures, centred=failures.centred + volume)


def _measures(made: Calls, measured: dict[str, Floats]) -> Table:
    columns = {kind: ranks(values) for kind, values in measured.items()}
    # Plain ranks barely notice a few more very long runs.
    columns["long-runs"] = -np.log1p(-columns["calls"])
    # Made-up or ever new tool names are each too rare to be a trait, but count together.
    columns["rare-tools"] = np.zeros(len(made.lengths))
    np.maximum.at(columns["rare-tools"], made.rows, 1 / made.users[made.codes])
    return Table([(kind, "", "") for kind in columns], np.column_stack(list(columns.values())))


def _failures(names: list[str], made: Calls, failed: Calls) -> Table:
    """Each tool's share of failed calls, among only the runs that use it."""
    codes = failed.most_used(_MAX_FAILING_TOOLS)
    calls, failures = made.counts(codes), failed.counts(codes)
    values = np.divide(failures, calls, out=np.full(calls.shape, np.nan), where=calls > 0)
    return Table([("failures", names[code], "") for code in codes], values)


def _streaks(longest: Floats) -> Table:
    """Bands as well as bounds, so that an old habit of long loops cannot hide new short ones."""
    reaches = longest[:, None] >= _STREAKS
    values = np.column_stack([ranks(longest), reaches, reaches & (longest[:, None] < 2 * _STREAKS)])
    kinds = ["streak"] * (1 + len(_STREAKS)) + ["streak-band"] * len(_STREAKS)
    return Table([(kind, "", "") for kind in kinds], values)


def _deviance(z: Floats, share: Floats, sizes: tuple[int, int]) -> Floats:
    """The likelihood-ratio counterpart of z² for a yes-or-no trait.

    It is the larger where one side has none at all, as with a tool that is new or gone.
    """
    before, after = sizes
    surplus = z * np.sqrt(share * (1 - share) * before * after / (before + after))
    total = np.zeros_like(z)
    for size, own in ((before, share - surplus / before), (after, share + surplus / after)):
        p = own.clip(1e-12, 1 - 1e-12)
        total += size * (p * np.log(p / share) + (1 - p) * np.log((1 - p) / (1 - share)))
    return np.maximum(0, 2 * total).round(9)
