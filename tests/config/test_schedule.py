"""Cron text means what crontab(5) says."""

from datetime import datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

import pytest

from monitor.config.schedule import latest_slot, slots_after, window_ending, window_ends_after
from monitor.text.times import parse_time

BERLIN = ZoneInfo("Europe/Berlin")


def slots(cron, after, count=3):
    found = islice(slots_after(cron, BERLIN, parse_time(after, BERLIN)), count)
    return [f"{slot.astimezone(BERLIN):%a %d %H:%M}" for slot in found]


@pytest.mark.parametrize(
    ("cron", "first"),
    [
        ("0 8 * * 1", "Mon 05 08:00"),
        ("0 8 * * 0", "Sun 04 08:00"),
        ("0 8 * * 7", "Sun 04 08:00"),
        ("@weekly", "Sun 04 00:00"),
    ],
)
def test_sunday_is_zero_and_seven(cron, first):
    assert slots(cron, "2026-01-01", 1) == [first]


def test_day_of_month_and_weekday_are_joined_with_or():
    assert slots("0 8 7 * 1", "2026-01-01") == ["Mon 05 08:00", "Wed 07 08:00", "Mon 12 08:00"]


def test_no_day_is_lost_to_the_spring_clock_change():
    assert slots("0 0 * * *", "2026-03-28 12:00", 2) == ["Sun 29 00:00", "Mon 30 00:00"]
    assert slots("30 2 * * *", "2026-03-28 12:00", 2) == ["Sun 29 03:00", "Mon 30 02:30"]


def test_the_repeated_hour_in_autumn_fires_once():
    assert slots("30 2 * * *", "2026-10-24 12:00", 2) == ["Sun 25 02:30", "Mon 26 02:30"]
    assert slots("30 2 * * *", "2026-10-25T02:10+01:00", 1) == ["Mon 26 02:30"]


def test_the_latest_slot_may_be_now():
    now = datetime(2026, 1, 5, 8, tzinfo=BERLIN)
    assert latest_slot("0 8 * * 1", BERLIN, now) == now
    assert latest_slot("0 9 29 2 *", BERLIN, now) == datetime(2024, 2, 29, 9, tzinfo=BERLIN)


def test_windows_meet_where_the_clocks_skip_midnight():
    zone = ZoneInfo("America/Santiago")
    ends = list(islice(window_ends_after("0 8 * * 0", zone, parse_time("2026-08-25")), 3))
    assert [window_ending(end, timedelta(days=7), zone).start for end in ends[1:]] == ends[:-1]
