import email
import json
from datetime import UTC, datetime, timedelta
from email.policy import SMTP
from pathlib import Path
from random import Random
from statistics import mean

import pytest
from msgspec.structs import replace

from monitor.jobs.cli import run
from monitor.jobs.demo import folder, job
from monitor.jobs.demo.simulator import load_fleet, simulate_runs
from monitor.jobs.demo.stories import STORIES, simulate_story
from monitor.model.records import Experiment, PromptVersion

START = datetime(2025, 1, 6, tzinfo=UTC)
WEEK = timedelta(weeks=1)


def records_of(name, start=START):
    return list(simulate_story(next(s for s in STORIES if s.agent_name == name), start))


def runs_of(name, *weeks):
    runs = (record for record in records_of(name) if isinstance(record, Experiment))
    return [each for each in runs if (each.started_at - START) // WEEK + 1 in weeks]


def share_using(runs, tool):
    return mean(any(call.tool == tool for call in each.trace.tool_calls) for each in runs)


def failure_rate(runs, tool):
    return mean(c.outcome == "error" for r in runs for c in r.trace.tool_calls if c.tool == tool)


def test_the_seed_decides_the_runs():
    def simulate(seed):
        return simulate_runs(load_fleet()["support-desk"], START, START + WEEK, Random(seed))

    assert simulate(1) == simulate(1) != simulate(2)


def test_the_runs_are_the_same_whatever_the_date():
    shift = 30 * WEEK
    assert records_of("support-desk", START + shift) == [
        replace(each, started_at=each.started_at + shift, completed_at=each.completed_at + shift)
        for each in records_of("support-desk")
    ]


def test_runs_vary_and_follow_office_hours():
    runs = runs_of("research-assistant", *range(1, 13))
    assert len(runs) == pytest.approx(12 * load_fleet()["research-assistant"].runs_a_week, rel=0.15)
    assert len({tuple(call.tool for call in each.trace.tool_calls) for each in runs}) > 100
    assert mean(each.started_at.weekday() >= 5 for each in runs) < 0.17


def test_the_model_swap_changes_behaviour_but_not_the_score():
    before, after = runs_of("code-reviewer", 9, 10), runs_of("code-reviewer", 12)
    assert {r.model for r in before}.isdisjoint(r.model for r in after)
    assert {r.prompt_version for r in before + after} == {"v1"}
    assert share_using(before, "run_tests") > 0.75 > 0.45 > share_using(after, "run_tests")
    old, new = (mean(r.metric("qualityScore") for r in runs) for runs in (before, after))
    assert new == pytest.approx(old, abs=0.03)


def test_the_evolution_is_declared_and_changes_behaviour():
    first, second = (r for r in records_of("sql-analyst") if isinstance(r, PromptVersion))
    assert second.parent_version == first.version
    assert second.change_reason and second.prompt_text != first.prompt_text
    before, after = runs_of("sql-analyst", 10), runs_of("sql-analyst", 12)
    assert {r.prompt_version for r in after} == {second.version}
    assert share_using(before, "describe_table") < 0.5 < 0.85 < share_using(after, "describe_table")


@pytest.mark.parametrize(
    ("agent", "tool", "week"),
    [("invoice-processor", "lookup_vendor", 6), ("travel-booker", "search_flights", 12)],
)
def test_a_tool_fails_in_its_week_only(agent, tool, week):
    wednesday_to_saturday = [r for r in runs_of(agent, week) if 2 <= r.started_at.weekday() <= 5]
    assert failure_rate(wednesday_to_saturday, tool) > 0.5
    assert failure_rate(runs_of(agent, week - 1, week + 1), tool) < 0.1


def test_the_demo_judges_every_week_and_leaves_the_users_store_alone(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("driftline.toml").write_text("not even TOML")
    Path("mine.db").write_text("mine")
    monkeypatch.setenv("DRIFTLINE_DB", "mine.db")

    assert run(["--config", "driftline.toml", "--db", "other.db", "demo", "--json"]) == 0

    done = json.loads(capsys.readouterr().out)
    weeks = {agent["agentName"]: agent["weeks"] for agent in done["agents"]}
    assert done["simulated"] is True
    assert [len(each) for each in weeks.values()] == [12] * len(STORIES)
    assert weeks["lead-enricher"][-2:] == ["quiet", "quiet"]
    assert weeks["code-reviewer"][-1] == weeks["invoice-processor"][5] == "drift"
    assert weeks["code-reviewer.probe"][1:] == ["ok"] * 9 + ["drift"] * 2
    assert set(weeks["sql-analyst"] + weeks["incident-triage"]) == {"ok"}
    assert weeks["support-desk"] == ["ok"] * 11 + ["drift"]
    kinds = {"anchoring", "search-collapse", "input-narrowed", "invalid-arguments", "tool-failing"}
    assert {finding["kind"] for finding in done["findings"]} == kinds
    alert = email.message_from_bytes(Path(done["mails"]["alert"]).read_bytes(), policy=SMTP)
    assert "Tool trouble in travel-booker: search_flights is failing" in alert["Subject"]
    assert alert["Date"].startswith("Wed") and "since Tue" in alert.get_body("plain").get_content()
    assert "Simulated data" in Path(done["digest"]).read_text(encoding="utf-8")
    assert {p.name for p in tmp_path.iterdir()} == {"driftline.toml", "mine.db", "driftline-demo"}
    assert Path("mine.db").read_text() == "mine"

    monkeypatch.delenv("DRIFTLINE_DB")
    assert run(["--config", "driftline-demo/driftline.toml", "status", "--json"]) == 0
    jobs = {each["job"]: each["status"] for each in json.loads(capsys.readouterr().out)["jobs"]}
    assert jobs.items() >= {"ingest": "done", "backfill": "done", "weekly": "done"}.items()


def test_the_demos_probe_can_be_run(tmp_path, command):
    folder.prepare(tmp_path)
    tasks = Path("probe-tasks.txt")
    tasks.write_text(tasks.read_text().splitlines()[0])
    done = command("probe", "code-reviewer", "--json")
    assert done.json == {"agentName": "code-reviewer.probe", "runs": 2, "failed": 0}
    assert "get_diff" in command("runs", "export").out


def test_a_second_demo_starts_afresh_and_keeps_what_it_did_not_write(tmp_path, monkeypatch, capsys):
    story = STORIES[1]  # one agent with few runs is enough here
    phases = tuple(replace(p, agent=replace(p.agent, runs_a_week=25)) for p in story.phases)
    monkeypatch.setattr(job, "STORIES", [replace(story, phases=phases)])
    first = job.run_demo(tmp_path, lambda: START + timedelta(days=6, hours=23))
    assert first.as_of == START
    notes = tmp_path / "reports" / "notes.txt"
    notes.write_text("mine")

    assert run(["demo", "--dir", str(tmp_path)]) == 0

    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith(f"Simulated {first.runs:,} runs")
    assert Path(lines[-2].removeprefix("Digest: ")).is_file()
    assert lines[-1].endswith("driftline.toml serve")
    assert not Path(first.digest).exists()
    assert notes.read_text() == "mine"


@pytest.mark.parametrize("target", [".", "driftline.toml"])
def test_what_no_demo_made_is_refused_untouched(tmp_path, capsys, target):
    (tmp_path / "driftline.toml").write_text("mine")

    assert run(["demo", "--dir", str(tmp_path / target)]) == 2

    (line,) = capsys.readouterr().err.splitlines()
    assert "--dir" in line
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
