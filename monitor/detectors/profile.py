"""Sums up how a set of runs behaved."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from statistics import fmean, quantiles

from monitor.detectors.canary import error_rate
from monitor.detectors.tasks import users_of_tools
from monitor.model.records import Experiment
from monitor.model.results import Profile, Spread

_KEPT_TOOLS, _KEPT_MODELS = 40, 12


def profile_of(runs: Sequence[Experiment], also: Collection[str] = ()) -> Profile:
    """Sum up the runs. The tools in `also` keep their share, however small it is."""
    traces = [trace for run in runs if (trace := run.trace) is not None]
    scores = [score for run in runs if (score := run.metric("qualityScore")) is not None]
    calls = Counter([call.tool for trace in traces for call in trace.tool_calls])
    users = users_of_tools(runs)
    tools = _shares(calls, _KEPT_TOOLS, also)
    return Profile(
        runs=len(runs),
        turns=_spread([trace.turn_count for trace in traces if trace.turn_count is not None]),
        error_rate=_spread([error_rate(trace) for trace in traces]),
        quality=_spread(scores),
        tools=tools,
        models=_shares(Counter([run.model for run in runs if run.model]), _KEPT_MODELS),
        uses={tool: round(users[tool] / max(1, len(traces)), 4) for tool in tools},
        calls=calls.total(),
    )


def _spread(values: Sequence[float]) -> Spread | None:
    if not values:
        return None
    count, mean = len(values), fmean(values)
    deviation = math.sqrt(math.fsum((value - mean) ** 2 for value in values) / max(1, count - 1))
    figures = mean, deviation, *(quantiles(values, method="inclusive") if count > 1 else [mean] * 3)
    return Spread(count, *(round(float(figure), 6) for figure in figures))


def _shares(counts: Counter[str], most: int, also: Collection[str] = ()) -> dict[str, float]:
    ranked = sorted({*counts, *also}, key=lambda name: (-counts[name], name))
    kept = (name for place, name in enumerate(ranked) if place < most or name in also)
    total = max(1, counts.total())
    return {name: round(counts[name] / total, 4) for name in kept}
