from datetime import UTC
from zoneinfo import ZoneInfo

import pytest
from msgspec.structs import replace

from monitor.model.evidence import Change
from monitor.reports.charts import charts_of, on_version
from monitor.reports.trend import weekly_trend
from tests.builders import day
from tests.reports.samples import TODAY, evidence, profile, report


def columns(*days, today=TODAY):
    reports = [report(on=on) for on in (today, *days)]
    row = weekly_trend(reports, day(today), UTC).rows["bot"]
    return [each and (each.window_end - day(0)) / (day(1) - day(0)) for each in row]


def test_ad_hoc_windows_give_way_to_the_weekly_ones_and_gaps_stay():
    assert columns(83.5, 79, 77, 76.5, 61.25, 56) == [56, 61.25, None, 77, 84]


def test_a_digest_in_midweek_still_has_one_report_a_column():
    assert columns(84, 77, 70, 63, today=87.5) == [63, 70, 77, 84, 87.5]


@pytest.mark.parametrize("today", [85, 87, 87.5, 90])
def test_a_window_judged_in_midweek_displaces_no_week_and_no_date(today):
    weeks = [report(on=70), report(on=77), report(status="drift"), report(on=today)]
    trend = weekly_trend(weeks, day(today), UTC)
    assert trend.rows["bot"] == weeks
    assert trend.ends == tuple(each.window_end for each in weeks)


def test_of_two_reports_on_one_week_the_drift_is_shown():
    in_two_zones = [report(on=77), report(status="drift", on=77.25), report()]
    assert weekly_trend(in_two_zones, day(TODAY), UTC).rows["bot"][-2:] == in_two_zones[1:]


def test_the_trend_ends_at_twelve_weeks():
    assert columns(*range(-70, TODAY, 7)) == list(range(7, TODAY + 1, 7))


def test_weeks_keep_their_hour_across_a_clock_change():
    ends = weekly_trend([], day(TODAY), ZoneInfo("Europe/Berlin")).ends
    assert {end.hour for end in ends} == {2}


def test_a_chart_has_the_baselines_band_and_no_line_across_a_gap():
    (chart,) = charts_of([report(on=63), None, report(on=77), report(profile=profile(turns=8))])
    assert [(point.x, point.y) for point in chart.points] == [(12.5, 50), (62.5, 50), (87.5, 0)]
    assert [(a.x, b.x) for a, b in chart.lines] == [(62.5, 87.5)]
    assert [(b.x, b.width, b.y, b.height) for b in chart.bands] == [
        (0, 25, 45, 10),
        (50, 50, 45, 10),
    ]


@pytest.mark.parametrize(
    ("kind", "unit", "first"), [("tool-use", "runs", 50), ("tool-share", "calls", 25)]
)
def test_a_dropped_tool_is_charted_as_zero_only_where_that_is_known(kind, unit, first):
    def week(**tools):
        dropped = replace(evidence(), changes=(Change(kind, "lint", 0.9, 0, "", ""),))
        shares = replace(profile(), tools=tools, uses=dict.fromkeys(tools, 0.5))
        return report(profile=shares, evidence=dropped)

    chart, _ = charts_of([week(lint=0.25, read=0.75), week(read=0.9), week(read=1)])
    assert chart.title == f"`lint`, % of {unit}"
    assert [point.value for point in chart.points] == [first, 0]


@pytest.mark.parametrize("mean", [0, -3, 1e-300, 1e12])
def test_any_value_lies_within_its_chart(mean):
    (chart,) = charts_of([report(profile=profile(turns=mean), baseline=None)])
    assert 0 <= chart.points[0].y <= 100


def test_another_version_is_charted_from_its_own_reports():
    old = report(prompt_version="v0")
    assert on_version([report(on=77), None, report(other_versions=(old,))], "v0") == [
        None,
        None,
        old,
    ]


def test_a_share_of_runs_is_never_charted_past_all_of_them():
    used = replace(profile(), tools={"lint": 1}, uses={"lint": 0.98})
    less = replace(evidence(), changes=(Change("tool-use", "lint", 0.98, 0.5, "", ""),))
    week = report(profile=used, evidence=less)
    week = replace(week, baseline=replace(week.baseline, profile=used))
    chart = charts_of([week])[0]
    assert (chart.top, chart.bands[0].y) == (100, 0)
