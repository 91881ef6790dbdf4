"""The results of MCP's `tools/list`: definitions, and no runs."""

from collections.abc import Iterator
from typing import Any

from monitor.errors import InputError
from monitor.model.records import Rejected, ToolDefinition, Tools
from monitor.model.spans import DEFAULT_AGENT, NO_VERSION, assumptions, from_nanos
from monitor.readers.coerce import Fields, data, fields, items, name, snake
from monitor.readers.context import Context, Documents
from monitor.readers.documents import Document


def recognises(row: Fields) -> bool:
    result = row | fields(row.get("result"))
    listed = items(result.get("tools"))
    is_page = any(map(_is_tool, map(fields, listed))) or (row.keys() == {"tools"} and not listed)
    return is_page or _is_tool(row) or ("jsonrpc" in row and "server_info" in result)


def _is_tool(row: Fields) -> bool:
    return "name" in row and "input_schema" in row


def _has_cursor(page: Fields) -> bool:
    """A cursor is opaque, so even an empty one means that more is to come."""
    result = page.get("result")
    members = page | (result if type(result) is dict else {})
    return any(snake(key) == "next_cursor" and each is not None for key, each in members.items())


def read(found: Documents, context: Context) -> Iterator[Tools | Rejected]:
    reader = _Reader(context)
    yield from context.each(found, reader.take)
    yield from reader.finish()


class _Reader:
    """Pages that follow one another are one list, and so are the tools of one array."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.server: str | None = None
        self.tools: dict[str, ToolDefinition] | None = None
        self.row: Any = None
        self.array: int | None = None
        self.has_next_page = False

    def take(self, document: Document) -> Iterator[Tools]:
        row = fields(document.value)
        result = row | fields(row.get("result"))
        if _is_tool(row):
            if document.array != self.array:
                yield from self.finish()
            self.array = document.array
            self._add(document, [row])
            return
        if not self.has_next_page:
            yield from self.finish()
        stated = fields(result.get("server_info")).get("name") or result.get("server")
        self.server = name(stated) or self.server
        if type(result.get("tools")) in (list, dict):
            self._add(document, items(result["tools"]))
            self.has_next_page = _has_cursor(document.value)
            if not self.has_next_page:
                yield from self.finish()
        elif "jsonrpc" not in row:
            raise InputError("not a tools/list result: it has no tools")

    def _add(self, document: Document, listed: list[Any]) -> None:
        if self.tools is None:
            self.tools, self.row = {}, document.value
        for row in map(fields, listed):
            if tool := name(row.get("name")):
                schemas = data(row.get("input_schema")), data(row.get("output_schema"))
                self.tools[tool] = ToolDefinition(tool, *schemas)
            else:
                self.context.note("skipped a tool that has no name")

    def finish(self) -> Iterator[Tools]:
        if self.tools is None:
            return
        context = self.context
        agent, time = context.agent(self.row), context.chosen_time(self.row)
        for note in assumptions(agent, None, timed=time is not None):
            if not note.startswith(NO_VERSION):
                context.note(note)
        yield Tools(
            agent_name=agent.name if agent else DEFAULT_AGENT,
            ts=from_nanos(time or context.default_time),
            server=self.server,
            tools=tuple(self.tools.values()),
            partial=self.has_next_page,
        )
        self.tools, self.has_next_page = None, False
