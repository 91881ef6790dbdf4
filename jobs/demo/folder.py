"""The demo's folder. Nothing is removed from it but what a demo writes."""

import sys
from pathlib import Path

from msgspec import json

from monitor.errors import InputError

from ..atomic_write import write_file
from .simulator import probe_requests
from .stories import PROBED

CONFIG = "driftline.toml"
RUNS = "simulated-runs.jsonl"
_TASKS = "probe-tasks.txt"
_MARKER = ".driftline-demo"
_DATABASE = "simulated.db"
_WRITTEN = (
    CONFIG,
    RUNS,
    _TASKS,
    _DATABASE,
    f"{_DATABASE}-wal",
    f"{_DATABASE}-shm",
    f"{_DATABASE}-journal",
    "reports/alert.eml",
    "reports/digest.eml",
    "reports/digest-*.html",
    "reports/digest-*.txt",
)
_SETTINGS = f"""\
# Settings for simulated agents. `driftline demo` replaces this file and its store.

simulated = true

[database]
url = "sqlite:///{_DATABASE}"

# The demo shows about a hundred unchanged windows at once. At the default of 0.005, one demo in
# three would have a false alarm among them.
[canary]
false_alarm_rate = 0.001

[[probes]]
agent = "{PROBED.name}"
tasks = "{_TASKS}"
command = [{json.encode(sys.executable).decode()}, "-m", "monitor.jobs.demo.agent"]
repeats = 2
"""


def prepare(folder: Path) -> None:
    """Leave the folder marked as a demo's, with a fresh config and no store."""
    try:
        if (folder / _MARKER).is_file():
            for path in [path for pattern in _WRITTEN for path in folder.glob(pattern)]:
                path.unlink()
        elif folder.exists() and any(folder.iterdir()):
            raise InputError(
                f"{folder} is not empty and no demo made it; name a new folder with --dir"
            )
    except OSError as error:
        raise InputError(
            f"cannot use {error.filename}: {error.strerror}; name another folder with --dir"
        ) from None
    write_file(folder / _MARKER, "`driftline demo` made this folder. Its data is simulated.\n")
    write_file(folder / _TASKS, "".join(f"{each.text}\n" for each in probe_requests(PROBED)))
    write_file(folder / CONFIG, _SETTINGS)
