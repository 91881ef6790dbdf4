"""Claude Code transcripts and `stream-json`.

A session is a trace, so the files of its sub-agents join it wherever they are read.
"""

from collections.abc import Iterator
from functools import partial

from monitor.errors import InputError
from monitor.model.records import Rejected
from monitor.model.spans import UNNAMED, Rank, Span, is_random, total_usage
from monitor.readers import messages, outcomes
from monitor.readers.coerce import Fields, fields, flag, identifier, name, stable_hash, text, word
from monitor.readers.context import Context, Documents
from monitor.readers.documents import Document
from monitor.readers.naming import claim
from monitor.readers.outcomes import Ending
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
    reader = _Reader(context)
    yield from context.each(found, reader.spans)
    yield from reader.lineages()


class _Reader:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.session: str | None = None
        self.clock = 0
        self.is_opening = True
        self.openings: set[tuple[str, str]] = set()  # sessions, each with a reply that opens it
        self.clocks: dict[str, int] = {}  # the last time of each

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
            self.session, self.clock, self.is_opening = session, 0, True
        if time := context.time(row.get("timestamp")):
            time = self.clock = max(time, self.clock)  # the file's order counts
            self.clocks[session] = time
        self.is_opening |= bool(flag(row.get("is_compact_summary")))
        span = partial(
            Span,
            session,
            emitter=0,
            agent=context.agent(document.value, _AGENT),
            version=context.version(document.value),
            **context.placed(document.value, time),
        )
        line_id = identifier(row.get("uuid")) or stable_hash(document.value)
        if kind == "result":
            yield _total(row, partial(span, line_id))
        else:
            yield from self._message(row, line_id, time, span)

    def lineages(self) -> Iterator[Span]:
        """File each session under its first reply, which a fork of it has too."""
        for session, reply_id in sorted(self.openings):
            time = self.clocks.get(session, self.context.default_time)
            yield Span(f"sessions:{reply_id}", session, kind="session", start=time)

    def _message(
        self, row: Fields, line_id: str, time: int | None, span: "partial[Span]"
    ) -> Iterator[Span]:
        body = fields(row.get("message"))
        said = messages.message(body | {"role": row["type"]})
        assert said is not None
        is_sub_agents = flag(row.get("is_sidechain")) or "parent_tool_use_id" in row
        reply_id = identifier(body.get("id")) or line_id
        if said.role == "model" and body.get("model") == "<synthetic>":
            is_error = flag(row.get("is_api_error_message"))
            ending = Ending("error", name(row.get("error")), said.text) if is_error else Ending()
            yield span(reply_id, kind="step", end=time, **ending.span_fields())
        elif said.role == "model":
            if self.is_opening and self.session and not is_sub_agents and is_random(reply_id):
                self.is_opening = False
                self.openings.add((self.session, reply_id))
            yield span(
                reply_id,
                kind="model",
                end=time,
                model=name(body.get("model")),
                usage=usage(body.get("usage")),
                output=None if is_sub_agents else said.text,
            )
        elif not said.results:
            is_typed = not is_sub_agents and _is_typed(row, said.text)
            yield span(line_id, kind="plain", task=said.text if is_typed else None)
        for index, call in enumerate(said.calls):
            made = self.context.call(call.tool, call.args)
            call_id = call.id or f"{line_id}/{index}"
            yield span(call_id, kind="tool", calls=(made,), call_ids=(call.id,))
        for result in said.results:
            if result.id:
                made = self.context.call(UNNAMED, None, result.text, result.outcome)
                yield span(result.id, start=None, end=time, calls=(made,), call_ids=(result.id,))


def _is_typed(row: Fields, words: str | None) -> bool:
    is_injected = any(flag(row.get(k)) for k in ("is_meta", "is_compact_summary"))
    return bool(words and not is_injected and not words.lstrip().startswith(_NOT_TYPED))


def _total(row: Fields, span: "partial[Span]") -> Span:
    """Read the closing line. Only its `modelUsage` has all output tokens, sub-agents' too."""
    by_model = total_usage(map(usage, fields(row.get("model_usage")).values()))
    outcome = outcomes.of_flag(row.get("is_error"))
    if word(row.get("subtype")).startswith("error"):
        outcome = "error"
    return span(
        kind="total",
        usage=by_model or usage(row.get("usage")),
        outcome=outcome,
        output=text(row.get("result")) if outcome != "error" else None,
        error_class=name(row.get("subtype")) if outcome == "error" else None,
        error_message=text(row.get("result")) if outcome == "error" else None,
    )
