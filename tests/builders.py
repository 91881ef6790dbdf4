"""Short ways to write runs in tests."""

import random
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

from msgspec.json import encode
from msgspec.structs import replace

from monitor.model.records import Experiment, ToolCall, Trace, TurnError

MONDAY = datetime(2026, 1, 5, tzinfo=UTC)
_ids = count()


def day(number):
    """The time `number` days after the first Monday's midnight."""
    return MONDAY + timedelta(days=number)


def trace(path="search read", *, turns=None, errors=0):
    """`"search read!"` is a call of `search`, then a failed call of `read`."""
    calls = tuple(
        ToolCall(step.rstrip("!"), "error" if step.endswith("!") else "success")
        for step in path.split()
    )
    return Trace(1, len(calls) + 1 if turns is None else turns, calls, (TurnError(),) * errors)


def run(on=0, path="search read", *, agent="bot", version="v1", **fields):
    """A run on a day (fractions allowed). With `path=None` it has no trace."""
    fields.setdefault("id", f"run-{next(_ids):06}")
    fields.setdefault("trajectory", None if path is None else trace(path))
    return Experiment(agent_name=agent, prompt_version=version, started_at=day(on), **fields)


def runs(number, start=0, end=7, path="search read", **fields):
    """`number` runs spread evenly over the days from `start` up to `end`."""
    step = (end - start) / max(1, number)
    return [run(start + step * (i + 0.5), path, **fields) for i in range(number)]


def write_lines(path, records):
    """Write records, plain JSON or raw text as JSON Lines, and return the path."""
    lines = (each.encode() if isinstance(each, str) else encode(each) for each in records)
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(line + b"\n" for line in lines))
    return path


def varied(number, start=0, end=7, *, broken=None, tools="search read write check", **fields):
    """Simulated runs that differ from each other, as real ones do. `broken` always fails."""
    rng = random.Random(f"{number} {start} {fields.get('agent')}")

    def path():
        steps = rng.choices(tools.split(), k=rng.randint(2, 6))
        return " ".join(s + "!" * (s == broken or rng.random() < 0.03) for s in steps)

    made = runs(number, start, end, **fields)
    return [replace(each, trajectory=trace(path())) for each in made]
