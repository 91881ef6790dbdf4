"""Follows the tools that one server offers, and notices changes that break their callers."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from msgspec import field
from msgspec.structs import replace

from monitor.detectors.audits.fields import describe, field_of
from monitor.detectors.schema_subset import is_schema_subset, schema_problem
from monitor.model.findings import Kind, Offered, Sighting
from monitor.model.records import ToolDefinition, Value

# The definitions that a digest stands for, by name.
Toolsets = Callable[[str], Mapping[str, ToolDefinition]]

# A tool that has gone and come back this often is offered only to some runs.
_OPTIONAL_AFTER = 2
_MAX_UNNAMED = 32
_OTHER_PLACES = {"$ref", "allOf", "anyOf", "oneOf", "if", "dependentSchemas", "patternProperties"}


class Fault(Value, frozen=True):
    """A cause that is not gone yet."""

    kind: Kind
    subject: str
    before: str  # the toolset with the definition that it broke with


class Tool(Value, frozen=True):
    toolset: str  # has its newest definition
    changed_at: datetime
    offered: bool = True
    returns: int = 0
    faults: tuple[Fault, ...] = ()
    sound: str | None = None  # has its last well-formed definition, if that is not the newest
    dropped: dict[str, datetime] = field(default_factory=dict)  # when each parameter first left


class State(Value, frozen=True):
    newest: str
    tools: dict[str, Tool]
    # Listings that name no server may be of several. The tools of each, the last listed last.
    unnamed: tuple[dict[str, Tool], ...] = ()


def replay(
    facts: Iterable[Offered], state: State | None, toolsets: Toolsets
) -> tuple[list[Sighting], State]:
    newest = state.newest if state else ""
    servers = [dict(each) for each in state.unnamed or (state.tools,)] if state else []
    sightings: list[Sighting] = []
    for fact in facts:
        if fact.toolset == newest:
            continue
        newest, offered = fact.toolset, toolsets(fact.toolset)
        lists = [[name for name in each if each[name].offered] or each.keys() for each in servers]
        index = _server_of(fact, offered, lists)
        tools = {} if index is None else servers.pop(index)
        servers = [*servers[1 - _MAX_UNNAMED :], tools]
        for name in offered:
            found, tools[name] = _offered(name, tools.get(name), fact, toolsets)
            sightings += found
        for name, tool in tools.items():
            if tool.offered and name not in offered and not fact.partial:
                found, tools[name] = _gone(name, tool, fact)
                sightings += found
    return sightings, State(newest, _together(servers), tuple(servers) if servers[1:] else ())


def _server_of(
    fact: Offered, offered: Collection[str], lists: Sequence[Collection[str]]
) -> int | None:
    """Find the earlier list that a listing follows.

    If it names no server, the two must share most of the tools of the shorter one.
    """
    if fact.server or not offered:
        return len(lists) - 1 if lists else None
    alike = [
        (shared, index)
        for index, names in enumerate(lists)
        if 2 * (shared := sum(name in offered for name in names)) > min(len(names), len(offered))
    ]
    return max(alike)[1] if alike else None


def _together(servers: Iterable[Mapping[str, Tool]]) -> dict[str, Tool]:
    """A name that several have stands for the last that offers it, with the faults of all."""
    tools: dict[str, Tool] = {}
    for server in servers:
        for name, tool in server.items():
            other = tools.get(name, tool)
            faults = tuple(dict.fromkeys((*other.faults, *tool.faults)))
            tools[name] = replace(tool if tool.offered else other, faults=faults)
    return tools


def _gone(name: str, tool: Tool, fact: Offered) -> tuple[list[Sighting], Tool]:
    tool = replace(tool, offered=False, changed_at=fact.ts)
    if tool.returns >= _OPTIONAL_AFTER:
        return [], tool
    sighting = Sighting(kind="tool-removed", subject=name, at=fact.ts, detail="")
    return [sighting], replace(
        tool, faults=(*tool.faults, Fault("tool-removed", name, tool.toolset))
    )


def _offered(
    name: str, tool: Tool | None, fact: Offered, toolsets: Toolsets
) -> tuple[list[Sighting], Tool]:
    new = toolsets(fact.toolset)[name]
    if tool is None:
        found = list(_malformed(new, fact.ts))
        faults = tuple(Fault(each.kind, each.subject, fact.toolset) for each in found)
        return found, Tool(fact.toolset, fact.ts, faults=faults)
    if not tool.offered:
        faults = tuple(fault for fault in tool.faults if fault.kind != "tool-removed")
        tool = replace(
            tool, offered=True, changed_at=fact.ts, returns=tool.returns + 1, faults=faults
        )
    old = toolsets(tool.toolset)[name]
    if new == old or new.input_schema is new.output_schema is None:  # content is often not logged
        return [], tool

    sound = tool.sound or tool.toolset
    breaks = [fault for fault in tool.faults if fault.kind != "malformed-schema"]
    if found := list(_malformed(new, fact.ts)):  # it mends nothing, and hides what it breaks
        faults = (*breaks, *(Fault(each.kind, each.subject, sound) for each in found))
        return found, replace(
            tool, toolset=fact.toolset, changed_at=fact.ts, faults=faults, sound=sound
        )

    earlier = {fault.before: toolsets(fault.before)[name] for fault in breaks}
    still = {
        Fault(each.kind, each.subject, before)
        for before, definition in earlier.items()
        for each in _breaks(definition, new, fact.ts)
    }
    if new not in earlier.values():  # going back mends a break, and is not a new one
        found = list(_breaks(toolsets(sound)[name], new, fact.ts))
    faults = (
        *(fault for fault in breaks if fault in still),
        *(Fault(each.kind, each.subject, sound) for each in found),
    )
    had, has = parameters_of(toolsets(sound)[name]), parameters_of(new)
    left = dict.fromkeys(sorted(had - has), fact.ts) if had and has is not None else {}
    dropped = left | tool.dropped
    return found, Tool(fact.toolset, fact.ts, returns=tool.returns, faults=faults, dropped=dropped)


def parameters_of(tool: ToolDefinition) -> set[str] | None:
    """Name a tool's parameters, if its schema lists them all in one place."""
    schema = tool.input_schema
    if not isinstance(schema, dict) or schema.keys() & _OTHER_PLACES:
        return None
    return set(listed) if isinstance(listed := schema.get("properties"), dict) else None


