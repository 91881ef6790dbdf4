"""Probes through `tick`, week by week."""

import json
import subprocess
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from monitor.config.load import load_config
from monitor.jobs.schedule.loop import ticking
from monitor.store import Store
from tests.builders import day
from tests.faults.processes import until
from tests.jobs.probes import scripted_agent
from tests.parts import DRIFTLINE

REFUNDS = [f"Refund order {n}" for n in range(4)]
TASKS = [*REFUNDS, *(f"Where is order {n}?" for n in range(4))]


def sunday(week):
    return day(7 * week - 1) + timedelta(hours=6)


def monday(week):
    return day(7 * week) + timedelta(hours=8)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        task = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["task"]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(scripted_agent.answer(task).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(params=["command", "http"])
def reached_by(request, monkeypatch):
    if request.param == "command":
        yield {}
        return
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield {"url": f"http://127.0.0.1:{server.server_port}"}
        server.shutdown()


def test_a_probe_is_quiet_until_the_agent_changes_and_then_names_the_tasks(
    command, configure, reached_by
):
    def judged(week):
        for time in (sunday(week), monday(week)):
            assert command("tick", "--as-of", time.isoformat()).code == 0
        return command("reports", "show", "support.probe", "--json").json

    configure(*TASKS, repeats=2, **reached_by)
    assert [judged(week)["status"] for week in (1, 2, 3)] == ["insufficient-data", "ok", "ok"]
    assert command("status", "--json").json["incidents"] == []
    Path("careless").touch()
    report = judged(4)
    assert report["status"] == "drift"
    assert [
        (each["task"], each["before"]["tools"], each["after"]["tools"])
        for each in report["evidence"]["tasks"]
    ] == [
        (task, ["lookup_order", "verify_identity", "refund"], ["lookup_order", "refund"])
        for task in REFUNDS
    ]
    digests = [path.read_text() for path in Path("reports").glob("digest-2026-02-02.*")]
    shown = [command("reports", "show", "support.probe").out, *digests]
    assert ["Refund order 3" in text for text in shown] == [True] * 3
    (incident,) = command("status", "--json").json["incidents"]
    assert (incident["agentName"], incident["kind"]) == ("support.probe", "drift")


def probes_in(ticked):
    return [job["summary"] for job in ticked["jobs"] if job["job"] == "support.probe"]


def test_a_slot_runs_once_and_missed_ones_are_not_made_up(driftline, configure):
    configure("a", command=["true"])
    times = (sunday(1), monday(1), monday(4), monday(4))
    ticks = [driftline("tick", "--as-of", time.isoformat(), "--json").json for time in times]
    assert list(map(probes_in, ticks)) == [["1 run, 0 failed"], [], ["1 run, 0 failed"], []]


def test_two_hosts_run_a_slot_once(driftline, configure):
    configure("a", agent="team/support", command=["sh", "-c", "echo >>calls"])
    command = [DRIFTLINE, "tick", "--as-of", sunday(1).isoformat()]
    both = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert ([each.wait() for each in both], Path("calls").read_text()) == ([0, 0], "\n")


def test_a_probe_that_cannot_start_alerts_in_the_same_tick(command, configure, mail_server):
    configure("a", command=["no-such-agent"])
    config = Path("driftline.toml")
    config.write_text(config.read_text() + mail_server.toml())
    assert command("tick", "--as-of", sunday(1).isoformat()).code == 3
    assert "support.probe job failed" in mail_server.mails[-1].subject
    assert "`driftline probe support`" in mail_server.mails[-1].text


def test_a_failed_probes_incident_ends_when_its_own_host_removes_it(driftline, configure):
    def endings_after_tick(config):
        driftline("--config", config, "tick", "--as-of", sunday(1).isoformat())
        listed = driftline("incidents", "list", "--all", "--json").json
        return [each["ending"] for each in listed["incidents"]]

    configure("a", command=["no-such-agent"])
    Path("other-host.toml").touch()
    assert endings_after_tick("driftline.toml") == [None]
    assert endings_after_tick("other-host.toml") == [None]
    Path("driftline.toml").write_text("")
    assert endings_after_tick("driftline.toml") == ["retired"]


def test_a_probe_that_has_never_worked_is_a_failed_job_and_not_a_steady_agent(command, configure):
    configure("a", command=["false"])
    codes = [command("tick", "--as-of", sunday(week).isoformat()).code for week in (1, 2)]
    assert codes == [3, 3]


def test_without_content_a_failed_job_keeps_no_word_of_the_agent(command, configure):
    configure("Marguerite", command=["sh", "-c", "cat >&2; false"])
    with Path("driftline.toml").open("a") as config:
        config.write("[privacy]\nstore_content = false")
    assert command("tick", "--as-of", sunday(1).isoformat()).code == 3
    told = command("incidents", "list", "--json").out
    assert "shows why" in told and "Marguerite" not in told


def test_a_slow_probe_holds_up_no_other_job(configure, web_server):
    sent, judged, now = threading.Event(), threading.Event(), sunday(1)

    def hold(request):
        sent.set()
        judged.wait(60)

    configure("a", url=web_server.url())
    web_server.on_request = hold
    config = load_config(Path("driftline.toml"), {})
    with Store("driftline.db") as store, ticking(store, config, lambda: now, second="*"):
        assert sent.wait(60)
        now = monday(1)
        until(Path("reports/digest-2026-01-12.html").exists)
        judged.set()
    assert len(web_server.requests) == 1
