"""Slots of a cron schedule, and the windows that belong to them."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, time, timedelta, tzinfo
from itertools import groupby, takewhile

from cronsim import CronSim, CronSimError

from monitor.model.records import Value
from monitor.text.times import EPOCH

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


class Window(Value, frozen=True):
    """From `start` up to, but without, `end`."""

    start: datetime
    end: datetime


def window_ending(end: datetime, length: timedelta, zone: tzinfo) -> Window:
    """Days are counted on the wall clock, so weeks still meet across a clock change."""
    local = end.astimezone(zone)
    # Where the clocks skip midnight, a day begins at 01:00.
    if end.astimezone(UTC) == window_end(end, zone):
        local = datetime.combine(local.date(), time(), zone)
    return Window((local - length).astimezone(UTC), end.astimezone(UTC))


def cron_problem(cron: str) -> str | None:
    cron = _expanded(cron)
    if len(cron.split()) != 5:
        return "a cron expression has five fields"
    try:
        return None if next(CronSim(cron, EPOCH), None) else "it never falls due"
    except CronSimError as error:
        return str(error).lower()


def slots_after(cron: str, zone: tzinfo, after: datetime) -> Iterator[datetime]:
    """The times at which the schedule falls due, later than `after`, without end."""
    slots = (slot.astimezone(UTC) for slot in CronSim(_expanded(cron), after.astimezone(zone)))
    return (slot for slot in slots if slot > after)  # in a repeated hour it may start too early


def latest_slot(cron: str, zone: tzinfo, now: datetime) -> datetime:
    """At or before `now`. Found by going forward, so that it is one that `slots_after` gives."""
    reach = timedelta(hours=1)
    while not (found := list(takewhile(now.__ge__, slots_after(cron, zone, now - reach)))):
        reach *= 2
    return found[-1]


def window_end(slot: datetime, zone: tzinfo) -> datetime:
    """The local midnight at or before a slot."""
    return datetime.combine(slot.astimezone(zone).date(), time(), zone).astimezone(UTC)


def end_as_judged(end: datetime, judged: Iterable[datetime], zone: tzinfo) -> datetime:
    """Give the end that this window got under another time zone, if it is among `judged`."""

    def is_same_window(other: datetime) -> bool:
        # Every zone's midnight is on a quarter of an hour. A window judged "now" hardly ever is.
        apart = abs(other - end)
        is_midnight = apart < timedelta(days=1) and not apart % timedelta(minutes=15)
        is_another_day = other != end and other == window_end(other, zone)  # of 23 hours
        return is_midnight and not is_another_day

    return min(filter(is_same_window, judged), key=lambda other: abs(other - end), default=end)


def day_of(moment: datetime, zone: tzinfo) -> Window:
    """The local day that a moment lies in."""
    start = window_end(moment, zone)
    return Window(start, window_end(start + timedelta(hours=36), zone))


def window_ends_after(cron: str, zone: tzinfo, after: datetime) -> Iterator[datetime]:
    ends = (window_end(slot, zone) for slot in slots_after(cron, zone, after))
    return (end for end, _ in groupby(ends) if end > after)


def _expanded(cron: str) -> str:
    return _NICKNAMES.get(cron.strip().lower(), cron)
