"""Checks each of an agent's contracts against the newest tools."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from monitor.detectors.audits import tool_changes
from monitor.detectors.audits.fields import describe, field_of
from monitor.detectors.schema_subset import check_contract, schema_problem
from monitor.detectors.tool_names import unprefixed
from monitor.model.findings import Agreed, Kind, Sighting
from monitor.model.records import Contract, ToolDefinition, Value
from monitor.text.wording import quoted


class State(Value, frozen=True):
    contracts: tuple[Contract, ...] = ()  # the newest of each


def replay(facts: Iterable[Agreed], state: State | None) -> tuple[list[Sighting], State]:
    contracts = (*(state.contracts if state else ()), *(fact.contract for fact in facts))
    return [], State(tuple({(c.name, c.tool, c.kind): c for c in contracts}.values()))


def check(
    state: State,
    servers: Sequence[tool_changes.State],
    toolsets: tool_changes.Toolsets,
    *,
    alerts: bool,
) -> Iterator[Sighting]:
    """Until some server has listed its tools, there is nothing to check a contract against."""
    for contract in state.contracts if servers else ():
        known = [
            (name, server.tools[name])
            for server in servers
            for name in dict.fromkeys((contract.tool, unprefixed(contract.tool)))
            if name in server.tools
        ]
        at = max((contract.ts, *(tool.changed_at for _, tool in known)))
        offered = [toolsets(tool.toolset)[name] for name, tool in known if tool.offered]
        # Two servers may offer one name. The contract is about the one that it fits best.
        verdicts = [list(_check(contract, tool, at, alerts)) for tool in offered]
        yield from min(verdicts, key=len) if verdicts else _check(contract, None, at, alerts)


def _check(
    contract: Contract, tool: ToolDefinition | None, at: datetime, alerts: bool
) -> Iterator[Sighting]:
    name = f"the contract {quoted(contract.name)}" if contract.name else "the contract"

    def sighting(kind: Kind, subject: str, detail: str, decided: bool = True) -> Sighting:
        return Sighting(kind=kind, subject=subject, at=at, detail=detail, alerts=alerts and decided)

    if not tool_changes.is_usable(contract.schema):
        problem = schema_problem(contract.schema) or "it is not an object"
        yield sighting("malformed-schema", contract.tool, f"{name}: {problem}")
    elif tool is None:
        yield sighting("contract-mismatch", contract.tool, f"no server offers it to {name}")
    else:
        is_action = contract.kind == "action"
        schema = tool.input_schema if is_action else tool.output_schema
        if not tool_changes.is_usable(schema):  # a malformed one is a finding of its own
            return
        side = "the tool's input" if is_action else "the tool's output"
        for violation in check_contract(contract.kind, contract.schema, tool, "warn"):
            field, detail = field_of(tool.name, violation), describe(violation, name, side)
            yield sighting("contract-mismatch", field, detail, violation.reason != "unsupported")
