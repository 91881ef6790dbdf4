"""A symptom on a tool's last few days against the days before them, and whether it matters."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from monitor.detectors.tool_health import significance
from monitor.detectors.tool_health.symptoms import LARGE_RISE, is_large_rise, share_on, total
from monitor.model.days import Day, Episode, Share, Symptom, ToolDay

PAST = timedelta(weeks=6)  # how far a look reads back

_LONGEST_SPAN = 8  # in days on which the tool was called, so that a rare one is seen too
_DAYS_FOR_A_SMALL_RISE = 3  # fewer do not show how much the tool's days differ anyway
_BLIP, _HABITUAL_FROM = timedelta(days=3), 2  # as long as a long weekend


class Rise(NamedTuple):
    symptom: Symptom
    days: Sequence[Day]
    shares: Sequence[Share]  # one for each day
    span: int  # how many of the days are the last few
    before: Share
    during: Share

    @property
    def earlier(self) -> list[ToolDay]:
        return [day.tools[self.symptom.tool] for day in self.days[: -self.span]]

    @property
    def later(self) -> list[ToolDay]:
        return [day.tools[self.symptom.tool] for day in self.days[-self.span :]]

    @property
    def since(self) -> datetime:
        return self.days[-self.span].start

    @property
    def is_new_kind(self) -> bool:
        """Whether its form is of a kind that the tool never gave, such as text in place of JSON."""
        kinds = {form.partition(" ")[0] for day in self.earlier for form in day.forms.hits}
        is_form = self.symptom.kind == "tool-replies-changed"
        return is_form and self.symptom.detail.partition(" ")[0] not in kinds

    @property
    def matters(self) -> bool:
        """Whether it is large, and lasts into the last day."""
        if not is_large_rise(self.symptom, self.before, self.during):
            return False
        is_small = self.during.rate - self.before.rate < LARGE_RISE
        if is_small and len(self.days) - self.span < _DAYS_FOR_A_SMALL_RISE:
            return False
        if self.shares[-1].rate < (self.before.rate + self.during.rate) / 2:
            return False
        if self.symptom.kind != "tool-replies-changed" or self.is_new_kind:
            return True
        return is_large_rise(self.symptom, _usual_novelty(self.earlier), self.during)

    @property
    def p(self) -> float:
        dispersion = significance.dispersion_of(self.shares[: -self.span])
        return significance.p_of_rise(self.before, self.during, dispersion)


def rises(symptom: Symptom, days: Sequence[Day], episodes: Iterable[Episode]) -> Iterator[Rise]:
    """Yield one for each span. Earlier episodes' days are left out, unless they are normal."""
    same = (symptom.kind, symptom.subject)
    today, well_since = days[-1], days[0].start
    own = [each for each in episodes if (each.symptom.kind, each.symptom.subject) == same]
    blips = [each for each in own if _is_blip(each) and each.found >= today.start - PAST]
    for earlier in own:
        if earlier.ended is None:
            return
        if earlier.ending == "accepted":
            days = [day for day in days if day.start >= earlier.began]
        elif earlier not in blips or len(blips) < _HABITUAL_FROM:
            days = [day for day in days if not earlier.began <= day.start < earlier.ended]
        well_since = earlier.ended
    known = [(day, share) for day in days if (share := share_on(day, symptom)).sessions]
    if not known or known[-1][0] is not today:
        return
    days, shares = zip(*known, strict=True)
    whole, during = total(shares), Share()
    for span in range(1, min(len(days), _LONGEST_SPAN + 1)):
        if days[-span].start >= well_since:
            during = total((during, shares[-span]))
            before = Share(max(0, whole.hits - during.hits), whole.sessions - during.sessions)
            yield Rise(symptom, days, shares, span, before, during)


def is_outage(episode: Episode) -> bool:
    rise = episode.during.rate - episode.before.rate
    return episode.symptom.kind == "tool-failing" and rise >= LARGE_RISE


def _is_blip(episode: Episode) -> bool:
    """Whether it was short, and no outage. Such days are the tool's habit if they keep coming."""
    is_short = episode.ended is not None and episode.ended - episode.began <= _BLIP
    return is_short and not is_outage(episode)


def _usual_novelty(days: Sequence[ToolDay]) -> Share:
    """The share of a day's further replies that repeat its commonest form, where that is new.

    A tool that tells today's news gives one new form every day, and is not broken. With only one
    day to go by, a tool that answers in text may be such a one.
    """
    seen: set[str] = set()
    shares = []
    for day in days:
        top = next(iter(day.forms.hits), "")
        if top and (seen or (len(days) == 1 and top.startswith("text"))):
            hits, sessions = day.forms.share(top)
            shares.append(Share(0 if top in seen else max(0, hits - 1), sessions - 1))
        seen |= day.forms.hits.keys()
    return total(shares)
