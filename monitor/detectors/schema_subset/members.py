"""Pairs up the properties and the items of the two schemas."""

from dataclasses import replace
from itertools import islice

from monitor.detectors.schema_subset import arrays, objects
from monitor.detectors.schema_subset.budget import Undecided
from monitor.detectors.schema_subset.checks import check, check_forbidden, report
from monitor.detectors.schema_subset.nodes import NOTHING, Node
from monitor.detectors.schema_subset.places import Place, Results
from monitor.detectors.schema_subset.solver import Solver
from monitor.detectors.schema_subset.values import excerpt

_OF_PROPERTIES = ("properties", "patternProperties", "additionalProperties")
OF_MEMBERS = (*_OF_PROPERTIES, "items", "prefixItems")


def without_unsent(place: Place, solver: Solver) -> Place:
    """Says outright what is not sent, as one member cannot see what the others declare."""
    if next(place.superset.in_place(), None) is None:
        return place
    keys = objects.declared_keys([place.superset], solver.judge.budget)
    unsent = {key: NOTHING for key in keys if not objects.may_send(place.subset, key, solver.judge)}
    return replace(place, subset=(*place.subset, Node({"properties": unsent}))) if unsent else place


def compare_properties(place: Place, solver: Solver) -> Results:
    superset, facts, judge = place.superset, place.subset, solver.judge
    if not any(superset.get(keyword) for keyword in _OF_PROPERTIES):
        return
    for key in objects.named_keys([*facts, superset]):
        declared = objects.declares(facts, key, judge)
        required = any(key in fact.get("required", ()) for fact in facts)
        ours = [schema for fact in facts for schema in judge.schemas_at(fact, key)]
        if solver.declared and not declared:
            ours = []
        for theirs in judge.schemas_at(superset, key):
            member = place.member(key, place.below("properties", key), theirs, ours)
            if required and not theirs.kinds:
                message = f"the subset requires {excerpt(key, 60)}, which the superset forbids"
                there = replace(member, path=place.below("required", key))
                yield from check_forbidden(there, "required-widens", message, solver)
            if not declared and (solver.declared or (required and not theirs.kinds)):
                continue
            if theirs.kinds:
                yield member
            else:
                message = f"the subset allows {excerpt(key, 60)}, which the superset forbids"
                yield from check_forbidden(member, "extra-property", message, solver)
    if superset.get("patternProperties") or superset.get("additionalProperties"):
        try:
            yield from _compare_unnamed(place, solver)
        except Undecided:
            for rule in superset.rules:
                if rule.keyword in ("patternProperties", "additionalProperties"):
                    yield from check(place, rule, solver)


def _compare_unnamed(place: Place, solver: Solver) -> Results:
    superset, facts, judge = place.superset, place.subset, solver.judge
    groups = objects.unnamed_keys(facts, [superset], solver.ask, judge)
    for key in [key for group in groups for key in islice(group, 1)]:
        ours = [schema for fact in facts for schema in judge.schemas_at(fact, key)]
        for pattern, theirs in superset.get("patternProperties", {}).items():
            if judge.finds(pattern, key):
                yield place.member(key, place.below("patternProperties", pattern), theirs, ours)
        theirs = superset.get("additionalProperties")
        if not theirs or not judge.is_additional(superset, key):
            continue
        member = place.member(key, place.below("additionalProperties"), theirs, ours)
        if theirs.kinds and any(schema.source is not True for schema in ours):
            yield member
            continue
        answer = solver.ask([*member.claims, (theirs, False)])
        message = "the subset allows extra keys that the superset " + (
            "limits" if theirs.kinds else "forbids"
        )
        there = replace(member, path=place.path)
        yield from report(
            there, "additional-properties-widens", message, answer, evident=not theirs.kinds
        )


def compare_items(place: Place, solver: Solver) -> Results:
    superset, facts = place.superset, place.subset
    if solver.declared and not arrays.describes_items(facts):
        return
    prefix = arrays.prefix_length([superset, *facts])
    most = min([prefix + 1, *(fact["maxItems"] for fact in facts if "maxItems" in fact)])
    for index in range(most):
        ours = arrays.schemas_at(facts, index)
        if not all(schema.kinds for schema in ours):
            return
        path = place.below("items", index) if index < prefix else place.below("items")
        for theirs in arrays.schemas_at([superset], index):
            yield place.member(index, path, theirs, ours)
