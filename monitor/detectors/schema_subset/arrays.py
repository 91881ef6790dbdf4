"""Finds arrays that satisfy a clause."""

from collections.abc import Iterable
from itertools import product
from typing import Any

from monitor.detectors.schema_subset.answers import Solve
from monitor.detectors.schema_subset.budget import Budget, Undecided
from monitor.detectors.schema_subset.clauses import IMPOSSIBLE, Candidates, Clause
from monitor.detectors.schema_subset.nodes import Claim, Node, one_of_values

MAX_ITEMS = 100_001


def schemas_at(nodes: Iterable[Node], index: int) -> list[Node]:
    """What the nodes ask of one item."""
    found = []
    for node in nodes:
        if index < prefix_length([node]):
            found.append(node["prefixItems"][index])
        elif "items" in node:
            found.append(node["items"])
    return found


def prefix_length(nodes: Iterable[Node]) -> int:
    return max((len(node.get("prefixItems", ())) for node in nodes), default=0)


def arrays(clause: Clause, solve: Solve, budget: Budget, *, declared: bool) -> Candidates:
    least, most = clause.size_range("Items")
    if clause.denials("uniqueItems"):
        least = max(least, 2)
    least = max([least, *(f.get("minContains", 1) for f in clause.facts if "contains" in f)])
    if least > most or (declared and _denies_omitted_items(clause)):
        return IMPOSSIBLE
    if least > MAX_ITEMS:
        raise Undecided("an example would be too long")
    needs = _needs(clause)
    everywhere = [
        (rule.value, False)
        for rule in clause.denials("contains")
        if rule.get("minContains", 1) == 1 and "maxContains" not in rule
    ]
    exhaustive = True
    for places in product(*(places for _, places in needs)):
        length = max([least, *(place + 1 for place in places)])
        budget.spend(1 + length // 16)
        if length > most:
            continue
        # From here on the items are all alike, so the first of them stands for the rest.
        alike = max([prefix_length(clause.facts), *(place + 1 for place in places)])
        claims = [
            [(node, True) for node in schemas_at(clause.facts, index)] + everywhere
            for index in range(min(length, alike + 1))
        ]
        for (claim, _), place in zip(needs, places, strict=True):
            claims[place].append(claim)
        answers = [solve(item) for item in claims]
        if all(answer.found for answer in answers):
            items = [answer.value for answer in answers]
            items += items[-1:] * (length - len(items))
            claims += claims[-1:] * (length - len(claims))
            unique = clause.stated("uniqueItems")
            return Candidates([_distinct(items, claims, solve, budget) if unique else items])
        exhaustive &= any(answer.impossible for answer in answers)
    return Candidates(exhaustive=exhaustive)


def describes_items(nodes: Iterable[Node]) -> bool:
    return any("items" in node or "prefixItems" in node for node in nodes if not node.superset)


def _denies_omitted_items(clause: Clause) -> bool:
    denied = any(rule.superset for rule in clause.denials("items", "prefixItems"))
    return denied and not describes_items(clause.facts)


def _needs(clause: Clause) -> list[tuple[Claim, range]]:
    """Claims that some item must meet, each with the places where that item may stand."""
    needs = [((r.value, False), range(r.key, r.key + 1)) for r in clause.denials("prefixItems")]
    roaming = [((rule.value, False), prefix_length([rule])) for rule in clause.denials("items")]
    roaming += [
        ((fact["contains"], True), 0)
        for fact in clause.facts
        if "contains" in fact and fact.get("minContains", 1)
    ]
    # Past the longest prefix all places are alike, so one for each claim is enough.
    end = prefix_length([*clause.facts, *clause.denied]) + len(roaming)
    return needs + [(claim, range(start, end)) for claim, start in roaming]


def _distinct(
    items: list[Any], claims: list[list[Claim]], solve: Solve, budget: Budget
) -> list[Any]:
    """The items with their repeats replaced, where that can be done. The hardest choose first."""
    chosen: dict[int, Any] = {}
    for index in sorted(range(len(items)), key=lambda index: -len(claims[index])):
        budget.spend(len(chosen))
        other = solve([*claims[index], (one_of_values(*chosen.values()), False)])
        chosen[index] = other.value if other.found else items[index]
    return [chosen[index] for index in range(len(items))]
