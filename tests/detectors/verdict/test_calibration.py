import pytest

from monitor.detectors.verdict import Judge
from monitor.detectors.verdict.calibration import Rate, calibrate
from monitor.errors import InputError
from tests.builders import runs
from tests.detectors.simulated import Agent, shop


def test_faults_are_caught_and_quiet_splits_are_not():
    found = calibrate(Agent(1).runs(300), baseline_size=60, window_size=40, trials=15)
    assert (found.runs, found.tool, found.provisional_trials) == (300, "tool0", 0)
    assert found.false_alarms.count <= 1
    assert found.broken_tool.count >= 14
    assert found.grinding.count >= 13


def test_a_small_volume_shows_in_the_catch_rate():
    found = calibrate(Agent(1).runs(300), baseline_size=5, window_size=4, trials=20)
    assert found.provisional_trials == 20
    assert found.grinding.rate < 0.5


def test_the_order_of_the_runs_does_not_matter():
    given = Agent(2).runs(80)
    options = {"baseline_size": 12, "window_size": 8, "trials": 10, "judge": Judge(0.2)}
    assert calibrate(given, **options) == calibrate(given[::-1], **options)


def test_an_agent_without_tools_has_only_a_false_alarm_rate():
    found = calibrate(runs(40, path=""), baseline_size=20, window_size=20, trials=10)
    assert found.false_alarms == Rate(0, 10, 0, 0, pytest.approx(0.2775, abs=1e-4))
    assert (found.tool, found.broken_tool, found.grinding) == (None, None, None)


def test_too_few_runs_are_refused():
    with pytest.raises(InputError, match="take 100 traced runs, and there are 99"):
        calibrate(runs(99), baseline_size=60, window_size=40)


def test_each_story_that_the_runs_allow_is_told():
    found = calibrate(shop(200), baseline_size=40, window_size=40, trials=2)
    assert {each.name: each.drift.rate for each in found.stories} == {
        **dict.fromkeys(["random", "by-time", "new-mix"], 0),
        **dict.fromkeys(["broken-tool", "grinding", "empty-results", "lost-argument"], 1),
        **dict.fromkeys(["double-tokens", "new-layout"], 1),
    }


def test_a_change_over_time_shows_only_in_splits_by_time():
    given = runs(40) + runs(40, 7, 14, "search browse")
    stories = calibrate(given, baseline_size=40, window_size=40, trials=3).stories
    assert [(each.name, each.drift.rate) for each in stories[:2]] == [("random", 0), ("by-time", 1)]
