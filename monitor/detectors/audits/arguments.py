"""Validates logged arguments against the schema that their tool had at the time."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

import msgspec

from monitor.detectors.audits.entries import LISTING_DELAY
from monitor.detectors.audits.tool_changes import State, Toolsets, parameters_of
from monitor.detectors.schema_subset import ArgumentValidator
from monitor.detectors.tool_names import unprefixed
from monitor.model.findings import Checked, Kind, Offered, Seen, Sighting
from monitor.model.records import Experiment, ToolCall, ToolDefinition
from monitor.privacy.redact import is_whole
from monitor.text.hashing import digest_of


class Schemas:
    """Which input schemas a tool had when, given the listings of a span of time.

    There may be several, as two servers can offer one name. Arguments that fit any are valid.
    """

    def __init__(
        self, listings: Iterable[Offered], toolsets: Toolsets, histories: Iterable[State] = ()
    ) -> None:
        self._dropped: dict[str, dict[str, datetime]] = {}  # by tool and parameter
        for name, tool in (pair for each in histories for pair in each.tools.items()):
            self._dropped.setdefault(name, {}).update(tool.dropped)
        self._toolsets = toolsets
        self._servers: dict[str, list[Offered]] = {}
        self._validators: dict[tuple[str, str], tuple[str, ArgumentValidator]] = {}
        for listing in sorted(listings, key=lambda each: each.ts):
            own = self._servers.setdefault(listing.server, [])
            if not own or own[-1].toolset != listing.toolset:
                own.append(listing)

    def __bool__(self) -> bool:
        return bool(self._servers)

    def has_listing(self, at: datetime) -> bool:
        return any(listings[0].ts <= at + LISTING_DELAY for listings in self._servers.values())

    def check(self, call: ToolCall, at: datetime) -> Checked:
        validators = self._in_force(call.tool, at)
        arguments = _as_object(call.args) if validators and is_whole(call.args) else None
        rejections = []
        for schema, validator in validators.items() if arguments is not None else ():
            if not (faults := validator.check(arguments)):
                return Checked() if faults is None else Checked(schema)
            rejections.append(Checked(schema, {fault.path: fault.message for fault in faults}))
        return min(rejections, key=lambda each: len(each.faults), default=Checked())

    def recheck(self, tool: str, at: datetime, checked: Checked) -> Checked:
        """A verdict from ingest holds unless a later listing shows that it had the wrong schema."""
        return checked if checked.schema in self._in_force(tool, at) else Checked()

    def removed_parameters(self, call: ToolCall, at: datetime) -> list[str]:
        """Name the call's arguments that its tool used to take, and does not at that time."""
        dropped = self._dropped.get(call.tool) or self._dropped.get(unprefixed(call.tool))
        if not dropped:
            return []
        passed = _as_object(call.args) or (call.shape and call.shape.names) or ()
        taken = [parameters_of(definition) for _, definition in self._definitions(call.tool, at)]
        return [
            name
            for name, since in dropped.items()
            if name in passed
            and since <= at
            and taken
            and all(each is not None and name not in each for each in taken)
        ]

    def _in_force(self, tool: str, at: datetime) -> dict[str, ArgumentValidator]:
        found: dict[str, ArgumentValidator] = {}
        for toolset, definition in self._definitions(tool, at):
            if (key := (toolset, definition.name)) not in self._validators:
                schema = definition.input_schema
                self._validators[key] = digest_of(schema), ArgumentValidator(schema)
            found.update([self._validators[key]])
        return found

    def _definitions(self, tool: str, at: datetime) -> Iterator[tuple[str, ToolDefinition]]:
        """Yield those that apply and have an input schema, each with the digest of its toolset."""
        for server, listings in sorted(self._servers.items()):
            first, end = (
                bisect_right(listings, time, key=lambda each: each.ts)
                for time in (at, at + LISTING_DELAY)
            )
            for listing in listings[max(0, first - 1) : end]:
                offered = self._toolsets(listing.toolset)
                name = tool if tool in offered else unprefixed(tool, server)
                if name in offered and offered[name].input_schema is not None:
                    yield listing.toolset, offered[name]


def _as_object(arguments: Any) -> dict[str, Any] | None:
    """Other forms, such as a bare string or a repr, say more of the logger than of the call."""
    if isinstance(arguments, str):
        try:
            arguments = msgspec.json.decode(arguments)
        except (ValueError, RecursionError):
            return None
    return arguments if isinstance(arguments, dict) else None


def validate(
    run: Experiment, at_ingest: Mapping[int, Checked], schemas: Schemas
) -> tuple[list[Sighting], Seen]:
    sightings, checked, skipped = [], 0, 0
    for position, call in enumerate(run.trajectory.tool_calls if run.trajectory else ()):
        if position in at_ingest:
            verdict = schemas.recheck(call.tool, run.started_at, at_ingest[position])
        elif call.args is not None:
            verdict = schemas.check(call, run.started_at)
        else:
            continue
        checked, skipped = checked + bool(verdict.schema), skipped + (not verdict.schema)
        faults: dict[str, tuple[Kind, str]] = dict.fromkeys(
            schemas.removed_parameters(call, run.started_at),
            ("parameter-removed", "is not a parameter any more"),
        )
        faults |= {path: ("invalid-arguments", text) for path, text in verdict.faults.items()}
        for path, (kind, message) in faults.items():
            sightings.append(
                Sighting(
                    kind=kind,
                    subject=f"{call.tool}.{path}" if path else call.tool,
                    at=run.started_at,
                    detail=message,
                    session_id=run.session_id or "",
                    run_id=run.id,
                )
            )
    return sightings, Seen(checked, skipped)
