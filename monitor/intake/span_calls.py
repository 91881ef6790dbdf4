"""Finds a trace's tool calls, each once, among what models asked for and what tools reported."""

import re
from collections import defaultdict
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from monitor.intake.span_tree import TOOLS, Tree, order, twins
from monitor.model.records import MAX_COUNT, ToolCall
from monitor.model.spans import NOT_LOGGED, UNNAMED, Span, is_random, merge_call
from monitor.privacy.redact import is_whole

_HAND_OFF = re.compile("transfer_to_|handoff")
_SEPARATORS = "_.-:/ "
_id_of, _turn_of = attrgetter("id"), attrgetter("turn")


Origin = tuple[str, int]  # a span's id, and an index in its `calls`


class _Report(Struct, eq=False, gc=False):
    """A call as one span has it, and then as all that are found to be the same call do."""

    span: Span
    index: int
    call: ToolCall
    id: str | None
    turn: int

    def absorb(self, other: "_Report") -> None:
        self.call, self.id = merge_call(other.call, self.call), self.id or other.id

    def fail(self, error_class: str | None, message: str | None) -> None:
        if self.call.outcome != "error":
            self.call = replace(
                self.call, outcome="error", error_class=error_class, error_message=message
            )


def calls_of(tree: Tree) -> dict[Origin, ToolCall]:
    """List the calls in the order in which they were made."""
    requests = _requests(tree)
    executions = _executions(tree, requests)
    unanswered = _settle(tree, requests, executions) if requests else []
    calls = {
        (each.span.span_id, 0): replace(
            each.call, turn=each.turn or None, duration_ms=_duration(each.span)
        )
        for each in executions
    }
    if not unanswered:
        return calls
    for each in unanswered:
        calls[each.span.span_id, each.index] = replace(each.call, turn=each.turn or 1)
    place = {span.span_id: place for place, span in enumerate(tree.spans)}
    return {origin: calls[origin] for origin in sorted(calls, key=lambda at: (place[at[0]], at[1]))}


def _settle(tree: Tree, requests: list[_Report], executions: list[_Report]) -> list[_Report]:
    """Add to the executions what the models tell of them, and list the calls that have none."""
    matched = _match(tree, requests, executions)
    _add_failures_told(tree, requests, matched)
    if len(matched) == len(requests):
        return []
    handed_off = {each.turn for each in executions if _HAND_OFF.match(each.call.tool)}
    unanswered = []
    for each in requests:
        tool = each.call.tool
        is_second_hand_off = each.turn in handed_off and _HAND_OFF.match(tool)
        if not (each in matched or is_second_hand_off or (executions and tool == NOT_LOGGED)):
            _add_refusal(tree, each)
            unanswered.append(each)
    return unanswered


def _requests(tree: Tree) -> list[_Report]:
    """List what the models asked for, once for each call id."""
    if not (asking := [span for span in tree.models if span.calls]):
        return []
    turns = {span.span_id for span in tree.turns}
    claimed = {call_id for span in tree.turns for call_id in span.call_ids}
    seen: dict[str | None, ToolCall] = {}
    requests = []
    for span in asking:
        for index, call in enumerate(span.calls):
            if call.tool == UNNAMED:
                continue
            call_id = span.call_ids[index]
            if span.span_id in turns:
                # Some servers number the calls of each reply from 0, so the id is not enough.
                is_new = call_id is None or seen.get(call_id) != call
            else:
                is_new = call_id is not None and call_id not in claimed and call_id not in seen
            if is_new:
                seen[call_id] = call
                requests.append(_Report(span, index, call, call_id, tree.turn_of(span)))
    return requests


def _executions(tree: Tree, requests: list[_Report]) -> list[_Report]:
    """List the tool spans, with every further report of a call folded into the first."""
    reports = {
        span.span_id: _Report(span, 0, span.calls[0], span.call_ids[0], tree.turn_of(span))
        for span in tree.spans
        if span.kind in TOOLS and span.calls
    }
    if tree.within_tool:
        _fold_inner_layers(tree, reports)
    for first, second in twins([each.span for each in reports.values()], _is_twin):
        reports[first.span_id].absorb(reports.pop(second.span_id))
    ids = [each.id for each in reports.values() if each.id is not None]
    if len(set(ids)) < len(ids):
        _fold_repeated_ids(reports, requests)
    return list(reports.values())


def _fold_inner_layers(tree: Tree, reports: dict[str, _Report]) -> None:
    """Fold a tool's MCP spans and wrappers into it, and fail it if a span below it failed."""
    inner = [
        span
        for span in tree.spans
        if span.span_id in tree.within_tool and (span.span_id in reports or span.outcome == "error")
    ]
    for span in sorted(inner, key=lambda span: -tree.depth[span.span_id]):
        own, outer = reports.get(span.span_id), None
        is_retried = _is_retried(tree, span)
        for ancestor in tree.ancestors(span):
            if ancestor.kind in (*TOOLS, "agent", "model"):
                outer = reports.get(ancestor.span_id)
                break
            is_retried = is_retried or _is_retried(tree, ancestor)
        if outer and own and (span.kind == "mcp" or _is_same_call(outer, own)):
            del reports[span.span_id]
            if not is_retried:
                outer.absorb(own)
        elif outer and not own and not is_retried:
            outer.fail(span.error_class, span.error_message)


def _is_retried(tree: Tree, span: Span) -> bool:
    """Whether the same step was taken again after this one had ended."""
    last = next(
        each for each in reversed(tree.children[span.parent_id]) if each.emitter == span.emitter
    )
    return last is not span and (last.start or 0) >= (span.end or 0)


