"""The calibrated verdict as the weekly job records it."""

from datetime import UTC, timedelta

import pytest

from monitor.config.settings import Config
from monitor.jobs.canary import baselines
from monitor.jobs.canary.weekly import weekly
from monitor.model.records import PromptVersion
from monitor.reports.charts import charts_of
from monitor.reports.text import report_lines
from monitor.store import Store
from tests.builders import day, runs, varied


def judge(store, on):
    return {report.agent_name: report for report in weekly(store, Config(), day(on)).reports}


def test_varied_runs_are_left_alone_though_the_rules_figures_are_kept(store):
    store.add(varied(180, 0, 21))
    report = judge(store, 21)["bot"]
    assert (report.status, report.method, report.result.alert) == ("ok", "calibrated", True)
    assert report.evidence.sensitivity is not None
    assert (report.result.total, len(report.result.comparisons)) == (60, 5)
    assert not any("threshold" in line for line in report_lines(report, (), UTC))


def test_the_report_does_not_depend_on_the_database_or_the_order_of_ingest(store):
    given = [*varied(120, 0, 14), *varied(60, 14, 21, broken="read")]
    store.add(given)
    with Store("other.db") as other:
        other.add(given[::-1])
        assert judge(other, 21) == judge(store, 21)


@pytest.mark.parametrize("weeks_judged", [(21, 28, 35), (35,)], ids=["each week", "only the last"])
def test_an_onset_is_known_for_as_long_as_the_drift_lasts(store, weeks_judged):
    store.add([*varied(170, 0, 17), *varied(180, 17, 35, broken="read")])
    report = [judge(store, on)["bot"] for on in weeks_judged][-1]
    assert report.message.startswith("`read` fails")
    assert abs(report.evidence.onset.at - day(17)) < timedelta(days=1)


def test_accepting_takes_the_runs_since_the_onset(store):
    store.add([*varied(170, 0, 17), *varied(110, 17, 28, broken="read")])
    onset = judge(store, 21)["bot"].evidence.onset.at
    assert baselines.accept(store, "bot", day(21)).acceptance.since == onset
    assert judge(store, 28)["bot"].status == "ok"


def test_agents_that_drift_on_one_tool_name_each_other(store):
    for agent, broken in (("a", "read"), ("b", "read"), ("c", "write")):
        store.add([*varied(60, agent=agent), *varied(60, 7, 14, agent=agent, broken=broken)])
    suspects = {name: report.evidence.suspects for name, report in judge(store, 14).items()}
    assert [suspect.text for suspect in suspects["a"]] == ["`read` also changed in `b`"]
    assert suspects["c"] == ()


@pytest.mark.parametrize(
    ("model_before", "named"),
    [
        ("m", []),
        (
            "old",
            [
                "new model `m` in 100% of runs (baseline `old`)",
                "2 of the 3 agents on `m` drifted, also `b`",
            ],
        ),
    ],
)
def test_agents_that_drift_on_one_model_name_it_only_if_it_is_new(store, model_before, named):
    for agent, broken in (("a", "read"), ("b", "write"), ("c", None)):
        store.add(varied(60, agent=agent, model=model_before))
        store.add(varied(60, 7, 14, agent=agent, model="m", broken=broken))
    assert [suspect.text for suspect in judge(store, 14)["a"].evidence.suspects] == named


def test_a_regular_agent_is_caught_with_three_runs_a_week_provisionally(store):
    store.add([*runs(3), *runs(3, 7, 14, "browse browse browse")])
    report = judge(store, 14)["bot"]
    assert (report.status, report.method, report.provisional) == ("drift", "rule", True)


def test_what_a_new_version_changed_is_told_for_a_while_and_is_no_alarm(store):
    store.add([*varied(70), *varied(210, 7, 28, version="v2", tools="search browse")])
    for version, text in (("v1", "Be brief."), ("v2", "Browse.")):
        declared = {"agent_name": "bot", "version": version, "created_at": day(0)}
        store.add(PromptVersion(**declared, prompt_text=text))
    report = judge(store, 14)["bot"]
    assert (report.status, report.drifting, report.evolution.differs) == ("ok", (), True)
    assert report.evolution.diff.endswith("-Be brief.\n+Browse.")
    assert judge(store, 28)["bot"].evolution is None


def test_a_tools_chart_shows_the_figures_of_its_sentence_also_among_many_tools(store):
    tools = " ".join(f"tool{n}" for n in range(25))
    before, after = varied(200, 0, 7, tools=tools), varied(150, 7, 14, tools=tools)
    store.add([*before, *after, *runs(50, 7, 14, "tool1 tool2 extra")])
    (report,) = weekly(store, Config(), day(14)).reports
    change, chart = report.evidence.changes[0], charts_of([report])[0]
    assert (change.kind, change.before, change.after) == ("new-tool", 0, 0.25)
    assert (chart.title, chart.points[0].baseline, chart.points[0].value) == (
        "`extra`, % of runs",
        0,
        25,
    )
