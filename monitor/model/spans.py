"""A piece of a run, from the formats whose runs arrive in pieces."""

from collections.abc import Callable, Iterable
from datetime import datetime
from enum import IntEnum
from typing import Any, Literal

from msgspec.structs import astuple, replace

from monitor.model.records import (
    MAX_COUNT,
    UNVERSIONED,
    Name,
    Outcome,
    TokenUsage,
    ToolCall,
    ToolDefinition,
    Value,
)
from monitor.text.times import EPOCH, TICK

# Raised when the readers come to count a log differently. Sources are then read again.
READER_VERSION = 2
FORMERLY = "<"  # in a derived id, before the one that the first version of the readers derived
DEFAULT_AGENT = "agent"
MATCHED = "error_pattern"  # the class of a failure that was guessed from a result's text
INVALID = "invalid call"  # the class of a call that a framework set aside, and never made
NO_AGENT, NO_VERSION = "no agent name in the log", "no prompt version in the log"  # notes begin so
NO_RUN = (  # a note
    "looked for gen_ai.operation.name, gen_ai.tool.name, openinference.span.kind, "
    "traceloop.span.kind, llm.request.type, ai.operationId, langfuse.observation.type, "
    "mlflow.spanType and claude_code.* spans, but a trace showed no agent, model or tool span"
)
UNNAMED = "(unnamed)"  # the tool of a result whose call has not been seen
NOT_LOGGED = "(not logged)"  # the tool of a reply that only says that it ended in a call

# A `step` proves that its trace is a run; a `plain` span only links others. A `total` closes a
# run, and states the tokens of all of it. An `mcp` span is a call, unless a tool span is around it.
# The `session` spans of a trace list the sessions that begin alike, and so may be forks.
Kind = Literal["agent", "model", "tool", "mcp", "step", "plain", "total", "session"]


class Rank(IntEnum):
    """How far a name can be trusted. The highest in a run wins."""

    HINT = 1  # a service, a program, a root span, a release
    GUESS = 2  # a trace, a workflow, an agent's span
    GIVEN = 3  # by the user, for where the log does not say; else in its metadata
    LOGGED = 4  # the agent's own name or version
    DERIVED = 5  # from the system prompt
    EXACT = 6  # the prompt's own version
    CHOSEN = 7  # from the attribute that the user named


class Claim(Value, frozen=True, array_like=True, gc=False):
    """A candidate for a run's agent name or prompt version."""

    name: Name
    rank: Rank


class Span(Value, frozen=True, omit_defaults=True, gc=False):
    """Keyed by `trace_id` and `span_id`. Times are nanoseconds since 1970.

    Content is only in `calls`, `task`, `output`, `labels`, `error_message` and `tools`.
    """

    trace_id: str
    span_id: str
    parent_id: str | None = None
    kind: Kind | None = None  # None: an update to a span that may not have been seen yet
    start: int | None = None
    end: int | None = None
    position: int = 0  # in its file; orders spans that start together
    chosen_time: int | None = None  # from `time_attribute`
    default_time: int | None = None  # only if it has no start
    agent: Claim | None = None
    version: Claim | None = None
    session_id: str | None = None
    model: str | None = None
    response_id: str | None = None
    usage: TokenUsage | None = None
    outcome: Outcome = "unknown"  # a tool span's is in its call
    error_class: str | None = None
    error_message: str | None = None
    task: str | None = None
    output: str | None = None
    # A tool span's call. Or those that a model asked for, and as `UNNAMED` the failures that it was
    # told of. An update may be either, and has both.
    calls: tuple[ToolCall, ...] = ()
    call_ids: tuple[str | None, ...] = ()  # one for each call
    tools: tuple[ToolDefinition, ...] = ()
    task_type: str | None = None
    environment: str | None = None
    labels: dict[str, str] | None = None
    url: str | None = None
    score: float | None = None
    # A hash of its instrumentor and name, which tells a retry from a second report of one call.
    # `None` in what the first version of the readers stored.
    emitter: int | None = None
    is_helper: bool = False  # its prompt is named for a side job
    is_copy: bool = False  # a fork has it from the session that it was forked from


