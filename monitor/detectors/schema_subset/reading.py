"""Reads a schema document into nodes, without recursion and without fetching anything."""

import re
from collections import deque
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin

from monitor.detectors.schema_subset import keywords
from monitor.detectors.schema_subset.formats import ANNOTATING_FORMATS
from monitor.detectors.schema_subset.nodes import ANYTHING, OPAQUE, Node
from monitor.detectors.schema_subset.values import excerpt, shorten

_OLD_DRAFT = re.compile(r"draft-0[3-7]")
_MAY_REFUSE_NULL = ("enum", "const", "allOf", "anyOf", "oneOf", "not", "if", "$ref")
_VARYING = ("anyOf", "oneOf", "if", "dependentSchemas", OPAQUE)
_MAX_PARTS = 100
_PLACE_LENGTH = 200


class Document(NamedTuple):
    root: Node
    problem: str | None


class Obstacle(NamedTuple):
    """Why a node cannot be evaluated. Two are equal only if they surely mean the same."""

    cause: str
    meaning: object


def read_schema(schema: Any, *, superset: bool = False) -> Document:
    """A part that is malformed or out of reach becomes an opaque node; the rest stays usable."""
    if not keywords.is_schema(schema):
        problem = f"a schema must be an object, not {excerpt(schema, 40)}"
        return Document(Node({OPAQUE: Obstacle(problem, object())}, source=schema), problem)
    return _Reader(schema, superset).read()


def schema_problem(schema: object) -> str | None:
    """Why a schema is malformed, in one line, or None. A remote `$ref` is not a fault."""
    return read_schema(schema).problem


