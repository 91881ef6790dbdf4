"""Which runs are judged against which. The agents here never vary, so the rule can decide."""

import pytest

from monitor.config.settings import AgentConfig, CanaryConfig, Config
from monitor.errors import InputError
from monitor.jobs.canary import baselines
from monitor.jobs.canary.weekly import backfill, weekly
from monitor.model.records import PromptVersion
from monitor.store.canary import baselines as stored_baselines
from monitor.store.canary import reports
from monitor.store.runs import versions
from tests.builders import day, run, runs

RULE = Config(canary=CanaryConfig(method="rule"))
CHANGED = "browse browse browse summarise"


def judge(store, on, config=RULE, **options):
    (report,) = weekly(store, config, day(on), **options).reports
    return report


def activate(store, version, on):
    store.add(PromptVersion(agent_name="bot", version=version, created_at=day(on), active=True))


def entries(store):
    with store.read() as tx:
        return stored_baselines.entries(tx, "bot")


def history(store):
    with store.read() as tx:
        return reports.find(tx, reports.Filter())


class TestWindow:
    def test_it_holds_its_start_but_not_its_end(self, store):
        store.add([*runs(40), run(13.999), run(14), run(15), run(20.999), run(21, CHANGED)])
        assert judge(store, 21).evaluated == 3

    def test_nothing_from_its_end_on_is_looked_at(self, store):
        store.add(runs(80, 0, 14))
        before = judge(store, 14)
        store.add(runs(80, 14, 21, CHANGED, version="v2"))
        activate(store, "v2", 14.5)
        assert judge(store, 14) == before

    def test_its_length_can_be_set_for_one_agent(self, store):
        store.add(runs(28, 0, 28))
        fortnightly = AgentConfig(canary=CanaryConfig(window_days=14))
        assert judge(store, 28, Config(agents={"bot": fortnightly})).runs == 14

    def test_backfilled_windows_meet_at_local_midnight_across_a_clock_change(self, store):
        store.add(runs(30, 71, 88))
        config = Config(timezone="Europe/Berlin")
        found = [judged.reports[0] for judged in backfill(store, config, day(200))]
        ends = [f"{report.window_end:%m-%d %H}" for report in found]
        assert ends == ["03-22 23", "03-29 22", "04-05 22"]
        assert [r.window_start for r in found[1:]] == [r.window_end for r in found[:-1]]

    def test_a_run_dated_years_before_the_rest_starts_no_baseline_and_no_backfill(self, store):
        store.add([run(-2000, CHANGED), *runs(120, 0, 21)])
        found = [judged.reports[0] for judged in backfill(store, RULE, day(30))]
        assert [report.window_end for report in found] == [day(7), day(14), day(21)]
        assert {report.status for report in found} == {"ok"}
        assert found[-1].baseline.profile.runs == 40

    def test_backfill_leaves_a_window_that_has_not_ended(self, store):
        store.add(runs(20, 0, 10))
        assert [judged.as_of for judged in backfill(store, RULE, day(13))] == [day(7)]


class TestActiveVersion:
    def test_an_ab_test_does_not_flap(self, store):
        store.add([*runs(210, 0, 21), *runs(61, 3, 21, version="v2")])
        assert {judge(store, on).prompt_version for on in (7, 7.1, 7.2, 14, 21)} == {"v2"}

    def test_a_roll_back_is_followed_to_the_old_baseline(self, store):
        first = runs(40)
        store.add([*first, *runs(40, 7, 14, CHANGED, version="v2"), *runs(40, 14, 21)])
        assert judge(store, 14).prompt_version == "v2"
        back = judge(store, 21)
        assert (back.prompt_version, back.baseline_id, back.status) == ("v1", first[0].id, "ok")

    def test_the_newest_activation_overrules_the_traffic(self, store):
        store.add([*runs(140, 0, 14), *runs(60, 3, 14, version="v2")])
        activate(store, "v2", 3)
        with store.write() as tx:
            versions.activate(tx, "bot", "v1", day(8))
        assert [judge(store, on).prompt_version for on in (7, 14)] == ["v2", "v1"]

    def test_an_activation_lapses_after_a_day_on_which_only_another_version_ran(self, store):
        store.add(runs(140, 0, 14))
        activate(store, "v2", 6.5)
        assert [judge(store, on).prompt_version for on in (7, 8)] == ["v2", "v1"]

    def test_an_activation_holds_while_no_version_runs(self, store):
        store.add([*runs(50, 0, 5), run(4.99, version="v2")])
        activate(store, "v1", 0)
        assert judge(store, 9).prompt_version == "v1"

    def test_a_lapsed_activation_does_not_come_back_with_a_stray_run(self, store):
        store.add([*runs(70), *runs(70, 7, 14, version="v2"), run(13.9)])
        activate(store, "v1", 0)
        assert judge(store, 14).prompt_version == "v2"


