"""Corrects the spans that the first version of the readers stored, as far as they allow it."""

from collections.abc import Sequence
from itertools import pairwise

from msgspec.structs import replace

from monitor.intake.span_calls import calls_of
from monitor.intake.span_tree import TOOLS, Tree
from monitor.model.records import ToolCall
from monitor.model.spans import Rank, Span
from monitor.privacy.redact import is_whole
from monitor.readers import naming, outcomes
from monitor.readers.context import OUTPUT_TOOL
from monitor.readers.span_kinds import MERGED_TOOLS


def corrected(spans: Sequence[Span], *, has_all_results: bool) -> list[Span]:
    """Apply today's rules to one trace. If nothing that they need was lost, mark it as read now.

    `has_all_results` is false if results were not stored, or if a pattern is to judge them.
    """
    spans = [_corrected(span) for span in spans]
    is_complete = has_all_results and not _may_have_lost_counts(Tree(spans))
    return [replace(span, emitter=0) for span in spans] if is_complete else spans


def _corrected(span: Span) -> Span:
    if span.agent and span.agent.rank in (Rank.GUESS, Rank.LOGGED):
        span = replace(span, agent=None) if naming.is_instance_id(span.agent.name) else span
    if span.outcome == "error" and outcomes.is_control_flow(span.error_class, span.error_message):
        span = replace(span, outcome="unknown", error_class=None, error_message=None)
    no_call = MERGED_TOOLS if span.kind == "tool" else OUTPUT_TOOL
    if span.calls and all(call.tool.startswith(no_call) for call in span.calls):
        return replace(
            span, kind="model" if span.kind == "model" else "plain", calls=(), call_ids=()
        )
    return replace(span, calls=tuple(map(_corrected_call, span.calls)))


def _corrected_call(call: ToolCall) -> ToolCall:
    if call.outcome == "error" and outcomes.is_control_flow(call.error_class, call.error_message):
        return replace(call, outcome="unknown", error_class=None, error_message=None)
    if call.outcome != "error" and outcomes.reports_failure(call.result_summary or ""):
        return replace(call, outcome="error", error_message=call.result_summary)
    return call


def _may_have_lost_counts(tree: Tree) -> bool:
    """Whether the trace has a place where something that now counts was not kept."""
    work = [span for span in tree.spans if span.kind in ("model", *TOOLS)]
    inner = tree.within_tool | tree.above(work, across_tools=True)
    models = {span.span_id for span in tree.models}
    results = (call.result_summary or "" for span in work for call in span.calls)
    return (
        any(span.kind == "step" for span in tree.spans)  # a platform's tokens and statuses
        or any(
            s.kind == "plain" and s.parent_id and s.span_id in inner for s in tree.spans
        )  # errors
        or any((a.end or 0) > (b.start or 0) for a, b in pairwise(tree.turns))  # who reported them
        or any(span_id in models for span_id, _ in calls_of(tree))  # how such a call ended
        or any(result.startswith(("{", "[")) and not is_whole(result) for result in results)
    )
