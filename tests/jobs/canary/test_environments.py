"""Which environments are judged and audited."""

import json

import pytest
from msgspec.structs import replace

from monitor.config.settings import CanaryConfig, Config
from monitor.jobs.audits.nightly import nightly
from monitor.jobs.canary.compare import compare
from monitor.jobs.canary.weekly import weekly
from monitor.model.records import ToolCall, Trace
from tests.builders import day, runs, varied


def judge(store, on, *environments):
    config = Config(canary=CanaryConfig(environments=environments))
    (report,) = weekly(store, config, day(on)).reports
    return report


@pytest.mark.parametrize(
    ("main", "configured", "status", "judged", "left_out"),
    [
        ("Production", (), "ok", 45, {"staging": 40}),
        ("live", (), "drift", 85, {}),
        ("live", ("live",), "ok", 45, {"staging": 40}),
    ],
)
def test_only_the_chosen_environments_and_runs_that_name_none_are_judged(
    store, main, configured, status, judged, left_out
):
    store.add([*varied(80, 0, 14, environment=main), *varied(5, 7, 14)])
    store.add(varied(40, 7, 14, environment="staging", tools="debug dump"))
    report = judge(store, 14, *configured)
    assert (report.status, report.runs, report.left_out) == (status, judged, left_out)


def test_a_baseline_frozen_in_staging_is_not_held_against_production(store):
    store.add(varied(120, 0, 21, environment="staging", tools="debug dump"))
    assert judge(store, 21).baseline.complete
    store.add(varied(120, 21, 42, environment="prod"))
    report = judge(store, 42)
    assert (report.status, report.baseline.start >= day(21)) == ("ok", True)


def test_starting_to_log_the_environment_is_no_drift(store):
    for start, live, test in ((0, None, None), (7, "prod", "staging")):
        store.add(varied(40, start, start + 7, environment=live))
        store.add(varied(41, start, start + 7, environment=test, tools="debug dump"))
    assert judge(store, 14).status == "ok"


def test_a_mistyped_environment_does_not_hide_the_agent(store):
    store.add(varied(20, environment="production"))
    report = judge(store, 7, "porduction")
    assert (report.reason, report.left_out) == ("quiet", {"production": 20})


def test_a_version_that_has_only_run_in_staging_can_be_compared(store):
    store.add([*varied(40, environment="prod"), *varied(30, environment="staging", version="v2")])
    assert judge(store, 7).prompt_version == "v1"
    with store.read() as tx:
        assert compare(tx, Config(), "bot", "v1", "v2", day(7)).evidence.candidate_runs == 30


@pytest.mark.parametrize(("environment", "findings"), [("prod", 1), ("staging", 0)])
def test_the_audits_follow(store, environment, findings):
    recalls = tuple(
        ToolCall(
            "recall_memory", "success", args={"query": q}, result_summary=json.dumps([{"id": "m"}])
        )
        for q in ("refund policy", "office hours", "tax rates", "parking", "holiday dates")
    )
    (stuck,) = runs(1, environment=environment)
    store.add([*runs(3, environment="prod"), replace(stuck, trajectory=Trace(tool_calls=recalls))])
    assert len(nightly(store, Config(), day(7)).findings) == findings
    only_staging = Config(canary=CanaryConfig(environments=("staging",)))
    assert len(nightly(store, only_staging, day(8)).findings) == 1 - findings
