"""What a verdict rests on: what changed, since when, and what may have caused it.

Every `text` and `title` is a phrase on one line, with no full stop, and with names from the logs
in backticks. `before` is the baseline's figure and `after` the candidates'. Shares run from 0 to 1.
"""

from datetime import datetime
from typing import Literal

from monitor.model.records import Value


class Change(Value, frozen=True):
    kind: str
    tool: str | None
    before: float
    after: float
    title: str  # short enough for a mail's subject, and without backticks
    text: str


class ToolPath(Value, frozen=True):
    """An order of tool calls, and the share of each side's runs that took it."""

    tools: tuple[str, ...]  # only the first few where `calls` is larger
    calls: int
    before: float
    after: float


class TaskPath(Value, frozen=True):
    """How a run of one task went."""

    tools: tuple[str, ...]  # only the first few where `calls` is larger
    calls: int
    failed_tools: tuple[str, ...]
    failed: bool  # the run itself did


class TaskChange(Value, frozen=True):
    """A task that both sides ran, and did in different ways."""

    task: str
    before: TaskPath
    after: TaskPath


class Example(Value, frozen=True):
    """A candidate worth opening."""

    id: str
    started_at: datetime
    url: str | None
    tools: tuple[str, ...]  # only the first few where `calls` is larger
    calls: int
    errors: tuple[str, ...]
    beside: str | None = None  # the id of a baseline run on a like request, without the change


class Onset(Value, frozen=True):
    at: datetime  # the start of the first changed run
    precision: Literal["day", "hour"]
    text: str  # such as "since Wed 11 Feb 2026"


class Suspect(Value, frozen=True):
    """Something else that changed, and so may be the cause."""

    kind: str  # "model", "task-mix", "schema", "fleet" or "probe"
    subject: str
    text: str


class Confinement(Value, frozen=True):
    """The part of the traffic that shows the strongest change, where the rest does not."""

    kind: str  # "label", "model" or "request"
    share: float  # of the candidates
    text: str


class JudgedSpan(Value, frozen=True):
    """The windows that were judged together, where the newest alone showed too little."""

    start: datetime
    windows: int
    text: str  # such as "the last 3 weeks"


class NewWork(Value, frozen=True):
    """Requests unlike any in the baseline. They have no part in the verdict."""

    share: float
    text: str


class Context(Value, frozen=True):
    """A figure that has no part in the verdict."""

    kind: Literal["score", "success", "tokens", "duration"]
    before: float
    after: float
    moved: bool
    text: str


class Notice(Value, frozen=True):
    """Something to know about an agent, whatever the verdict on it."""

    kind: Literal["model", "success", "score", "new-work"]
    text: str
    alerts: bool = False  # a large fall on one prompt version, which opens an incident


class Sensitivity(Value, frozen=True):
    """Changes that this many runs would show about four times in five."""

    new_tool_share: float | None  # of the runs; None where even all of them might not do
    tool: str | None  # the most used one
    failure_share: float | None  # of that tool's calls
    text: str


class UnusualRun(Value, frozen=True):
    id: str
    score: float  # 0: like every baseline run; 1: does things that none of them did


class Evidence(Value, frozen=True, kw_only=True):
    drifted: bool
    baseline_runs: int
    candidate_runs: int
    p_value: float | None  # None where runs were too few for the test
    effect: float
    changes: tuple[Change, ...] = ()  # strongest first; only with drift, as are onset and suspects
    onset: Onset | None = None
    suspects: tuple[Suspect, ...] = ()
    confined_to: Confinement | None = None
    span: JudgedSpan | None = None
    new_work: NewWork | None = None
    paths_before: tuple[ToolPath, ...] = ()
    paths_after: tuple[ToolPath, ...] = ()
    tasks: tuple[TaskChange, ...] = ()  # of a probe; the most changed first
    examples: tuple[Example, ...] = ()
    context: tuple[Context, ...] = ()
    sensitivity: Sensitivity | None = None  # only without drift
    unusual: tuple[UnusualRun, ...] = ()
    silent_update: bool = False  # the answers changed, but neither the prompt nor the model's name

    @property
    def lead(self) -> str:
        """The strongest change in a sentence: over which span, since when, and where."""
        first = self.changes[0]
        line = f"over {self.span.text}, {first.text}" if self.span else first.text
        if self.onset:
            line += f", {self.onset.text}"
        names_model = any(suspect.kind == "model" for suspect in self.suspects)
        if (part := self.confined_to) and not (part.kind == "model" and names_model):
            line += f", {part.text}"
        if self.silent_update:
            line += ", with no new prompt version. The model may have been updated"
        return f"{line[0].upper()}{line[1:]}."
