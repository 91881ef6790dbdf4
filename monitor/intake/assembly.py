"""Makes one run of a trace's spans, whatever order they came in."""

from collections.abc import Callable, Iterable, Sequence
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
_TASK, _MODEL, _USAGE, _TOOL = map(attrgetter, ("task", "model", "usage", "tool"))


class Assembled(Value, frozen=True, gc=False):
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
    if not _is_a_run(tree, also_orphans):
        return None
    calls = calls_of(tree)
    outermost = sorted(tree.spans, key=lambda span: tree.depth[span.span_id])
    own = _Own(tree, outermost)
    agent, version = _agent(tree, outermost, own), _version(outermost, own)
    answer = _answer_span(tree, outermost, calls.values())
    start, timed = start_of(tree.spans)
    end = task_type = environment = session_id = url = None
    labels: dict[str, str] = {}
    for span in reversed(outermost):  # so that the outermost has the last word
        if span.end is not None and (end is None or span.end > end):
            end = span.end
        task_type, environment = span.task_type or task_type, span.environment or environment
        session_id, url = span.session_id or session_id, span.url or url
        if span.labels:
            labels |= span.labels
    scores = [span.score for span in tree.spans if span.score is not None]
    run = Experiment(
        id=tree.spans[0].trace_id,
        agent_name=agent.name if agent else DEFAULT_AGENT,
        prompt_version=version.name if version else UNVERSIONED,
        started_at=from_nanos(start),
        completed_at=from_nanos(end) if end is not None and end >= start else None,
        task=_first(_TASK, own.around + own.models),
        task_type=task_type,
        output=answer.output if answer else None,
        environment=environment,
        labels=labels or None,
        model=_first(_MODEL, own.main + tree.turns + outermost),
        session_id=session_id,
        success=_success(tree, answer),
        metrics={"qualityScore": fmean(scores)} if scores else None,
        url=url,
        trajectory=_trace(tree, tuple(calls.values())),
    )
    notes = assumptions(agent, version, timed=timed)
    notes += (_CALLS_NOT_LOGGED,) if NOT_LOGGED in map(_TOOL, calls.values()) else ()
    return Assembled(
        run, tuple(calls), _tools(tree, run), notes, answer.span_id if answer else None
    )


def _is_a_run(tree: Tree, also_orphans: bool) -> bool:
    if not tree.kinds.isdisjoint(_PROOF_OF_A_RUN):
        return True
    has_root = also_orphans or any(span.kind == "plain" for span in tree.children[None])
    return has_root and not tree.kinds.isdisjoint(TOOLS)


def why_no_run(spans: Iterable[Span]) -> tuple[str, ...]:
    """Word a note on a trace that makes no run, unless it was never meant to."""
    kinds = {span.kind for span in spans if not span.is_copy and span.score is None}
    if kinds.intersection(TOOLS):
        return (ORPHANS,)
    return (NO_RUN,) if kinds - {"session"} else ()


def _first(field: Callable[[Span], Any], spans: Iterable[Span]) -> Any:
    return next(filter(None, map(field, spans)), None)


class _Own:
    """The spans of the run's own agent, without those of its sub-agents."""

    def __init__(self, tree: Tree, outermost: list[Span]) -> None:
        self.spans, self.turns, models = outermost, tree.turns, tree.models
        if inner := _of_sub_agents(tree, outermost):
            self.spans, self.turns, models = (
                [span for span in spans if span.span_id not in inner]
                for spans in (outermost, tree.turns, tree.models)
            )
        self.around = [span for span in self.spans if span.kind != "model"]
        self.models = _helpers_last(models)
        self.main = _main_turns(self.turns)


def _of_sub_agents(tree: Tree, outermost: list[Span]) -> set[str]:
    """Find all that is within a tool, or within an agent below one that does work of its own."""
    inner = set(tree.within_tool)
    if len([span for span in outermost if span.kind == "agent"]) > 1:
        agent_of: dict[str | None, str | None] = {}  # the nearest at or above each span
        for span in outermost:
            is_agent = span.kind == "agent"
            agent_of[span.span_id] = span.span_id if is_agent else agent_of.get(span.parent_id)
        working = {agent_of[span.span_id] for span in outermost if span.kind in _WORK} - {None}
        for span in outermost:
            is_sub_agent = span.kind == "agent" and agent_of.get(span.parent_id) in working
            if is_sub_agent or span.parent_id in inner:
                inner.add(span.span_id)
    if inner and all(s.span_id in inner for s in outermost if s.kind in _PROOF_OF_A_RUN):
        return set()  # the agent is served as a tool
    return inner