def merge(old: Span, new: Span) -> Span:
    """Combine two reports of one span. Merging either in again changes nothing."""
    if old.emitter is None and new.emitter is not None and new.kind:
        return new  # read again, by readers that know better
    kind = new.kind or old.kind
    start = _either(min, old.start, new.start)
    calls = _merge_calls(kind, old, new)
    filled: Span = _overlaid(old, new)
    return replace(
        filled,
        start=start,
        end=_either(max, old.end, new.end),
        position=min(old.position, new.position),
        default_time=_either(min, old.default_time, new.default_time) if start is None else None,
        agent=strongest(new.agent, old.agent),
        version=strongest(new.version, old.version),
        usage=_either(_larger_usage, old.usage, new.usage),
        outcome=combined_outcome(old.outcome, new.outcome),
        calls=tuple(call for call, _ in calls),
        call_ids=tuple(call_id for _, call_id in calls),
        tools=new.tools or old.tools,
        emitter=_either(max, old.emitter, new.emitter),
        is_helper=old.is_helper or new.is_helper,
        is_copy=old.is_copy or new.is_copy,
    )


def merge_call(old: ToolCall, new: ToolCall) -> ToolCall:
    tool = old.tool if new.tool == UNNAMED else new.tool
    call: ToolCall = _overlaid(old, new)
    return replace(call, tool=tool, outcome=combined_outcome(old.outcome, new.outcome))


def is_random(an_id: str | None) -> bool:
    """Whether an id is long enough to be random, unlike a counted one such as call_1."""
    return len(an_id or "") >= 16


def strongest(*claims: Claim | None) -> Claim | None:
    """Pick the first claim of the highest rank."""
    best = None
    for claim in claims:
        if claim is not None and (best is None or claim.rank > best.rank):
            best = claim
    return best


def assumptions(agent: Claim | None, version: Claim | None, *, timed: bool) -> tuple[str, ...]:
    """In plain words, what a run was given that neither its log nor the user said."""
    notes = []
    if agent is None:
        notes.append(f"{NO_AGENT}: used {DEFAULT_AGENT!r}")
    elif agent.rank < Rank.GIVEN:
        notes.append(f"{NO_AGENT}: guessed {agent.name!r}")
    if version is None:
        notes.append(f"{NO_VERSION}: used {UNVERSIONED!r}")
    elif version.rank < Rank.GIVEN:
        notes.append(f"{NO_VERSION}: used the release or code revision")
    if not timed:
        notes.append("no time in the log: used the file's time")
    return tuple(notes)


def total_usage(usages: Iterable[TokenUsage | None]) -> TokenUsage | None:
    """Add up token counts. A figure that none of them states stays unknown."""
    columns = zip(*(astuple(usage) for usage in usages if usage), strict=True)
    known = [[count for count in column if count is not None] for column in columns]
    return TokenUsage(*(min(sum(c), MAX_COUNT) if c else None for c in known)) if known else None


def to_nanos(time: datetime) -> int:
    return (time - EPOCH) // TICK * 1000


def from_nanos(nanos: int) -> datetime:
    return EPOCH + nanos // 1000 * TICK


def _merge_calls(kind: Kind | None, old: Span, new: Span) -> list[tuple[ToolCall, str | None]]:
    before, after = (list(zip(span.calls, span.call_ids, strict=True)) for span in (old, new))
    if kind == "model":
        asked = ([c for c in calls if c[0].tool != UNNAMED] for calls in (after, before))
        told = ([c for c in calls if c[0].tool == UNNAMED and c[1]] for calls in (after, before))
        return next(filter(None, asked), []) + next(filter(None, told), [])
    if kind not in ("tool", "mcp", None):
        return []
    calls = after or before
    if before and after:
        first = merge_call(before[0][0], after[0][0]), after[0][1] or before[0][1]
        calls = [first, *(after[1:] or before[1:])]
    return calls[:1] if kind else calls


def _overlaid(old: Any, new: Any) -> Any:
    pairs = zip(astuple(old), astuple(new), strict=True)
    return type(new)(*(before if after is None else after for before, after in pairs))


def _either(choose: Callable[[Any, Any], Any], old: Any, new: Any) -> Any:
    return new if old is None else old if new is None else choose(old, new)


def _larger_usage(old: TokenUsage, new: TokenUsage) -> TokenUsage:
    return TokenUsage(*(_either(max, *p) for p in zip(astuple(old), astuple(new), strict=True)))


def combined_outcome(old: Outcome, new: Outcome) -> Outcome:
    """A failure stands, whichever report has it."""
    return old if old == "error" or new == "unknown" else new
