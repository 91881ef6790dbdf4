"""Traces are pulled from Langfuse, LangSmith, Phoenix and MLflow."""

import json
import os
import shlex
import subprocess
import time
from datetime import timedelta
from pathlib import Path

import pytest

from monitor.jobs.schedule import steps
from monitor.sources import api, pull
from tests.parts import DRIFTLINE, ROOT
from tests.servers import DRIP
from tests.sources.platforms import KEY, KINDS, PROJECT_ID, TENANT, Platform, ago

every_kind = pytest.mark.parametrize("platform", KINDS, indirect=True)


@pytest.fixture
def platform(request, monkeypatch):
    """A platform, by default Langfuse, and a config that pulls from it."""
    monkeypatch.setattr(pull, "BACKOFF", (0, 0, 0))
    for name in list(os.environ):
        if name.startswith(("LANGFUSE_", "LANGSMITH_", "LANGCHAIN_", "PHOENIX_", "MLFLOW_")):
            monkeypatch.delenv(name)
    server = Platform(getattr(request, "param", "langfuse"))
    configure(server)
    yield server
    server.stop()


def configure(platform, key=KEY, **changed):
    keys = (
        {"public_key": "pk", "secret_key": key} if platform.kind == "langfuse" else {"api_key": key}
    )
    settings = {"kind": platform.kind, "url": platform.url, "project": "shop"} | keys | changed
    lines = "".join(f"{name} = '{value}'\n" for name, value in settings.items())
    Path("driftline.toml").write_text(f"[[sources]]\n{lines}")


def pulled(command, *options):
    done = command(*options, "ingest")
    assert done.code == 0, done.err
    return list(map(json.loads, command(*options, "runs", "export").out.splitlines()))


def calls(run):
    return [(call["tool"], call["outcome"] == "error") for call in run["trajectory"]["toolCalls"]]


def incidents(command):
    found = command("incidents", "list", "--json").json["incidents"]
    return [each["kind"] for each in found if each["status"] == "open"]


def jobs(command):
    return [(job["job"], job["status"]) for job in command("status", "--json").json["jobs"]]


@every_kind
def test_every_page_is_pulled_also_past_an_empty_one_and_then_only_what_is_new(platform, command):
    platform.page_size, platform.has_empty_pages = 4, True
    for number, days in enumerate([91, 89, 40, 40, 40, 40, 40, 3], 1):
        platform.add(number, ago(days=days, minutes=-number))[1].fails = number == 8
    runs = pulled(command)
    assert [run["task"] for run in runs] == [f"task {n}" for n in range(2, 9)]
    assert {run["agentName"] for run in runs} == {"support"}
    assert [calls(run) for run in runs] == [
        [("search", False), ("book", n == 8)] for n in range(2, 9)
    ]
    platform.add(9, ago(minutes=1))
    platform.rows_sent = 0
    assert pulled(command)[:-1] == runs and 0 < platform.rows_sent <= 4
    configure(platform, since="100d")
    assert len(pulled(command)) == 9


@every_kind
def test_a_run_has_its_link_and_its_score_even_if_that_comes_later(platform, command):
    configure(platform, score="quality")
    platform.add(1, ago(minutes=5))
    (before,) = pulled(command)
    platform.scores[1] = 0.75
    (run,) = pulled(command)
    assert run.pop("metrics") == before.pop("metrics", {}) | {"qualityScore": 0.75}
    assert run == before
    links = {
        "langfuse": f"/project/p1/traces/{1:032x}",
        "langsmith": f"/o/{TENANT}/projects/p/{PROJECT_ID}/r/00000000-0000-0000-0000-000000000065",
        "phoenix": f"/redirects/traces/{1:032x}",
        "mlflow": f"/#/experiments/1/traces?selectedEvaluationId=tr-{1:032x}",
    }
    assert run["url"] == platform.url + links[platform.kind]


@every_kind
def test_late_and_unfinished_spans_are_caught_up_with(platform, command):
    slow = platform.add(1, ago(hours=30))[1]
    if platform.kind == "phoenix":  # it gets a span only once that has ended
        platform.spans.remove(slow)
    slow.is_finished = False
    for _ in range(2):
        pulled(command)
    slow.is_finished = slow.fails = True
    platform.spans += [slow] if platform.kind == "phoenix" else []
    platform.add(2, ago(minutes=50))
    assert [calls(run)[1] for run in pulled(command)] == [("book", True), ("book", False)]


