"""An agent's window as one set of figures, however many prompt versions ran in it."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from msgspec.structs import replace

from monitor.model.results import Profile, Report, Spread


def whole_week(report: Report) -> Report:
    """Pool the figures of all versions. Keep the baseline of the drift, or else the busiest's."""
    judged = report.verdicts
    parts = (*(r.profile for r in judged), *map(_borrowed, judged), report.unjudged_profile)
    profiles = [each for each in parts if each]
    leading = max(report.drifting or judged, key=lambda each: each.evaluated)
    profile = _pooled(profiles) if len(profiles) > 1 else next(iter(profiles), None)
    return replace(report, profile=profile, baseline=leading.baseline)


def _borrowed(report: Report) -> Profile | None:
    """Give the window's runs that stood in for a baseline, and so were no candidates."""
    used = report.baseline
    return (
        used.profile
        if used and used.start >= report.window_start and report.is_self_compared
        else None
    )


def _pooled(profiles: Sequence[Profile]) -> Profile:
    by_runs = [each.runs for each in profiles]
    by_calls = [each.calls for each in profiles]
    return Profile(
        runs=sum(by_runs),
        turns=_spread(each.turns for each in profiles),
        error_rate=_spread(each.error_rate for each in profiles),
        quality=_spread(each.quality for each in profiles),
        # Older reports did not count their calls.
        tools=_shares([each.tools for each in profiles], by_calls if all(by_calls) else by_runs),
        models=_shares([each.models for each in profiles], by_runs),
        uses=_shares([each.uses for each in profiles], by_runs),
    )


def _spread(spreads: Iterable[Spread | None]) -> Spread | None:
    """The mean is exact. The deviation and the quartiles are the parts' own, averaged."""
    known = [each for each in spreads if each and math.isfinite(each.mean * each.count)]
    if not known:
        return None
    counts = [each.count for each in known]
    figures = ((each.mean, each.deviation, each.low, each.median, each.high) for each in known)
    return Spread(sum(counts), *(fmean(column, counts) for column in zip(*figures, strict=True)))


def _shares(parts: Sequence[Mapping[str, float]], weights: Sequence[int]) -> dict[str, float]:
    total: Counter[str] = Counter()
    for shares, weight in zip(parts, weights, strict=True):
        total.update({name: share * weight / sum(weights) for name, share in shares.items()})
    return dict(total.most_common())
