from pathlib import Path

import pytest

from monitor.jobs.canary import agent_report
from tests.builders import runs, write_lines
from tests.parts import shared

WEEK_2 = ("weekly", "--as-of", "2026-01-19")


@pytest.fixture
def fleet(driftline):
    steady, changed = runs(80, 0, 14, agent="steady"), [*runs(40), *runs(40, 7, 14, "browse! x")]
    driftline("ingest", write_lines("runs.jsonl", [*steady, *changed]))


def test_weekly_records_reports_and_writes_the_digest(driftline, fleet):
    done = driftline(*WEEK_2, "--json")
    assert (done.code, done.json["asOf"]) == (0, "2026-01-19T00:00:00Z")
    statuses = {report["agentName"]: report["status"] for report in done.json["reports"]}
    assert statuses == {"bot": "drift", "steady": "ok"}
    digest = Path(done.json["digest"])
    assert digest == Path("reports/digest-2026-01-19.html").absolute()
    assert "steady" in digest.read_text()
    assert "steady" in digest.with_suffix(".txt").read_text()
    assert driftline("reports", "list", "--json").json["reports"] == done.json["reports"]


@pytest.mark.parametrize("as_of", ["2026-02-20", "2026-09-20"], ids=["quiet", "retired"])
def test_a_window_after_the_last_run_says_how_to_see_that_run(driftline, fleet, as_of):
    assert "add --as-of 2026-01-19" in driftline("weekly", "--as-of", as_of).out


def test_one_quiet_agent_is_pointed_to_its_own_last_run(driftline, fleet):
    driftline("ingest", write_lines("old.jsonl", runs(10, 0, 2, agent="old")))
    assert "add --as-of 2026-01-07" in driftline(*WEEK_2, "--agent", "old").out
    assert (
        "no run of old before" in driftline("weekly", "--as-of", "2026-01-01", "--agent", "old").out
    )


def test_runs_that_were_not_judged_are_not_said_to_be_elsewhere(driftline, fleet):
    Path("driftline.toml").write_text("[agents]\nbot.enabled = false\nsteady.enabled = false")
    done = driftline(*WEEK_2)
    assert (done.code, "add --as-of" in done.out) == (0, False)


def test_backfill_names_who_drifted_and_a_later_quiet_report_leads_back_there(driftline, fleet):
    assert "2 reports, 1 with drift: bot" in driftline("backfill").out
    drifted = driftline("reports", "show", "bot", "--json").json["id"]
    driftline("weekly", "--as-of", "2026-02-20")
    shown = driftline("reports", "show", "bot").out
    assert f"last verdict was drift, on 2026-01-19: driftline reports show {drifted}" in shown


def test_a_run_that_stands_in_for_the_baseline_is_accounted_for(command):
    command("ingest", write_lines("runs.jsonl", [*runs(1), *runs(2, path=None)]))
    (report,) = command("weekly", "--as-of", "2026-01-12", "--json").json["reports"]
    assert report["message"].endswith("(2 more had no trace, 1 more went into the baseline).")


def test_accepted_drift_reads_as_accepted_wherever_it_is_shown(driftline, fleet):
    views = [("status",), ("reports", "list"), ("reports", "show", "bot"), WEEK_2]
    driftline(*WEEK_2)
    assert not any("drift-accepted" in driftline(*view).out for view in views)
    driftline("baseline", "accept", "bot")
    assert all("drift-accepted" in driftline(*view).out for view in views)
    assert "Drift accepted" in Path("reports/digest-2026-01-19.html").read_text()


def test_drift_sets_the_exit_code_only_when_asked(driftline, fleet):
    assert driftline(*WEEK_2, "--exit-on-drift").code == 1
    assert driftline(*WEEK_2, "--exit-on-drift", "--agent", "steady").code == 0


def test_a_digest_of_one_agent_or_another_method_does_not_replace_the_fleets(driftline, fleet):
    variants = [(), ("--agent", "bot"), ("--method", "rule")]
    assert len({driftline(*WEEK_2, *more, "--json").json["digest"] for more in variants}) == 3


def test_one_agents_failure_is_recorded_and_the_others_are_judged(driftline, fleet, monkeypatch):
    real = agent_report.with_verdict

    def failing(tx, report, *rest):
        return 1 / 0 if report.agent_name == "bot" else real(tx, report, *rest)

    monkeypatch.setattr(agent_report, "with_verdict", failing)
    done = driftline(*WEEK_2, "--json")
    assert (done.code, [report["agentName"] for report in done.json["reports"]]) == (3, ["steady"])
    assert "ZeroDivisionError" in Path(done.json["digest"]).read_text()
    assert "weekly failed for bot: ZeroDivisionError" in driftline("status").out


def test_a_report_is_shown_by_its_agent_or_its_id(driftline, fleet):
    driftline("backfill")
    newest = driftline("reports", "show", "bot", "--json").json
    assert newest["windowEnd"] == "2026-01-19T00:00:00Z"
    assert newest["message"] in driftline("reports", "show", newest["id"]).out
    assert driftline("reports", "list", "--status", "drift", "--json").json["reports"] == [newest]


def test_versions_are_declared_activated_and_listed(driftline, fleet):
    Path("prompt.txt").write_text("Be brief.")
    driftline("versions", "add", "bot", "v2", "--prompt-file", "prompt.txt", "--reason", "shorter")
    driftline("versions", "add", "bot", "v2", "--parent", "v1")
    driftline("versions", "activate", "bot", "v2")
    old, new = driftline("versions", "list", "bot", "--json").json["versions"]
    assert (old["runs"], old["active"], new["active"]) == (80, False, True)
    assert (new["promptText"], new["changeReason"], new["parentVersion"]) == (
        "Be brief.",
        "shorter",
        "v1",
    )


def test_an_accepted_baseline_is_shown_with_its_note(driftline, fleet):
    driftline(*WEEK_2)
    assert driftline("baseline", "accept", "bot", "--note", "browsing is wanted").code == 0
    assert "browsing is wanted" in driftline("baseline", "show", "bot").out


def test_names_from_logs_cannot_steer_the_terminal(driftline):
    driftline("ingest", write_lines("runs.jsonl", runs(9, agent="[red]a\x1b[2J\nb")))
    shown = driftline("weekly", "--as-of", "2026-01-12").out + driftline("status").out
    assert "\x1b" not in shown
    assert shown.count(r"[red]a\x1b[2J\nb") == 2


def test_eight_weeks_of_real_runs_get_a_report_for_every_agent_and_week(driftline):
    history = shared("data/history.jsonl")
    driftline("ingest", history)
    found = driftline("backfill", "--method", "rule", "--json").json["reports"]
    by_week = {(report["agentName"], report["windowEnd"][5:10]): report for report in found}
    assert len(found) == len(by_week) == 6 * 8
    assert by_week["linear", "02-02"]["reason"] == "re-baselining"
    assert by_week["github", "02-16"]["reason"] == "quiet"
    assert {r["status"] for r in found if r["agentName"] == "legacy"} == {"no-trajectory"}

    recorded = driftline("reports", "list", "--json").json
    assert driftline("ingest", history, "--json").json["runs"] == 0
    driftline("backfill", "--method", "rule")
    assert driftline("reports", "list", "--json").json == recorded


def test_a_mistyped_agent_is_not_recorded_as_a_failed_job(driftline, fleet):
    driftline(*WEEK_2)
    assert driftline(*WEEK_2, "--agent", "bott").code == 2
    assert {job["status"] for job in driftline("status", "--json").json["jobs"]} == {"done"}
