"""Breaks claims about a value of one kind into facts, denied rules and choices still to make."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, NamedTuple

from monitor.detectors.schema_subset.budget import Budget
from monitor.detectors.schema_subset.nodes import Claim, Likeness, Node, Rule, spelled_out
from monitor.detectors.schema_subset.values import kind_of, kinds_named


class Candidates(NamedTuple):
    """Values to try. If they are `exhaustive`, no other value can satisfy the clause."""

    values: Sequence[Any] = ()
    exhaustive: bool = False


IMPOSSIBLE = Candidates(exhaustive=True)


class Choice(NamedTuple):
    """A claim that holds when all the claims of one of its options do."""

    rule: Node
    fits: bool


@dataclass
class Clause:
    kind: str
    facts: list[Node] = field(default_factory=list)
    denied: list[Rule] = field(default_factory=list)
    choices: list[Choice] = field(default_factory=list)
    claims: set[Claim] = field(default_factory=set)

    def stated(self, keyword: str) -> list[Any]:
        return [fact[keyword] for fact in self.facts if keyword in fact]

    def denials(self, *keywords: str) -> list[Rule]:
        return [rule for rule in self.denied if rule.keyword in keywords]

    def size_range(self, what: str) -> tuple[int, float]:
        """The least and most `Length`, `Items` or `Properties`."""
        least = self.stated(f"min{what}") + [r.value + 1 for r in self.denials(f"max{what}")]
        most = self.stated(f"max{what}") + [r.value - 1 for r in self.denials(f"min{what}")]
        return max(least, default=0), min(most, default=math.inf)

    def excluded(self) -> list[Any]:
        listed = (value for rule in self.denials("enum", "const") for value in rule.value.values())
        return [value for value in listed if kind_of(value) == self.kind]

    def extended(
        self, claims: Iterable[Claim], budget: Budget, settled: Choice | None = None
    ) -> "Clause | None":
        """This clause with more claims, or None if they plainly contradict it."""
        budget.spend(1 + len(self.claims) // 16)
        choices = [choice for choice in self.choices if choice is not settled]
        clause = Clause(self.kind, [*self.facts], [*self.denied], choices, {*self.claims})
        pending = list(claims)[::-1]
        while pending:
            node, fits = claim = pending.pop()
            if claim in clause.claims:
                continue
            budget.spend()
            if (node, not fits) in clause.claims or (fits and self.kind not in node.kinds):
                return None
            if not fits and isinstance(node, Rule) and not _can_fail(node, self.kind):
                return None
            clause.claims.add(claim)
            if self.kind in node.kinds:
                pending.extend(reversed(clause._affirm(node) if fits else clause._deny(node)))
        return clause

    def contradicts_itself(self, likeness: Likeness) -> bool:
        """Whether a rule is both stated and denied, which settles even one that is opaque."""
        undecided = (rule for rule, fits in self.choices if not fits and isinstance(rule, Rule))
        return any(
            likeness.same(twin, rule)
            for rule in (*self.denied, *undecided)
            for fact in self.facts
            if (twin := fact.rule_index.get((rule.keyword, rule.key))) is not None
        )

    def _affirm(self, node: Node) -> list[Claim]:
        self.facts.append(node)
        if any(keyword in node for keyword in _BRANCHING):
            self.choices += [
                Choice(rule, True)
                for rule in node.rules
                if rule.keyword in _BRANCHING and rule.concerns(self.kind)
            ]
        negated = [(node["not"], False)] if "not" in node else []
        return [(member, True) for member in node.get("allOf", ())] + negated

    def _deny(self, node: Node) -> list[Claim]:
        if not isinstance(node, Rule) or node.keyword in ("oneOf", "if"):
            self.choices.append(Choice(node, False))
            return []
        match node.keyword:
            case "allOf":
                return [(node.value, False)]
            case "anyOf":
                return [(member, False) for member in node.value]
            case "not":
                return [(node.value, True)]
            case "dependentSchemas":
                return [(_present(node), True), (node.value, False)]
            case "enum" | "const" if self.kind in ("array", "object"):
                alike = (value for value in node.value.values() if kind_of(value) == self.kind)
                return [(spelled_out(value), False) for value in alike]
        self.denied.append(node)
        return []


_BRANCHING = ("anyOf", "oneOf", "if", "dependentSchemas")


def options(choice: Choice, kind: str) -> Iterator[Sequence[Claim]]:
    rule, fits = choice
    if not isinstance(rule, Rule):
        yield from ([(one, False)] for one in rule.rules if _can_fail(one, kind))
    elif rule.keyword == "dependentSchemas":
        yield [(_present(rule), False)]
        yield [(rule.value, True)]
    elif rule.keyword == "if":
        for holds, branch in ((True, "then"), (False, "else")):
            if fits or branch in rule:
                yield [(rule.value, holds), *([(rule[branch], fits)] if branch in rule else [])]
    elif rule.keyword == "anyOf":
        yield from ([(member, True)] for member in rule.value)
    else:
        yield from _one_of_options([one for one in rule.value if kind in one.kinds], fits)


def _one_of_options(members: list[Node], fits: bool) -> Iterator[list[Claim]]:
    if fits:
        for chosen in range(len(members)):
            yield [(member, index == chosen) for index, member in enumerate(members)]
    else:
        yield [(member, False) for member in members]
        yield from ([(one, True), (other, True)] for one, other in combinations(members, 2))


def _can_fail(rule: Rule, kind: str) -> bool:
    return kind not in kinds_named(rule.value) if rule.keyword == "type" else rule.concerns(kind)


def _present(rule: Rule) -> Node:
    return rule.derive({"required": [rule.key]})
