"""Finds the episodes in which a tool was unwell, by looking at each day in turn.

A look reads only the days up to its own, and the episodes that earlier looks found. So looking
night by night gives what looking at all days at once does.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from monitor.detectors.tool_health import significance
from monitor.detectors.tool_health.symptoms import (
    LARGE_RISE,
    could_matter,
    follows_work,
    is_large_rise,
    lacking,
    reversal_level,
    share_on,
    symptoms_of,
    total,
    usual_ms,
    usual_novelty,
    was_unheard_of,
)
from monitor.detectors.tool_health.work import is_same_work
from monitor.model.days import Day, Episode, Share, Symptom, ToolDay
from monitor.model.records import Value
from monitor.text.times import EPOCH

PAST = timedelta(weeks=6)  # how far a look reads back

_LONGEST_SPAN = 8  # in days on which the tool was called, so that a rare one is seen too
# Of the false alarms that are allowed: for failures, and for the look at a day that is not over.
_FAILURES_SHARE, _TODAYS_SHARE = 0.7, 0.1
_ON_OTHER_WORK = 0.001  # of the level, for a symptom that other work could explain
_SHORT_PAST = 14  # days with runs; looking for reversals for longer costs too many false alarms
_NEW_KIND = 4  # times the level of a reversal: by chance, a tool hardly changes its kind of reply
_DAYS_FOR_A_SMALL_RISE = 3  # fewer do not show how much the tool's days differ anyway
_BLIP, _HABITUAL_FROM = timedelta(days=3), 2  # as long as a long weekend
_SESSIONS_TO_RECOVER, _P_TO_RECOVER = 3, 0.01


_Candidates = list[tuple[Symptom, Sequence[Day]]]  # each with the days on which its tool was called


class Settings(Value, frozen=True):
    false_alarm_rate: float  # a week
    normal_after: timedelta  # an episode that does not alert becomes the normal
    accepted_at: Collection[datetime] = ()  # when someone accepted the agent's changes
    recounted_at: Collection[datetime] = ()  # the calls before each were counted by other rules
    upgraded_at: datetime = EPOCH  # from a release that did not look at tool health


def rewound(episodes: Iterable[Episode], to: datetime) -> list[Episode]:
    """Undo what the looks at the days from a time on have found."""
    return [
        replace(each, ended=None, closed=None, ending=None)
        if each.closed and each.closed >= to
        else each
        for each in episodes
        if each.found < to
    ]


def follow(
    known: Iterable[Episode],
    days: Sequence[Day],
    since: datetime,
    today: datetime,
    settings: Settings,
) -> list[Episode]:
    """Look at each day from `since` on. `days` reach back `PAST` further, oldest first."""
    episodes = rewound(known, since)
    starts = [day.start for day in days]
    for place in range(bisect_left(starts, since), len(days)):
        past = days[bisect_left(starts, starts[place] - PAST) : place + 1]
        is_over = starts[place] < today
        for index, episode in enumerate(episodes):
            if not episode.closed:
                # The rest of today could take a recovery back.
                recovered = _recovered(episode, past) if is_over else None
                episodes[index] = recovered or _accepted(episode, past[-1], settings) or episode
        cuts = [at for at in settings.recounted_at if at < past[-1].end]
        alike = [day for day in past if all(at <= day.start for at in cuts)]
        found = _look(alike, episodes, settings.false_alarm_rate, is_over=is_over) if alike else []
        if past[-1].end <= settings.upgraded_at:
            found = [replace(each, is_old_news=not _is_outage(each)) for each in found]
        episodes += [_accepted(each, past[-1], settings) or each for each in found]
    return episodes


class _Test(NamedTuple):
    """A symptom on a tool's last few days, against the days before them."""

    symptom: Symptom
    days: Sequence[Day]
    shares: Sequence[Share]  # one for each day
    span: int
    before: Share
    during: Share

    @property
    def earlier(self) -> list[ToolDay]:
        return [day.tools[self.symptom.tool] for day in self.days[: -self.span]]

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
        """Whether the rise is large, and lasts into the last day."""
        if not is_large_rise(self.symptom, self.before, self.during):
            return False
        is_small = self.during.rate - self.before.rate < LARGE_RISE
        if is_small and len(self.days) - self.span < _DAYS_FOR_A_SMALL_RISE:
            return False
        if self.shares[-1].rate < (self.before.rate + self.during.rate) / 2:
            return False
        if self.symptom.kind != "tool-replies-changed" or self.is_new_kind:
            return True
        return is_large_rise(self.symptom, usual_novelty(self.earlier), self.during)

    @property
    def p(self) -> float:
        dispersion = significance.dispersion_of(self.shares[: -self.span])
        return significance.p_of_rise(self.before, self.during, dispersion)


def _look(
    days: Sequence[Day], episodes: Sequence[Episode], weekly_rate: float, *, is_over: bool
) -> Iterator[Episode]:
    """Yield the episodes that the last day shows."""
    failures: _Candidates = []
    others: _Candidates = []
    for tool in sorted(days[-1].tools):
        own = [day for day in days if tool in day.tools]
        for symptom in symptoms_of(tool, [day.tools[tool] for day in own]):
            if symptom.kind == "tool-failing":
                failures.append((symptom, _with_outcomes(own, tool)))
            elif share_on(days[-1], symptom).sessions:
                others.append((symptom, own))
    nightly = weekly_rate * (1 - _TODAYS_SHARE if is_over else _TODAYS_SHARE) / _looks_a_week(days)
    for_failures = _FAILURES_SHARE if others else 1  # many logs tell nothing but the outcome
    for candidates, share in ((failures, for_failures), (others, 1 - for_failures)):
        rates = nightly * share, weekly_rate if is_over and len(days) <= _SHORT_PAST else 0
        found = _significant(candidates, days, episodes, *rates)
        # Of two forms of reply, the commoner.
        by_subject = {(each.symptom.kind, each.symptom.subject): each for each in found[::-1]}
        yield from map(_episode, by_subject.values())