@pytest.mark.parametrize("platform", ["langsmith", "phoenix"], indirect=True)
def test_a_killed_pull_goes_on_where_it_was_and_gives_what_a_calm_one_gives(platform, command):
    platform.page_size = 4
    for number in range(1, 9):
        platform.add(number, ago(days=2, minutes=number))
    calm = pulled(command, "--db", "calm.db")
    needed, platform.rows_sent = platform.rows_sent, 0
    with subprocess.Popen([DRIFTLINE, "ingest"]) as process:
        platform.on_request = lambda: platform.rows_sent >= 12 and process.kill()
    assert process.returncode == -9
    assert pulled(command) == calm
    assert platform.rows_sent <= needed + platform.page_size


@every_kind
def test_a_wrong_key_project_or_url_is_one_line_that_shows_no_key(platform, command):
    mistakes = [({"key": KEY[::-1]}, "401"), ({"project": "shpo"}, "'shpo'")]
    for mistake, said in [*mistakes, ({"url": f"{platform.url}/x"}, "check the URL")]:
        configure(platform, score="quality", **mistake)
        done, doctor = command("ingest"), command("doctor", "--json")
        (check,) = (each for each in doctor.json["checks"] if each["name"] == "source")
        assert (done.code, doctor.code, check["status"]) == (2, 2, "failed")
        assert done.err == f"error: {check['message']}\n" and said in done.err
    configure(platform)
    platform.faults = [400, 400]  # whose body repeats the key
    assert "refused the key [masked]" in command("ingest").err
    stored = b"".join(file.read_bytes() for file in Path().glob("driftline.db*"))
    assert KEY.encode() not in stored and KEY[::-1].encode() not in stored


def test_a_redirect_is_not_followed_and_a_web_page_is_no_answer(platform, command, web_server):
    configure(platform, project="")
    platform.faults = [(307, {"Location": web_server.url()})]
    assert "redirects are not followed" in command("ingest").err
    assert not web_server.requests
    configure(platform, url=web_server.url().replace("//", "//me:hunter2@"))
    done = command("ingest")
    assert "did not answer as its API does" in done.err and "hunter2" not in done.err


def test_a_reply_that_never_ends_has_a_deadline(platform, command, web_server, monkeypatch):
    monkeypatch.setattr(api, "SECONDS", 0.1)
    configure(platform, url=web_server.url())
    web_server.status = DRIP
    assert "cannot reach" in command("ingest").err


