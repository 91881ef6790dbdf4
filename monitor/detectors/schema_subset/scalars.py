"""Finds numbers and strings that satisfy a clause."""

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import count, islice

from monitor.detectors.schema_subset.automata import automaton, shortest_string
from monitor.detectors.schema_subset.budget import Budget, Undecided
from monitor.detectors.schema_subset.clauses import IMPOSSIBLE, Candidates, Clause
from monitor.detectors.schema_subset.formats import FORMATS
from monitor.detectors.schema_subset.values import exact

MAX_STRING_LENGTH = 2**20 + 1
_NUMBERS_OFFERED = 3
_STRINGS_OFFERED = 4

# keyword: whether it bounds from below, and whether the bound itself is left out
_BOUNDS = {
    "minimum": (True, False),
    "exclusiveMinimum": (True, True),
    "maximum": (False, False),
    "exclusiveMaximum": (False, True),
}


def numbers(clause: Clause, budget: Budget) -> Candidates:
    low, high, excluded = _interval(clause)
    steps = [exact(step) for step in clause.stated("multipleOf")]
    avoided = [exact(rule.value) for rule in clause.denials("multipleOf")]
    (steps if clause.kind == "integer" else avoided).append(Fraction(1))

    def allowed(points: Iterator[Fraction]) -> Iterator[Fraction]:
        for point in points:
            budget.spend()
            if point not in excluded and all(point % step for step in avoided):
                yield point

    if low is not None and high is not None and low >= high:
        points = iter([low] if low == high else [])
    elif steps:
        step = Fraction(
            math.lcm(*(one.numerator for one in steps)),
            math.gcd(*(one.denominator for one in steps)),
        )
        if any(step % other == 0 for other in avoided):
            return IMPOSSIBLE
        points = _multiples(step, low, high)
    else:
        grids = (_multiples(Fraction(1, 2**power), low, high) for power in count(1))
        points = (point for grid in grids for point in islice(grid, len(excluded) + 8))
    found = list(islice(allowed(points), _NUMBERS_OFFERED))
    written = [number for point in found if (number := _written(point)) is not None]
    return Candidates(written, exhaustive=len(written) == len(found) < _NUMBERS_OFFERED)


def _interval(clause: Clause) -> tuple[Fraction | None, Fraction | None, set[Fraction]]:
    """A closed interval, and the points that are left out of it."""
    lows: list[Fraction] = []
    highs: list[Fraction] = []
    excluded = set(map(exact, clause.excluded()))
    for keyword, (below, is_open) in _BOUNDS.items():
        bounds = [(bound, below, is_open) for bound in clause.stated(keyword)]
        bounds += [(rule.value, not below, not is_open) for rule in clause.denials(keyword)]
        for bound, from_below, left_out in bounds:
            (lows if from_below else highs).append(exact(bound))
            if left_out:
                excluded.add(exact(bound))
    return max(lows, default=None), min(highs, default=None), excluded


def _multiples(step: Fraction, low: Fraction | None, high: Fraction | None) -> Iterator[Fraction]:
    """All of them in the interval, those nearest to zero first."""
    first = -math.inf if low is None else math.ceil(low / step)
    last = math.inf if high is None else math.floor(high / step)
    start = int(min(max(0, first), last))
    for distance in count():
        around = dict.fromkeys((start + distance, start - distance))
        inside = [times * step for times in around if first <= times <= last]
        if not inside:
            return
        yield from inside


def _written(point: Fraction) -> float | None:
    if point.denominator == 1:
        return int(point)
    return float(point) if abs(point) < 2**53 and exact(float(point)) == point else None


def strings(clause: Clause, budget: Budget, *, trust_formats: bool) -> Candidates:
    least, most = clause.size_range("Length")
    if least > most:
        return IMPOSSIBLE
    if least > MAX_STRING_LENGTH:
        raise Undecided("an example would be too long")
    formats = [FORMATS[name] for name in clause.stated("format") if name in FORMATS]
    shaped = [(automaton(known.shape), True) for known in formats]
    denied = [automaton(rule.value) for rule in clause.denials("pattern")]
    # These allow every string that the clause allows, so finding none is a proof.
    wanted = [(automaton(pattern), True) for pattern in clause.stated("pattern")]
    wanted += shaped if trust_formats else []
    wanted += [(machine, False) for machine in denied if machine.exact]
    excluded = set(clause.excluded())
    if not wanted and "a" * least not in excluded:
        shortest: str | None = "a" * least
    else:
        shortest = shortest_string(wanted, least, most, excluded, budget)
    if shortest is None:
        return IMPOSSIBLE
    found = [known.example for known in formats] + [shortest]
    if shaped and not trust_formats:
        found += _offer(shortest_string(wanted + shaped, least, most, excluded, budget))

    # These allow only strings that surely fail what is denied, so finding none proves nothing.
    names = [rule.value for rule in clause.denials("format")]
    shapes = [automaton(FORMATS[name].shape) for name in names if name in FORMATS]
    if surely := [(m, False) for m in denied if not m.exact] + [(m, False) for m in shapes]:
        found += _offer(shortest_string(wanted + surely, least, most, excluded, budget))
    if not all(machine.exact for machine in denied + [machine for machine, _ in wanted]):
        for _ in range(_STRINGS_OFFERED):
            excluded.update(found)
            found += _offer(shortest_string(wanted, least, most, excluded, budget))
    return Candidates(found)


def _offer(text: str | None) -> list[str]:
    return [] if text is None else [text]
