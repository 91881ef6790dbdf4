"""Reversals: what was unheard of in a tool has become its rule.

With a short past, even that cannot reach a night's share of the false-alarm rate. But an agent's
past is short only once, so such a look can be spared more.
"""

from collections.abc import Sequence

from monitor.detectors.tool_health.rises import Rise
from monitor.detectors.tool_health.significance import p_of_rise
from monitor.detectors.tool_health.symptoms import total
from monitor.detectors.tool_health.work import is_same_work
from monitor.model.days import Day, Share

_SHORT_PAST = 14  # days with runs; looking for longer costs too many false alarms
_HARDLY_EVER, _MOSTLY = 0.15, 0.6
_SESSIONS_BEFORE, _WITNESSES = 6, 4
# In weekly false-alarm rates. A tool has many forms of reply, so each gets less.
_LEVELS = {"tool-empty": 2, "argument-lost": 2, "tool-replies-changed": 0.4}
_FOREIGN_LEVEL = 4


def is_reversal(rise: Rise, days: Sequence[Day], weekly_rate: float) -> bool:
    if len(days) > _SHORT_PAST or rise.symptom.kind not in _LEVELS:
        return False
    foreign = _foreign_replies(rise)
    if foreign and _is_the_rule(foreign):
        return p_of_rise(Share(0, rise.before.sessions), foreign) <= _FOREIGN_LEVEL * weekly_rate
    return (
        was_unheard_of(rise)
        and rise.before.sessions >= _SESSIONS_BEFORE
        and _is_the_rule(rise.during)
        and rise.p <= _LEVELS[rise.symptom.kind] * weekly_rate
        and is_same_work(days, rise.since, rise.symptom.tool)
    )


def was_unheard_of(rise: Rise) -> bool:
    """A tool has many forms and arguments, so for one of those it must be the very first time."""
    return rise.before.rate <= (0 if rise.symptom.detail else _HARDLY_EVER)


def _is_the_rule(share: Share) -> bool:
    return share.rate >= _MOSTLY and share.hits >= _WITNESSES


def _foreign_replies(rise: Rise) -> Share | None:
    """Count replies that other work would not bring: of a new kind, or empty in a new way."""
    if rise.symptom.kind != "tool-empty":
        return rise.during if rise.is_new_kind else None
    usual = {form for day in rise.earlier for form in day.empty_forms.hits}
    new = (form for form in rise.later[-1].empty_forms.hits if form not in usual)
    if not usual or (form := next(new, None)) is None:
        return None
    return Share(
        total(day.empty_forms.share(form) for day in rise.later).hits, rise.during.sessions
    )
