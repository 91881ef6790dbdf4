"""Claude Code transcripts and `stream-json`.

A session is a trace, so the files of its sub-agents join it wherever they are read.
"""

from collections.abc import Iterator
from functools import partial

from monitor.errors import InputError
from monitor.model.records import Rejected
from monitor.model.spans import UNNAMED, Rank, Span, total_usage
from monitor.readers import messages
from monitor.readers.coerce import Fields, fields, flag, identifier, name, stable_hash, text, word
from monitor.readers.context import Context, Documents, claim
from monitor.readers.documents import Document
from monitor.readers.usage import usage

_AGENT = claim("claude-code", Rank.HINT)
_NOT_TYPED = ("<command-", "<local-command-", "<system-reminder>", "[Request interrupted")


def recognises(row: Fields) -> bool:
    kind = word(row.get("type"))
    if kind in ("user", "assistant"):
        return "session_id" in row and type(row.get("message")) is dict
    if kind in ("system", "result"):
        return "session_id" in row and "subtype" in row
    return kind in ("file-history-snapshot", "queue-operation") or "leaf_uuid" in row


def read(found: Documents, context: Context) -> Iterator[Span | Rejected]:
    return context.each(found, _Reader(context).spans)


class _Reader:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.session: str | None = None
        self.clock = 0
        self.has_task = False

    def spans(self, document: Document) -> Iterator[Span]:
        row, context = fields(document.value), self.context
        kind, session = word(row.get("type")), identifier(row.get("session_id"))
        if not kind:
            raise InputError("not a line of a Claude Code session: it has no type")
        if kind not in ("user", "assistant", "result"):
            return
        if session is None:
            raise InputError("a Claude Code message has no sessionId")
        if "forked_from" in row:
            context.note("skipped a line that a fork copied from another session")
            return
        if session != self.session:
            self.session, self.clock, self.has_task = session, 0, False
        if time := context.time(row.get("timestamp")):
            time = self.clock = max(time, self.clock)  # the file's order counts
        span = partial(
            Span,
            session,
            position=next(context.positions),
            chosen_time=context.chosen_time(document.value),
            default_time=None if time else context.default_time,
            agent=context.agent(document.value, _AGENT),
            version=context.version(document.value),
        )
        line_id = identifier(row.get("uuid")) or stable_hash(document.value)
        if kind == "result":
            yield _total(row, partial(span, line_id, start=time))
        else:
            yield from self._message(row, line_id, time, span)

    def _message(
        self, row: Fields, line_id: str, time: int | None, span: "partial[Span]"
    ) -> Iterator[Span]:
        body = fields(row.get("message"))
        said = messages.message(body | {"role": row["type"]})
        assert said is not None
        if said.role == "model":
            is_call = body.get("model") != "<synthetic>"
            yield span(
                identifier(body.get("id")) or line_id,
                kind="model" if is_call else "step",
                start=time,
                end=time,
                model=name(body.get("model")) if is_call else None,
                usage=usage(body.get("usage")) if is_call else None,
            )
        elif not self.has_task and not said.results:
            task = said.text if _is_typed(row, said.text) else None
            self.has_task = task is not None
            yield span(line_id, kind="plain", start=time, task=task)
        for index, call in enumerate(said.calls):
            made = self.context.call(call.tool, call.args)
            call_id = call.id or f"{line_id}/{index}"
            yield span(call_id, kind="tool", start=time, calls=(made,), call_ids=(call.id,))
        for result in said.results:
            if result.id:
                made = self.context.call(UNNAMED, None, result.text, result.outcome)
                yield span(result.id, end=time, calls=(made,), call_ids=(result.id,))


def _is_typed(row: Fields, words: str | None) -> bool:
    is_injected = any(flag(row.get(k)) for k in ("is_meta", "is_compact_summary", "is_sidechain"))
    if not words or is_injected or "parent_tool_use_id" in row:
        return False
    return not words.lstrip().startswith(_NOT_TYPED)


def _total(row: Fields, span: "partial[Span]") -> Span:
    """Read the closing line. Only its `modelUsage` has all output tokens, sub-agents' too."""
    by_model = total_usage(map(usage, fields(row.get("model_usage")).values()))
    outcome = messages.outcome_of_flag(row.get("is_error"))
    if word(row.get("subtype")).startswith("error"):
        outcome = "error"
    return span(
        kind="total",
        usage=by_model or usage(row.get("usage")),
        outcome=outcome,
        error_class=name(row.get("subtype")) if outcome == "error" else None,
        error_message=text(row.get("result")) if outcome == "error" else None,
    )
