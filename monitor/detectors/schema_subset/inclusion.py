"""Walks two schemas side by side, and turns what it finds into violations."""

from collections import Counter
from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any

from msgspec import UNSET

from monitor.detectors.schema_subset.answers import NO_VALUE, Answer
from monitor.detectors.schema_subset.budget import Undecided
from monitor.detectors.schema_subset.checks import undecided
from monitor.detectors.schema_subset.comparison import compare
from monitor.detectors.schema_subset.nodes import Node
from monitor.detectors.schema_subset.places import Mismatch, Place, Results, embed
from monitor.detectors.schema_subset.reading import read_schema
from monitor.detectors.schema_subset.solver import Solver
from monitor.detectors.schema_subset.values import equal, excerpt
from monitor.detectors.schema_subset.verdicts import UNSUPPORTED, SchemaViolation, SubsetResult

MAX_REPEATS = 50  # paths at which one faulty definition is reported

_Pair = tuple[Node, frozenset[Node]]


def is_schema_subset(
    superset: Mapping[str, Any], subset: Mapping[str, Any], *, strict: bool = False
) -> SubsetResult:
    """Does `superset` accept every value that `subset` accepts?

    By default a property that only the superset declares is taken not to be sent, and omitted
    `items` passes. `strict` makes neither allowance.
    """
    for name, schema in (("superset", superset), ("subset", subset)):
        if not isinstance(schema, Mapping):
            raise TypeError(f"{name} must be a JSON Schema object, not {type(schema).__name__}")
    if equal(superset, subset):
        return SubsetResult(compatible=True)
    root = Place(read_schema(superset, superset=True).root, (read_schema(subset).root,))
    violations = _violations(root, declared=not strict)
    return SubsetResult(compatible=not violations, violations=tuple(violations))


def _violations(root: Place, *, declared: bool) -> list[SchemaViolation]:
    solver, builder = Solver(declared=declared), Solver(declared=declared)  # a budget for each
    found: dict[tuple[str, str, str], SchemaViolation] = {}
    unreached = []
    for mismatch in _walk(root, solver):
        key = (mismatch.place.path, mismatch.reason, mismatch.demand)
        if key in found and found[key].has_counter_example:
            continue
        example = _example(root, mismatch, builder)
        if example.impossible:  # something further out forbids this value, and perhaps all like it
            unreached.append(undecided(mismatch.place, "it depends on the rest of the value"))
        elif example.doubt and not mismatch.place.plainly_reached:
            doubt = undecided(mismatch.place, example.doubt)
            found.setdefault(key, _violation(doubt, example))
        else:
            found[key] = _violation(mismatch, example)
    violations = list(found.values())
    if any(violation.reason != UNSUPPORTED for violation in violations):
        return violations
    violations += dict.fromkeys(_violation(doubt, doubt.answer) for doubt in unreached)
    if not violations:
        return []
    # Doubts about the parts may not matter to the whole.
    answer = Solver(declared=declared).ask([*root.claims, (root.superset, False)])
    if answer.found:
        message = f"the subset allows {excerpt(answer.value, 40)}, which the superset rejects"
        proof = Mismatch(root, "constraint-mismatch", message, answer)
        return [*found.values(), _violation(proof, _example(root, proof, builder))]
    return [] if answer.impossible else violations


def _walk(root: Place, solver: Solver) -> Iterator[Mismatch]:
    """Depth first, on a stack of its own. A pair that recurs inside itself adds nothing new."""
    stack: list[tuple[Place, Results, int]] = [(root, compare(root, solver), 0)]
    closed = {_pair(root)}  # being compared, or compared and found clean
    visits: Counter[_Pair] = Counter()
    mismatches = 0
    while stack:
        place, results, before = stack[-1]
        solver.total.left -= 1
        solver.refill()
        if solver.total.left <= 0:
            yield undecided(place, "the schemas take too many steps to compare")
            return
        try:
            result = next(results, None)
        except Undecided as doubt:
            result = undecided(place, str(doubt))
        if result is None:
            stack.pop()
            if mismatches > before and visits[_pair(place)] < MAX_REPEATS:
                closed.remove(_pair(place))
        elif isinstance(result, Mismatch):
            mismatches += 1
            yield result
        elif (pair := _pair(result)) not in closed:
            closed.add(pair)
            visits[pair] += 1
            stack.append((result, compare(result, solver), mismatches))


def _pair(place: Place) -> _Pair:
    """References and unions already resolved are left out, as they differ by the way taken."""
    nodes = set(place.subset)

    def resolved(node: Node) -> bool:
        return (
            node.keys() <= {"allOf", "anyOf"}
            and nodes.issuperset(node.get("allOf", ()))
            and ("anyOf" not in node or not nodes.isdisjoint(node["anyOf"]))
        )

    return place.superset, frozenset(node for node in nodes if not resolved(node))


def _example(root: Place, mismatch: Mismatch, solver: Solver) -> Answer:
    """A whole value that shows the mismatch, validated against both whole schemas."""
    if not mismatch.answer.found:
        return mismatch.answer
    whole = embed(mismatch.answer.value, mismatch.place.step, solver)
    if not whole.found:
        return whole
    accepts = solver.judge.accepts
    try:
        if accepts(root.subset[0], whole.value) and not accepts(root.superset, whole.value):
            return whole
    except Undecided as doubt:
        return Answer(doubt=str(doubt))
    return NO_VALUE


def _violation(mismatch: Mismatch, example: Answer) -> SchemaViolation:
    place = mismatch.place
    written = [node for node in place.subset if node.source is not None]
    # A bare reference or union says less than the member that it leads to.
    ours = min(written, key=lambda node: node.keys() <= {"allOf", "anyOf", "oneOf"}, default=None)
    return SchemaViolation(
        path=place.path,
        reason=mismatch.reason,
        message=mismatch.message,
        superset=excerpt(place.superset.source),
        subset=None if ours is None else excerpt(ours.source),
        counter_example=deepcopy(example.value) if example.found else UNSET,
    )
