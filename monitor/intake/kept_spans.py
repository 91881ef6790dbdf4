"""Turns spans into the form in which they are stored, and back."""

from collections.abc import Collection

from msgspec.structs import replace

from monitor.intake.audit_facts import Listings
from monitor.intake.summary import stored_call
from monitor.model.findings import CallNote
from monitor.model.records import ToolCall, ToolDefinition
from monitor.model.spans import Span, merge
from monitor.model.summarise import answer_shape, request_shape
from monitor.privacy.redact import (
    CUT,
    PrivacyConfig,
    are_harmless,
    is_whole,
    kept_id,
    kept_labels,
    kept_task,
    kept_text,
)
from monitor.privacy.secrets import masked
from monitor.store import Transaction
from monitor.store.audits import events
from monitor.store.runs.traces import KeptSpan
from monitor.text.hashing import digest_of

_NO_NOTES: dict[int, CallNote] = {}  # shared, as notes are replaced and never changed


class SpanKeeper:
    """Cuts and masks spans. Their tool definitions are stored once, under a digest."""

    def __init__(self, tx: Transaction, listings: Listings, privacy: PrivacyConfig) -> None:
        self._listings, self._privacy = listings, privacy
        self._stored_tools = events.toolsets_in(tx)
        self._last_tools: tuple[tuple[ToolDefinition, ...], str | None] = (), None

    def restored(self, kept: KeptSpan) -> Span:
        if kept.toolset is None:
            return kept.span
        return replace(kept.span, tools=tuple(self._stored_tools(kept.toolset).values()))

    def kept(self, spans: Collection[Span]) -> dict[str, KeptSpan]:
        """Keep some spans of one trace, with the shapes of what they lose."""
        kept: dict[str, KeptSpan] = {}
        calls: list[ToolCall] = []
        texts: list[str | None] = []
        for span in spans:
            has_names = span.tools or span.session_id or span.task_type or span.labels or span.url
            kept[span.span_id] = (
                self._with_kept_names(span) if has_names else KeptSpan(span, None, _NO_NOTES)
            )
            calls += span.calls
            texts += span.task, span.output, span.error_message
        if are_harmless(calls, set(texts), self._privacy):
            return kept
        tasks: dict[str | None, str | None] = {}
        return {name: self._cut(each, tasks) for name, each in kept.items()}

    def _with_kept_names(self, span: Span) -> KeptSpan:
        if span.tools and span.tools != self._last_tools[0]:
            self._last_tools = span.tools, (digest := digest_of(span.tools))
            self._listings.toolsets[digest] = span.tools
        named = replace(
            span,
            tools=(),
            session_id=span.session_id and kept_id(span.session_id),
            task_type=span.task_type and kept_id(span.task_type),
            labels=span.labels and kept_labels(span.labels, self._privacy),
            url=span.url and masked(span.url),
        )
        return KeptSpan(named, self._last_tools[1] if span.tools else None, _NO_NOTES)

    def _cut(self, kept: KeptSpan, tasks: dict[str | None, str | None]) -> KeptSpan:
        """`tasks` holds those that are done: every turn repeats its run's."""
        whole, privacy = kept.span, self._privacy
        if whole.task not in tasks:
            tasks[whole.task] = kept_task(whole.task, privacy)
            if whole.task and whole.task != tasks[whole.task]:
                kept = replace(kept, request_shape=request_shape(whole.task))
        # Without content, a mark still shows which span gave the answer.
        output = whole.output and (kept_text(whole.output, privacy) or CUT)
        if whole.output and output != whole.output and is_whole(whole.output):
            kept = replace(kept, output_shape=answer_shape(whole.output))
        span = replace(
            whole,
            calls=tuple([stored_call(call, privacy) for call in whole.calls]),
            task=tasks[whole.task],
            output=output,
            error_message=kept_text(whole.error_message, privacy),
        )
        return replace(kept, span=span)


def completed(new: KeptSpan, old: KeptSpan) -> KeptSpan:
    """Add what was taken from a span while an earlier report of it was whole."""
    is_same_task = new.request_shape is None and new.span.task in (None, old.span.task)
    return KeptSpan(
        new.span,
        new.toolset or old.toolset,
        old.notes | new.notes,
        new.output_shape or old.output_shape,
        old.request_shape if is_same_task else new.request_shape,
    )


def merged(old: KeptSpan, new: KeptSpan) -> KeptSpan:
    return replace(completed(new, old), span=merge(old.span, new.span))
