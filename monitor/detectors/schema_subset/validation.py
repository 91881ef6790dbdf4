"""Runs jsonschema on nodes, within a budget.

Nodes hold no `$ref` and the registry is empty, so nothing can be fetched. The keywords that are
replaced here would otherwise run a regex unguarded, divide in binary or take quadratic time.
"""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from itertools import islice
from typing import Any, Literal

from jsonschema import Draft202012Validator, ValidationError, validators
from referencing import Registry

from monitor.detectors.schema_subset.automata import automaton
from monitor.detectors.schema_subset.budget import Budget, Undecided
from monitor.detectors.schema_subset.formats import conforms
from monitor.detectors.schema_subset.nodes import ANYTHING, OPAQUE, Node
from monitor.detectors.schema_subset.patterns import compiled
from monitor.detectors.schema_subset.values import exact, identity

MATCH_SECONDS = 0.25
ANY_KEY = "*"  # in an error's path, a key that the schema does not name

_Errors = Iterator[ValidationError]
_Keyword = Callable[[Any, Any, Any, Node], Iterable[ValidationError] | None]


class Judge:
    """Validates values. Every method raises `Undecided` rather than guess.

    Validators differ on whether `format` asserts. With `either`, both readings must agree.
    """

    def __init__(self, budget: Budget, formats: Literal["assert", "ignore", "either"]) -> None:
        self.budget, self._formats = budget, formats
        self._asserts_formats, self._format_failed = formats != "ignore", False
        self._slow_patterns: set[str] = set()

    def accepts(self, node: Node, value: Any) -> bool:
        self._format_failed = False
        accepted = not self.errors(node, value, 1)
        if self._format_failed and self._formats == "either":
            self._asserts_formats = False
            try:
                if accepted == bool(self.errors(node, value, 1)):
                    raise Undecided("it depends on whether the validator enforces `format`")
            finally:
                self._asserts_formats = True
        return accepted

    def has_format(self, text: str, name: str) -> bool:
        fits = not self._asserts_formats or conforms(text, name)
        self._format_failed |= not fits
        return fits

    def errors(self, node: Node, value: Any, limit: int) -> list[ValidationError]:
        """Up to `limit` errors. Those found before something undecidable still stand."""
        found: list[ValidationError] = []
        token = _JUDGE.set(self)
        try:
            found.extend(islice(_VALIDATOR.descend(value, node), limit))
        except (Undecided, RecursionError, ValueError, TypeError, ArithmeticError) as error:
            if not found:
                if isinstance(error, Undecided):
                    raise
                raise Undecided("a value is nested too deeply or is not JSON") from error
        finally:
            _JUDGE.reset(token)
        return found

    def finds(self, pattern: str, text: str) -> bool:
        """Backtracking gets one chance to time out; then the automaton answers, if it can."""
        if pattern not in self._slow_patterns:
            try:
                return compiled(pattern).search(text, timeout=MATCH_SECONDS) is not None
            except (TimeoutError, MemoryError):
                self._slow_patterns.add(pattern)
        machine = automaton(pattern)
        found = machine.finds(text, self.budget)
        if found and not machine.exact:
            raise Undecided("a pattern takes too long to match")
        return found

    def matching(self, node: Node, key: str) -> list[Node]:
        patterns = node.get("patternProperties", {})
        return [schema for pattern, schema in patterns.items() if self.finds(pattern, key)]

    def is_additional(self, node: Node, key: str) -> bool:
        return key not in node.get("properties", ()) and not self.matching(node, key)

    def schemas_at(self, node: Node, key: str) -> list[Node]:
        """What a node asks of the value of one key."""
        named = [node["properties"][key]] if key in node.get("properties", ()) else []
        rest = [node["additionalProperties"]] if "additionalProperties" in node else []
        return named + self.matching(node, key) or rest


_JUDGE: ContextVar[Judge] = ContextVar("judge")


def _assertion(name: str | None, holds: Callable[[Any, Any], bool]) -> _Keyword:
    def keyword(validator: Any, wanted: Any, value: Any, _: Node) -> _Errors:
        if (name is None or validator.is_type(value, name)) and not holds(value, wanted):
            yield ValidationError("")

    return keyword


