"""A place in the two schemas, and the way from a value there to a value of the whole."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from monitor.detectors.schema_subset.answers import Answer
from monitor.detectors.schema_subset.nodes import ANYTHING, OPAQUE, Claim, Node, one_of_values
from monitor.detectors.schema_subset.solver import Solver
from monitor.detectors.schema_subset.values import size

MAX_EXAMPLE_SIZE = 100_000

_INTRICATE = (
    *(OPAQUE, "enum", "const", "not", "if", "oneOf", "dependentSchemas", "multipleOf", "contains"),
    *("propertyNames", "maxProperties", "unevaluatedProperties", "unevaluatedItems"),
)


def is_plain(facts: tuple[Node, ...]) -> bool:
    """Whether the types and members that the facts allow can be read off them."""
    return not any(keyword in fact for fact in facts for keyword in _INTRICATE)


@dataclass(frozen=True, eq=False)
class Step:
    """From an object or array that fits the `facts` to one of its members."""

    facts: tuple[Node, ...]
    key: str | int
    outer: "Step | None"
    plain: bool  # of the facts here and further out


@dataclass(frozen=True, eq=False)
class Place:
    superset: Node
    subset: tuple[Node, ...]  # all of these apply
    path: str = ""
    step: Step | None = None
    is_item: bool = False

    @property
    def claims(self) -> list[Claim]:
        return [(node, True) for node in self.subset]

    @property
    def plainly_reached(self) -> bool:
        return self.step is None or self.step.plain

    def below(self, *segments: object) -> str:
        return ".".join(map(str, (self.path, *segments) if self.path else segments))

    def member(self, key: str | int, path: str, superset: Node, subset: list[Node]) -> "Place":
        step = Step(self.subset, key, self.step, self.plainly_reached and is_plain(self.subset))
        return Place(superset, tuple(subset), path, step, is_item=isinstance(key, int))


class Mismatch(NamedTuple):
    """What the subset allows at a place and the superset does not, or may not."""

    place: Place
    reason: str
    message: str
    answer: Answer  # a value at the place that shows it
    demand: str = ""  # tells apart mismatches of one reason at one path


Results = Iterator[Mismatch | Place]


def embed(value: Any, step: Step | None, solver: Solver) -> Answer:
    """A value of the whole subset that holds the given one at the end of the steps."""
    answer = Answer(found=True, value=value)
    while answer.found:
        if size(answer.value) > MAX_EXAMPLE_SIZE:
            return Answer(doubt="an example would be too long")
        if step is None:
            break
        try:
            only = one_of_values(answer.value)
        except ValueError as error:
            return Answer(doubt=str(error))
        holder: dict[str, Any]
        if isinstance(step.key, str):
            holder = {"type": ["object"], "required": [step.key], "properties": {step.key: only}}
        else:
            prefix = [ANYTHING] * step.key + [only]
            holder = {"type": ["array"], "minItems": len(prefix), "prefixItems": prefix}
        answer = solver.ask((node, True) for node in (*step.facts, Node(holder)))
        step = step.outer
    return answer
