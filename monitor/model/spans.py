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

DEFAULT_AGENT = "agent"
MATCHED = "error_pattern"  # the class of a failure that was guessed from a result's text
NO_AGENT, NO_VERSION = "no agent name in the log", "no prompt version in the log"  # notes begin so
NO_RUN = "a trace showed no agent, model or tool span"  # a note
UNNAMED = "(unnamed)"  # the tool of a result whose call has not been seen

# A `step` proves that its trace is a run; a `plain` span only links others. A `total` closes a
# run, and states the tokens of all of it.
Kind = Literal["agent", "model", "tool", "step", "plain", "total"]


class Rank(IntEnum):
    """How far a name can be trusted. The highest in a run wins."""

    HINT = 1  # a service, a program, a root span, a release
    GUESS = 2  # a trace, a workflow, an agent's span
    GIVEN = 3  # by the user, for where the log does not say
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

    Content is only in `calls`, `task`, `output`, `error_message` and `tools`.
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
    task_type: str | None = None
    output: str | None = None
    # A tool span's call, or those that a model asked for. An update may be either, and has both.
    calls: tuple[ToolCall, ...] = ()
    call_ids: tuple[str | None, ...] = ()  # one for each call
    tools: tuple[ToolDefinition, ...] = ()


def merge(old: Span, new: Span) -> Span:
    """Combine two reports of one span. Merging either in again changes nothing."""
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
        outcome=_combined_outcome(old.outcome, new.outcome),
        calls=tuple(call for call, _ in calls),
        call_ids=tuple(call_id for _, call_id in calls),
        tools=new.tools or old.tools,
    )


def merge_call(old: ToolCall, new: ToolCall) -> ToolCall:
    tool = old.tool if new.tool == UNNAMED else new.tool
    call: ToolCall = _overlaid(old, new)
    return replace(call, tool=tool, outcome=_combined_outcome(old.outcome, new.outcome))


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
        before, after = ([c for c in calls if c[0].tool != UNNAMED] for calls in (before, after))
        return after or before
    if kind not in ("tool", None):
        return []
    calls = after or before
    if before and after:
        first = merge_call(before[0][0], after[0][0]), after[0][1] or before[0][1]
        calls = [first, *(after[1:] or before[1:])]
    return calls[:1] if kind == "tool" else calls


def _overlaid(old: Any, new: Any) -> Any:
    pairs = zip(astuple(old), astuple(new), strict=True)
    return type(new)(*(before if after is None else after for before, after in pairs))


def _either(choose: Callable[[Any, Any], Any], old: Any, new: Any) -> Any:
    return new if old is None else old if new is None else choose(old, new)


def _larger_usage(old: TokenUsage, new: TokenUsage) -> TokenUsage:
    return TokenUsage(*(_either(max, *p) for p in zip(astuple(old), astuple(new), strict=True)))


def _combined_outcome(old: Outcome, new: Outcome) -> Outcome:
    return old if old == "error" or new == "unknown" else new
