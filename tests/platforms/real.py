"""Pulls from the real Phoenix and MLflow. `make test-platforms` runs this; the suite does not.

Phoenix listens on every interface whatever it is told, so each test must run in a network
namespace of its own, where there is only loopback.
"""

import json
import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

URL = "http://127.0.0.1:6006"
SERVERS = {
    "phoenix": "phoenix serve",
    "mlflow": "mlflow server --port 6006 --workers 1 --backend-store-uri sqlite:///mlflow.db",
}
SETTINGS = {
    "PHOENIX_HOST": "127.0.0.1",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}


@contextmanager
def serving(kind):
    """Start the server, and give a function that runs the agent against it."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "use `make test-platforms`"
    here = str(Path.cwd())
    environment = SETTINGS | {"HOME": here, "PHOENIX_WORKING_DIR": here}
    environment["PATH"] = f"{os.environ['PLATFORMS']}/bin:/usr/bin:/bin"

    def send(first, last):
        agent = ["python", Path(__file__).with_name("agent.py"), kind, URL, str(first), str(last)]
        subprocess.run(agent, env=environment, check=True, timeout=1200)

    server = subprocess.Popen(SERVERS[kind].split(), env=environment, start_new_session=True)
    try:
        for _ in range(600):
            with suppress(httpx.HTTPError):
                httpx.get(URL)
                break
            assert server.poll() is None
            time.sleep(1)
        yield send
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def seen(run):
    trace = run["trajectory"]
    calls = [(call["tool"], call["outcome"] == "error") for call in trace["toolCalls"]]
    return run["agentName"], run["task"], calls, trace["tokenUsage"]["inputTokens"]


@pytest.mark.parametrize("kind", SERVERS)
def test_two_pulls_and_an_export_give_the_runs_that_were_sent(kind, command):
    def ingest(*arguments, db="driftline.db"):
        done = command("--db", db, "ingest", *arguments, "--json")
        assert done.code == 0, done.err
        runs = command("--db", db, "runs", "export").out.splitlines()
        return done.json["runs"], list(map(json.loads, runs))

    source = f"[[sources]]\nkind = '{kind}'\nurl = '{URL}'\nscore = 'quality'\nproject = "
    with serving(kind) as send:
        send(1, 260)  # 1,040 spans
        Path("driftline.toml").write_text(f"{source}'shpo'")
        assert "'shpo'" in command("ingest").err
        Path("driftline.toml").write_text(f"{source}'shop'")
        assert "has traces" in command("doctor").out
        assert ingest()[0] == 260
        send(261, 270)
        new, runs = ingest()
        assert (new, ingest()) == (10, (0, runs))
    numbers = range(1, 271)
    sent = [
        ("support", f"task {n}", [("search", False), ("book", n % 5 == 0)], 100) for n in numbers
    ]
    assert list(map(seen, runs)) == sent
    assert [run["metrics"]["qualityScore"] for run in runs] == [n / 1000 for n in numbers]
    assert list(map(seen, ingest("export.csv", db="export.db")[1])) == sent
