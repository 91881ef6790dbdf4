"""The statistics of tool health, on simulated tallies."""

from datetime import UTC, timedelta
from math import comb

import numpy as np
import pytest

from monitor.config.schedule import Window
from monitor.detectors.tool_health import episodes
from monitor.detectors.tool_health.significance import p_of_rise
from monitor.detectors.tool_health.tallies import tally_day
from monitor.model.days import Day, Share, ToolDay
from monitor.model.records import ToolCall, Trace
from tests.builders import day, run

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


def found_in(*days):
    """The kinds found when each day has these runs, each a tuple of calls."""
    tallied = [
        tally_day(
            [run(n + 0.5, trajectory=Trace(tool_calls=calls)) for calls in runs],
            Window(day(n), day(n + 1)),
            UTC,
        )
        for n, runs in enumerate(days)
    ]
    settings = episodes.Settings(0.005, timedelta(days=14))
    return [e.symptom.kind for e in episodes.follow([], tallied, day(0), day(99), settings)]


def search(result='[{"id": 1}]', **args):
    return (ToolCall("search", "success", args=args or {"q": "x"}, result_summary=result),)


READ, WRITE = [(ToolCall("read", "success"),)] * 15, [(ToolCall("write", "success"),)] * 15


@pytest.mark.parametrize(
    ("later", "found"),
    [
        ([search("[]")] * 5 + [search()] + READ, ["tool-empty"]),
        ([search("[]")] * 3 + [search()] * 3 + READ, []),
        ([search("[]")] * 5 + [search()] + WRITE, []),
        ([search("[]", q="x", since="May")] * 5 + [search()] + READ, []),
    ],
    ids=["a reversal", "only half", "other tools", "asked differently"],
)
def test_a_few_sessions_show_a_reversal_if_the_work_is_the_same(later, found):
    assert found_in([search()] * 7 + READ, later) == found


@pytest.mark.parametrize(
    ("reply", "found"), [("<html>Bad Gateway</html>", ["tool-replies-changed"]), ('[{"n": 1}]', [])]
)
def test_a_new_kind_of_reply_needs_fewer_sessions_than_a_new_form(reply, found):
    assert found_in([search()] * 6 + READ, [search(reply)] * 5 + [search()] + READ) == found


@pytest.mark.parametrize(("reply", "found"), [("null", ["tool-empty"]), ("[]", [])])
def test_a_new_way_of_being_empty_needs_fewer_sessions_than_the_usual_one(reply, found):
    usual = [search()] * 5 + [search("[]")] * 2
    assert found_in(usual + READ, [search(reply)] * 6 + [search()] + READ) == found


@pytest.mark.parametrize(("earlier", "found"), [(6, ["tool-empty"]), (5, [])])
def test_a_reversal_needs_a_past_in_which_it_was_unheard_of(earlier, found):
    assert found_in([search()] * earlier + READ, [search("[]")] * 6 + READ) == found


def test_one_reply_a_day_does_not_make_new_texts_a_tools_habit():
    texts = ["Sunny and warm", "Rain from the west", "Fog until noon", "Snow", "Hail", "Storms"]
    days = [[search(text)] for text in texts]
    assert found_in(*days, [search("Please sign in again")] * 12) == ["tool-replies-changed"]


@pytest.mark.parametrize(
    ("sessions", "others", "found"),
    [(14, READ, ["argument-lost"]), (14, WRITE, []), (60, WRITE, ["argument-lost"])],
)
def test_other_work_explains_an_optional_argument_unless_much_shows_its_loss(
    sessions, others, found
):
    usual = [search(q="x", limit=5)] * (sessions - 2) + [search()] * 2
    assert found_in(usual + READ, [search()] * sessions + others) == found


def test_an_agent_with_a_long_past_is_held_to_the_usual_test():
    days = [[()]] * 13 + [[search()] * 7 + READ, [search("[]")] * 5 + [search()] + READ]
    assert (found_in(*days[1:]), found_in(*days)) == (["tool-empty"], [])


def lookups(**outcomes):
    return [(ToolCall("lookup", outcome),) for outcome, n in outcomes.items() for _ in range(n)]


@pytest.mark.parametrize(
    ("before", "after", "found"),
    [
        (lookups(unknown=40, error=2), lookups(unknown=10, error=10), ["tool-failing"]),
        (lookups(unknown=40), lookups(error=10), ["tool-failing"]),
        (lookups(unknown=40, error=2), lookups(success=10, error=10), ["tool-failing"]),
        (lookups(unknown=40), lookups(success=10, error=10), []),
        (lookups(success=36, error=4), lookups(unknown=36, error=4), []),
    ],
    ids=["failures only", "the first failures", "and successes", "outcomes begin", "successes end"],
)
def test_a_log_that_marks_only_failures_shows_an_outage(before, after, found):
    assert found_in(before, after) == found


def test_nights_without_runs_and_symptoms_without_data_leave_their_rate_to_the_others():
    def outage(days, **logged):
        well = ToolDay(1, 1, failed=Share(0, 1), **logged)
        tools = [well] * (len(days) - 1) + [ToolDay(2, 2, failed=Share(2, 2), **logged)]
        tallied = [
            Day(day(on), day(on + 1), (0,), (), (), {"a": tool})
            for on, tool in zip(days, tools, strict=True)
        ]
        return bool(episodes.follow((), tallied, day(0), day(99), SETTINGS))

    # Two failures after 17 successes have a chance of 1 in 171, and after 12 of 1 in 91.
    assert outage(range(18))
    assert not outage(range(18), empty=Share(0, 1))
    assert outage(range(0, 26, 2))
    assert not outage(range(13))


@pytest.mark.parametrize(("length", "found"), [(2, 2), (6, 4)])
def test_only_short_spells_that_keep_coming_back_become_a_habit(length, found):
    def tools(on):
        is_hollow = on % 10 >= 10 - length
        return {"a": ToolDay(12, 12, empty=Share(12 * is_hollow, 12))}

    days = [Day(day(on), day(on + 1), (0,), (), (), tools(on)) for on in range(40)]
    settings = episodes.Settings(0.005, timedelta(days=14))
    assert len(episodes.follow((), days, day(0), day(99), settings)) == found
