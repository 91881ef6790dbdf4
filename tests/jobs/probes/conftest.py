import json
import sys
from pathlib import Path

import pytest

AGENT = [sys.executable, "-S", str(Path(__file__).with_name("scripted_agent.py"))]


@pytest.fixture
def configure():
    """Writes a task file, and a config with a probe of the scripted agent, or as the keys say."""

    def write(*tasks, **keys):
        Path("tasks.txt").write_text("\n".join(tasks))
        keys = {"agent": "support", "tasks": "tasks.txt"} | keys
        keys |= {} if keys.keys() & {"url", "command"} else {"command": AGENT}
        lines = (f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
        Path("driftline.toml").write_text("[[probes]]\n" + "".join(lines))

    return write


@pytest.fixture
def stored(command):
    """Gives the stored runs, by task."""
    return lambda: {
        run["task"]: run for run in map(json.loads, command("runs", "export").out.splitlines())
    }
