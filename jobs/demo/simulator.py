"""Simulates the runs of one agent. The same generator gives the same runs."""

import tomllib
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from random import Random
from typing import NamedTuple

from msgspec import convert
from msgspec.structs import replace

from monitor.config.probes import PROBE_SUFFIX
from monitor.model.records import Experiment, TokenUsage, ToolCall, Trace, TurnError, Value

_WEEK_HOURS = 7 * 24
_OFFICE_HOURS = range(8, 19)
_OFFICE_WEEK_HOURS = 5 * len(_OFFICE_HOURS)
_MAX_ATTEMPTS = 4
_RETRY_CHANCE = 0.7
_DETOUR_CHANCE = 0.04
_PARALLEL_CHANCE = 0.12
_OVERLOAD_CHANCE = 0.015
_PROBE_TASKS = 20
_ANGLES = (
    "overview",
    "history",
    "statistics",
    "criticism",
    "costs",
    "regulation",
    "forecast",
    "examples",
    "research",
    "comparison",
    "risks",
)


class Fault(Value, frozen=True):
    rate: float = 0.015  # of a tool's calls
    error_class: str = "Timeout"
    message: str = "no response within the deadline"


class Tool(Value, frozen=True):
    """Its texts may name the run's `{subject}` and `{ref}`, a small `{count}` and the `{query}`."""

    args: dict[str, str]
    result: str
    median_ms: int


class ToolUse(Value, frozen=True):
    chance: float = 1.0  # that a run takes this step
    again: float = 0.0  # that a call which worked is followed by one more, in a median run


class Task(Value, frozen=True):
    weight: float
    text: str
    steps: dict[str, ToolUse]  # by tool, in order


class Agent(Value, frozen=True, kw_only=True):
    name: str
    model: str
    version: str = "v1"
    runs_a_week: float
    off_hours: float = 0.15  # traffic at night and at weekends, relative to office hours
    quality: float
    subjects: tuple[str, ...]
    answers: tuple[str, ...] = ()  # one is drawn for each run
    tasks: dict[str, Task]  # by type
    tools: dict[str, Tool]
    faults: dict[str, Fault]  # by tool


class Request(NamedTuple):
    text: str
    task_type: str
    words: dict[str, str]  # for the tools' texts


def load_fleet() -> dict[str, Agent]:
    """The agents of fleet.toml, by name."""
    fleet = tomllib.loads(Path(__file__).with_name("fleet.toml").read_text("utf-8"))
    agents = fleet.pop("agents")
    return {name: convert({"name": name, **fleet, **agents[name]}, Agent) for name in agents}


def simulate_runs(agent: Agent, start: datetime, end: datetime, rng: Random) -> list[Experiment]:
    """Oldest first. Ids come from `rng`, so give each span its own seed or share one generator."""
    return [simulate_run(agent, at, rng) for at in _arrivals(agent, start, end, rng)]


def _arrivals(agent: Agent, start: datetime, end: datetime, rng: Random) -> Iterator[datetime]:
    """A Poisson process at the rate of office hours, thinned outside them."""
    busy_hours = _OFFICE_WEEK_HOURS + agent.off_hours * (_WEEK_HOURS - _OFFICE_WEEK_HOURS)
    per_second = agent.runs_a_week / busy_hours / 3600
    at = start
    while per_second and (at := at + timedelta(seconds=round(rng.expovariate(per_second)))) < end:
        if (at.weekday() < 5 and at.hour in _OFFICE_HOURS) or rng.random() < agent.off_hours:
            yield at


def simulate_probe(agent: Agent, start: datetime, end: datetime, rng: Random) -> list[Experiment]:
    """The runs of a probe that sends the same requests twice, each Sunday at six."""
    days = (start.replace(hour=6) + timedelta(days=n) for n in range((end - start).days + 1))
    probe = replace(agent, name=agent.name + PROBE_SUFFIX)
    return [
        simulate_run(probe, at + timedelta(minutes=n), rng, request)
        for at in days
        if at.weekday() == 6 and start <= at < end
        for n, request in enumerate(probe_requests(agent) * 2)
    ]


def probe_requests(agent: Agent) -> list[Request]:
    rng = Random(agent.name)
    return [_request(agent, rng) for _ in range(_PROBE_TASKS)]


