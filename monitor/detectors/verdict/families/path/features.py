"""The path as columns of numbers, and the statistics that test them."""

from collections import Counter

import numpy as np

from monitor.detectors.verdict.behaviour import MEASURES, Behaviour, failure_share
from monitor.detectors.verdict.contrast import Contrast, Table, ranks, with_volume
from monitor.detectors.verdict.design import Design, Floats
from monitor.detectors.verdict.families.path.traits import tabulate_traits
from monitor.detectors.verdict.permutation import Statistic, soft_maximum, sum_of_squares

_MAX_FAILING_TOOLS = 200
_STREAKS = np.array([2, 3, 4, 5, 6, 8, 12])
# In the joint statistic, a feature counts as if it had this much noise of its own. Traits are many
# and thinly seen, so they are trusted less than measures.
_MEASURE_RIDGE, _TRAIT_RIDGE = 0.1, 4.0
_JOINT_TRAITS = 64
_TRAIT_DAMPING = 0.5
_FAILURE_DAMPING = 0.3


def tabulate(runs: list[Behaviour]) -> dict[str, Table]:
    distinct: dict[Behaviour, int] = {}
    rows = np.array([distinct.setdefault(run, len(distinct)) for run in runs])
    measured = {
        kind: np.array([measure(run) for run in distinct], float)[rows]
        for kind, measure in MEASURES.items()
    }
    return {
        "measures": _measures(runs, measured),
        "traits": Table(*tabulate_traits(runs)),
        "failures": _failures(runs),
        "streaks": _streaks(measured["streak"]),
    }


def statistics(tables: dict[str, Contrast], design: Design) -> list[Statistic]:
    """A streak or a new tool is sharp, and needs less of the false-alarm rate."""
    measures, traits = tables["measures"].weights(), tables["traits"].weights(_TRAIT_DAMPING)
    failures = with_volume(tables["failures"], design).weights(_FAILURE_DAMPING)
    uses = [i for i, (kind, _, _) in enumerate(tables["traits"].features) if kind == "uses"]
    use_shares = tables["traits"].mean[uses]

    def tool_use(z: Floats) -> Floats:
        return soft_maximum(_deviance(z, use_shares, design.sizes) ** 0.5)

    return [
        Statistic(0.3, _decorrelated(measures, traits[:, :_JOINT_TRAITS], design), sum_of_squares),
        Statistic(0.1, measures, lambda z: soft_maximum(abs(z))),
        Statistic(0.1, traits, sum_of_squares),
        Statistic(0.3, failures, soft_maximum),
        Statistic(0.13, tables["streaks"].weights(), soft_maximum),
        Statistic(0.07, tables["traits"].weights()[:, uses], tool_use),
    ]


def _measures(runs: list[Behaviour], measured: dict[str, Floats]) -> Table:
    columns = {kind: ranks(values) for kind, values in measured.items()}
    # Plain ranks barely notice a few more very long runs.
    columns["long-runs"] = -np.log1p(-columns["calls"])
    # Made-up or ever new tool names are each too rare to be a trait, but count together.
    users = Counter(tool for run in runs for tool in set(run.path))
    rarest = [min(map(users.__getitem__, run.path), default=np.inf) for run in runs]
    columns["rare-tools"] = 1 / np.array(rarest, float)
    return Table([(kind, "", "") for kind in columns], np.column_stack(list(columns.values())))


def _failures(runs: list[Behaviour]) -> Table:
    """Each tool's share of failed calls, among only the runs that use it."""
    failing = Counter(tool for run in runs for tool in set(run.failed))
    tools = sorted(failing, key=lambda tool: (-failing[tool], tool))[:_MAX_FAILING_TOOLS]
    columns = {tool: column for column, tool in enumerate(tools)}
    values = np.full((len(runs), len(tools)), np.nan)
    for row, run in enumerate(runs):
        for tool in columns.keys() & run.path:
            values[row, columns[tool]] = failure_share(run, tool)
    return Table([("failures", tool, "") for tool in tools], values)


def _streaks(longest: Floats) -> Table:
    """Bands as well as bounds, so that an old habit of long loops cannot hide new short ones."""
    reaches = longest[:, None] >= _STREAKS
    values = np.column_stack([ranks(longest), reaches, reaches & (longest[:, None] < 2 * _STREAKS)])
    kinds = ["streak"] * (1 + len(_STREAKS)) + ["streak-band"] * len(_STREAKS)
    return Table([(kind, "", "") for kind in kinds], values)


def _decorrelated(measures: Floats, traits: Floats, design: Design) -> Floats:
    """Features overlap (more calls, more turns): Hotelling's T² counts what they share once."""
    weights = np.hstack([measures, traits])
    ridge = np.repeat([_MEASURE_RIDGE, _TRAIT_RIDGE], [measures.shape[1], traits.shape[1]])
    correlation = weights.T @ (weights * design.unit_variances[:, None])
    root = np.linalg.cholesky(correlation + np.diag(ridge))
    return np.asarray(weights @ np.linalg.inv(root).T)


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
