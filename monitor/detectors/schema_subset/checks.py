"""Single questions about one place, with the reason and the words for each mismatch."""

import math
from collections.abc import Iterator
from dataclasses import replace

from monitor.detectors.schema_subset.answers import Answer
from monitor.detectors.schema_subset.nodes import ANYTHING, Claim, Node, Rule
from monitor.detectors.schema_subset.places import Mismatch, Place, is_plain
from monitor.detectors.schema_subset.solver import Solver
from monitor.detectors.schema_subset.values import KINDS, excerpt, type_name
from monitor.detectors.schema_subset.verdicts import UNSUPPORTED

OF_KIND = {kind: Node({"type": [kind]}) for kind in KINDS}
OF_KIND["fraction"] = Node({"type": ["number"], "not": OF_KIND["integer"]})
_REASONS = {
    keyword: reason
    for reason, keywords in {
        "enum-mismatch": "enum const",
        "range-widens": "minimum maximum exclusiveMinimum exclusiveMaximum",
        "multiple-of-mismatch": "multipleOf",
        "length-widens": "minLength maxLength",
        "size-widens": "minItems maxItems minProperties maxProperties",
        "pattern-mismatch": "pattern",
        "format-mismatch": "format",
        "unique-items-widens": "uniqueItems",
        "union-mismatch": "anyOf oneOf",
    }.items()
    for keyword in keywords.split()
}
_NOT_LIMITING = {"type", "allOf", "anyOf", "minLength", "minItems", "items"}


def check(place: Place, rule: Node, solver: Solver, *given: Claim) -> Iterator[Mismatch]:
    answer = solver.ask([*place.claims, *given, (rule, False)])
    if answer.impossible:
        return
    keyword = rule.keyword if isinstance(rule, Rule) else ""
    reason = _REASONS.get(keyword, "constraint-mismatch")
    demand = f"the superset's `{keyword}`" if keyword else "the superset"
    if isinstance(rule, Rule) and type(rule.value) in (int, float, str):
        demand += f" of {excerpt(rule.value, 60)}"
    elif isinstance(rule, Rule) and isinstance(rule.key, str):
        demand += f" for {excerpt(rule.key, 60)}"
    shown = excerpt(answer.value, 40) if answer.found else "a value"
    evident = keyword in ("maxLength", "maxItems") and _is_unlimited(place, rule)
    message = f"the subset allows {shown}, which {demand} rejects"
    for mismatch in report(place, reason, message, answer, evident=evident):
        yield mismatch._replace(demand=demand)


def check_types(place: Place, kinds: list[str], solver: Solver) -> Iterator[Mismatch]:
    answers = {
        kind: solver.ask([*place.claims, (OF_KIND[kind], True)])
        for kind in kinds
        if kind not in place.superset.kinds
    }
    answers = {kind: answer for kind, answer in answers.items() if not answer.impossible}
    if not answers:
        return
    best = max(answers.values(), key=lambda answer: answer.found)
    allowed = _type_names([kind for kind in KINDS if kind in place.superset.kinds])
    extra = _type_names(kinds if len(kinds) == len(KINDS) else [*answers])
    message = f"the subset allows {extra}; the superset accepts {allowed}"
    reason = "items-mismatch" if place.is_item else "type-mismatch"
    yield from report(place, reason, message, best, evident=is_plain(place.subset))


def check_required(place: Place, rule: Rule, solver: Solver) -> Iterator[Mismatch]:
    if not any(rule.key in fact.get("required", ()) for fact in place.subset):
        answer = solver.ask([*place.claims, (OF_KIND["object"], True), (rule, False)])
        message = f"the superset requires {excerpt(rule.key, 60)} and the subset does not"
        there = replace(place, path=place.below("required", rule.key))
        yield from report(
            there, "missing-required", message, answer, evident=is_plain(place.subset)
        )


def check_forbidden(place: Place, reason: str, message: str, solver: Solver) -> Iterator[Mismatch]:
    return report(place, reason, message, solver.ask(place.claims), evident=True)


def report(
    place: Place, reason: str, message: str, answer: Answer, *, evident: bool = False
) -> Iterator[Mismatch]:
    """An `evident` mismatch stands even if no value could be built to show it."""
    if answer.found or (answer.doubt and evident):
        yield Mismatch(place, reason, message, answer)
    elif answer.doubt:
        yield undecided(place, answer.doubt)


def undecided(place: Place, cause: str) -> Mismatch:
    return Mismatch(place, UNSUPPORTED, f"cannot be decided: {cause}", Answer(doubt=cause))


def _type_names(kinds: list[str]) -> str:
    if len(kinds) == len(KINDS):
        return "any type"
    names = [type_name(kind) for kind in kinds if kind != "integer" or "fraction" not in kinds]
    return " or ".join(names) or "nothing"


def _is_unlimited(place: Place, rule: Node) -> bool:
    """Whether nothing in the subset keeps it within a limit, which may be too high to show."""
    ((keyword, limit),) = rule.items()
    return all(
        fact.keys() <= _NOT_LIMITING | {keyword}
        and fact.get(keyword, math.inf) > limit
        and fact.get("items", ANYTHING).kinds
        for fact in place.subset
    )