def _is_same_call(outer: _Report, inner: _Report) -> bool:
    if outer.id and outer.id == inner.id:
        return True
    # An MCP layer may give the call its request's number, and the layers name it differently.
    has_other_id = outer.id and inner.id and not inner.id.isdecimal()
    is_recursion = outer.span.emitter == inner.span.emitter and _args_differ(outer.call, inner.call)
    return not (has_other_id or is_recursion) and _is_same_tool(outer.call.tool, inner.call.tool)


def _is_twin(one: Span, other: Span) -> bool:
    (first, *_), (second, *_) = one.calls, other.calls
    ids = {one.call_ids[0], other.call_ids[0]} - {None}
    return first.tool == second.tool and len(ids) < 2 and not _args_differ(first, second)


def _fold_repeated_ids(reports: dict[str, _Report], requests: list[_Report]) -> None:
    """Fold the spans of one request: its start and its finish, or its pause and its resumption."""
    asked_in = defaultdict(list)
    for request in requests:
        asked_in[request.id].append(request.turn)
    latest: dict[tuple[str, str], _Report] = {}
    for key, report in list(reports.items()):
        if report.id is None:
            continue
        first = latest.setdefault((report.id, report.call.tool), report)
        if first is report:
            continue
        if _is_same_request(first, report, asked_in[report.id]):
            first.absorb(reports.pop(key))
            first.span = replace(first.span, end=report.span.end)
        else:
            latest[report.id, report.call.tool] = report


def _is_same_request(first: _Report, second: _Report, asked_in: list[int]) -> bool:
    """Whether two spans with one call id are one call. Some servers use an id again and again."""
    if _args_differ(first.call, second.call):
        return False
    if is_random(first.id) and first.id != first.call.tool and len(asked_in) < 2:
        return True
    if first.turn != second.turn:
        return False
    if times_asked := asked_in.count(first.turn):
        return times_asked == 1
    is_instant = first.span.start == first.span.end
    awaits_result = first.call.result_summary is None and second.call.result_summary is not None
    return is_instant or awaits_result or (second.span.start or 0) < (first.span.end or 0)


def _match(
    tree: Tree, requests: list[_Report], executions: list[_Report]
) -> dict[_Report, _Report]:
    """Find each request's execution: by its id, else its tool, else as its turn's odd one out."""
    matched: dict[_Report, _Report] = {}
    waiting = executions
    for key_of in (_id_of, _tool_of, _turn_of):
        if not waiting or len(matched) == len(requests):
            break
        candidates = defaultdict(list)
        for request in requests:
            if request not in matched:
                candidates[key_of(request)].append(request)
        left = []
        for execution in waiting:
            key = key_of(execution)
            own = candidates[key] if key is not None else []
            if key_of is _turn_of:
                own = [each for each in own if _may_have_asked(tree, each, execution)]
            if not own:
                left.append(execution)
                continue
            request = _nearest(own, execution) if len(own) > 1 else own[0]
            candidates[key].remove(request)
            matched[request] = execution
            if request.call.tool.endswith(f".{execution.call.tool}"):  # with its namespace
                execution.call = replace(execution.call, tool=request.call.tool)
        waiting = left
    return matched


def _tool_of(report: _Report) -> object:
    return report.call.tool.rpartition(".")[2].rpartition("__")[2].casefold()


def _may_have_asked(tree: Tree, request: _Report, execution: _Report) -> bool:
    """A call that a tool made by itself answers no request of the model that called that tool."""
    within = tree.within_tool
    return (request.span.span_id in within) == (execution.span.span_id in within)


def _nearest(requests: list[_Report], execution: _Report) -> _Report:
    """Pick from the last turn before an execution, and of its requests one with its arguments."""
    best, args = requests[0], execution.call.args
    for each in requests:
        if each.turn > execution.turn:
            break
        if each.turn > best.turn or (each.call.args == args and best.call.args != args):
            best = each
    return best


def _add_failures_told(
    tree: Tree, requests: list[_Report], matched: dict[_Report, _Report]
) -> None:
    """Fail the calls whose results, in the input of a later turn, say that they failed."""
    for span in tree.models:
        for index, told in enumerate(span.calls):
            if told.tool != UNNAMED or told.outcome != "error":
                continue
            call_id = span.call_ids[index]
            earlier = (each for each in reversed(requests) if order(each.span) < order(span))
            if request := next((each for each in earlier if each.id == call_id), None):
                matched.get(request, request).fail(told.error_class, told.error_message)


def _add_refusal(tree: Tree, request: _Report) -> None:
    """Fail a call that never ran, if the step that asked for it ended in an error that names it."""
    step = tree.parent.get(request.span.span_id)
    if step and step.outcome == "error" and f"'{request.call.tool}'" in (step.error_message or ""):
        request.fail(step.error_class, step.error_message)


def _is_same_tool(one: str, other: str) -> bool:
    """A client may put its server's name before a tool's."""
    shorter, longer = sorted((one, other), key=len)
    return longer.endswith(shorter) and longer.removesuffix(shorter)[-1:] in _SEPARATORS


def _args_differ(one: ToolCall, other: ToolCall) -> bool:
    """Whether both are whole objects, and differ. Layers log other arguments in unlike forms."""
    both = one.args, other.args
    return one.args != other.args and all(type(each) is dict and is_whole(each) for each in both)


def _duration(span: Span) -> float | None:
    if span.start is None or span.end is None or span.end < span.start:
        return None
    return min(round((span.end - span.start) / 1e6, 3), MAX_COUNT)
