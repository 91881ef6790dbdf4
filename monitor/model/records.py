"""The native records: what goes into the store, whatever format it came in.

Attributes are snake_case, JSON keys camelCase. Times are in UTC. `None` is unknown, never zero.
"""

from datetime import UTC, datetime
from operator import add
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field
from msgspec.structs import astuple, force_setattr

from monitor.model.summary import AnswerShape, CallShape

UNVERSIONED = "unversioned"
MAX_NAME_LENGTH = 500  # four bytes a character still fit a Postgres index entry
MAX_COUNT = 10**15
MAX_REJECTED_TEXT = 2**20

Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH)]
Count = Annotated[int, Meta(ge=0, le=MAX_COUNT)]
Time = Annotated[datetime, Meta(tz=True)]
Outcome = Literal["success", "error", "unknown"]


class Value(Struct, frozen=True, rename="camel"):
    """The base of every result that is shown or stored as JSON."""


class _Logged(Value, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """Decodes only from the exact native spelling; `readers.parsing` reads all the others."""


def _always(default: Any) -> Any:
    """A default that is written out all the same."""
    return field(default_factory=lambda: default)


class ToolCall(_Logged, frozen=True):
    tool: Name
    outcome: Outcome = _always("unknown")
    turn: Count | None = None
    duration_ms: int | float | None = None
    args: Any = None
    result_summary: str | None = None
    error_class: str | None = None
    error_message: str | None = None
    # Shapes are stored only for values that were cut, masked or dropped; see `summarised`.
    shape: CallShape | None = None


class TurnError(_Logged, frozen=True):
    """An error of the run itself, apart from its failed calls."""

    error_class: str | None = field(default=None, name="class")
    message: str | None = None
    turn: Count | None = None


class TokenUsage(_Logged, frozen=True):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_tokens: Count | None = None
    cache_creation_tokens: Count | None = None


class Trace(_Logged, frozen=True):
    version: int = _always(1)
    turn_count: Count | None = None
    tool_calls: tuple[ToolCall, ...] = _always(())
    errors: tuple[TurnError, ...] = _always(())
    token_usage: TokenUsage | None = None
    reader_version: int | None = None  # of the reader that made it from another format


class Experiment(_Logged, frozen=True, kw_only=True):
    """One run of an agent."""

    id: str = ""  # empty until ingest keys the run by its content
    agent_name: Name
    prompt_version: Name = _always(UNVERSIONED)
    started_at: Time
    completed_at: Time | None = None
    task: str | None = None
    task_type: str | None = None
    output: str | None = None  # the final answer
    environment: Name | None = None
    labels: dict[str, str] | None = None  # whose traffic it is
    model: str | None = None
    session_id: str | None = None
    success: bool | None = None
    metrics: dict[str, Any] | None = None
    url: str | None = None
    trajectory: Trace | None = None
    output_shape: AnswerShape | None = None
    request_shape: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        if self.started_at.tzinfo is not UTC:
            force_setattr(self, "started_at", _in_utc(self.started_at))
        if self.completed_at is not None and self.completed_at.tzinfo is not UTC:
            force_setattr(self, "completed_at", _in_utc(self.completed_at))

    @property
    def trace(self) -> Trace | None:
        """The trajectory, if it is of the version that can be compared."""
        trace = self.trajectory
        return trace if trace is not None and trace.version == 1 else None

    def metric(self, name: str) -> float | None:
        """A numeric entry of `metrics`, such as `qualityScore` or `durationMs`."""
        value = self.metrics.get(name) if self.metrics else None
        return float(value) if isinstance(value, (int, float)) else None


# Logs may have had keys of these names for ends of their own, which the first release ignored. So
# they never cost a run its place, and are no part of the key of a run without an id.
ADDED_FIELDS = frozenset(
    ("output", "environment", "labels", "reader_version", "shape", "output_shape", "request_shape")
)


def _in_utc(time: datetime) -> datetime:
    if time.tzinfo is None:
        raise ValueError(f"{time} has no time zone")
    try:
        return time.astimezone(UTC)
    except OverflowError:
        raise ValueError(f"{time} is out of range") from None


class PromptVersion(_Logged, frozen=True, kw_only=True, tag="promptVersion"):
    agent_name: Name
    version: Name
    created_at: Time
    prompt_text: str | None = None
    parent_version: str | None = None
    change_reason: str | None = None
    active: bool = False


class Recall(_Logged, frozen=True, kw_only=True, tag="recall"):
    agent_name: Name
    session_id: str
    ts: Time
    query: str
    top_memory_id: str | None = _always(None)
    tenant_id: str | None = None
    pipeline: str | None = None


class Hit(_Logged, frozen=True):
    url: str | None = None
    title: str | None = None
    snippet: str | None = None


class Search(_Logged, frozen=True, kw_only=True, tag="search"):
    agent_name: Name
    session_id: str
    ts: Time
    engine: str
    query: str
    hits: tuple[Hit, ...] = _always(())
    terms: tuple[str, ...] | None = None


class ToolDefinition(_Logged, frozen=True):
    name: Name
    # Any JSON: a malformed schema is the audit's to report, not a reason to lose the record.
    input_schema: Any = None
    output_schema: Any = None


class Tools(_Logged, frozen=True, kw_only=True, tag="tools"):
    """All that one server offered an agent at one time."""

    agent_name: Name
    ts: Time
    server: str | None = None
    tools: tuple[ToolDefinition, ...] = _always(())
    partial: bool = False  # one page of a list: a tool that is missing has not been removed


class Contract(_Logged, frozen=True, kw_only=True, tag="contract"):
    agent_name: Name
    ts: Time
    name: str | None = None
    tool: Name
    kind: Literal["action", "stream"]
    schema: Any


class Rejected(Value, frozen=True):
    """Input that could not be read, kept so that nothing is lost."""

    source: str
    line: int
    cause: str
    text: str
    unfinished: bool = False  # the file ends within it, so its writer may not be done


class Counts(Value, frozen=True):
    """What became of the records that were handed in."""

    runs: int = 0  # new ones
    events: int = 0  # new records of any other type
    duplicates: int = 0  # known already; a more complete run has replaced its earlier self
    rejected: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*map(add, astuple(self), astuple(other)))


Event = Recall | Search | Tools | Contract
Record = Experiment | PromptVersion | Event
