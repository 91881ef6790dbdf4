"""What happens to each simulated agent in twelve weeks. A new story is an entry in `STORIES`."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from random import Random

from msgspec.structs import replace

from monitor.config.probes import PROBE_SUFFIX
from monitor.model.records import PromptVersion, Record, ToolDefinition, Tools, Value

from .simulator import Agent, Fault, Task, ToolUse, load_fleet, simulate_probe, simulate_runs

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
    is_probe: bool = False  # of the agent, in place of its traffic

    @property
    def agent_name(self) -> str:
        return self.phases[0].agent.name + PROBE_SUFFIX * self.is_probe


def simulate_story(story: Story, start: datetime) -> Iterator[Record]:
    """Yield a story's records. Each phase has its own seed, so a new story changes no other."""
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
        simulate = simulate_probe if story.is_probe else simulate_runs
        yield from simulate(agent, begins, start + end, Random(f"{story.agent_name}/{number}"))


def _when(week: int, day: str, hour: int) -> timedelta:
    return timedelta(weeks=week - 1, days=_DAYS.index(day), hours=hour)


def _with_habits(agent: Agent, **habits: ToolUse) -> Agent:
    """The agent with these steps in place of those that use the same tools."""
    tasks = {
        kind: replace(task, steps={tool: habits.get(tool, use) for tool, use in task.steps.items()})
        for kind, task in agent.tasks.items()
    }
    return replace(agent, tasks=tasks)


def _with_faults(agent: Agent, **faults: Fault) -> Agent:
    return replace(agent, faults=agent.faults | faults)


def _with_results(agent: Agent, **results: str) -> Agent:
    tools = {name: replace(agent.tools[name], result=text) for name, text in results.items()}
    return replace(agent, tools=agent.tools | tools)


_FLEET = load_fleet()
_ANALYST, _INVOICES = _FLEET["sql-analyst"], _FLEET["invoice-processor"]
_LEADS, _RESEARCH = _FLEET["lead-enricher"], _FLEET["research-assistant"]
_SUPPORT, _TRIAGE = _FLEET["support-desk"], _FLEET["incident-triage"]
_REVIEWER, _TRAVEL = _FLEET["code-reviewer"], _FLEET["travel-booker"]

_ANALYST_PROMPT = """\
You answer questions about the analytics warehouse.
{method}
Show the SQL that you ran, and say so when the data cannot answer the question.
"""
_ANALYST_V1 = _ANALYST_PROMPT.format(method="List the tables, then query the ones that you need.")
_ANALYST_V2 = _ANALYST_PROMPT.format(
    method="Describe every table before you query it. Never guess the name of a column."
)
_FEWER_BAD_QUERIES = replace(_ANALYST.faults["run_query"], rate=0.02)
_CAREFUL_ANALYST = _with_habits(
    replace(_with_faults(_ANALYST, run_query=_FEWER_BAD_QUERIES), version="v2", quality=0.85),
    list_tables=ToolUse(chance=0.25),
    describe_table=ToolUse(chance=0.97, again=0.35),
    run_query=ToolUse(again=0.25),
)
_SWAPPED_REVIEWER = _with_habits(
    replace(_REVIEWER, model="claude-haiku-4-5"),
    search_code=ToolUse(chance=0.85, again=0.55),
    run_tests=ToolUse(chance=0.3),
)
_UPDATED_SUPPORT = replace(
    _SUPPORT,
    answers=(
        "Here is what I did about the {subject}:\n- read ticket T-{ref}\n- sent a reply",
        "**Summary**\n- The customer asked about {subject}\n- I sent them the steps",
        *_SUPPORT.answers[2:],
    ),
)
_NEW_CUSTOMERS_WORK = Task(
    2.5,
    "Find out why the overnight export {ref} for the new warehouse did not finish",
    {"search_logs": ToolUse(again=0.7), "list_deploys": ToolUse(), "post_summary": ToolUse()},
)
_BUSIER_TRIAGE = replace(
    _TRIAGE, runs_a_week=70, tasks=_TRIAGE.tasks | {"batch-job": _NEW_CUSTOMERS_WORK}
)
_LOCKED_OUT_INVOICES = _with_faults(
    _INVOICES, lookup_vendor=Fault(0.7, "AuthError", "401: the API key has expired")
)
_GROUNDED_TRAVEL = _with_faults(
    _TRAVEL, search_flights=Fault(0.9, "HTTPError", "400 Bad Request: unknown cabin")
)
_POPULAR_HITS = _RESEARCH.tools["web_search"].result.replace("/{query}/", "/popular/")
_STUCK_RESEARCH = _with_results(
    _RESEARCH,
    recall_memory='[{{"id": "note-style-guide"}}]',
    web_search=_POPULAR_HITS.replace("{query}", "Most read: {subject}"),
)


def _fares(*cabins: str) -> tuple[ToolDefinition, ...]:
    fields = {"to": {"type": "string"}, "cabin": {"enum": list(cabins)}}
    return (ToolDefinition("search_flights", {"type": "object", "properties": fields}),)


_MODEL_SWAP = (Phase(_REVIEWER), Phase(_SWAPPED_REVIEWER, _when(11, "Wed", 11)))
MORNING_AFTER = _when(12, "Wed", 2)  # the first audit after search_flights broke
PROBED = _SWAPPED_REVIEWER

STORIES = (
    Story("model swapped in week 11; skips tests, same score", _MODEL_SWAP),
    Story(
        "search_flights changed its schema in week 12; told the next morning",
        (
            Phase(_TRAVEL, offered=_fares("economy", "business")),
            Phase(_GROUNDED_TRAVEL, _when(12, "Tue", 7), offered=_fares("Y", "J")),
        ),
    ),
    Story(
        "lookup_vendor broke in week 6, then recovered",
        (
            Phase(_INVOICES),
            Phase(_LOCKED_OUT_INVOICES, _when(6, "Tue", 9)),
            Phase(_INVOICES, _when(6, "Sun", 16)),
        ),
    ),
    Story(
        "new prompt in week 11; works differently, by design",
        (
            Phase(_ANALYST, prompt=_ANALYST_V1),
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
        (Phase(_LEADS), Phase(replace(_LEADS, runs_a_week=0), _when(10, "Fri", 17))),
    ),
    Story(
        "from week 12, one memory and one page of hits for every query",
        (Phase(_RESEARCH), Phase(_STUCK_RESEARCH, _when(12, "Mon", 10))),
    ),
    Story(
        "model updated in week 12 under its old name; same calls, other answers",
        (Phase(_SUPPORT), Phase(_UPDATED_SUPPORT, _when(12, "Mon", 13))),
    ),
    Story(
        "a new customer brings other work in week 12; the agent is unchanged",
        (Phase(_TRIAGE), Phase(_BUSIER_TRIAGE, _when(12, "Mon", 0))),
    ),
    Story("the same 20 tasks each Sunday; meets the swap too", _MODEL_SWAP, is_probe=True),
)
