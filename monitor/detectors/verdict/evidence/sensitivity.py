"""How large a change the test could have shown with this many runs."""

from bisect import bisect_left
from collections import Counter
from math import ceil, log, sqrt
from statistics import NormalDist

from monitor.detectors.verdict import Verdict
from monitor.detectors.verdict.decision import MIN_EFFECT
from monitor.detectors.verdict.sides import Sides
from monitor.model.evidence import Sensitivity
from monitor.text.wording import percent, quoted

_POWER_Z = NormalDist().inv_cdf(0.8)
# The test looks at many things at once, so one change must be this many times rarer than the
# false-alarm rate. Both are from simulation.
_NEW_TOOL_MARGIN = 100
_FAILURE_MARGIN = 20


def find_sensitivity(verdict: Verdict, sides: Sides) -> Sensitivity:
    if verdict.provisional:
        text = "with so few comparable runs, only the same new behaviour in most of them would show"
        return Sensitivity(None, None, None, text)
    before, after = verdict.compared
    new_tool = _least_share(0, before, after, verdict.false_alarm_rate / _NEW_TOOL_MARGIN)
    parts = [f"a new tool in {percent(new_tool)} of runs"] if new_tool else []

    users: Counter[str] = Counter()
    for run, count in sides.after.items():
        for name in dict.fromkeys(run.path):
            users[name] += count
    tool = max(users, key=users.__getitem__, default=None)
    failures = _least_failures(tool, verdict, sides) if tool else None
    if tool and failures:
        parts.append(f"{quoted(tool)} failing in {percent(failures)} of its calls")
    if not parts:
        return Sensitivity(None, tool, None, "only a change in nearly all of these runs would show")
    text = "this many runs would usually show " + ", or ".join(parts)
    return Sensitivity(new_tool, tool, failures, text)


def _least_failures(tool: str, verdict: Verdict, sides: Sides) -> float | None:
    use = sides.means(lambda run: tool in run.path)
    before, after = (share * runs for share, runs in zip(use, verdict.compared, strict=True))
    if not before:
        return None
    usual, _ = sides.means(lambda run: run.failed.count(tool), lambda run: run.path.count(tool))
    return _least_share(usual, before, after, verdict.false_alarm_rate / _FAILURE_MARGIN)


def _least_share(usual: float, before: float, after: float, rate: float) -> float | None:
    """The least whole percent to which a share must rise to show, even in an unlucky sample."""
    clear = NormalDist().inv_cdf(1 - rate)

    def shows(share: float) -> bool:
        seen = share - _POWER_Z * sqrt(share * (1 - share) / after + usual * (1 - usual) / before)
        pooled = (usual * before + seen * after) / (before + after)
        if seen <= usual or seen - usual < MIN_EFFECT * sqrt(pooled * (1 - pooled)):
            return False
        deviance = 2 * (before * _divergence(usual, pooled) + after * _divergence(seen, pooled))
        return deviance >= clear**2

    shares = [percentage / 100 for percentage in range(ceil(100 * usual), 101)]
    at = bisect_left(shares, True, key=shows)
    return shares[at] if at < len(shares) else None


def _divergence(p: float, q: float) -> float:
    return sum(a * log(a / b) for a, b in ((p, q), (1 - p, 1 - q)) if a > 0)
