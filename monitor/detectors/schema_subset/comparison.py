"""Compares the schemas at one place: gives its mismatches, and the places to compare next."""

from dataclasses import replace
from itertools import islice

from monitor.detectors.schema_subset.checks import check, check_required, check_types
from monitor.detectors.schema_subset.members import (
    OF_MEMBERS,
    compare_items,
    compare_properties,
    without_unsent,
)
from monitor.detectors.schema_subset.nodes import OPAQUE, Rule
from monitor.detectors.schema_subset.places import Place, Results
from monitor.detectors.schema_subset.solver import Solver
from monitor.detectors.schema_subset.unions import alternatives, compare_union
from monitor.detectors.schema_subset.values import KINDS

MAX_ALTERNATIVES = 500


def compare(place: Place, solver: Solver) -> Results:
    if not place.superset or any(solver.likeness.same(one, place.superset) for one in place.subset):
        return
    picks = list(islice(alternatives(place.subset, solver), MAX_ALTERNATIVES + 1))
    if len(picks) > MAX_ALTERNATIVES:
        yield from check(place, place.superset, solver)
        return
    for facts in picks:
        yield from _compare_alternative(replace(place, subset=facts), solver)


def _compare_alternative(place: Place, solver: Solver) -> Results:
    if any(solver.likeness.same(fact, place.superset) for fact in place.subset):
        return
    if any(OPAQUE in fact for fact in place.subset):
        yield from check(place, place.superset, solver)
        return
    kinds = [kind for kind in KINDS if all(kind in fact.kinds for fact in place.subset)]
    if wrong := list(check_types(place, kinds, solver)):
        yield from wrong
        return
    kinds = [kind for kind in kinds if kind in place.superset.kinds]
    listed = any("enum" in fact or "const" in fact for fact in place.subset)
    if solver.declared and "object" in kinds and not listed:
        place = without_unsent(place, solver)
    for rule in place.superset.rules:
        if any(map(rule.concerns, kinds)) and (listed or rule.keyword not in OF_MEMBERS):
            yield from _compare_rule(place, rule, kinds, solver)
    if "object" in kinds and not listed:
        yield from compare_properties(place, solver)
    if "array" in kinds and not listed:
        yield from compare_items(place, solver)


def _compare_rule(place: Place, rule: Rule, kinds: list[str], solver: Solver) -> Results:
    if rule.keyword == "allOf":
        yield replace(place, superset=rule.value)
    elif rule.keyword in ("anyOf", "oneOf"):
        yield from compare_union(place, rule, kinds, solver)
    elif rule.keyword == "required":
        yield from check_required(place, rule, solver)
    elif rule.keyword != "type":
        yield from check(place, rule, solver)
