"""What happens to each simulated agent in twelve weeks. A new story is an entry in `STORIES`."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from random import Random

from msgspec.structs import replace

from monitor.model.records import PromptVersion, Record, ToolDefinition, Tools, Value

from . import agents, tools
from .simulator import Agent, Fault, Tool, ToolUse, simulate_runs

WEEKS = 12
SPAN = timedelta(weeks=WEEKS)
_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


class Phase(Value, frozen=True):
    """How an agent works from one moment until its next phase."""

    agent: Agent
    begins: timedelta = timedelta()  # after the first Monday's midnight
    prompt: str | None = None  # given when the phase declares its prompt version
    change_reason: str | None = None
    offered: tuple[ToolDefinition, ...] = ()  # given when the phase lists its tools


class Story(Value, frozen=True):
    summary: str
    phases: tuple[Phase, ...]

    @property
    def agent_name(self) -> str:
        return self.phases[0].agent.name


def simulate_story(story: Story, start: datetime) -> Iterator[Record]:
    """Each phase has a seed of its own, so a new story leaves the others' runs as they were."""
    ends = [*(phase.begins for phase in story.phases[1:]), SPAN]
    parent = None
    for number, (phase, end) in enumerate(zip(story.phases, ends, strict=True)):
        agent, begins = phase.agent, start + phase.begins
        if phase.prompt:
            yield PromptVersion(
                agent_name=agent.name,
                version=agent.version,
                created_at=begins,
                prompt_text=phase.prompt,
                parent_version=parent,
                change_reason=phase.change_reason,
                active=True,
            )
        if phase.offered:
            yield Tools(agent_name=agent.name, ts=begins, server="fares", tools=phase.offered)
        parent = agent.version
        yield from simulate_runs(agent, begins, start + end, Random(f"{agent.name}/{number}"))


def _when(week: int, day: str, hour: int) -> timedelta:
    return timedelta(weeks=week - 1, days=_DAYS.index(day), hours=hour)


def _with_steps(agent: Agent, change: Callable[[ToolUse], ToolUse]) -> Agent:
    tasks = (replace(task, steps=tuple(map(change, task.steps))) for task in agent.tasks)
    return replace(agent, tasks=tuple(tasks))


def _with_habits(agent: Agent, *habits: ToolUse) -> Agent:
    """The agent with these steps in place of those that use the same tools."""
    new = {habit.tool.name: habit for habit in habits}
    return _with_steps(agent, lambda step: new.get(step.tool.name, step))


def _with_outage(agent: Agent, tool: Tool, failure_rate: float, fault: Fault) -> Agent:
    broken = replace(tool, failure_rate=failure_rate, fault=fault)
    return _with_steps(agent, lambda s: replace(s, tool=broken) if s.tool == tool else s)


_ANALYST_PROMPT = """\
You answer questions about the analytics warehouse.
{method}
Show the SQL that you ran, and say so when the data cannot answer the question.
"""
_ANALYST_V1 = _ANALYST_PROMPT.format(method="List the tables, then query the ones that you need.")
_ANALYST_V2 = _ANALYST_PROMPT.format(
    method="Describe every table before you query it. Never guess the name of a column."
)
_CAREFUL_ANALYST = _with_habits(
    replace(agents.ANALYST, version="v2", quality=0.85),
    ToolUse(tools.LIST_TABLES, chance=0.25),
    ToolUse(tools.DESCRIBE_TABLE, chance=0.97, again=0.35),
    ToolUse(replace(tools.RUN_QUERY, failure_rate=0.02), again=0.25),
)
_SWAPPED_REVIEWER = _with_habits(
    replace(agents.REVIEWER, model="claude-haiku-4-5"),
    ToolUse(tools.SEARCH_CODE, chance=0.85, again=0.55),
    ToolUse(tools.RUN_TESTS, chance=0.3),
)
_STUCK_RESULTS = {
    tools.RECALL_MEMORY.name: '[{{"id": "note-style-guide"}}]',
    tools.WEB_SEARCH.name: tools.search_results("example.com/popular", "Most read: {subject}"),
}
_LOCKED_OUT_INVOICES = _with_outage(
    agents.INVOICES, tools.LOOKUP_VENDOR, 0.7, Fault("AuthError", "401: the API key has expired")
)
_GROUNDED_TRAVEL = _with_outage(
    agents.TRAVEL,
    tools.SEARCH_FLIGHTS,
    0.65,
    Fault("HTTPError", "400 Bad Request: unknown cabin"),
)
_STUCK_RESEARCH = _with_steps(
    agents.RESEARCH,
    lambda step: replace(
        step,
        tool=replace(step.tool, result=_STUCK_RESULTS.get(step.tool.name, step.tool.result)),
    ),
)


def _fares(*cabins: str) -> tuple[ToolDefinition, ...]:
    fields = {"to": {"type": "string"}, "cabin": {"enum": list(cabins)}}
    return (ToolDefinition(tools.SEARCH_FLIGHTS.name, {"type": "object", "properties": fields}),)


STORIES = (
    Story(
        "model swapped in week 11; skips tests, same score",
        (Phase(agents.REVIEWER), Phase(_SWAPPED_REVIEWER, _when(11, "Wed", 11))),
    ),
    Story(
        "search_flights changed its schema in week 12, and fails",
        (
            Phase(agents.TRAVEL, offered=_fares("economy", "business")),
            Phase(_GROUNDED_TRAVEL, _when(12, "Tue", 14), offered=_fares("Y", "J")),
        ),
    ),
    Story(
        "lookup_vendor broke in week 6, then recovered",
        (
            Phase(agents.INVOICES),
            Phase(_LOCKED_OUT_INVOICES, _when(6, "Tue", 9)),
            Phase(agents.INVOICES, _when(6, "Sun", 16)),
        ),
    ),
    Story(
        "new prompt in week 11; works differently, by design",
        (
            Phase(agents.ANALYST, prompt=_ANALYST_V1),
            Phase(
                _CAREFUL_ANALYST,
                _when(11, "Thu", 15),
                prompt=_ANALYST_V2,
                change_reason="Too many queries failed on guessed column names",
            ),
        ),
    ),
    Story(
        "stopped running in week 10",
        (Phase(agents.LEADS), Phase(replace(agents.LEADS, runs_a_week=0), _when(10, "Fri", 17))),
    ),
    Story(
        "from week 12, one memory and one page of hits for every query",
        (Phase(agents.RESEARCH), Phase(_STUCK_RESEARCH, _when(12, "Mon", 10))),
    ),
    Story("steady", (Phase(agents.SUPPORT),)),
    Story("steady", (Phase(agents.TRIAGE),)),
)