def _with_outcomes(days: list[Day], tool: str) -> list[Day]:
    """Leave out the days before the log began to tell a tool's successes from its failures."""
    first = next((n for n, day in enumerate(days) if day.tools[tool].succeeded), 0)
    return days if any(day.tools[tool].failed.hits for day in days[:first]) else days[first:]


def _looks_a_week(days: Sequence[Day]) -> float:
    """Count the days with runs in an average week. A day without any can raise no false alarm."""
    weeks = (days[-1].start - days[0].start + timedelta(days=1)) / timedelta(weeks=1)
    return len(days) / weeks


def _significant(
    candidates: _Candidates,
    days: Sequence[Day],
    episodes: Sequence[Episode],
    rate: float,
    weekly_rate: float,
) -> list[_Test]:
    """Test symptoms that share a false-alarm rate, and date each that is found by its best span."""
    telling = [
        tests
        for symptom, own in candidates
        if could_matter(symptom, own[-1])
        and (tests := [test for test in _tests(symptom, own, episodes) if test.matters])
    ]
    level = rate
    if any(test.p <= rate for tests in telling for test in tests):
        least_ps = [
            min((significance.least_p(test.before, test.during) for test in tests), default=1)
            for tests in (_tests(symptom, own, episodes) for symptom, own in candidates)
        ]
        level = significance.level_for(rate, least_ps)

    def passes(test: _Test) -> bool:
        symptom, p = test.symptom, test.p
        is_explicable = follows_work(symptom) and not was_unheard_of(symptom, test.before)
        if p <= level * (_ON_OTHER_WORK if is_explicable else 1):
            return True
        spare = weekly_rate * (_NEW_KIND if test.is_new_kind else 1)
        most = max(level, reversal_level(symptom, test.before, test.during, spare))
        return p <= most and is_same_work(days, test.since, symptom.tool)

    best = (min(tests, key=lambda test: test.p) for tests in telling)
    return [test for test in best if passes(test)]


def _tests(symptom: Symptom, days: Sequence[Day], episodes: Iterable[Episode]) -> Iterator[_Test]:
    """Set up a test for each span. Earlier episodes' days are left out, unless they are normal."""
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
            yield _Test(symptom, days, shares, span, before, during)


def _is_blip(episode: Episode) -> bool:
    """Whether it was short, and no outage. Such days are the tool's habit if they keep coming."""
    is_short = episode.ended is not None and episode.ended - episode.began <= _BLIP
    return is_short and not _is_outage(episode)


def _is_outage(episode: Episode) -> bool:
    rise = episode.during.rate - episode.before.rate
    return episode.symptom.kind == "tool-failing" and rise >= LARGE_RISE


def _episode(test: _Test) -> Episode:
    return Episode(
        symptom=test.symptom,
        before=test.before,
        during=test.during,
        began=test.since,
        found=test.days[-1].start,
        version=_version_that_dropped(test) if test.symptom.kind == "argument-lost" else None,
        usual_ms=usual_ms(test.earlier),
    )


def _version_that_dropped(test: _Test) -> str | None:
    """Name the prompt version that lacks the argument now, if it never did pass it."""
    _, tool, name = test.symptom
    missing = Counter[str]()
    for day in test.days[-test.span :]:
        for version, passed in day.tools[tool].arguments.items():
            missing[version] += round(lacking(passed.share(name)).hits)
    version = max(sorted(missing), key=missing.__getitem__)
    earlier = (day.arguments.get(version) for day in test.earlier)
    return None if total(each.share(name) for each in earlier if each).rate > 0.5 else version


def _recovered(episode: Episode, days: Sequence[Day]) -> Episode | None:
    """Close the episode if the tool's last days show that it works again."""
    since = [
        day for day in days if day.start > episode.found and share_on(day, episode.symptom).sessions
    ]
    for span in range(1, len(since) + 1):
        now = total(share_on(day, episode.symptom) for day in since[-span:])
        is_nearer_before = now.rate < (episode.before.rate + episode.during.rate) / 2
        if is_large_rise(episode.symptom, episode.before, now) or not is_nearer_before:
            return None
        is_sure = significance.p_of_rise(now, episode.during) <= _P_TO_RECOVER
        if is_sure and now.sessions >= _SESSIONS_TO_RECOVER:
            ended = since[-span].start
            return replace(episode, ended=ended, closed=days[-1].start, ending="cause-gone")
    return None


def _accepted(episode: Episode, day: Day, settings: Settings) -> Episode | None:
    """Close the episode if it has become the normal."""
    by_hand = any(episode.began < at < day.end for at in settings.accepted_at)
    by_age = not episode.alerts and day.start - episode.began >= settings.normal_after
    if not (by_hand or by_age):
        return None
    return replace(episode, ended=day.end, closed=day.start, ending="accepted")
