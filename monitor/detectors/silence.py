"""Whether an agent has stopped, going by the hours in which it usually runs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta, tzinfo
from math import log

from monitor.model.days import Day

_HOUR = timedelta(hours=1)
_LEAST_PAST = timedelta(weeks=1)  # so that it has seen a weekend
_LEAST_SILENCE = timedelta(hours=6)
_LEAST_SURPRISE = log(5000)  # chance alone gives such a silence once in so many
_TIMES_THE_WORST = 1.5


def is_unusual(days: Sequence[Day], until: datetime, zone: tzinfo) -> bool:
    """Whether the silence from the last of these days' runs is clearly unlike the agent.

    A silent hour surprises as much as that hour of a weekday, or of a weekend, is usually busy.
    The hours add up, and must surprise more than any earlier silence did: runs come in bursts.
    """
    if not days or until - days[-1].start - days[-1].hours[-1] * _HOUR < _LEAST_SILENCE:
        return False
    busy = {(day.start.astimezone(zone).date(), hour) for day in days for hour in day.hours}
    hours = [
        ((time.weekday() >= 5, time.hour), (time.date(), time.hour) in busy)
        for time in _hours(days[0].start, until, zone)
    ]
    active = [place for place, (_, is_busy) in enumerate(hours) if is_busy]
    past = hours[active[0] : active[-1] + 1]
    if len(past) * _HOUR < _LEAST_PAST:
        return False
    seen, idle = Counter(slot for slot, _ in past), Counter(s for s, is_busy in past if not is_busy)
    silences = [0.0]
    for slot, is_busy in hours[active[0] :]:
        if is_busy:
            silences.append(0)
        else:
            silences[-1] -= log((idle[slot] + 0.5) / (seen[slot] + 0.5))
    *earlier, current = silences
    return current >= max(_LEAST_SURPRISE, _TIMES_THE_WORST * max(earlier))


def _hours(start: datetime, end: datetime, zone: tzinfo) -> Iterator[datetime]:
    return ((start + step * _HOUR).astimezone(zone) for step in range((end - start) // _HOUR))
