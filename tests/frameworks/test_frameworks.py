"""Today's frameworks, on a scripted model, export to a real `driftline serve`.

`make test-frameworks` installs them in a venv of their own, which FRAMEWORKS_PYTHON names.
"""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.frameworks.scripted_model import ANSWER, OUTAGE, SCRIPTS, scripted_model
from tests.parts import DRIFTLINE, ROOT

APPS = Path(__file__).parent / "apps"
LOOKED_UP = ("lookup_order", False)
# By request: each call, and whether it failed.
CALLS = {
    "where is my order": [LOOKED_UP],
    "look twice": [LOOKED_UP, LOOKED_UP],
    "check the stock": [("check_stock", True)],
    "use bad arguments": [("lookup_order", True), LOOKED_UP],
    "invent a tool": [("teleport", True)],
    "refund me": [("refund", False)],  # it waits for an approval
    "and the other one": [LOOKED_UP],  # the second request of a chat
}
# The request on which each framework raises, where the others tell the model of the error.
FATAL = {
    "pydantic_ai": "check the stock",
    "openai_agents": "invent a tool",
    "langgraph": "check the stock",
}


@pytest.fixture
def receiver():
    with subprocess.Popen([DRIFTLINE, "serve", "--port", "0"], stdout=subprocess.PIPE) as server:
        try:
            yield re.search(r"http://[\d.:]+", server.stdout.readline().decode())[0]
        finally:
            server.terminate()


@pytest.mark.skipif(
    "FRAMEWORKS_PYTHON" not in os.environ, reason="`make test-frameworks` runs these"
)
@pytest.mark.parametrize("framework", FATAL)
def test_runs_arrive_as_they_happened(framework, receiver, command):
    with scripted_model() as model:
        environment = {  # and nothing else, so that no key or tracing service is inherited
            "OPENAI_BASE_URL": model,
            "OPENAI_API_KEY": "none",
            "LANGSMITH_TRACING": "false",
            "OTEL_EXPORTER_OTLP_ENDPOINT": receiver,
            "OTEL_RESOURCE_ATTRIBUTES": "service.name=shop,deployment.environment.name=production",
        }
        app = [os.environ["FRAMEWORKS_PYTHON"], APPS / f"with_{framework}.py", OUTAGE, *SCRIPTS]
        subprocess.run(app, env=environment, check=True, timeout=300)
    crashed, *runs = map(json.loads, command("runs", "export").out.splitlines())

    names = {(r["agentName"], r["promptVersion"], r["environment"]) for r in (crashed, *runs)}
    assert names == {("support", "v7", "production")}
    assert (crashed["success"], len(crashed["trajectory"]["errors"])) == (False, 1)
    assert [run["task"] for run in runs] == list(CALLS)
    for run in runs:
        task, trace = run["task"], run["trajectory"]
        is_answered = task not in (FATAL[framework], "refund me")
        turns = len(SCRIPTS[task]) + is_answered
        assert [(c["tool"], c["outcome"] == "error") for c in trace["toolCalls"]] == CALLS[task]
        assert run.get("output") == (ANSWER if is_answered else None), task
        assert (run.get("success") is False) == (task == FATAL[framework]), task
        assert (trace["turnCount"], trace["tokenUsage"]["inputTokens"]) == (turns, 100 * turns)


def test_the_docs_show_lines_of_these_apps():
    page = (ROOT / "docs/frameworks.md").read_text()
    shown = re.findall(r"^```py\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    apps = [APPS / "tracing.py", *(APPS / f"with_{framework}.py" for framework in FATAL)]
    for block, app in zip(shown, apps, strict=True):
        lines = {line.strip() for line in app.read_text().splitlines()}
        assert {line.strip() for line in block.splitlines()} <= lines, app.name
