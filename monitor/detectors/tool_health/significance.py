"""Fisher's exact test on shares of sessions, and one false-alarm rate shared among many tests."""

from collections.abc import Sequence
from math import exp, lgamma, sqrt

from monitor.detectors.tool_health.symptoms import total
from monitor.model.days import Share


def p_of_rise(before: Share, after: Share, dispersion: float = 1) -> float:
    """The chance of a rise at least this large if nothing changed. Counts may be fractions."""
    if after.rate <= before.rate:
        return 1
    old_hits, old, new_hits, new = (each / dispersion for each in (*before, *after))
    ways = _log_choose(new, new_hits) + _log_choose(old, old_hits)
    p = term = exp(ways - _log_choose(old + new, old_hits + new_hits))
    while new_hits + 1 <= new and old_hits >= 1:  # move one more hit to the new side
        term *= (new - new_hits) * old_hits / ((new_hits + 1) * (old - old_hits + 1))
        p, new_hits, old_hits = p + term, new_hits + 1, old_hits - 1
    return p


def least_p(before: Share, after: Share) -> float:
    """The p-value if as many of the hits as can be had come after."""
    hits = before.hits + after.hits
    most = min(hits, after.sessions)
    return p_of_rise(Share(hits - most, before.sessions), Share(most, after.sessions))


def level_for(rate: float, least_ps: Sequence[float]) -> float:
    """Divide a rate among the tests that could reach their part of it (Tarone's correction)."""
    tests = 1
    while sum(p <= rate / tests for p in least_ps) > tests:
        tests += 1
    return rate / tests


def dispersion_of(days: Sequence[Share]) -> float:
    """How many times more the days differ than chance explains, taken at the low end of doubt."""
    rate, freedom = total(days).rate, len(days) - 1
    if freedom < 2 or not 0 < rate < 1:
        return 1
    pearson = sum(day.sessions * (day.rate - rate) ** 2 for day in days) / (rate * (1 - rate))
    return max(1, pearson / (freedom + sqrt(2 * freedom)))


def _log_choose(n: float, k: float) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)