def _opaque(_validator: Any, obstacle: Any, _value: Any, _node: Node) -> None:
    raise Undecided(obstacle.cause)


def _required(_validator: Any, keys: list[str], value: Any, _node: Node) -> _Errors:
    if isinstance(value, dict):
        yield from (ValidationError("", path=[key]) for key in keys if key not in value)


def _items(validator: Any, schema: Node, value: Any, node: Node) -> _Errors:
    if isinstance(value, list):
        start = len(node.get("prefixItems", ()))
        for index in range(start, len(value)):
            if index == start or value[index] is not value[index - 1]:  # long examples repeat
                yield from validator.descend(value[index], schema, path=index)


def _pattern_properties(validator: Any, _: Any, value: Any, node: Node) -> _Errors:
    for key in value if isinstance(value, dict) else ():
        for schema in _JUDGE.get().matching(node, key):
            yield from validator.descend(value[key], schema, path=ANY_KEY)


def _additional_properties(validator: Any, schema: Node, value: Any, node: Node) -> _Errors:
    if isinstance(value, dict):
        keys = [key for key in value if _JUDGE.get().is_additional(node, key)]
        yield from _other_keys(validator, schema, value, keys)


def _unevaluated_properties(validator: Any, schema: Node, value: Any, node: Node) -> _Errors:
    if isinstance(value, dict):
        evaluated = _evaluated_keys(node, value)
        yield from _other_keys(validator, schema, value, [k for k in value if k not in evaluated])


def _other_keys(validator: Any, schema: Node, value: dict[str, Any], keys: list[str]) -> _Errors:
    for key in keys:
        if schema.kinds:
            yield from validator.descend(value[key], schema, path=ANY_KEY)
        else:
            yield ValidationError("", path=[key])


def _evaluated_keys(node: Node, value: dict[str, Any]) -> set[str]:
    judge = _JUDGE.get()
    keys = {key for key in value if judge.schemas_at(node, key)}
    members = [one for keyword in ("allOf", "anyOf", "oneOf") for one in node.get(keyword, ())]
    members += [one for key, one in node.get("dependentSchemas", {}).items() if key in value]
    if "if" in node:
        taken = ("if", "then") if not judge.errors(node["if"], value, 1) else ("else",)
        members += [node[keyword] for keyword in taken if keyword in node]
    for member in members:
        if not judge.errors(member, value, 1):
            whole = "unevaluatedProperties" in member
            keys.update(value if whole else _evaluated_keys(member, value))
    return keys


def _paid(keyword: _Keyword) -> _Keyword:
    def paid(validator: Any, wanted: Any, value: Any, node: Node) -> Any:
        _JUDGE.get().budget.spend(1 + (len(value) // 64 if isinstance(value, list | dict) else 0))
        return keyword(validator, wanted, value, node)

    return paid


_listed = _assertion(None, lambda value, members: identity(value) in members)
_KEYWORDS: dict[str, Any] = {
    **Draft202012Validator.VALIDATORS,
    OPAQUE: _opaque,
    "enum": _listed,
    "const": _listed,
    "multipleOf": _assertion("number", lambda value, step: exact(value) % exact(step) == 0),
    "pattern": _assertion("string", lambda text, pattern: _JUDGE.get().finds(pattern, text)),
    "format": _assertion("string", lambda text, name: _JUDGE.get().has_format(text, name)),
    "uniqueItems": _assertion("array", lambda all_, _: len(set(map(identity, all_))) == len(all_)),
    "required": _required,
    "items": _items,
    "patternProperties": _pattern_properties,
    "additionalProperties": _additional_properties,
    "unevaluatedProperties": _unevaluated_properties,
}
_VALIDATOR = validators.extend(  # type: ignore[no-untyped-call]
    Draft202012Validator, {name: _paid(keyword) for name, keyword in _KEYWORDS.items()}
)(ANYTHING, registry=Registry())
