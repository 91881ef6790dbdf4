"""Finds the episodes in which a tool was unwell, by looking at each day in turn.

A look reads only the days up to its own, and the episodes that earlier looks found. So looking
night by night gives what looking at all days at once does.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from monitor.detectors.tool_health import significance
from monitor.detectors.tool_health.night import look
from monitor.detectors.tool_health.rises import PAST, Rise, is_outage
from monitor.detectors.tool_health.symptoms import is_large_rise, lacking, share_on, total, usual_ms
from monitor.model.days import Day, Episode
from monitor.model.records import Value
from monitor.text.times import EPOCH

_SESSIONS_TO_RECOVER, _P_TO_RECOVER = 3, 0.01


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
        seen = look(alike, episodes, settings.false_alarm_rate, is_over=is_over) if alike else ()
        found = [_episode(rise) for rise in seen]
        if past[-1].end <= settings.upgraded_at:
            found = [replace(each, is_old_news=not is_outage(each)) for each in found]
        episodes += [_accepted(each, past[-1], settings) or each for each in found]
    return episodes


def _episode(rise: Rise) -> Episode:
    return Episode(
        symptom=rise.symptom,
        before=rise.before,
        during=rise.during,
        began=rise.since,
        found=rise.days[-1].start,
        version=_version_that_dropped(rise) if rise.symptom.kind == "argument-lost" else None,
        usual_ms=usual_ms(rise.earlier),
    )


def _version_that_dropped(rise: Rise) -> str | None:
    """Name the prompt version that lacks the argument now, if it never did pass it."""
    name = rise.symptom.detail
    missing = Counter[str]()
    for day in rise.later:
        for version, passed in day.arguments.items():
            missing[version] += round(lacking(passed.share(name)).hits)
    version = max(sorted(missing), key=missing.__getitem__)
    earlier = (day.arguments.get(version) for day in rise.earlier)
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
