"""The statistics of tool health, on simulated tallies."""

from datetime import timedelta
from math import comb

import numpy as np
import pytest

from monitor.detectors.tool_health import episodes
from monitor.detectors.tool_health.significance import p_of_rise
from monitor.model.days import Day, Share, ToolDay
from tests.builders import day

SETTINGS = episodes.Settings(false_alarm_rate=0.05, normal_after=timedelta(days=14))


def test_whole_counts_give_fishers_exact_p():
    tail = sum(comb(10, k) * comb(40, 9 - k) for k in range(6, 10)) / comb(50, 9)
    assert p_of_rise(Share(3, 40), Share(6, 10)) == pytest.approx(tail)


def alarms(rng, weeks, sessions, rate_of):
    def tool_day():
        count = 1 + int(rng.poisson(sessions))
        return ToolDay(count, count, failed=Share(int(rng.binomial(count, rate_of())), count))

    days = [
        Day(day(on), day(on + 1), (0,), (), (), {tool: tool_day() for tool in "abc"})
        for on in range(7 * weeks)
    ]
    return len(episodes.follow((), days, day(0), day(7 * weeks), SETTINGS))


@pytest.mark.parametrize(("sessions", "rate"), [(3, 0.1), (20, 0.05), (20, 0.3), (100, 0.03)])
def test_unchanged_tools_alarm_less_often_than_the_rate_allows(sessions, rate):
    assert alarms(np.random.default_rng(0), 100, sessions, lambda: rate) <= 0.05 * 100


def test_a_busy_tool_whose_days_differ_anyway_is_held_to_that():
    rng = np.random.default_rng(0)
    assert alarms(rng, 100, 2000, lambda: rng.uniform(0, 0.16)) <= 0.05 * 100