def _main_turns(turns: list[Span]) -> list[Span]:
    """Leave out the turns of helper prompts, which have no tools."""
    return (
        [turn for turn in turns if turn.tools or turn.calls]
        or [turn for turn in turns if not turn.is_helper]
        or turns
    )


def _helpers_last(spans: list[Span]) -> list[Span]:
    return sorted(spans, key=attrgetter("is_helper"))


def _agent(tree: Tree, outermost: list[Span], own: _Own) -> Claim | None:
    """Of equal claims, that of the outermost agent; one with no work below it only passed it on."""
    best = strongest(*[span.agent for span in outermost])
    if best is None or best.rank == Rank.CHOSEN:  # the user's attribute counts wherever it is
        return best
    agents = [span for span in own.spans if span.kind == "agent" and span.agent]
    if len(agents) > 1:
        busy = tree.above((s for s in tree.spans if s.kind in (*_WORK, "agent")), across_tools=True)
        agents.sort(key=lambda span: span.span_id not in busy)
    if agents and agents[0].agent == best:
        return best
    return strongest(*[span.agent for span in agents + own.spans])


def _version(outermost: list[Span], own: _Own) -> Claim | None:
    """Of equal claims, one around the turns goes first. If no turn has tools, the last does."""
    best = strongest(*[span.version for span in outermost if span.version])
    if best is None or best.rank == Rank.CHOSEN:
        return best
    last = [] if any(turn.tools or turn.calls for turn in own.main) else own.main[-1:]
    helpers = {turn.span_id for turn in own.turns} - {turn.span_id for turn in own.main}
    prompted = own.main + [span for span in own.models if span.span_id not in helpers]
    return strongest(*[span.version for span in _helpers_last(own.around) + last + prompted])


def _answer_span(tree: Tree, outermost: list[Span], calls: Iterable[ToolCall]) -> Span | None:
    """Find the outermost span that returned an answer, or else the last turn if it was one."""
    spoke = [span for span in outermost if span.output and span.span_id not in tree.within_tool]
    if not spoke:
        return None
    around = (span for span in spoke if span.kind == "agent" or span.parent_id is None)
    if returned := [span for span in around if span.kind not in _WORK]:
        return min(reversed(returned), key=lambda span: tree.depth[span.span_id])
    turns = [turn for turn in tree.turns if turn.span_id not in tree.within_tool]
    called_in = {call.turn for call in calls}
    last_unnamed = [turn for turn in turns if not turn.is_helper][-1:]
    for turn in _main_turns(turns)[-1:] + last_unnamed:
        if turn.output and tree.turn_of(turn) not in called_in:
            return turn
    return None


def _trace(tree: Tree, calls: tuple[ToolCall, ...]) -> Trace | None:
    """Steps alone, as in an export of root runs, do not show that no tool was called."""
    errors = _errors(tree)
    if not (tree.turns or calls or errors or "agent" in tree.kinds):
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
    if not _first(_USAGE, tree.spans):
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
    last = _last_work(tree)
    is_answered_anyway = answer and answer.kind != "model"
    if last and not is_answered_anyway:
        for span in (last, *tree.ancestors(last)):
            if span.outcome == "error" and (span is last or span.parent_id is not None):
                return False
    for root in reversed(tree.children[None]):
        # In a transcript, each line is a root.
        is_past = (
            last and root.end and root.span_id not in tree.children and order(root) < order(last)
        )
        if root.outcome != "unknown" and not is_past:
            return root.outcome == "success"
    return None


def _last_work(tree: Tree) -> Span | None:
    """Find the turn or agent that began last; of those that began together, the innermost."""
    latest: list[Span] = []
    for span in reversed(tree.spans):
        if latest and (span.start or 0) < (latest[0].start or 0):
            break
        is_aside = span.is_helper or span.span_id in tree.within_tool
        if span.kind in ("agent", "model") and not is_aside:
            latest.append(span)
    if len(latest) > 1:
        return max(reversed(latest), key=lambda span: (tree.depth[span.span_id], span.position))
    return latest[0] if latest else None


def start_of(spans: Sequence[Span]) -> tuple[int, bool]:
    """Find the run's start in nanoseconds, and whether the log itself states it."""
    stated = (
        [span.chosen_time for span in spans if span.chosen_time is not None]
        or [span.start for span in spans if span.start is not None]
        or [span.end for span in spans if span.end is not None]
    )
    if stated:
        return min(stated), True
    return min([s.default_time for s in spans if s.default_time is not None], default=0), False


def _tools(tree: Tree, run: Experiment) -> Tools | None:
    offered = {
        tool.name: tool for span in reversed(tree.spans) if span.tools for tool in span.tools
    }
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