class TestOtherVersions:
    def test_a_trial_run_on_sunday_cannot_hide_a_week(self, store):
        store.add([*runs(40), *runs(20, 7, 14, CHANGED), run(13.9, version="trial")])
        report = judge(store, 14)
        assert (report.prompt_version, report.reason) == ("trial", "re-baselining")
        assert [(r.prompt_version, r.status) for r in report.drifting] == [("v1", "drift")]

    def test_drift_on_a_version_without_traffic_is_shown_but_calls_for_nothing(self, store):
        store.add([*runs(40), *runs(20, 7, 10, CHANGED), *runs(30, 10, 14, version="v2")])
        report = judge(store, 14)
        assert ([r.status for r in report.other_versions], report.drifting) == (["drift"], ())

    def test_a_version_with_under_twenty_runs_is_not_judged(self, store):
        store.add([*runs(40), *runs(19, 7, 14, CHANGED), run(13.9, version="v2")])
        assert judge(store, 14).other_versions == ()


class TestBaseline:
    def test_it_is_the_first_seven_days(self, store):
        given = runs(210, 0, 21)
        store.add(given)
        report = judge(store, 21)
        assert (report.baseline.profile.runs, report.baseline_id) == (70, given[0].id)

    def test_it_goes_on_to_thirty_runs_and_is_derived_afresh_until_then(self, store):
        store.add(runs(60, 0, 42))
        sizes = [judge(store, on).baseline.profile.runs for on in (14, 21)]
        assert (sizes, entries(store)) == ([10, 20], [])
        assert [judge(store, on).baseline.profile.runs for on in (28, 42)] == [30, 30]
        assert [entry.frozen for entry in entries(store)] == [True]

    def test_the_candidates_of_a_drift_report_stay_out_of_it(self, store):
        store.add([*runs(12), *runs(12, 7, 14, CHANGED), *runs(36, 14, 35)])
        found = [judge(store, on) for on in (14, 21, 28, 35)]
        assert [report.status for report in found] == ["drift", "ok", "ok", "ok"]
        assert [report.baseline.profile.runs for report in found] == [12, 12, 24, 30]
        assert "browse" not in found[-1].baseline.profile.tools

    def test_it_is_sampled_evenly_down_to_a_thousand(self, store):
        early = runs(1200, 0, 3.5, "early")
        store.add([*early, *runs(1200, 3.5, 7, "late"), *runs(3, 14, 21)])
        report = judge(store, 21)
        assert (report.baseline.profile.runs, report.baseline_id) == (1000, early[0].id)
        assert report.baseline.profile.tools == {"early": 0.5, "late": 0.5}

    def test_once_frozen_it_is_unchanged_by_late_older_or_rewritten_runs(self, store):
        given = runs(120, 0, 21)
        store.add(given)
        before = judge(store, 21)
        store.add([*runs(50, -5, 5, CHANGED), run(0, CHANGED, id=given[0].id)])
        assert judge(store, 21) == before

    def test_a_window_that_starts_before_it_ends_gets_one_of_its_own(self, store):
        store.add(runs(210, 0, 21))
        judge(store, 21)
        early = judge(store, 10)
        assert (early.baseline.profile.runs, early.evaluated) == (30, 70)


class TestYoungVersion:
    def test_with_twenty_runs_their_earlier_half_stands_in(self, store):
        store.add([*runs(4), *runs(16, 7, 14)])
        report = judge(store, 14)
        assert (report.baseline.profile.runs, report.evaluated, report.provisional) == (
            10,
            10,
            True,
        )

    def test_with_fewer_and_none_before_the_earliest_run_does(self, store):
        given = runs(19)
        store.add(given)
        report = judge(store, 7)
        assert (report.baseline_id, report.evaluated, report.provisional) == (given[0].id, 18, True)

    def test_with_fewer_the_few_before_the_window_serve(self, store):
        store.add([*runs(4), *runs(5, 7, 14)])
        report = judge(store, 14)
        assert (report.baseline.profile.runs, report.evaluated, report.provisional) == (4, 5, True)

    def test_with_ten_runs_before_the_window_it_is_young_no_more(self, store):
        store.add(runs(20, 0, 14))
        assert not judge(store, 14).provisional


