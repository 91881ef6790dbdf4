"""A schema once it has been read: a graph of nodes in one spelling, with references resolved."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from monitor.detectors.schema_subset.budget import Budget
from monitor.detectors.schema_subset.values import KINDS, identity, kind_of, kinds_named

# The one keyword of our own: why a node cannot be evaluated.
OPAQUE = "opaque"

_APPLIES_TO = {
    keyword: kinds_named([name])
    for name, keywords in {
        "number": "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf",
        "string": "minLength maxLength pattern format",
        "array": "minItems maxItems uniqueItems prefixItems items contains unevaluatedItems",
        "object": "required minProperties maxProperties properties patternProperties "
        "additionalProperties propertyNames dependentSchemas unevaluatedProperties",
    }.items()
    for keyword in keywords.split()
}
_EVERY_KIND = frozenset(KINDS)
_COMPANIONS = {"if": ("then", "else"), "contains": ("minContains", "maxContains")}
_NOT_RULES = {"then", "else", "minContains", "maxContains"}


class Node(dict[str, Any]):
    """One schema, in the keywords of 2020-12, so that a validator can run it as it is.

    A `$ref` is a member of `allOf`, `false` is an empty `type`, and `enum` and `const` map each
    value's identity to the value. The graph may have cycles, so nodes compare by identity.
    """

    __hash__ = object.__hash__  # type: ignore[assignment]
    __eq__ = object.__eq__
    __ne__ = object.__ne__
    __repr__ = object.__repr__

    def __init__(self, keywords: Any = (), *, source: Any = None, superset: bool = False) -> None:
        super().__init__(keywords)
        self.source = source
        self.superset = superset

    def derive(self, keywords: dict[str, Any]) -> "Node":
        return Node(keywords, source=self.source, superset=self.superset)

    def in_place(self) -> Iterator["Node"]:
        """The schemas that apply to the same value as this one."""
        for keyword in ("allOf", "anyOf", "oneOf"):
            yield from self.get(keyword, ())
        yield from (self[keyword] for keyword in ("not", "if", "then", "else") if keyword in self)
        yield from self.get("dependentSchemas", {}).values()

    def conjuncts(self) -> Iterator["Node"]:
        """This node and all that always apply with it, through `allOf` and `$ref`."""
        reached, seen = [self], set()
        for node in reached:
            if node not in seen:
                seen.add(node)
                yield node
                reached += node.get("allOf", ())

    @cached_property
    def kinds(self) -> frozenset[str]:
        """The kinds of value that `type` leaves possible, here and in the members."""
        kinds = kinds_named(self["type"]) if "type" in self else _EVERY_KIND
        for member in self.get("allOf", ()):
            kinds &= member.kinds
        for keyword in ("anyOf", "oneOf"):
            if keyword in self:
                kinds &= frozenset().union(*(member.kinds for member in self[keyword]))
        return kinds

    @cached_property
    def rules(self) -> tuple["Rule", ...]:
        """The separate demands: a value fits the node when it fits them all."""
        return tuple(
            Rule(self, keyword, key)
            for keyword in self
            if keyword not in _NOT_RULES
            for key in self._keys(keyword)
        )

    @cached_property
    def rule_index(self) -> dict[tuple[str, Any], "Rule"]:
        return {(rule.keyword, rule.key): rule for rule in self.rules}

    def _keys(self, keyword: str) -> list[Any]:
        if keyword in ("required", "properties", "patternProperties", "dependentSchemas"):
            return list(self[keyword])
        if keyword in ("allOf", "prefixItems"):
            return list(range(len(self[keyword])))
        return [None]


class Rule(Node):
    """One keyword of a node, or one entry of it, as a schema that stands alone."""

    def __init__(self, owner: Node, keyword: str, key: Any) -> None:
        super().__init__(_alone(owner, keyword, key), source=owner.source, superset=owner.superset)
        self.owner, self.keyword, self.key = owner, keyword, key
        self.value = owner[keyword] if key is None or keyword == "required" else owner[keyword][key]

    def concerns(self, kind: str) -> bool:
        return kind in _APPLIES_TO.get(self.keyword, _EVERY_KIND)


ANYTHING = Node(source=True)
NOTHING = Node({"type": []})

# A schema, and whether a value is to fit it or to fail it.
Claim = tuple[Node, bool]


def _alone(node: Node, keyword: str, key: Any) -> dict[str, Any]:
    value = node[keyword]
    match keyword:
        case "required":
            return {keyword: [key]}
        case "allOf":
            return {keyword: [value[key]]}
        case "prefixItems":
            return {keyword: [ANYTHING] * key + [value[key]]}
        case "items":
            return {keyword: value, "prefixItems": [ANYTHING] * len(node.get("prefixItems", ()))}
        case "additionalProperties":
            named = ("properties", "patternProperties")
            return {keyword: value} | {k: dict.fromkeys(node.get(k, ()), ANYTHING) for k in named}
        case "unevaluatedItems" | "unevaluatedProperties":
            return node  # these depend on all their siblings
    if key is not None:
        return {keyword: {key: value[key]}}
    return {k: node[k] for k in (keyword, *_COMPANIONS.get(keyword, ())) if k in node}


def one_of_values(*values: Any) -> Node:
    return Node({"enum": {identity(value): value for value in values}})


def spelled_out(value: Any) -> Node:
    """The schema of exactly one array or object, said of its parts."""
    if kind_of(value) == "array":
        items = [one_of_values(item) for item in value]
        return Node({"prefixItems": items, "minItems": len(items), "maxItems": len(items)})
    parts = {key: one_of_values(item) for key, item in value.items()}
    return Node({"properties": parts, "required": list(parts), "maxProperties": len(parts)})


class Likeness:
    """Tells whether two nodes say the same, following references and cycles."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._known: dict[tuple[Node, Node], bool] = {}

    def same(self, left: Node, right: Node) -> bool:
        start = (left, right)
        came_from: dict[tuple[Node, Node], tuple[Node, Node] | None] = {start: None}
        pending = [start]
        while pending:
            pair = pending.pop()
            if pair[0] is pair[1] or self._known.get(pair):
                continue
            self._budget.spend()
            children = None if pair in self._known else _paired_children(*pair)
            if children is None:
                differing: tuple[Node, Node] | None = pair
                while differing:
                    self._known[differing] = False
                    differing = came_from[differing]
                return False
            for child in children:
                if child not in came_from:
                    came_from[child] = pair
                    pending.append(child)
        self._known.update(dict.fromkeys(came_from, True))
        return True


def _paired_children(left: Node, right: Node) -> list[tuple[Node, Node]] | None:
    """The sub-schemas to compare next, or None if the two already differ."""
    if left.keys() != right.keys():
        return None
    pairs: list[tuple[Node, Node]] = []
    for keyword, one in left.items():
        other = right[keyword]
        if isinstance(one, Node):
            pairs.append((one, other))
        elif keyword in ("enum", "const", "required", "type"):
            if set(one) != set(other):
                return None
        elif isinstance(one, dict) and one.keys() == other.keys():
            pairs.extend((one[key], other[key]) for key in one)
        elif isinstance(one, list) and len(one) == len(other):
            pairs.extend(zip(one, other, strict=True))
        elif one != other:
            return None
    return pairs
