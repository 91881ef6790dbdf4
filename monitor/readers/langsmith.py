"""LangSmith runs, which are spans: listed, nested, or as the SDK posts and patches them."""

from collections.abc import Iterator
from datetime import UTC
from typing import Any

from msgspec.structs import replace

from monitor.errors import InputError
from monitor.model.records import Rejected, TokenUsage
from monitor.model.spans import UNNAMED, Kind, Rank, Span
from monitor.readers import messages, naming
from monitor.readers.coerce import (
    Fields,
    fields,
    first,
    identifier,
    items,
    name,
    parsed,
    text,
    word,
)
from monitor.readers.context import Context, Documents, emitter
from monitor.readers.messages import Prompt
from monitor.readers.naming import claim
from monitor.readers.nesting import rows
from monitor.readers.outcomes import Ending
from monitor.readers.usage import usage

ROOTS_ONLY = (
    "this LangSmith export has only root runs, so its runs have no trace to compare; "
    "export the child runs too"
)
_LISTS = ("runs", "items", "data", "post", "patch", "child_runs")
_KINDS: dict[str, Kind] = {"llm": "model", "tool": "tool"}
_OPEN_RUNS = 100_000


def recognises(row: Fields) -> bool:
    return any("run_type" in each or "dotted_order" in each for _, each, _ in rows(row, _LISTS))


def read(found: Documents, context: Context) -> Iterator[Span | Rejected]:
    reader = _Reader(context)
    yield from context.each_row(found, _LISTS, reader.span)
    if reader.shapes == {"root"}:
        context.note(ROOTS_ONLY)


class _Reader:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.shapes: set[str] = set()
        # The trace and kind of recent runs, which their patches and children may leave out.
        self.recent: dict[str | None, tuple[str, Kind | None]] = {}

    def span(self, original: Fields, row: Fields, around: Fields) -> Span | None:
        span_id = identifier(first(row, "id", "run_id"))
        if span_id and not row.keys().isdisjoint(("run_type", "trace_id", "end_time")):
            nested_in = first(around, "id", "run_id") if "run_type" in around else None
            ancestors = [nested_in, *items(row.get("parent_run_ids"))]
            parent = row.get("parent_run_id", ancestors[-1])
            return self._span(span_id, identifier(parent), original, row)
        if row.keys().isdisjoint(_LISTS):
            raise InputError("not a LangSmith run: it needs id and run_type")
        return None

    def _trace_and_kind(
        self, span_id: str, parent_id: str | None, row: Fields
    ) -> tuple[str, Kind | None]:
        trace_id, kind = self.recent.get(span_id) or (None, None)
        trace_id = (
            identifier(row.get("trace_id"))
            or identifier(word(row.get("dotted_order")).partition(".")[0].partition("z")[2])
            or trace_id
            or self.recent.get(parent_id, (parent_id or span_id,))[0]
        )
        if "run_type" in row:
            kind = _KINDS.get(word(row["run_type"]), "step")
            self.shapes.add("root" if parent_id is None and kind == "step" else "other")
        if len(self.recent) >= _OPEN_RUNS:
            self.recent = dict(list(self.recent.items())[_OPEN_RUNS // 2 :])
        self.recent[span_id] = trace_id, kind
        return trace_id, kind

    def _span(self, span_id: str, parent_id: str | None, original: Fields, row: Fields) -> Span:
        context = self.context
        trace_id, kind = self._trace_and_kind(span_id, parent_id, row)
        is_root = parent_id is None and ("run_type" in row or span_id == trace_id)
        extra = fields(row.get("extra"))
        stated = parsed(extra.get("metadata") or row.get("metadata"))
        metadata = fields(stated)
        given = row.get("inputs") if is_root or kind == "model" else None
        prompt = messages.prompt_in(given, with_system=context.wants_system_prompt)
        said = _content(kind, row, prompt, context)
        if is_root and kind not in ("model", "tool"):
            said |= {"task": prompt.task, "output": messages.answer_in(row.get("outputs"))}
        everything = {"metadata": stated} | (stated if type(stated) is dict else {}) | original
        hint = claim(row.get("name"), Rank.HINT) if is_root else None
        is_helper = naming.is_helper(metadata.get("lc_hub_repo") or row.get("name"))
        return Span(
            trace_id,
            span_id,
            parent_id,
            kind,
            end=context.time(row.get("end_time"), UTC),
            agent=context.agent(everything, naming.agent_in(metadata), hint),
            version=context.version(everything, naming.version_in(metadata), system=prompt.system),
            session_id=name(
                first(metadata, "thread_id", "session_id", "conversation_id")
                or row.get("thread_id")
            ),
            model=name(metadata.get("ls_model_name")) if kind == "model" else None,
            usage=_usage(row) if kind != "tool" else None,
            environment=naming.environment_in(metadata),
            emitter=emitter(row.get("name")),
            is_helper=is_helper and not is_root,
            **context.placed(everything, context.time(row.get("start_time"), UTC)),
            **said,
        )


def _content(kind: Kind | None, row: Fields, prompt: Prompt, context: Context) -> dict[str, Any]:
    """Read a run as what it is. A patch of a run that has not been seen is read as either."""
    ending, extra = _ending(row), fields(row.get("extra"))
    said = {} if kind == "tool" else ending.span_fields()
    if kind in ("model", None):
        offered = fields(extra.get("invocation_params")).get("tools")
        said |= context.model_span(prompt, messages.reply_in(row.get("outputs")), offered)
    if kind in ("tool", None):
        tool = (kind and name(row.get("name"))) or UNNAMED
        args = _unwrapped(parsed(row.get("inputs")), "input")
        output = _unwrapped(parsed(row.get("outputs")) or None, "output")
        own = context.tool_span(tool, extra.get("tool_call_id"), args, output, ending)
        said |= {key: own[key] + said.get(key, ()) for key in own}
    return said


def _ending(row: Fields) -> Ending:
    error, status = text(row.get("error") or None), word(row.get("status"))
    if status == "interrupted":
        return Ending()
    if error or status == "error":
        return Ending("error", None, error)
    return Ending("success" if status == "success" else "unknown")


def _unwrapped(value: Any, key: str) -> Any:
    """Take off the object that LangSmith wraps around any other value."""
    return value[key] if type(value) is dict and value.keys() == {key} else value


def _usage(row: Fields) -> TokenUsage | None:
    """The run's own counts stand. Older runs state their cache only in the reply."""
    replied = _usage_in_reply(row)
    own = usage(row) if row.get("prompt_tokens") or row.get("completion_tokens") else None
    if own and replied and not (own.cache_read_tokens or own.cache_creation_tokens):
        return replace(replied, input_tokens=own.input_tokens, output_tokens=own.output_tokens)
    return own or replied


def _usage_in_reply(row: Fields) -> TokenUsage | None:
    outputs = fields(row.get("outputs"))
    generation = [each for choices in items(outputs.get("generations")) for each in items(choices)]
    reply = fields(fields(generation[0]).get("message")) if generation else {}
    return usage(
        first(outputs, "usage_metadata", "usage")
        or (fields(reply.get("kwargs")) or reply).get("usage_metadata")
        or fields(outputs.get("llm_output")).get("token_usage")
    )
