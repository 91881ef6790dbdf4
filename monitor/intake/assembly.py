"""Makes one run of a trace's spans, whatever order they came in."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from monitor.model.records import (
    MAX_COUNT,
    UNVERSIONED,
    Experiment,
    TokenUsage,
    ToolCall,
    Tools,
    Trace,
    TurnError,
    Value,
)
from monitor.model.spans import (
    DEFAULT_AGENT,
    Claim,
    Span,
    assumptions,
    from_nanos,
    merge,
    merge_call,
    strongest,
    total_usage,
)

_PROOF_OF_A_RUN = frozenset({"agent", "model", "tool", "step"})


class Origin(NamedTuple):
    span_id: str
    call: int  # the index in that span's `calls`


class Assembled(Value, frozen=True):
    run: Experiment
    origins: tuple[Origin, ...]  # one for each of the run's tool calls
    tools: Tools | None
    notes: tuple[str, ...]


def assemble(spans: Iterable[Span]) -> Assembled | None:
    """Make the run, or return `None` while nothing shows that the trace is an agent's."""
    tree = _Tree(spans)
    if not any(span.kind in _PROOF_OF_A_RUN for span in tree.spans):
        return None
    turns = _model_calls(tree, tree.models)
    calls = _executed(tree, turns) or _requested(tree, turns)
    outermost = sorted(tree.spans, key=lambda span: tree.depth[span.span_id])
    agent = _agent(tree, outermost)
    version = strongest(*(span.version for span in tree.spans))
    start, timed = start_of(tree.spans)
    end = max((span.end for span in tree.spans if span.end is not None), default=None)
    run = Experiment(
        id=tree.spans[0].trace_id,
        agent_name=agent.name if agent else DEFAULT_AGENT,
        prompt_version=version.name if version else UNVERSIONED,
        started_at=from_nanos(start),
        completed_at=from_nanos(end) if end is not None and end >= start else None,
        task=next((span.task for span in outermost if span.task), None),
        task_type=next((span.task_type for span in outermost if span.task_type), None),
        output=next((span.output for span in outermost if span.output), None),
        model=next((span.model for span in (*turns, *outermost) if span.model), None),
        session_id=next((span.session_id for span in outermost if span.session_id), None),
        success=_success(tree),
        trajectory=Trace(
            turn_count=len(turns) or None,
            tool_calls=tuple(calls.values()),
            errors=_errors(tree),
            token_usage=_usage(tree),
        ),
    )
    notes = assumptions(agent, version, timed=timed)
    return Assembled(run, tuple(calls), _tools(tree, run), notes)


def _order(span: Span) -> tuple[int, int, str]:
    return span.start or 0, span.position, span.span_id


class _Tree:
    """A span whose parent is missing is a root, and so is the first span of a cycle."""

    def __init__(self, spans: Iterable[Span]) -> None:
        by_id: dict[str, Span] = {}
        for span in spans:
            known = by_id.get(span.span_id)
            by_id[span.span_id] = span if known is None else merge(known, span)
        self.spans = sorted(by_id.values(), key=_order)
        self.parent: dict[str, Span] = {}
        self.depth: dict[str, int] = {}  # parents come before their children
        children = defaultdict(list)
        for span in self.spans:
            children[span.parent_id].append(span)
        for root in [span for span in self.spans if span.parent_id not in by_id] + self.spans:
            if root.span_id in self.depth:
                continue
            # One that has lost its parent is further in than one that never had any.
            self.depth[root.span_id] = 0 if root.parent_id is None else 1
            queue = [root]
            for parent in queue:
                for child in children.get(parent.span_id, ()):
                    if child.span_id not in self.depth:
                        self.depth[child.span_id] = self.depth[parent.span_id] + 1
                        self.parent[child.span_id] = parent
                        queue.append(child)
        self.models = [span for span in self.spans if span.kind == "model"]

    def ancestors(self, span: Span) -> Iterator[Span]:
        while parent := self.parent.get(span.span_id):
            yield (span := parent)

    def innermost(self, spans: list[Span], *, across_tools: bool) -> list[Span]:
        """Keep the spans that have none of the others below them."""
        above: set[str] = set()
        for span in spans:
            for ancestor in self.ancestors(span):
                if ancestor.span_id in above or (ancestor.kind == "tool" and not across_tools):
                    break
                above.add(ancestor.span_id)
        return [span for span in spans if span.span_id not in above]


def _agent(tree: _Tree, outermost: list[Span]) -> Claim | None:
    """Of equal claims, that of the outermost agent; one with no work below it only passed it on."""
    named = [span for span in outermost if span.agent]
    agents = [span for span in named if span.kind == "agent"]
    if len(agents) > 1:
        work = [span for span in tree.spans if span.kind in ("model", "tool")]
        idle = {span.span_id for span in tree.innermost(agents + work, across_tools=True)}
        agents.sort(key=lambda span: span.span_id in idle)
    return strongest(*(span.agent for span in agents + named))