@pytest.mark.parametrize("config", [RULE, Config()], ids=["rule", "auto"])
def test_an_evolution_rebaselines_without_alerting(store, config):
    store.add([*runs(80, 0, 13.7), *runs(3, 13.7, 14, CHANGED, version="v2")])
    store.add(runs(80, 14, 28, CHANGED, version="v2"))
    evolved, *later = (judge(store, on, config) for on in (14, 21, 28))
    assert (evolved.status, evolved.reason) == ("insufficient-data", "re-baselining")
    assert (evolved.evolved_from, evolved.drifting) == ("v1", ())
    assert [report.status for report in later] == ["ok", "ok"]


class TestAccept:
    @pytest.fixture
    def drifted(self, store):
        store.add([*runs(80, 0, 14), *runs(120, 14, 35, CHANGED)])
        return judge(store, 21)

    def test_the_latest_window_becomes_the_baseline_of_later_ones(self, store, drifted):
        assert baselines.accept(store, "bot", day(22), note="new model").frozen
        later = judge(store, 28)
        assert (drifted.status, later.status, later.baseline.kind) == ("drift", "ok", "accepted")
        assert later.baseline.profile.runs == 40

    def test_old_baselines_stay_and_serve_old_windows(self, store, drifted):
        baselines.accept(store, "bot", day(22))
        assert judge(store, 21) == drifted
        assert [bool(entry.acceptance) for entry in entries(store)] == [False, True]

    def test_a_short_accepted_stretch_grows_like_any_baseline(self, store, drifted):
        assert not baselines.accept(store, "bot", day(22), since=day(19)).frozen
        assert [judge(store, on).status for on in (28, 35)] == ["ok", "ok"]
        assert entries(store)[-1].runs == 40

    def test_a_window_that_overlaps_the_accepted_runs_judges_only_newer_ones(self, store, drifted):
        baselines.accept(store, "bot", day(21), since=day(17))
        assert judge(store, 21.01).reason == "re-baselining"
        assert (judge(store, 22).status, judge(store, 22).evaluated) == ("ok", 6)

    def test_a_time_with_no_runs_since_is_refused(self, store, drifted):
        with pytest.raises(InputError, match="no traced run"):
            baselines.accept(store, "bot", day(50), since=day(40))


class TestNoData:
    @pytest.mark.parametrize(
        ("week", "reason"),
        [([], "quiet"), (runs(2, 7, 14), "too-few"), (runs(30, 7, 14, None), "traces-stopped")],
    )
    def test_it_is_never_shown_as_healthy(self, store, week, reason):
        store.add([*runs(40), *week])
        report = judge(store, 14)
        assert (report.status, report.reason) == ("insufficient-data", reason)

    def test_a_quiet_agents_report_says_when_it_last_ran(self, store):
        store.add(runs(40))
        assert "2026-01-11" in judge(store, 21).message

    def test_an_agent_that_never_logged_a_trace_is_told_apart(self, store):
        store.add(runs(40, path=None))
        assert judge(store, 7).status == "no-trajectory"

    def test_after_eight_quiet_weeks_an_agent_is_left_out_unless_asked_for(self, store):
        store.add(runs(40))
        assert judge(store, 62).reason == "quiet"
        assert weekly(store, RULE, day(63)).reports == ()
        assert judge(store, 63, agent="bot").reason == "quiet"

    def test_a_disabled_agent_is_left_out(self, store):
        store.add([*runs(9), *runs(9, agent="off")])
        config = Config(agents={"off": AgentConfig(enabled=False)})
        assert judge(store, 7, config).agent_name == "bot"


class TestHistory:
    def test_judging_a_window_again_replaces_its_report(self, store):
        store.add(runs(80, 0, 14))
        first = judge(store, 14)
        store.add(runs(5, 7, 14, CHANGED))
        second = judge(store, 14)
        assert (history(store), second.id, second.status) == ([second], first.id, "drift")

    def test_another_methods_report_is_kept_beside_it_and_moves_no_baseline(self, store):
        store.add([*runs(12), *runs(12, 7, 14, CHANGED), *runs(36, 14, 35)])
        assert judge(store, 14, Config(), method="rule").status == "drift"
        judge(store, 35, Config(), method="rule")
        assert entries(store) == []
        assert judge(store, 21, Config()).baseline.profile.runs == 24
        judge(store, 35, Config())
        assert [r.configured for r in history(store) if r.window_end == day(35)] == [True, False]
