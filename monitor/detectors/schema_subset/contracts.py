"""Checks what an agent sends or expects against what a tool declares."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from monitor.detectors.schema_subset.inclusion import is_schema_subset
from monitor.detectors.schema_subset.values import excerpt
from monitor.detectors.schema_subset.verdicts import SchemaViolation
from monitor.errors import DriftlineError
from monitor.model.records import ToolDefinition

_SIDES = {"action": ("inputSchema", "input_schema"), "stream": ("outputSchema", "output_schema")}
_POLICIES = ("reject", "warn", "off")


class SchemaMismatchError(DriftlineError):
    """A contract does not fit its tool."""

    code = "schema_mismatch_error"
    exit_code = 1

    def __init__(self, violations: Sequence[SchemaViolation]) -> None:
        self.violations = tuple(violations)
        super().__init__(self.violations)

    def __str__(self) -> str:
        listed = [
            f"{one.reason} at {excerpt(one.path) if one.path else 'the root'} ({one.message})"
            for one in self.violations[:3]
        ]
        if rest := self.violations[3:]:
            listed.append(f"and {len(rest)} more")
        return f"the contract does not fit the tool: {'; '.join(listed)}. Change either schema."


def check_contract(
    kind: Literal["action", "stream"],
    schema: Mapping[str, Any],
    tool_schema: Mapping[str, Any] | ToolDefinition,
    policy: Literal["reject", "warn", "off"] = "reject",
) -> tuple[SchemaViolation, ...]:
    """An action's schema must be a subset of the tool's input, a stream's of its output.

    `tool_schema` is the tool's definition, or the one schema of it that applies. A definition
    without that schema sets no limit. `reject` raises `SchemaMismatchError`, `warn` returns the
    violations, and `off` checks nothing.
    """
    if kind not in _SIDES:
        raise ValueError(f"kind must be 'action' or 'stream', not {kind!r}")
    if policy not in _POLICIES:
        raise ValueError(f"policy must be 'reject', 'warn' or 'off', not {policy!r}")
    if policy == "off":
        return ()
    violations = is_schema_subset(_declared(kind, tool_schema), schema).violations
    if violations and policy == "reject":
        raise SchemaMismatchError(violations)
    return violations


def _declared(kind: str, tool: Any) -> Any:
    if isinstance(tool, ToolDefinition):
        schemas = [tool.input_schema if kind == "action" else tool.output_schema]
    elif isinstance(tool, Mapping) and any(key in tool for keys in _SIDES.values() for key in keys):
        schemas = [tool.get(key) for key in _SIDES[kind]]
    else:
        return tool
    return next((schema for schema in schemas if schema is not None), {})