def _model_calls(tree: _Tree, spans: list[Span]) -> list[Span]:
    """One span for each call, however many wrappers and loggers saw it."""
    calls: dict[tuple[str | None, str | None], Span] = {}
    for span in tree.innermost(spans, across_tools=False):
        calls.setdefault((span.response_id, None if span.response_id else span.span_id), span)
    return list(calls.values())


def _turn_of(span: Span, turns: list[Span]) -> int:
    return bisect_right(turns, _order(span)[:2], key=lambda turn: _order(turn)[:2])


def _executed(tree: _Tree, turns: list[Span]) -> dict[Origin, ToolCall]:
    spans = [span for span in tree.spans if span.kind == "tool" and span.calls]
    calls = {span.span_id: span.calls[0] for span in spans}
    for span in sorted(spans, key=lambda span: -tree.depth[span.span_id]):
        if span.call_ids[0] is not None:
            around = (s for s in tree.ancestors(span) if s.kind == "tool")
            if outer := next((s for s in around if s.call_ids == span.call_ids), None):
                calls[outer.span_id] = merge_call(calls.pop(span.span_id), calls[outer.span_id])
    return {
        Origin(span.span_id, 0): replace(
            calls[span.span_id], turn=_turn_of(span, turns) or None, duration_ms=_duration(span)
        )
        for span in spans
        if span.span_id in calls
    }


def _duration(span: Span) -> float | None:
    if span.start is None or span.end is None or span.end < span.start:
        return None
    return min(round((span.end - span.start) / 1e6, 3), MAX_COUNT)


def _requested(tree: _Tree, turns: list[Span]) -> dict[Origin, ToolCall]:
    """What the models asked for, once for each call id."""
    kept = {span.span_id for span in turns}
    claimed = {call_id for span in turns for call_id in span.call_ids}
    seen: dict[str | None, ToolCall] = {}
    calls = {}
    for span in tree.models:
        for index, (call, call_id) in enumerate(zip(span.calls, span.call_ids, strict=True)):
            if span.span_id in kept:
                # Some servers number the calls of each reply from 0, so the id is not enough.
                is_new = call_id is None or seen.get(call_id) != call
            else:
                is_new = call_id is not None and call_id not in claimed and call_id not in seen
            if is_new:
                seen[call_id] = call
                calls[Origin(span.span_id, index)] = replace(call, turn=_turn_of(span, turns) or 1)
    return calls


def _usage(tree: _Tree) -> TokenUsage | None:
    counted = _model_calls(tree, [span for span in tree.models if span.usage]) or tree.innermost(
        [span for span in tree.spans if span.usage and span.kind in ("agent", "step")],
        across_tools=True,
    )
    totals = [span.usage for span in tree.spans if span.kind == "total"]
    stated = filter(None, [*totals, total_usage(span.usage for span in counted)])
    return max(stated, key=lambda usage: usage.output_tokens or 0, default=None)


def _errors(tree: _Tree) -> tuple[TurnError, ...]:
    """List the run's errors, once however many spans they rose through, and not a tool's."""
    failed = [
        span
        for span in tree.spans
        if (span.outcome == "error" and (span.kind != "plain" or span.parent_id is None))
        or (span.kind == "tool" and any(call.outcome == "error" for call in span.calls))
    ]
    return tuple(
        TurnError(span.error_class, span.error_message)
        for span in tree.innermost(failed, across_tools=True)
        if span.kind != "tool"
    )


def _success(tree: _Tree) -> bool | None:
    roots = (span for span in reversed(tree.spans) if span.parent_id is None)
    return next((s.outcome == "success" for s in roots if s.outcome != "unknown"), None)


def start_of(spans: Sequence[Span]) -> tuple[int, bool]:
    """Find the run's start in nanoseconds, and whether the log itself states it."""
    for field in ("chosen_time", "start", "end", "default_time"):
        if times := [time for span in spans if (time := getattr(span, field)) is not None]:
            return min(times), field != "default_time"
    return 0, False


def _tools(tree: _Tree, run: Experiment) -> Tools | None:
    offered = {tool.name: tool for span in reversed(tree.spans) for tool in span.tools}
    if not offered:
        return None
    # Only a list that all of the run's models were offered is known to be whole.
    lists = {
        frozenset(tool.name for tool in span.tools)
        for span in tree.spans
        if span.tools and span.kind != "tool"
    }
    return Tools(
        agent_name=run.agent_name,
        ts=run.started_at,
        tools=tuple(offered[name] for name in sorted(offered)),
        partial=len(lists) != 1,
    )
