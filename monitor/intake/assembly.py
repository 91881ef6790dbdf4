"""Makes one run of a trace's spans, whatever order they came in."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from statistics import fmean
from typing import Any

from monitor.intake.span_calls import Origin, calls_of
from monitor.intake.span_tree import TOOLS, Tree, order
from monitor.model.records import (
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
    NO_RUN,
    NOT_LOGGED,
    READER_VERSION,
    Claim,
    Rank,
    Span,
    assumptions,
    from_nanos,
    strongest,
    total_usage,
)

ORPHANS = (
    "a trace has only tool spans, which lost their parent, so it is no run; "
    "pass the trace context on to wherever tools run"
)
_CALLS_NOT_LOGGED = "a model called tools that the log does not name; turn on content capture"
_PROOF_OF_A_RUN = frozenset({"agent", "model", "step"})
_WORK = frozenset({"model", *TOOLS})


class Assembled(Value, frozen=True):
    run: Experiment
    origins: tuple[Origin, ...]  # one for each of the run's tool calls
    tools: Tools | None
    notes: tuple[str, ...]
    answer_span: str | None  # the id of the one that gave the run's output


def assemble(spans: Iterable[Span], *, also_orphans: bool = False) -> Assembled | None:
    """Make the run, or return `None` while nothing shows that the trace is an agent's.

    Tool spans alone are orphans: pieces of a run that is elsewhere, or has not arrived yet.
    """
    tree = Tree(spans)
    kinds = {span.kind for span in tree.spans}
    has_root = also_orphans or any(span.kind == "plain" for span in tree.children[None])
    if kinds.isdisjoint(_PROOF_OF_A_RUN) and (kinds.isdisjoint(TOOLS) or not has_root):
        return None
    calls = calls_of(tree)
    outermost = sorted(tree.spans, key=lambda span: tree.depth[span.span_id])
    own = _without_sub_agents(tree, outermost)
    main, helpers = _main_turns([turn for turn in tree.turns if turn.span_id in own])
    around = [span for span in own.values() if span.kind != "model"]
    models = sorted((s for s in tree.models if s.span_id in own), key=lambda span: span.is_helper)
    prompted = main + [span for span in models if span.span_id not in helpers]
    agent = _chosen("agent", outermost) or _agent(tree, list(own.values()))
    version = _chosen("version", outermost) or _version(around, main, prompted)
    answer = _answer_span(tree, outermost, calls.values())
    start, timed = start_of(tree.spans)
    end = max([span.end for span in tree.spans if span.end is not None], default=None)
    scores = [span.score for span in tree.spans if span.score is not None]
    labelled = [span.labels for span in reversed(outermost) if span.labels]
    run = Experiment(
        id=tree.spans[0].trace_id,
        agent_name=agent.name if agent else DEFAULT_AGENT,
        prompt_version=version.name if version else UNVERSIONED,
        started_at=from_nanos(start),
        completed_at=from_nanos(end) if end is not None and end >= start else None,
        task=_first("task", around + models),
        task_type=_first("task_type", outermost),
        output=answer.output if answer else None,
        environment=_first("environment", outermost),
        labels={key: label for each in labelled for key, label in each.items()} or None,
        model=_first("model", main + tree.turns + outermost),
        session_id=_first("session_id", outermost),
        success=_success(tree, answer),
        metrics={"qualityScore": fmean(scores)} if scores else None,
        url=_first("url", outermost),
        trajectory=_trace(tree, tuple(calls.values())),
    )
    notes = assumptions(agent, version, timed=timed)
    notes += (_CALLS_NOT_LOGGED,) if any(c.tool == NOT_LOGGED for c in calls.values()) else ()
    return Assembled(
        run, tuple(calls), _tools(tree, run), notes, answer.span_id if answer else None
    )


def why_no_run(spans: Iterable[Span]) -> tuple[str, ...]:
    """Word a note on a trace that makes no run, unless it was never meant to."""
    kinds = {span.kind for span in spans if not span.is_copy and span.score is None}
    if kinds.intersection(TOOLS):
        return (ORPHANS,)
    return (NO_RUN,) if kinds - {"session"} else ()


def _first(field: str, spans: Iterable[Span]) -> Any:
    return next(filter(None, map(attrgetter(field), spans)), None)


def _without_sub_agents(tree: Tree, outermost: list[Span]) -> dict[str, Span]:
    """Drop all that is within a tool, or within an agent below one that does work of its own."""
    agents = [span for span in outermost if span.kind == "agent"]
    inner = set(tree.within_tool)
    if len(agents) > 1:
        agent_of: dict[str | None, str | None] = {}  # the nearest at or above each span
        for span in outermost:
            is_agent = span.kind == "agent"
            agent_of[span.span_id] = span.span_id if is_agent else agent_of.get(span.parent_id)
        working = {agent_of[span.span_id] for span in outermost if span.kind in _WORK} - {None}
        for span in outermost:
            is_sub_agent = span.kind == "agent" and agent_of.get(span.parent_id) in working
            if is_sub_agent or span.parent_id in inner:
                inner.add(span.span_id)
    own = [span for span in outermost if span.span_id not in inner]
    is_served_as_a_tool = not any(span.kind in _PROOF_OF_A_RUN for span in own)
    return {span.span_id: span for span in (outermost if is_served_as_a_tool else own)}


def _main_turns(turns: list[Span]) -> tuple[list[Span], set[str]]:
    """Split the agent's turns from those of its helper prompts, which have no tools."""
    main = (
        [turn for turn in turns if _has_tools(turn)]
        or [turn for turn in turns if not turn.is_helper]
        or turns
    )
    return main, {turn.span_id for turn in turns} - {turn.span_id for turn in main}