class _Reader:
    def __init__(self, schema: Any, superset: bool) -> None:
        self._schema, self._superset = schema, superset
        draft = schema.get("$schema") if isinstance(schema, Mapping) else None
        self._draft = draft if isinstance(draft, str) else None
        self._nodes: dict[tuple[int, str], Node] = {}
        self._places: dict[Node, str] = {}
        self._unread: deque[tuple[Node, str]] = deque()
        self._references: deque[tuple[Node, str, str]] = deque()
        self._named: dict[str, tuple[Any, str]] = {"": (schema, "")}  # with the base around it
        self._problem: str | None = None

    def read(self) -> Document:
        root = self._node(self._schema, "", "")
        while self._unread or self._references:
            if self._unread:  # first, so that every name is known before it is looked up
                self._fill(*self._unread.popleft())
            else:
                self._link(*self._references.popleft())
        try:
            members = {node: list(node.in_place()) for node in self._places}
            for node in TopologicalSorter(members).static_order():
                _ = node.kinds  # members first, so that a long chain needs no recursion
                if "unevaluatedProperties" in node:
                    _respell_unevaluated(node)
        except CycleError as cycle:
            looping = cycle.args[1][0]
            self._refuse(looping, "`$ref` leads back to itself without entering the value")
            root = root.derive({OPAQUE: looping[OPAQUE]})
        return Document(root, self._problem)

    def _node(self, schema: Any, base: str, place: str) -> Node:
        key = (id(schema), base)
        if key not in self._nodes:
            node = self._nodes[key] = Node(source=schema, superset=self._superset)
            self._places[node] = shorten(place.removeprefix("."), _PLACE_LENGTH)
            self._unread.append((node, base))
        return self._nodes[key]

    def _fill(self, node: Node, base: str) -> None:
        schema = node.source
        if isinstance(schema, bool):
            node.update({} if schema else {"type": []})
            return
        base = self._register(schema, base)
        if fault := keywords.malformed_keyword(schema):
            keyword, wanted = fault
            self._refuse(node, f"`{keyword}` must be {wanted}, not {excerpt(schema[keyword], 60)}")
            return
        found = keywords.respelled(schema)
        if "$ref" in found and self._is_old_draft(found["$ref"]):
            found = {k: found[k] for k in ("$ref", "nullable", *keywords.DEFINITIONS) if k in found}
        if found.get("format") in ANNOTATING_FORMATS:
            del found["format"]
        if found.pop("nullable", False):
            node = self._allow_null(node, found)
        for keyword, value in found.items():
            self._take(node, keyword, value, base)

    def _is_old_draft(self, reference: str = "") -> bool:
        """Up to draft 7, a `$ref` hides its siblings. With no `$schema`, the spelling tells."""
        if self._draft is None:
            return reference.startswith("#/definitions/")
        return bool(_OLD_DRAFT.search(self._draft))

    def _take(self, node: Node, keyword: str, value: Any, base: str) -> None:
        place = f"{self._places[node]}.{keyword}"
        if keyword in keywords.ONE_SCHEMA:
            node[keyword] = self._node(value, base, place)
        elif keyword in keywords.SCHEMA_LISTS:
            node[keyword] = [self._node(one, base, f"{place}.{i}") for i, one in enumerate(value)]
        elif keyword in keywords.SCHEMA_MAPS or keyword in keywords.DEFINITIONS:
            members = {key: self._node(one, base, f"{place}.{key}") for key, one in value.items()}
            if keyword in keywords.SCHEMA_MAPS:
                node[keyword] = members
        elif keyword == "$ref":
            self._references.append((node, value, base))
        elif keyword in keywords.REFERENCES:
            node[OPAQUE] = Obstacle(f"`{keyword}` is not followed", object())
        else:
            node[keyword] = value

    def _allow_null(self, node: Node, found: dict[str, Any]) -> Node:
        """OpenAPI's `nullable`. Gives the node that takes the other keywords."""
        if not any(keyword in found for keyword in _MAY_REFUSE_NULL):
            if "type" in found:
                found["type"].append("null")
            return node
        rest = node.derive({})
        self._places[rest] = self._places[node]
        node["anyOf"] = [rest, node.derive({"type": ["null"]})]
        return rest

    def _register(self, schema: Mapping[str, Any], outer: str) -> str:
        """Notes the names that a schema gives itself, and returns the base of its references."""
        base, name = outer, schema.get("$id", schema.get("id") if self._is_old_draft() else None)
        if isinstance(name, str):
            base, anchor = _address(outer, name)
            self._named.setdefault(f"{base}#{anchor}" if anchor else base, (schema, outer))
        for keyword in ("$anchor", "$dynamicAnchor"):
            if isinstance(schema.get(keyword), str):
                self._named.setdefault(f"{base}#{schema[keyword]}", (schema, outer))
        return base

    def _link(self, node: Node, reference: str, base: str) -> None:
        address, fragment = _address(base, reference)
        if address not in self._named:
            cause = f"the remote `$ref` {excerpt(reference, 80)} is never fetched"
            node.setdefault(OPAQUE, Obstacle(cause, (address, fragment)))
            return
        if fragment.startswith("/"):
            target, base = _follow(self._named[address][0], fragment), address
        else:
            target, base = self._named.get(f"{address}#{fragment}".removesuffix("#"), (None, ""))
        if keywords.is_schema(target):
            place = fragment.replace("/", ".")
            node["allOf"] = [self._node(target, base, place), *node.get("allOf", ())]
        else:
            self._refuse(node, f"`$ref` {excerpt(reference, 80)} points at no schema")

    def _refuse(self, node: Node, fault: str) -> None:
        node[OPAQUE] = Obstacle(f"a schema is malformed: {fault}", object())
        place = self._places[node]
        self._problem = self._problem or (f"at {excerpt(place)}: {fault}" if place else fault)


def _respell_unevaluated(node: Node) -> None:
    """If the evaluated keys do not depend on the value, this is `additionalProperties`."""
    parts = list(islice(node.conjuncts(), _MAX_PARTS + 1))
    if len(parts) > _MAX_PARTS or any(keyword in part for part in parts for keyword in _VARYING):
        return
    rest = node.pop("unevaluatedProperties")
    if not any("additionalProperties" in part for part in parts):
        node["additionalProperties"] = rest
        for keyword in ("properties", "patternProperties"):
            if keys := [key for part in parts for key in part.get(keyword, ())]:
                node[keyword] = dict.fromkeys(keys, ANYTHING) | node.get(keyword, {})


def _address(base: str, reference: str) -> tuple[str, str]:
    address, _, fragment = reference.partition("#")
    try:
        return urljoin(base, address), unquote(fragment)
    except ValueError:
        return address, fragment


def _follow(document: Any, pointer: str) -> Any:
    for step in pointer.split("/")[1:]:
        if isinstance(document, list | tuple):
            document = {str(index): item for index, item in enumerate(document)}
        if not isinstance(document, Mapping):
            return None
        document = document.get(step.replace("~1", "/").replace("~0", "~"))
    return document