def _request(agent: Agent, rng: Random) -> Request:
    (task_type,) = rng.choices(list(agent.tasks), [task.weight for task in agent.tasks.values()])
    words = {"subject": rng.choice(agent.subjects), "ref": str(rng.randint(10_000, 99_999))}
    return Request(agent.tasks[task_type].text.format_map(words), task_type, words)


def simulate_run(
    agent: Agent, at: datetime, rng: Random, request: Request | None = None
) -> Experiment:
    text, task_type, words = request or _request(agent, rng)
    task = agent.tasks[task_type]
    calls, finished = _calls(agent, task, words, rng)
    turns = (calls[-1].turn or 0) + 1 if calls else 1
    errors = []
    if rng.random() < _OVERLOAD_CHANCE:
        errors.append(TurnError("Overloaded", "the model is overloaded", rng.randint(1, turns)))
    duration_ms = round(
        turns * 1800 * rng.lognormvariate(0, 0.35) + sum(call.duration_ms or 0 for call in calls)
    )
    quality = min(1, max(0, rng.gauss(agent.quality if finished else agent.quality / 2, 0.08)))
    # Every turn reads the whole conversation again, so input grows faster than turns do.
    tokens = TokenUsage(
        input_tokens=round(turns * (1400 + 260 * len(calls)) * rng.lognormvariate(0, 0.25)),
        output_tokens=round(turns * 130 * rng.lognormvariate(0, 0.4)),
    )
    key = f"{rng.getrandbits(48):012x}"
    return Experiment(
        id=f"simulated-{key}",
        agent_name=agent.name,
        prompt_version=agent.version,
        started_at=at,
        completed_at=at + timedelta(milliseconds=duration_ms),
        task=text,
        output=Random(key).choice(agent.answers).format_map(words) if agent.answers else None,
        task_type=task_type,
        model=agent.model,
        session_id=f"session-{key}",
        success=finished and quality > 0.65,
        metrics={"qualityScore": round(quality, 2), "durationMs": duration_ms},
        url=f"https://traces.example.com/simulated/{key}",
        trajectory=Trace(
            turn_count=turns, tool_calls=tuple(calls), errors=tuple(errors), token_usage=tokens
        ),
    )


def _calls(
    agent: Agent, task: Task, words: dict[str, str], rng: Random
) -> tuple[list[ToolCall], bool]:
    """The calls of one run, and whether it got to the end."""
    calls: list[ToolCall] = []
    turn = 0
    for tool in _plan(task, rng):
        if not calls or rng.random() >= _PARALLEL_CHANCE:
            turn += 1
        for attempt in range(1, _MAX_ATTEMPTS + 1):
            calls.append(_call(agent, tool, turn, words, rng))
            if calls[-1].outcome == "success":
                break
            if attempt == _MAX_ATTEMPTS or rng.random() >= _RETRY_CHANCE:
                return calls, False
            turn += 1
    return calls, True


def _plan(task: Task, rng: Random) -> Iterator[str]:
    # A hard case repeats all of its steps more, which gives run lengths their long tail.
    difficulty = rng.lognormvariate(0, 0.35)
    for number, (tool, step) in enumerate(task.steps.items()):
        if number and rng.random() < _DETOUR_CHANCE:
            yield rng.choice(list(task.steps)[:number])
        if rng.random() < step.chance:
            yield tool
            while rng.random() < min(0.85, step.again * difficulty):
                yield tool


def _call(agent: Agent, name: str, turn: int, words: dict[str, str], rng: Random) -> ToolCall:
    count = rng.randint(2, 12)
    query = f"{words['subject']} {_ANGLES[count - 2]} {2015 + turn}"
    words = words | {"count": str(count), "query": query}
    tool, usual = agent.tools[name], agent.faults.get(name, Fault())
    fault = usual if rng.random() < usual.rate else None
    return ToolCall(
        tool=name,
        outcome="error" if fault else "success",
        turn=turn,
        duration_ms=round(tool.median_ms * rng.lognormvariate(0, 0.6)),
        args={key: text.format_map(words) for key, text in tool.args.items()},
        result_summary=None if fault else tool.result.format_map(words),
        error_class=fault.error_class if fault else None,
        error_message=fault.message.format_map(words) if fault else None,
    )