def test_passing_errors_are_waited_out(platform, command, monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    platform.add(1, ago(minutes=5))
    platform.faults = [503, (429, {"Retry-After": "42"}), 429]
    assert len(pulled(command)) == 1 and waits == [0, 42, 4]


@pytest.mark.parametrize(("cursors", "code"), [("aa", 0), ("a" * 9, 2), ("ab" * 9, 2)])
def test_a_cursor_may_come_again_but_not_for_ever(platform, command, monkeypatch, cursors, code):
    configure(platform, project="", since="1d")
    pages = iter(cursors)
    monkeypatch.setattr(
        platform, "answer", lambda *_: {"data": [], "meta": {"cursor": next(pages, None)}}
    )
    done = command("ingest")
    assert (done.code, "the same page" in done.err) == (code, bool(code))


@pytest.mark.parametrize("platform", ["phoenix"], indirect=True)
def test_annotations_that_never_end_are_given_up(platform, command, monkeypatch):
    configure(platform, since="1d", score="quality")
    platform.add(1, ago(minutes=5))
    pages = iter("a" * 99)
    monkeypatch.setattr(
        platform, "_annotations", lambda _: {"data": [], "next_cursor": next(pages, None)}
    )
    done = command("ingest")
    assert done.code == 2 and "the same page" in done.err


@pytest.mark.parametrize("platform", ["langsmith"], indirect=True)
def test_a_self_hosted_langsmith_may_be_named_without_its_prefix(platform, command):
    platform.sessions = "/api/v1/sessions"
    platform.add(1, ago(minutes=5))
    assert len(pulled(command)) == 1


@pytest.mark.parametrize("platform", ["mlflow"], indirect=True)
@pytest.mark.parametrize(("status", "code"), [(404, 0), (403, 2)])
def test_spans_that_mlflow_withholds_are_not_taken_for_late(platform, command, status, code):
    configure(platform, since="1d")
    platform.add(1, ago(minutes=5))
    platform.faults = [None, None, 200, status]  # the batch has no trace; then comes its file
    assert (command("ingest").code, platform.faults) == (code, [])


def test_from_needs_no_config_and_shares_the_cursor_with_one(platform, command, monkeypatch):
    Path("driftline.toml").unlink()
    monkeypatch.setenv("LANGFUSE_HOST", platform.url)
    assert "LANGFUSE_PUBLIC_KEY" in command("ingest", "--from", "langfuse").err
    monkeypatch.setenv("LANGFUSE_PUBLIC_KEY", "pk")
    monkeypatch.setenv("LANGFUSE_SECRET_KEY", KEY)
    assert "has no traces since" in command("--db", "other.db", "ingest", "--from", "langfuse").err
    for number, days in enumerate([30, 5], 1):
        platform.add(number, ago(days=days))
    assert command("ingest", "--from", "langfuse", "--since", "1w", "--json").json["runs"] == 1
    configure(platform, since="6d")
    platform.rows_sent = 0
    assert (len(pulled(command)), platform.rows_sent) == (1, 0)
    assert (
        command("ingest", "--since", "1w").code
        == command("ingest", "x", "--from", "mlflow").code
        == 2
    )


def test_the_readmes_three_commands_give_a_judged_history(platform, command, monkeypatch):
    Path("driftline.toml").unlink()
    for name, value in (("BASE_URL", platform.url), ("PUBLIC_KEY", "pk"), ("SECRET_KEY", KEY)):
        monkeypatch.setenv(f"LANGFUSE_{name}", value)
    for number in range(1, 170):
        platform.add(number, ago(hours=4 * number))
    lines = (ROOT / "README.md").read_text().partition("pip install .\n")[2].partition("```")[0]
    assert [command(*shlex.split(step, comments=True)[1:]).code for step in lines.splitlines()] == [
        0,
        0,
    ]
    assert "ok" in [each["status"] for each in command("reports", "list", "--json").json["reports"]]


def test_other_settings_correct_what_was_pulled(platform, command):
    platform.add(1, ago(days=5))
    for version in ("a", "b", "a", ""):
        configure(platform, prompt_version=version)
        assert [run["promptVersion"] for run in pulled(command)] == [version or "unversioned"]


@pytest.mark.parametrize("platform", ["phoenix"], indirect=True)
def test_a_phoenix_that_starts_afresh_or_cannot_sort_is_not_taken_for_quiet(platform, command):
    for number in (1, 2):
        platform.add(number, ago(days=1))
    pulled(command)
    platform.spans.clear()
    platform.add(3, ago(days=1))
    assert len(pulled(command)) == 3
    platform.sorts = False
    assert "upgrade it" in command("ingest").err


class TestATick:
    def test_keeps_to_the_smallest_plan_and_leaves_the_rest_to_the_next(self, platform, command):
        platform.page_size = 1
        for number in range(1, 15):
            platform.add(number, ago(days=2, minutes=number))
        made = []
        for _ in range(4):
            platform.requests.clear()
            assert command("tick").code == 0
            made.append(len(platform.requests))
        assert max(made) < 30 and made[-1] <= 2 and platform.rows_sent < 50
        assert len(command("runs", "export").out.splitlines()) == 14

    def test_runs_its_jobs_while_a_first_pull_lasts_and_calls_no_agent_quiet(
        self, platform, command, monkeypatch
    ):
        monkeypatch.setattr(steps, "SECONDS_A_SOURCE", 0)  # a page a tick
        configure(platform, since="35d")
        platform.page_size = 4
        for days in range(1, 35):
            platform.add(days, ago(days=days), tools=())
        for _ in range(11):
            assert command("tick").code == 0
            assert ("weekly", "done") in jobs(command) and incidents(command) == []
        assert len(command("runs", "export").out.splitlines()) == 34

    def test_does_not_wait_for_a_rate_limit_and_asks_nothing_until_it_is_over(
        self, platform, command
    ):
        platform.faults = [(429, {"Retry-After": "60"})]
        assert [command("tick").code for _ in range(2)] == [0, 0]
        assert len(platform.requests) == 1

    def test_makes_an_incident_of_a_failure_that_lasts(self, platform, driftline):
        platform.faults = [503] * 100
        assert [driftline("tick").code for _ in range(3)] == [0, 0, 3]
        assert incidents(driftline) == ["job-failed"] and ("ingest", "failed") in jobs(driftline)
        platform.faults.clear()
        assert (driftline("tick").code, incidents(driftline)) == (0, [])
        assert ("ingest", "done") in jobs(driftline)

    def test_that_finds_nothing_new_leaves_no_record(self, platform, command):
        platform.add(1, ago(minutes=5))
        command("tick")
        before = command("status", "--json").json["jobs"]
        command(
            "tick",
        )
        assert command("status", "--json").json["jobs"] == before

    def test_as_of_a_later_time_does_not_pass_what_is_still_to_come(self, platform, command):
        command("tick", "--as-of", (ago(days=0) + timedelta(days=30)).isoformat())
        platform.add(1, ago(minutes=1))
        assert len(pulled(command)) == 1