def _has_tools(turn: Span) -> bool:
    return bool(turn.tools or turn.calls)


def _chosen(field: str, spans: list[Span]) -> Claim | None:
    """The attribute that the user named counts wherever it is."""
    best = max(filter(None, map(attrgetter(field), spans)), key=attrgetter("rank"), default=None)
    return best if best and best.rank == Rank.CHOSEN else None


def _agent(tree: Tree, outermost: list[Span]) -> Claim | None:
    """Of equal claims, that of the outermost agent; one with no work below it only passed it on."""
    named = [span for span in outermost if span.agent]
    agents = [span for span in named if span.kind == "agent"]
    if len(agents) > 1:
        busy = tree.above((s for s in tree.spans if s.kind in (*_WORK, "agent")), across_tools=True)
        agents.sort(key=lambda span: span.span_id not in busy)
    return strongest(*[span.agent for span in agents + named])


def _version(around: list[Span], main: list[Span], prompted: list[Span]) -> Claim | None:
    """Of equal claims, one around the turns goes first. If no turn has tools, the last does."""
    last = [] if any(map(_has_tools, main)) else main[-1:]
    around = sorted(around, key=lambda span: span.is_helper)
    return strongest(*[span.version for span in around + last + prompted])


def _answer_span(tree: Tree, outermost: list[Span], calls: Iterable[ToolCall]) -> Span | None:
    """Find the outermost span that returned an answer, or else the last turn if it was one."""
    outside = [span for span in outermost if span.span_id not in tree.within_tool]
    around = (span for span in outside if span.kind == "agent" or span.parent_id is None)
    if returned := [span for span in around if span.kind not in _WORK and span.output]:
        return min(reversed(returned), key=lambda span: tree.depth[span.span_id])
    turns = [turn for turn in tree.turns if turn.span_id not in tree.within_tool]
    called_in = {call.turn for call in calls}
    last_unnamed = [turn for turn in turns if not turn.is_helper][-1:]
    for turn in _main_turns(turns)[0][-1:] + last_unnamed:
        if turn.output and tree.turn_of(turn) not in called_in:
            return turn
    return None


