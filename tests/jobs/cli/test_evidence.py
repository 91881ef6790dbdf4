import re
from datetime import date

import pytest

from tests.builders import runs, varied, write_lines
from tests.parts import shared


@pytest.fixture
def three_versions(driftline):
    same, broken = varied(60, 7, 14, version="v2"), varied(60, 14, 21, version="v3", broken="read")
    driftline("ingest", write_lines("runs.jsonl", [*varied(60), *same, *broken]))


def test_compare_is_a_gate_only_when_asked(driftline, three_versions):
    assert driftline("compare", "bot", "v1", "v2", "--exit-on-drift").code == 0
    assert driftline("compare", "bot", "v1", "v3", "--exit-on-drift").code == 1
    done = driftline("compare", "bot", "v1", "v3", "--json")
    assert (done.code, done.json["status"]) == (0, "drift")
    assert done.json["evidence"]["changes"][0]["tool"] == "read"


def test_a_gate_with_too_few_runs_does_not_pass(driftline):
    driftline("ingest", write_lines("runs.jsonl", [*runs(40), *runs(2, version="v2")]))
    done = driftline("compare", "bot", "v1", "v2", "--exit-on-drift")
    assert (done.code, "has 2 traced runs" in done.err) == (2, True)


def test_the_terminal_shows_a_reports_evidence(driftline):
    given = [*varied(60, model="old"), *varied(60, 7, 14, broken="read", model="new")]
    driftline("ingest", write_lines("runs.jsonl", given))
    (report,) = driftline("weekly", "--as-of", "2026-01-19", "--json").json["reports"]
    shown = driftline("reports", "show", "bot").out
    assert report["evidence"]["examples"][0]["id"] in shown
    assert report["evidence"]["suspects"][0]["text"] in shown
    assert [each["kind"] for each in report["notices"]] == ["model"]
    assert shown.splitlines()[1:3] == [report["message"], ""]  # which names the model already


def test_calibrate_measures_at_the_agents_own_volume(driftline):
    driftline("ingest", write_lines("runs.jsonl", varied(160, 0, 28)))
    done = driftline("calibrate", "bot", "--trials", 10, "--json").json
    found = done["calibration"]
    assert (done["runsPerWindow"], found["baselineSize"], found["windowSize"]) == (40, 40, 40)
    assert found["falseAlarms"]["count"] <= 1
    assert found["brokenTool"]["count"] >= 9
    assert "95% INTERVAL" in driftline("calibrate", "bot", "--trials", 1, "--volume", 999).out


def test_eight_weeks_of_real_runs_tell_their_stories(driftline):
    driftline("ingest", shared("data/history.jsonl"))
    weeks = {}
    for report in driftline("backfill", "--json").json["reports"]:
        weeks.setdefault(report["agentName"], []).append(report)
    marks = {agent: "".join(each["status"][0] for each in found) for agent, found in weeks.items()}
    assert marks.pop("office") in ("oooooddd", "oooooodd")
    assert marks == {
        "files": "oooooooo",
        "linear": "oooioooo",
        "airline": "oooooodo",
        "github": "oooooiii",
        "legacy": "nnnnnnnn",
    }
    assert "get_reservation_details" in weeks["airline"][6]["message"]
    for report in weeks["office"][6:]:
        onset = date.fromisoformat(report["evidence"]["onset"]["at"][:10])
        assert abs(onset - date(2026, 2, 11)).days <= 2
        assert "claude-2" in report["message"]


def test_calibrate_says_when_faults_would_be_missed(command):
    command(
        "ingest",
        write_lines(
            "runs.jsonl",
            [
                *varied(160, 0, 28),
                *varied(8, 0, 28, agent="rare"),
                *runs(150, 0, 28, "", agent="rare"),
            ],
        ),
    )
    assert "often be missed" not in command("calibrate", "bot", "--trials", 10).out
    assert re.search(
        "be missed; [1-5]% of the runs", command("calibrate", "rare", "--trials", 10).out
    )
