"""One night's look: which rises on the last day are beyond chance, within the false-alarm rate."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from monitor.detectors.tool_health import significance
from monitor.detectors.tool_health.reversals import is_reversal, was_unheard_of
from monitor.detectors.tool_health.rises import Rise, rises
from monitor.detectors.tool_health.symptoms import could_matter, share_on, symptoms_of
from monitor.detectors.tool_health.work import FOLLOW_THE_WORK, is_same_work
from monitor.model.days import Day, Episode, Symptom

# Of the false alarms that are allowed: for failures, and for the look at a day that is not over.
_FAILURES_SHARE, _TODAYS_SHARE = 0.7, 0.1
_ON_OTHER_WORK = 0.001  # of the level, for a symptom that other work could explain

_Candidates = list[tuple[Symptom, Sequence[Day]]]  # each with the days on which its tool was called


def look(
    days: Sequence[Day], episodes: Sequence[Episode], weekly_rate: float, *, is_over: bool
) -> Iterator[Rise]:
    """Yield the rises that the last day shows, each dated by its best span."""
    failures, others = _candidates(days)
    nightly = weekly_rate * (1 - _TODAYS_SHARE if is_over else _TODAYS_SHARE) / _looks_a_week(days)
    for_failures = _FAILURES_SHARE if others else 1  # many logs tell nothing but the outcome
    for candidates, share in ((failures, for_failures), (others, 1 - for_failures)):
        telling = [
            min(large, key=lambda rise: rise.p)
            for symptom, own in candidates
            if could_matter(symptom, own[-1])
            and (large := [rise for rise in rises(symptom, own, episodes) if rise.matters])
        ]
        level = nightly * share
        if any(rise.p <= level for rise in telling):  # or else dividing it would change nothing
            level = _divided(level, candidates, episodes)
        found = [
            rise
            for rise in telling
            if _is_significant(rise, level, days)
            or (is_over and is_reversal(rise, days, weekly_rate))
        ]
        # Of two forms of reply, the commoner.
        yield from {
            (each.symptom.kind, each.symptom.subject): each for each in found[::-1]
        }.values()


def _candidates(days: Sequence[Day]) -> tuple[_Candidates, _Candidates]:
    """List what the last day can tell: the tools' failures, and their other symptoms."""
    failures: _Candidates = []
    others: _Candidates = []
    for tool in sorted(days[-1].tools):
        own = [day for day in days if tool in day.tools]
        for symptom in symptoms_of(tool, [day.tools[tool] for day in own]):
            if symptom.kind == "tool-failing":
                failures.append((symptom, _with_outcomes(own, tool)))
            elif share_on(days[-1], symptom).sessions:
                others.append((symptom, own))
    return failures, others


def _with_outcomes(days: list[Day], tool: str) -> list[Day]:
    """Leave out the days before the log began to tell a tool's successes from its failures."""
    first = next((n for n, day in enumerate(days) if day.tools[tool].succeeded), 0)
    return days if any(day.tools[tool].failed.hits for day in days[:first]) else days[first:]


def _looks_a_week(days: Sequence[Day]) -> float:
    """Count the days with runs in an average week. A day without any can raise no false alarm."""
    weeks = (days[-1].start - days[0].start + timedelta(days=1)) / timedelta(weeks=1)
    return len(days) / weeks


def _divided(rate: float, candidates: _Candidates, episodes: Sequence[Episode]) -> float:
    least_ps = [
        min((significance.least_p(rise.before, rise.during) for rise in spans), default=1)
        for spans in (rises(symptom, own, episodes) for symptom, own in candidates)
    ]
    return significance.level_for(rate, least_ps)


def _is_significant(rise: Rise, level: float, days: Sequence[Day]) -> bool:
    if rise.p > level:
        return False
    is_explicable = rise.symptom.kind in FOLLOW_THE_WORK and not was_unheard_of(rise)
    if not is_explicable or rise.p <= level * _ON_OTHER_WORK:
        return True
    return is_same_work(days, rise.since, rise.symptom.tool)