def _trace(tree: Tree, calls: tuple[ToolCall, ...]) -> Trace | None:
    """Steps alone, as in an export of root runs, do not show that no tool was called."""
    errors = _errors(tree)
    if not (tree.turns or calls or errors or any(span.kind == "agent" for span in tree.spans)):
        return None
    is_read_now = any(span.emitter is not None for span in tree.spans)
    return Trace(
        turn_count=len(tree.turns) or None,
        tool_calls=calls,
        errors=errors,
        token_usage=_usage(tree),
        reader_version=READER_VERSION if is_read_now else None,
    )


def _usage(tree: Tree) -> TokenUsage | None:
    if not _first("usage", tree.spans):
        return None
    counted = tree.turns
    if not all(turn.usage for turn in counted):  # a wrapper may have what its turn lacks
        counted = tree.model_calls([span for span in tree.models if span.usage])
    counted = counted or tree.innermost(
        [span for span in tree.spans if span.usage and span.kind in ("agent", "step")],
        across_tools=True,
    )
    totals = [span.usage for span in tree.spans if span.kind == "total"]
    stated = filter(None, [*totals, total_usage(span.usage for span in counted)])
    return max(stated, key=lambda usage: usage.output_tokens or 0, default=None)


def _errors(tree: Tree) -> tuple[TurnError, ...]:
    """List the run's errors, once however many spans they rose through, and not a tool's."""
    failed = [span for span in tree.spans if span.outcome == "error" and span.kind not in TOOLS]
    if not failed:
        return ()
    around_work = tree.above((s for s in tree.spans if s.kind in _WORK), across_tools=True)

    def is_the_runs(span: Span) -> bool:
        if span.kind in ("agent", "model") or span.parent_id is None:
            return True
        is_step = span.kind != "plain" or span.span_id in around_work
        return is_step and span.span_id not in tree.within_tool

    failed = list(filter(is_the_runs, failed))
    tools = [s for s in tree.spans if s.kind in TOOLS and s.calls and s.calls[0].outcome == "error"]
    passed_on = tree.above(failed + tools, across_tools=True)
    return tuple(
        TurnError(span.error_class, span.error_message)
        for span in failed
        if span.span_id not in passed_on
    )


def _success(tree: Tree, answer: Span | None) -> bool | None:
    """Take the root's word, unless the run ended in a turn or an agent that failed."""
    outside = [span for span in tree.spans if span.span_id not in tree.within_tool]
    work = [span for span in outside if span.kind in ("agent", "model") and not span.is_helper]
    last = max(
        work,
        key=lambda span: (span.start or 0, tree.depth[span.span_id], span.position),
        default=None,
    )
    is_answered_anyway = answer and answer.kind != "model"
    if last and not is_answered_anyway:
        around = (span for span in tree.ancestors(last) if span.parent_id is not None)
        if any(span.outcome == "error" for span in (last, *around)):
            return False
    for root in reversed(tree.children[None]):
        # In a transcript, each line is a root.
        is_past = (
            last and root.end and root.span_id not in tree.children and order(root) < order(last)
        )
        if root.outcome != "unknown" and not is_past:
            return root.outcome == "success"
    return None


def start_of(spans: Sequence[Span]) -> tuple[int, bool]:
    """Find the run's start in nanoseconds, and whether the log itself states it."""
    for field in ("chosen_time", "start", "end", "default_time"):
        if times := [time for span in spans if (time := getattr(span, field)) is not None]:
            return min(times), field != "default_time"
    return 0, False


def _tools(tree: Tree, run: Experiment) -> Tools | None:
    offered = {tool.name: tool for span in reversed(tree.spans) for tool in span.tools}
    if not offered:
        return None
    # Only a list that all of the run's models were offered is known to be whole.
    lists = {
        frozenset(tool.name for tool in span.tools)
        for span in tree.spans
        if span.tools and span.kind not in TOOLS
    }
    return Tools(
        agent_name=run.agent_name,
        ts=run.started_at,
        tools=tuple(offered[name] for name in sorted(offered)),
        partial=len(lists) != 1,
    )
