"""Sums up how a set of runs behaved."""

import math
from collections import Counter
from collections.abc import Collection, Sequence

from monitor.detectors.canary import error_rate, tool_set
from monitor.model.records import Experiment
from monitor.model.results import Profile, Spread

_KEPT_TOOLS, _KEPT_MODELS = 40, 12


def profile_of(runs: Sequence[Experiment], also: Collection[str] = ()) -> Profile:
    """The tools in `also` keep their share, however small it is."""
    traces = [trace for run in runs if (trace := run.trace) is not None]
    scores = [score for run in runs if (score := run.metric("qualityScore")) is not None]
    calls = Counter([call.tool for trace in traces for call in trace.tool_calls])
    users = Counter([tool for trace in traces for tool in tool_set(trace)])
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
    ordered, count = sorted(values), len(values)
    mean = math.fsum(ordered) / count
    deviation = math.sqrt(math.fsum((value - mean) ** 2 for value in ordered) / max(1, count - 1))

    def quantile(share: float) -> float:
        below, beyond = divmod(share * (count - 1), 1)
        low, high = ordered[int(below)], ordered[min(int(below) + 1, count - 1)]
        return low + (high - low) * beyond

    figures = (mean, deviation, quantile(0.25), quantile(0.5), quantile(0.75))
    return Spread(count, *(round(float(figure), 6) for figure in figures))


def _shares(counts: Counter[str], most: int, also: Collection[str] = ()) -> dict[str, float]:
    ranked = sorted({*counts, *also}, key=lambda name: (-counts[name], name))
    kept = (name for place, name in enumerate(ranked) if place < most or name in also)
    total = max(1, counts.total())
    return {name: round(counts[name] / total, 4) for name in kept}