def _malformed(tool: ToolDefinition, at: datetime) -> Iterator[Sighting]:
    for side, schema in (("input", tool.input_schema), ("output", tool.output_schema)):
        if schema is not None and (problem := schema_problem(schema)):
            detail = f"its {side} schema: {problem}"
            yield Sighting(kind="malformed-schema", subject=tool.name, at=at, detail=detail)


def _breaks(old: ToolDefinition, new: ToolDefinition, at: datetime) -> Iterator[Sighting]:
    sides: tuple[tuple[Kind, Any, Any, str, str], ...] = (
        ("input-narrowed", new.input_schema, old.input_schema, "the old input", "the new input"),
        (
            "output-changed",
            old.output_schema,
            new.output_schema,
            "the new output",
            "the old output",
        ),
    )
    for kind, superset, subset, *names in sides:
        if not (is_usable(superset) and is_usable(subset)):
            continue
        violations = is_schema_subset(superset, subset).violations
        for subject, violation in {field_of(new.name, each): each for each in violations}.items():
            yield Sighting(
                kind=kind,
                subject=subject,
                at=at,
                detail=describe(violation, *names),
                alerts=violation.reason != "unsupported",
            )


def is_usable(schema: object) -> bool:
    return isinstance(schema, dict) and schema_problem(schema) is None


def changed_tools(
    listings: Iterable[Offered], toolsets: Toolsets
) -> dict[str, tuple[str, datetime]]:
    """Find the tools that went or changed their schemas: which of the two, and when first."""
    changes: dict[str, tuple[str, datetime]] = {}
    newest: dict[str, list[str]] = {}
    for fact in listings:
        known, now = newest.get(fact.server, []), toolsets(fact.toolset)
        index = _server_of(fact, now, [toolsets(each) for each in known])
        before = fact.toolset if index is None else known.pop(index)
        newest[fact.server] = [*known[1 - _MAX_UNNAMED :], fact.toolset]
        if before == fact.toolset:
            continue
        for name, old in toolsets(before).items():
            if name not in now and not fact.partial:
                changes.setdefault(name, ("was removed", fact.ts))
            elif name in now and now[name] != old:
                changes.setdefault(name, ("changed its schema", fact.ts))
    return changes
