"""Whether a tool was put to the same work before and after a time, as far as the tallies tell.

Empty replies, their forms and optional arguments all follow the work. So other work can explain
what would otherwise be a fault.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from math import sqrt

from monitor.detectors.tool_health.symptoms import total
from monitor.model.days import Day

FOLLOW_THE_WORK = ("tool-empty", "tool-replies-changed", "argument-lost")

_USUAL_Z = 2
_NEW_ARGUMENT = 0.3  # a rise in the share of calls that pass it


def is_same_work(days: Sequence[Day], since: datetime, tool: str) -> bool:
    before = [day for day in days if day.start < since]
    after = days[len(before) :]
    return _tool_mix_z(before, after) <= _USUAL_Z and not _gained_argument(before, after, tool)


def _tool_mix_z(before: Sequence[Day], after: Sequence[Day]) -> float:
    """Measure how far the agent's use of its tools has shifted: a chi-square, as a z-score."""
    old, new = Counter[str](), Counter[str]()
    for sessions, days in ((old, before), (new, after)):
        for day in days:
            sessions.update({name: each.sessions for name, each in day.tools.items()})
    a, b, both = old.total(), new.total(), old + new
    chi_square = sum((old[name] * b - new[name] * a) ** 2 / both[name] for name in both) / (a * b)
    return (chi_square - len(both) + 1) / sqrt(2 * max(1, len(both) - 1))


def _gained_argument(before: Sequence[Day], after: Sequence[Day], tool: str) -> bool:
    old, new = (
        [each for day in days if tool in day.tools for each in day.tools[tool].arguments.values()]
        for days in (before, after)
    )

    def rise(name: str) -> float:
        return total(e.share(name) for e in new).rate - total(e.share(name) for e in old).rate

    return any(rise(name) > _NEW_ARGUMENT for name in {name for each in new for name in each.hits})
