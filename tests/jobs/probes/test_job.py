"""`driftline probe` against real processes, and a real server on loopback."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from monitor.config.load import load_config
from monitor.intake.batches import write_all
from monitor.model.records import ToolCall
from monitor.model.spans import Claim, Rank, Span
from monitor.store import Store
from tests import spans
from tests.faults.processes import until
from tests.parts import DRIFTLINE, ROOT
from tests.servers import DRIP, HANG


def started():
    return Path("pids").read_text().split() if Path("pids").exists() else []


def none_is_left():
    """Call it after the probe. A zombie is dead: only its parent has yet to be told."""
    assert started()
    states = ["ps", "-o", "stat=", "-p", ",".join(started())]
    until(lambda: not subprocess.run(states, capture_output=True).stdout.strip(b"ZsN+ \n"))
    return True


def error_of(run):
    (error,) = run["trajectory"]["errors"]
    assert run["success"] is False
    return f"{error['class']}: {error['message']}"


def tools_of(run):
    return [call["tool"] for call in run["trajectory"]["toolCalls"]]


def answering(body):
    Path("answer").write_bytes(body if isinstance(body, bytes) else json.dumps(body).encode())
    return ["cat", "answer"]


def test_each_task_becomes_a_run_of_the_probes_agent(driftline, configure, stored):
    configure("Refund order 1", "Where is order 2?", repeats=2)
    done = driftline("probe", "support", "--as-of", "2026-01-11T06:00", "--json")
    assert done.json == {"agentName": "support.probe", "runs": 4, "failed": 0}
    run = stored()["Refund order 1"]
    assert tools_of(run) == ["lookup_order", "verify_identity", "refund"]
    assert (run["agentName"], run["promptVersion"]) == ("support.probe", "v1")
    assert (run["startedAt"][:15], run["output"]) == ("2026-01-11T06:0", "Done.")


def test_the_flag_outranks_the_version_that_is_logged(command, configure, stored):
    configure("a", "crash")
    command("probe", "support", "--prompt-version", "pr-7")
    assert [run["promptVersion"] for run in stored().values()] == ["pr-7"] * 2


def test_a_task_is_sent_whole_and_never_reaches_a_shell(command, configure, stored):
    task = {"task": "$(touch hit); `touch hit` 'ü\"\n", "taskType": "odd", "user": {"id": 7}}
    configure(json.dumps(task), command=["tee", "got"])
    command("probe", "support")
    assert json.loads(Path("got").read_text()) == task
    assert (list(stored()), Path("hit").exists()) == ([task["task"]], False)


def test_a_crash_garbage_or_a_flood_is_a_run_with_an_error(command, configure, stored):
    configure("crash", "garbage", "flood", "leave a child")
    done = command("probe", "support", "--json")
    assert (done.code, done.json["runs"], done.json["failed"]) == (0, 4, 3)
    runs = stored()
    assert error_of(runs["crash"]) == "Crash: it exited with 1: KeyError: 'OPENAI_API_KEY'"
    assert "neither a log nor UTF-8 text" in error_of(runs["garbage"])
    assert error_of(runs["flood"]).startswith("TooMuchOutput")
    assert runs["leave a child"]["success"] and "KeyError" in done.err
    assert {run["promptVersion"] for run in runs.values()} == {"v1"}
    assert none_is_left()


def test_a_hang_is_ended_with_its_children(command, configure, stored):
    configure("a", command=["sh", "-c", "sleep 600 & echo $$ $! >pids; wait"], timeout_seconds=1)
    command("probe", "support")
    assert error_of(stored()["a"]) == "Timeout: it did not finish in 1 s"
    assert none_is_left()


def test_when_every_task_fails_the_runs_stay_on_the_last_version(command, configure, stored):
    for task in ("a", "crash"):
        configure(task)
        command("probe", "support")
    assert stored()["crash"]["promptVersion"] == "v1"


@pytest.mark.parametrize(
    ("how", "number", "code"),
    [
        ("probe support", signal.SIGTERM, -signal.SIGTERM),
        ("tick", signal.SIGINT, 130),
        ("scheduler", signal.SIGTERM, 0),
    ],
)
def test_a_signal_leaves_no_child_and_keeps_what_has_ended(configure, stored, how, number, code):
    configure("a", "hang", "never sent", concurrency=1)
    with subprocess.Popen([DRIFTLINE, *how.split()]) as process:
        until(started)
        process.send_signal(number)
        assert process.wait(60) == code
    assert none_is_left()
    assert list(stored()) == ["a"]


def test_no_more_tasks_run_at_once_than_allowed(command, configure):
    script = "echo + >>log; sleep 0.2; echo - >>log"
    configure(*"abcde", command=["sh", "-c", script], concurrency=2)
    command("probe", "support")
    marks = "".join(Path("log").read_text().split())
    assert max(marks[:i].count("+") - marks[:i].count("-") for i in range(10)) <= 2
    assert len(marks) == 10


def test_a_terminal_shows_progress(configure):
    configure("a", "b", command=["true"])
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    subprocess.run([DRIFTLINE, "probe", "support"], stderr=theirs, env=environment, check=True)
    assert b"2/2" in os.read(ours, 2**16)
    os.close(ours), os.close(theirs)


CALL = {"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
CHAT = [{"role": "user", "content": "hi"}, {"role": "assistant", "tool_calls": [CALL]}]


@pytest.mark.parametrize(
    ("answer", "tools", "output"),
    [
        (b"It ships today.\n", [], "It ships today."),
        (b'{"eta": "today"}', [], '{"eta": "today"}'),
        (b"", [], None),
        ({"output": "Today.", "toolCalls": [{"tool": "look"}]}, ["look"], "Today."),
        (b'Loading...\n{"trajectory": {"toolCalls": [{"tool": "look"}]}}', ["look"], None),
        (b"Calls, messages, and so on\nare kept.", [], "Calls, messages, and so on\nare kept."),
        (b'output,toolCalls\nToday.,"[""look""]"\n', ["look"], "Today."),
        ({"messages": CHAT}, ["look"], None),
        (spans.batch(spans.root("other"), spans.tool(2, "look", {}, "ok")), ["look"], None),
    ],
)
def test_an_answer_is_plain_text_or_a_log(command, configure, stored, answer, tools, output):
    configure("When?", command=answering(answer))
    command("probe", "support")
    run = stored()["When?"]
    assert (tools_of(run), run.get("output"), run["success"]) == (tools, output, True)
    assert run["agentName"] == "support.probe"


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (b'{"trajectory": {"toolCalls": [', "the record is cut off"),
        ({"trajectory": {"toolCalls": 7}}, "expected a list"),
        ([{"output": "a"}, {"output": "b"}], "it holds 2 runs"),
    ],
)
def test_a_broken_log_is_an_error_and_not_an_answer(command, configure, stored, answer, cause):
    configure("a", command=answering(answer))
    command("probe", "support")
    assert cause in error_of(stored()["a"])


def test_spans_sent_under_the_traceparent_join_the_run_early_or_late(
    command, configure, stored, web_server
):
    def send(tool):
        _, trace, parent, _ = web_server.requests[0].headers["traceparent"].split("-")
        span = Span(
            trace,
            tool,
            parent,
            "tool",
            agent=Claim("support", Rank.LOGGED),
            calls=(ToolCall(tool),),
            call_ids=(None,),
        )
        with Store("driftline.db") as store:
            write_all(store, [span], load_config(Path("driftline.toml"), {}))

    configure("When?", url=web_server.url("/today"))
    web_server.on_request = lambda request: send("early")
    command("probe", "support")
    send("late")
    run = stored()["When?"]
    assert (tools_of(run), run["output"]) == (["early", "late"], "/today")
    agents = command("status", "--json").json["agents"]
    assert [agent["agentName"] for agent in agents] == ["support.probe"]


def test_a_command_is_given_the_traceparent(command, configure, stored):
    configure("a", command=["printenv", "TRACEPARENT"])
    command("probe", "support")
    assert stored()["a"]["output"].startswith(f"00-{stored()['a']['id']}-")


@pytest.mark.parametrize(("status", "cause"), [(500, "500"), (HANG, "in time"), (DRIP, "in time")])
def test_a_server_that_fails_a_task_gives_a_run_with_an_error(
    command, configure, stored, web_server, status, cause
):
    configure("a", url=web_server.url("/hunter2"), timeout_seconds=30 if status == 500 else 1)
    with Path("driftline.toml").open("a") as file:
        file.write("headers = {X-Key = 'hunter2'}")
    web_server.status = status
    done = command("probe", "support")
    assert cause in error_of(stored()["a"])
    assert "hunter2" not in done.err + str(stored())
    (request,) = web_server.requests
    assert (request.json, request.headers["X-Key"]) == ({"task": "a"}, "hunter2")


def test_a_probe_that_cannot_start_is_a_failed_job_until_it_has_run(
    command, configure, stored, web_server
):
    def fails_with(cause, **keys):
        configure("a", "b", **keys)
        done = command("probe", "support")
        return done.code == 3 and cause in done.err

    assert fails_with("no-such-agent: No such file", command=["no-such-agent"])
    assert fails_with("write the command as a list", command=f"{sys.executable} agent.py")
    web_server.status = 401
    assert fails_with("401 Unauthorized", url=web_server.url())
    web_server.stop()
    assert fails_with("connection refused", url=web_server.url())
    (incident,) = command("status", "--json").json["incidents"]
    assert (incident["kind"], incident["subject"], stored()) == ("job-failed", "support.probe", {})
    configure("a")
    command("probe", "support")
    assert command("status", "--json").json["incidents"] == []


def test_an_agent_without_a_probe_is_told_which_have_one(command, configure):
    configure("a")
    done = command("probe", "suport")
    assert (done.code, "there is one for support" in done.err) == (2, True)


def test_doctor_checks_the_task_file_and_the_program_without_running_it(command, configure):
    configure("a", command=["touch", "ran"])
    assert "support.probe has 1 task" in command("doctor").out
    configure("a", command=["./no-such-agent"])
    assert (command("doctor").code, Path("ran").exists()) == (2, False)
    configure("a", command="python agent.py --key hunter2")
    shown = command("doctor").out
    assert "write the command as a list" in shown and "hunter2" not in shown


def test_the_docs_lead_from_a_task_file_to_a_failing_gate(command, monkeypatch):
    page = (ROOT / "docs/probes.md").read_text()
    tasks, config, script = (
        re.search(rf"(?s)```{language}\n(.*?)```", page)[1] for language in ("json", "toml", "py")
    )
    Path("canary").mkdir()
    Path("canary/support.jsonl").write_text(tasks)
    Path("driftline.toml").write_text(config)
    Path("run_agent.py").write_text(script)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    for version, tools in (("main", ["verify_identity", "refund"]), ("pr", ["refund"])):
        calls = [CALL | {"id": t, "function": {"name": t, "arguments": "{}"}} for t in tools]
        messages = [CHAT[0], {"role": "assistant", "tool_calls": calls}]
        Path("my_app.py").write_text(f"def run_support_agent(task): return {messages}")
        assert command("probe", "support", "--prompt-version", version).err == ""
    done = command("compare", "support.probe", "main", "pr", "--exit-on-drift")
    assert (done.code, "6 of 6 runs broke the rule" in done.out) == (1, True)
