"""On a real waitress, on loopback."""

import json
import re
import signal
import socket
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path
from threading import Event

import pytest
from flask import request

from monitor.config.settings import Config, ServeConfig
from monitor.jobs.web.app import create_app
from monitor.jobs.web.backend import Backend
from monitor.jobs.web.routes import MAX_UPLOAD_BYTES, for_programs
from monitor.jobs.web.server import listen, serving, url_of
from monitor.store import Store
from tests.browser import browser  # noqa: F401
from tests.builders import day

TOKEN = "0123456789abcdef-secret"


@pytest.fixture
def app():
    config = Config(base_url="http://ops.test/drift", serve=ServeConfig(token=TOKEN))
    with Store("test.db") as store:
        app = create_app(Backend(store, config, lambda: day(0)))
        upload = for_programs(lambda: {"bytes": len(request.data)})
        app.add_url_rule("/upload", "upload", upload, methods=["POST"])
        yield app


@pytest.fixture
def listener():
    with listen(ServeConfig(port=0)) as listener:
        yield listener


def connect(url):
    return HTTPConnection(url.removeprefix("http://"), timeout=10)


@pytest.mark.parametrize("expect", ["", "Expect: 100-continue\r\n"])
def test_too_large_a_body_is_refused_before_it_is_sent(app, listener, expect):
    head = f"POST /upload HTTP/1.1\r\nContent-Length: {MAX_UPLOAD_BYTES + 1}\r\n{expect}\r\n"
    with serving(app, listener), socket.create_connection(listener.getsockname(), 10) as client:
        client.sendall(head.encode())
        assert client.recv(12) == b"HTTP/1.1 413"


def test_a_body_at_the_limit_is_taken(app, listener):
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/x-protobuf"}
    with serving(app, listener):
        client = connect(url_of(listener))
        client.request("POST", "/upload", bytes(MAX_UPLOAD_BYTES), headers)
        assert json.load(client.getresponse()) == {"bytes": MAX_UPLOAD_BYTES}


def test_stopping_lets_a_running_request_finish(app, listener):
    started = Event()
    app.add_url_rule("/slow", "slow", lambda: started.set() or Event().wait(0.3) or "finished")
    with serving(app, listener):
        client = connect(url_of(listener))
        client.request("GET", "/slow", headers={"Authorization": f"Bearer {TOKEN}"})
        assert started.wait(10)
    assert client.getresponse().read() == b"finished"


def test_a_browser_signs_in_under_a_prefix(app, listener, browser):  # noqa: F811
    app.add_url_rule("/inside", "inside", lambda: "<h1>Inside</h1>")
    with serving(app, listener), browser.new_page() as tab:
        tab.goto(f"{url_of(listener)}/drift/inside?a=1")
        tab.get_by_label("Token").fill(TOKEN)
        tab.get_by_role("button", name="Sign in").click()
        tab.wait_for_url("**/drift/inside?a=1")
        assert tab.inner_text("h1") == "Inside"


def test_serve_says_where_it_is_and_stops_on_sigterm(monkeypatch):
    monkeypatch.setenv("DRIFTLINE_TOKEN", TOKEN)
    program = [sys.executable, "-c", "from monitor.jobs.cli import main; main()"]
    arguments = ["serve", "--port", "0", "--with-scheduler"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*program, *arguments], **pipes) as process:
        try:
            url = process.stdout.readline().split()[2]
            assert url.startswith("http://127.0.0.1:")
            for token, status in (("wrong", 401), (TOKEN, 200)):
                client = connect(url)
                client.request("GET", "/api/status", headers={"Authorization": f"Bearer {token}"})
                assert client.getresponse().status == status
            process.send_signal(signal.SIGTERM)
            out, log = process.communicate(timeout=30)
        finally:
            process.kill()
    assert (process.returncode, out) == (0, "")
    assert "scheduler stopped" in log and TOKEN not in log and "Traceback" not in log


def test_a_busy_port_is_one_line(command, listener):
    done = command("serve", "--port", listener.getsockname()[1])
    assert (done.code, done.err.count("\n")) == (2, 1)
    assert "already in use; try another --port" in done.err


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "0", "192.0.2.1"])
def test_beyond_loopback_it_needs_a_token(command, monkeypatch, host):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it went to bind"))
    monkeypatch.setenv("DRIFTLINE_TOKEN", " ")
    done = command("serve", "--host", host)
    assert (done.code, "set DRIFTLINE_TOKEN" in done.err) == (2, True)


def test_with_a_token_it_listens_where_it_is_told(monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda address, **_: address)
    assert listen(ServeConfig("0.0.0.0", 80, TOKEN)) == ("0.0.0.0", 80)


def test_the_start_up_line_has_the_path_of_base_url():
    Path("driftline.toml").write_text('base_url = "https://ops.test/drift/"')
    arguments = [
        sys.executable,
        "-c",
        "from monitor.jobs.cli import main; main()",
        "serve",
        "--port",
        "0",
    ]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert re.match(r"Serving on http://127.0.0.1:\d+/drift ", process.stdout.readline())
        finally:
            process.terminate()
