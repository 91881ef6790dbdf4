"""Finds the hits in a tool's result, through whatever it was encoded and wrapped in."""

import ast
import re
import warnings
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from monitor.detectors.audits.prose import says_nothing_found
from monitor.text.encoding import parse_json, well_formed

Found = list[Any] | str | None  # hits; text that is still to be read; nothing that we know
Paths = tuple[str, ...]
IsHit = Callable[[dict[str, Any]], bool]

_MAX_DEPTH = 8
_MAX_REPR = 200_000  # characters: a syntax tree is about a hundred times the size of its text
_ENVELOPES = (
    *("structuredContent", "result", "output", "data", "response"),
    *("artifact", "content", "text", "value", "message"),
)
_COUNTS = ("count", "total", "total_results", "found", "searchInformation.totalResults")
_STRUCTURE = re.compile(r"""[\[{("']|[A-Z]\w{0,60}\(""")
_CAPTION = re.compile(r"""[^\n\[{]{1,200}:\s*(?=\[\s*[\]{"']|\{\s*["'])""")
_FENCE = re.compile(r"```\w*\n(.*)```", re.DOTALL)


def decoded(value: Any) -> Any:
    """What a text of JSON or a Python repr stands for. Anything else stays as it is."""
    for _ in range(_MAX_DEPTH):
        if not isinstance(value, str) or not _STRUCTURE.match(text := value.strip()):
            break
        try:
            value = parse_json(text)
        except (ValueError, RecursionError):
            if (literal := _from_repr(text)) is None:
                break
            value = literal
    return value


def _from_repr(text: str) -> Any:
    if len(text) > _MAX_REPR:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return _literal(ast.parse(text, mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _literal(node: ast.expr | None) -> Any:
    """Unlike `ast.literal_eval`, this reads `Document(id=…)` and passes over `datetime(…)`."""
    match node:
        case ast.Constant(value=str() | int() | float() as value):
            return well_formed(value) if isinstance(value, str) else value
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_literal(item) for item in items]
        case ast.Dict(keys=keys, values=values):
            return {str(_literal(k)): _literal(v) for k, v in zip(keys, values, strict=True)}
        case ast.Call(keywords=[_, *_] as fields):
            return {str(field.arg): _literal(field.value) for field in fields}
        case ast.Call(func=ast.Name(id="UUID"), args=[text]):
            return _literal(text)
    return None


def values_at(value: Any, paths: Paths) -> Iterator[Any]:
    """What stands at each dotted path that is present. A number in a path indexes a list."""
    routes = _split(paths)
    if isinstance(value, dict):
        routes = [steps for steps in routes if steps[0] in value]
    for steps in routes:
        found = value
        for step in steps:
            match decoded(found):
                case dict() as fields:
                    found = fields.get(step)
                case list() as items if step.isdecimal() and int(step) < len(items):
                    found = items[int(step)]
                case _:
                    found = None
        if found is not None:
            yield found


@lru_cache(maxsize=256)
def _split(paths: Paths) -> list[list[str]]:
    return [path.split(".") for path in paths]


def hits_in(value: Any, paths: Paths, is_hit: IsHit, depth: int = 0) -> Found:
    if depth > _MAX_DEPTH:
        return None
    match decoded(value):
        case str() as text:
            inner = decoded(_without_caption(text.strip()))
            return text if isinstance(inner, str) else hits_in(inner, paths, is_hit, depth + 1)
        case [_, *_] as blocks if all(map(_is_text_block, blocks)):
            return _hits_in_blocks([block["text"] for block in blocks], paths, is_hit, depth + 1)
        case list() as hits:
            return hits
        case dict() as fields if not _reports_failure(fields):
            return _hits_in_fields(fields, paths, is_hit, depth + 1)
    return None


def _without_caption(text: str) -> str:
    if fenced := _FENCE.fullmatch(text):
        return fenced[1]
    return text[caption.end() :] if (caption := _CAPTION.match(text)) else ""


def _is_text_block(block: Any) -> bool:
    return (
        isinstance(block, dict)
        and block.get("type") in ("text", "input_text", "output_text")
        and isinstance(block.get("text"), str)
        and "url" not in block
    )


def _reports_failure(fields: dict[str, Any]) -> bool:
    return (
        any(fields.get(key) for key in ("error", "isError", "is_error"))
        or fields.get("success") is False
        or fields.get("status") in ("error", "failed", "Failed")
    )


def _hits_in_blocks(texts: list[str], paths: Paths, is_hit: IsHit, depth: int) -> Found:
    """A server may send one block for all the hits or one for each, and prose beside them."""
    parts = [hits_in(text, paths, is_hit, depth) for text in texts]
    if lists := [part for part in parts if isinstance(part, list)]:
        return [hit for hits in lists for hit in hits]
    return None if None in parts else "\n\n".join(map(str, parts))


def _hits_in_fields(fields: dict[str, Any], paths: Paths, is_hit: IsHit, depth: int) -> Found:
    named = [hits_in(each, paths, is_hit, depth) for each in values_at(fields, paths)]
    if hits := next(filter(None, named), None):
        return hits
    if [] in named:
        return []
    wrapped = {
        key: hits_in(fields[key], paths, is_hit, depth)
        for key in _ENVELOPES
        if key in fields and key not in paths  # each part is read once
    }
    message = wrapped.get("message")
    if isinstance(message, str):  # "Search completed" is a status, not a memory
        wrapped["message"] = [] if says_nothing_found(message) else None
    if lists := [each for each in wrapped.values() if isinstance(each, list)]:
        return max(lists, key=bool)
    if is_hit(fields) and "tool_call_id" not in fields:
        return [fields]
    counted_none = any(count in (0, "0") for count in values_at(fields, _COUNTS))
    if counted_none or all(each is None for each in fields.values()):
        return []
    return next(filter(None, wrapped.values()), None)
