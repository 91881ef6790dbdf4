"""Splits the unions of the subset, and finds the member of the superset that each part means."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace

from monitor.detectors.schema_subset.budget import Budget
from monitor.detectors.schema_subset.checks import OF_KIND, check
from monitor.detectors.schema_subset.nodes import Node, Rule
from monitor.detectors.schema_subset.places import Place, Results
from monitor.detectors.schema_subset.solver import Solver


def alternatives(subset: tuple[Node, ...], solver: Solver) -> Iterator[tuple[Node, ...]]:
    """For each way to pick the members of the subset's unions, all the nodes that then apply."""
    pending: list[tuple[dict[Node, None], list[Node], list[list[Node]]]] = [({}, [*subset], [])]
    while pending:
        facts, unread, unions = pending.pop()
        for node in unread:
            solver.judge.budget.spend()
            if node not in facts:
                facts[node] = None
                unread += node.get("allOf", ())
                unions += [node[keyword] for keyword in ("anyOf", "oneOf") if keyword in node]
        unions = [members for members in unions if not any(one in facts for one in members)]
        if unions:
            solver.judge.budget.spend(len(unions[0]) * (1 + len(facts) // 16))
            pending += [(dict(facts), [member], unions[1:]) for member in reversed(unions[0])]
        else:
            yield tuple(facts)


def compare_union(place: Place, rule: Rule, kinds: list[str], solver: Solver) -> Results:
    """Where only one member is in question, goes into it to say what exactly is wrong."""
    for kind in kinds:
        of_kind = (OF_KIND[kind], True)
        members = [member for member in rule.value if kind in member.kinds]
        if len(members) > 1 and kind == "object":
            members = _with_matching_tags(members, place.subset, solver.judge.budget)
        if len(members) > 1:
            if solver.ask([*place.claims, of_kind, (rule, False)]).impossible:
                continue
            members = [one for one in members if not _disjoint(place, one, kind, solver)]
        if len(members) == 1:
            narrowed = place.subset if kinds == [kind] else (*place.subset, OF_KIND[kind])
            yield replace(place, superset=members[0], subset=narrowed)
        else:
            yield from check(place, rule, solver, of_kind)


def _disjoint(place: Place, member: Node, kind: str, solver: Solver) -> bool:
    return solver.ask([*place.claims, (OF_KIND[kind], True), (member, True)]).impossible


def _with_matching_tags(members: list[Node], facts: tuple[Node, ...], budget: Budget) -> list[Node]:
    """Rules out most members of a tagged union without a search."""
    required = {key for fact in facts for key in fact.get("required", ())}
    tags = [(key, values) for key in sorted(required) for values in _listed(facts, key, budget)]
    return [
        member
        for member in members
        if not any(
            ours.keys().isdisjoint(theirs)
            for key, ours in tags
            for theirs in _listed(member.conjuncts(), key, budget)
        )
    ]


def _listed(nodes: Iterable[Node], key: str, budget: Budget) -> Iterator[dict[Hashable, object]]:
    """Each `enum` and `const` that the nodes put on one property."""
    for node in nodes:
        budget.spend()
        if key in node.get("properties", ()):
            for part in node["properties"][key].conjuncts():
                yield from (part[keyword] for keyword in ("enum", "const") if keyword in part)
