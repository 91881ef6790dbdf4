"""`compare` as a gate, on twenty paired tasks."""

import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from monitor.model.records import PromptVersion, Trace, TurnError
from tests.builders import day, run, trace, write_lines
from tests.parts import shared

RULE = "[agents.{}]\nrules = [{{ call = 'refund', after = 'verify_identity' }}]"


def suite(version, change=lambda n: {}):
    """Four of the tasks are refunds. `change` gives the fields that differ in task `n`."""
    paths = ["verify_identity refund"] * 4 + ["search", "lookup track"] * 8
    usual = {"version": version, "success": True, "metrics": {"qualityScore": 0.9}}
    return [
        replace(run(n / 99, path, task=f"case {n}", **usual), **change(n))
        for n, path in enumerate(paths)
    ]


@pytest.fixture
def compare(command):
    def compared(change, *flags, old=lambda n: {}):
        command("ingest", write_lines("runs.jsonl", [*suite("main", old), *suite("pr", change)]))
        return command("compare", "bot", "main", "pr", "--exit-on-drift", *flags)

    return compared


def kinds(done):
    assert done.code == (0 if done.json["passed"] else 1)
    return [reason["kind"] for reason in done.json["reasons"]]


def test_a_broken_rule_fails_where_too_few_tasks_changed_for_drift(compare):
    Path("driftline.toml").write_text(RULE.format("bot"))
    done = compare(lambda n: {"trajectory": trace("refund")} if n < 4 else {}, "--json")
    assert (kinds(done), done.json["differs"], done.json["status"]) == (["rule"], False, "drift")
    assert done.json["droppedTools"] == [{"tool": "verify_identity", "runs": 4}]
    assert [each["task"] for each in done.json["tasks"]] == [f"case {n}" for n in range(4)]


@pytest.mark.parametrize(
    ("change", "reasons"),
    [
        (lambda n: {"success": n < 8}, ["success"]),
        (lambda n: {"success": n > 1}, []),
        (lambda n: {"metrics": {"qualityScore": 0.6}}, ["score"]),
        (lambda n: {"metrics": {"qualityScore": 0.89}}, []),
        (lambda n: {"metrics": {"qualityScore": 1}}, []),
    ],
)
def test_only_a_clear_fall_in_success_or_quality_fails(compare, change, reasons):
    assert kinds(compare(change, "--json")) == reasons


def test_without_the_flag_the_status_is_the_verdict_alone(command, compare):
    assert compare(lambda n: {"success": n < 8}, "--json").json["status"] == "drift"
    done = command("compare", "bot", "main", "pr", "--json")
    assert (done.code, done.json["status"], done.json["passed"]) == (0, "ok", False)
    assert "ok, but it fails the gate" in command("compare", "bot", "main", "pr").out


def test_runs_that_failed_without_a_trace_count_towards_a_fall(compare):
    done = compare(lambda n: {"success": False, "trajectory": None} if n >= 8 else {}, "--json")
    assert kinds(done) == ["success"]


def test_two_versions_that_only_crash_do_not_pass(compare):
    def crash(n):
        return {"success": False, "trajectory": Trace(errors=(TurnError("Crash", "no API key"),))}

    done = compare(crash, old=crash)
    assert (done.code, "no API key" in done.out) == (1, True)


def test_a_new_tool_is_listed_however_rare(compare):
    done = compare(lambda n: {"trajectory": trace("search delete_account")} if n == 4 else {})
    assert (done.code, "`delete_account`, in 1 run" in done.out) == (0, True)
    assert "Tasks that differ: 1 of 20\n  case 4\n    before: search\n" in done.out


def test_a_pass_says_how_large_a_fall_would_have_failed(compare):
    # The sign test: 9 of 20 tasks are the fewest whose failing has a chance under 0.25%.
    assert "success rate would have had to be 45% lower" in compare(lambda n: {}).out


def test_a_pass_says_what_was_not_logged(compare):
    out = compare(lambda n: {"success": None, "task": None}).out
    assert "success rate is not logged" in out and "not paired" in out


def test_text_from_logs_stays_text_in_markdown(command, compare):
    nasty = "`<img src=x> [a](https://example.com) @team |\n# b ```\\"
    prompts = [
        PromptVersion(agent_name="bot", version=name, created_at=day(0), prompt_text=text)
        for name, text in (("main", "old"), ("pr", f"```\n</details>{nasty}"))
    ]
    command("ingest", write_lines("prompts.jsonl", prompts))
    done = compare(
        lambda n: {"task": f"{nasty}{n}", "trajectory": trace(nasty.replace(" ", "\xa0"))},
        *("--format", "markdown"),
        old=lambda n: {"task": f"{nasty}{n}"},
    )
    assert (done.code, done.out.splitlines()[0]) == (1, "### `bot`, `pr` against `main`: failed")
    html = MarkdownIt().render(done.out)
    outside = re.sub(r"(?s)<code.*?</code>", "", html)
    assert "@team" in html and "@team" not in outside
    tags = {"h3", "p", "strong", "ul", "li", "details", "summary", "pre"}
    assert set(re.findall(r"<(\w+)", outside)) == tags


def test_the_simulated_regressions_fail(command):
    Path("driftline.toml").write_text(RULE.format("n20"))
    command("ingest", shared("data/stories/gate.jsonl"))
    done = [
        command("compare", "n20", "main", v, "--exit-on-drift", "--json") for v in ("skip", "fail")
    ]
    assert [kinds(each)[0] for each in done] == ["rule", "success"]
