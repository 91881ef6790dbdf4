"""Finds recalls and searches among a run's tool calls."""

import re
from collections.abc import Sequence
from datetime import datetime
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, Literal

from monitor.config.audits import MemoryConfig, SearchConfig
from monitor.detectors.audits import prose
from monitor.detectors.audits.payloads import Paths, decoded, hits_in, values_at
from monitor.detectors.tokens import digest, words
from monitor.model.records import MAX_NAME_LENGTH, Hit, Recall, Search, ToolCall

_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[-./: ]")
_VARYING = re.compile("score|relevance|similarity|distance|confidence|rank|access|ago", re.I)


class _Unreadable(Exception):
    """Not to be mistaken for an answer without hits."""


@lru_cache(maxsize=4096)
def audit_of(
    tool: str, memory: MemoryConfig, search: SearchConfig
) -> Literal["anchoring", "search"] | None:
    """A pattern may match the name as it is or in snake case, so `WebSearch` is `web_search`."""
    names = {tool.lower(), _WORD_BREAK.sub("_", tool).lower()}

    def matches(patterns: Sequence[str]) -> bool:
        return any(fnmatchcase(name, pattern.lower()) for name in names for pattern in patterns)

    if matches(memory.tools):
        return "anchoring"
    return "search" if matches(search.tools) else None


def event_in(
    call: ToolCall,
    *,
    agent_name: str,
    session_id: str,
    ts: datetime,
    memory: MemoryConfig,
    search: SearchConfig,
) -> Recall | Search | None:
    """`None` if the call is neither, has failed, or cannot be read."""
    audit, result = audit_of(call.tool, memory, search), call.result_summary
    if audit is None or call.outcome == "error" or not result or result.isspace():
        return None
    try:
        if audit == "anchoring":
            return Recall(
                agent_name=agent_name,
                session_id=session_id,
                ts=ts,
                query=_query(call.args, memory.query),
                top_memory_id=_top_memory(result, memory),
            )
        return Search(
            agent_name=agent_name,
            session_id=session_id,
            ts=ts,
            engine=call.tool,
            hits=_search_hits(result, search),
            query=_query(call.args, search.query),
        )
    except (_Unreadable, RecursionError, ValueError):  # ValueError: a number too long to print
        return None


def _query(args: Any, paths: Paths) -> str:
    value = decoded(args)
    query = _text_at(value, paths)
    if not query and not isinstance(value, dict):
        query = _text(args)
    if not query:
        raise _Unreadable
    return query


def _text(value: Any) -> str | None:
    if isinstance(value, list):
        value = " ".join(each for each in value if isinstance(each, str))
    elif type(value) is int:
        value = str(value)
    return value if isinstance(value, str) and value.strip() else None


def _text_at(value: Any, paths: Paths) -> str | None:
    return next(filter(None, map(_text, values_at(value, paths))), None)


def _top_memory(result: str, config: MemoryConfig) -> str | None:
    def is_hit(fields: dict[str, Any]) -> bool:
        # An id beside a list that we do not know is the store's or the request's.
        has_text = _text_at(fields, config.text) is not None
        flat = not any(isinstance(each, list | dict) for each in fields.values())
        return (has_text or flat) and _text_at(fields, config.id) is not None

    found = hits_in(result, config.hits, is_hit)
    if isinstance(found, str):
        return _top_memory_in_prose(found)
    top: Any = found
    while isinstance(top, list):  # also (hit, score) and (hits, count)
        if not top:
            return None
        top = decoded(top[0])
    if isinstance(top, dict):
        if name := _text_at(top, config.id):
            return name if len(name) <= MAX_NAME_LENGTH else _named_by_text(name)
        return _named_by_text(_text_at(top, config.text) or _lasting_text(top))
    if isinstance(top, str):
        return None if prose.says_nothing_found(top) else _named_by_text(top)
    raise _Unreadable


def _top_memory_in_prose(text: str) -> str | None:
    if prose.says_it_failed(text):
        raise _Unreadable
    item = prose.first_item(text)
    if prose.says_nothing_found(text) or prose.says_nothing_found(item):
        return None
    name = prose.id_in(item)
    return name if name and len(name) <= MAX_NAME_LENGTH else _named_by_text(item)


def _lasting_text(value: Any) -> str:
    """All the text of a hit that does not depend on the query."""
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value) if not _VARYING.search(key)]
    if isinstance(value, list):
        return " ".join(map(_lasting_text, value))
    return _text(value) or ""


def _named_by_text(text: str) -> str:
    if not (content := words(prose.without_scores(text))):
        raise _Unreadable
    return f"text:{digest(' '.join(content))}"


def _search_hits(result: str, config: SearchConfig) -> tuple[Hit, ...]:
    found = hits_in(result, config.hits, lambda fields: bool(_text_at(fields, config.url)))
    if found is None:
        raise _Unreadable
    if isinstance(found, list) and len(found) == 1 and isinstance(found[0], str):
        found = found[0]
    if isinstance(found, str):
        hits = prose.linked_hits(found)
        empty = not hits and prose.says_nothing_found(found)
        if (hits or empty) and prose.says_it_failed(found):
            raise _Unreadable
    else:
        hits = [hit for item in found if (hit := _hit(item, config))]
        empty = not found
    if not hits and not empty:
        raise _Unreadable
    return tuple(hits)


def _hit(item: Any, config: SearchConfig) -> Hit | None:
    item = decoded(item)
    if isinstance(item, str):
        linked = prose.linked_hits(item)
        return Hit(linked[0].url, snippet=item) if linked else None
    url, title = _text_at(item, config.url), _text_at(item, config.title)
    snippet = _text_at(item, config.snippet)
    # A name alone is a row of some table, of which we cannot say whether it fits the query.
    return Hit(url, title, snippet) if url or snippet else None
