"""Patterns as automata, and the search for a string that fits some and fails others.

States are combined only as the search reaches them, and each step is paid for, so a pattern
whose full automaton would be huge costs no more than the budget.
"""

import re
import string
import sys
import warnings
from collections.abc import Iterable, Sequence, Set
from functools import cache, lru_cache, partial
from importlib import import_module
from typing import Any

from monitor.detectors.schema_subset.budget import Budget, Undecided
from monitor.detectors.schema_subset.patterns import Ranges, complement, translate

MAX_STATES = 20_000

_parse = import_module("re._parser").parse  # the standard library's parser has no public name
_EVERY_CHARACTER = complement(())
_PLAINEST = string.ascii_lowercase + string.digits + string.ascii_uppercase + string.punctuation
_START, _ACCEPT = 0, 1

States = frozenset[int]


class Automaton:
    """Accepts the strings in which a pattern is found.

    If not `exact`, it accepts others too: lookarounds and back-references were left out.
    """

    def __init__(self, pattern: str) -> None:
        self.exact = True
        self.reads: dict[int, tuple[Ranges, int]] = {}
        self._skips: list[list[tuple[str, int]]] = [[], []]  # "^", "$" or "" for always
        self.reads[_START] = (_EVERY_CHARACTER, _START)  # patterns are not anchored
        self.reads[_ACCEPT] = (_EVERY_CHARACTER, _ACCEPT)
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = _parse(translate(pattern))
            if tree.state.flags & ~re.UNICODE:
                raise Undecided("a pattern has flags")
            end = self._sequence(tree, self._after(_START))
        except (Undecided, re.error, RecursionError, OverflowError):
            self.reads = {state: self.reads[state] for state in (_START, _ACCEPT)}
            self._skips, end, self.exact = [[], []], _START, False
        self._skips[end].append(("", _ACCEPT))

    def begin(self, budget: Budget) -> States:
        return self._reach([_START], ("", "^"), budget)

    def step(self, states: States, character: str, budget: Budget) -> States:
        point = ord(character)
        reads = (self.reads[state] for state in states if state in self.reads)
        budget.spend(len(states) // 16)
        return self._reach([to for ranges, to in reads if _holds(ranges, point)], ("",), budget)

    def accepts(self, states: States, budget: Budget, *, at_start: bool) -> bool:
        return _ACCEPT in self._reach(states, ("", "$", "^") if at_start else ("", "$"), budget)

    def finds(self, text: str, budget: Budget) -> bool:
        states, step = self.begin(budget), cache(partial(self.step, budget=budget))
        for character in text:
            states = step(states, character)
        return self.accepts(states, budget, at_start=not text)

    def _reach(self, states: Iterable[int], passable: tuple[str, ...], budget: Budget) -> States:
        reached = set(states)
        pending = list(reached)
        while pending:
            for condition, to in self._skips[pending.pop()]:
                if condition in passable and to not in reached:
                    reached.add(to)
                    pending.append(to)
        budget.spend(len(reached) // 16)
        return frozenset([_ACCEPT] if _ACCEPT in reached else reached)

    def _new(self) -> int:
        if len(self._skips) >= MAX_STATES:
            raise Undecided("a pattern is too large")
        self._skips.append([])
        return len(self._skips) - 1

    def _after(self, *states: int, condition: str = "") -> int:
        new = self._new()
        for state in states:
            self._skips[state].append((condition, new))
        return new

    def _sequence(self, tree: Any, state: int) -> int:
        for operation, argument in tree:
            state = self._element(str(operation), argument, state)
        return state

    def _element(self, operation: str, argument: Any, state: int) -> int:
        match operation, str(argument) if operation == "AT" else argument:
            case ("LITERAL" | "NOT_LITERAL" | "IN", _):
                self.reads[state] = (_ranges(operation, argument), self._new())
                return self.reads[state][1]
            case ("BRANCH", (_, branches)):
                return self._after(*(self._sequence(one, self._after(state)) for one in branches))
            case ("SUBPATTERN", (_, 0, 0, body)):
                return self._sequence(body, state)
            case ("MAX_REPEAT" | "MIN_REPEAT", (least, most, body)):
                return self._repeat(body, least, None if str(most) == "MAXREPEAT" else most, state)
            case ("AT", "AT_BEGINNING" | "AT_BEGINNING_STRING"):
                return self._after(state, condition="^")
            case ("AT", "AT_END_STRING"):
                return self._after(state, condition="$")
            case ("ASSERT" | "ASSERT_NOT", _):
                self.exact = False
                return state
        self.exact = False
        anything = self._after(state)
        self.reads[anything] = (_EVERY_CHARACTER, anything)
        return self._after(anything)

    def _repeat(self, body: Any, least: int, most: int | None, state: int) -> int:
        for _ in range(least):
            state = self._sequence(body, self._after(state))
        if most is None:
            loop = self._after(state)
            self._skips[self._sequence(body, self._after(loop))].append(("", loop))
            return self._after(loop)
        ends = [state]
        for _ in range(most - least):
            ends.append(self._sequence(body, self._after(ends[-1])))
        return self._after(*ends)


automaton = lru_cache(maxsize=64)(Automaton)


def _ranges(operation: str, argument: Any) -> Ranges:
    if operation == "IN":
        ranges = tuple(
            (one, one) if isinstance(one, int) else one for _, one in argument if one is not None
        )
        return complement(ranges) if str(argument[0][0]) == "NEGATE" else ranges
    only = ((argument, argument),)
    return only if operation == "LITERAL" else complement(only)


def _holds(ranges: Ranges, point: int) -> bool:
    return any(low <= point <= high for low, high in ranges)


def shortest_string(
    wanted: Sequence[tuple[Automaton, bool]],
    least: int,
    most: float,
    excluded: Set[str],
    budget: Budget,
) -> str | None:
    """A string of such a length that each automaton accepts or not as wanted, if there is one."""
    alphabet = _alphabet([machine for machine, _ in wanted], excluded, budget)
    found = _search(wanted, least, most, excluded, alphabet, budget)
    if found and not (found.isascii() and found.isprintable()):
        # Regex dialects differ over line ends and letters outside ASCII, so avoid these.
        plain = [one for one in alphabet if one.isascii() and one.isprintable()]
        return _search(wanted, least, most, excluded, plain, budget) or found
    return found


def _alphabet(machines: Sequence[Automaton], words: Set[str], budget: Budget) -> list[str]:
    """One character, the plainest, for each set of characters that nothing tells apart."""
    classes = {ranges for machine in machines for ranges, _ in machine.reads.values()}
    classes |= {((ord(one), ord(one)),) for word in words for one in word}
    edges = {edge for ranges in classes for low, high in ranges for edge in (low, high + 1)}
    points = [*map(ord, _PLAINEST + " é"), 0xE000, *sorted(edges - {sys.maxunicode + 1})]
    budget.spend(len(points) * len(classes) // 32)
    chosen: dict[tuple[bool, ...], str] = {}
    for point in points:
        chosen.setdefault(tuple(_holds(ranges, point) for ranges in classes), chr(point))
    return list(chosen.values())


def _search(
    wanted: Sequence[tuple[Automaton, bool]],
    least: int,
    most: float,
    excluded: Set[str],
    alphabet: Sequence[str],
    budget: Budget,
) -> str | None:
    budget.spend(sum(map(len, excluded)) // 8)
    prefixes = {word[:end] for word in excluded for end in range(len(word) + 1)}

    @cache
    def moves(position: tuple[States, ...]) -> list[tuple[str, tuple[States, ...]]]:
        budget.spend(len(alphabet) * len(wanted) // 2)
        pairs = list(zip(wanted, position, strict=True))
        steps = [(c, tuple(m.step(at, c, budget) for (m, _), at in pairs)) for c in alphabet]
        return [(character, to) for character, to in steps if not hopeless(to)]

    def hopeless(position: tuple[States, ...]) -> bool:
        return any(_ACCEPT in at for (_, fit), at in zip(wanted, position, strict=True) if not fit)

    def answers(position: tuple[States, ...], text: str) -> bool:
        return text not in excluded and all(
            machine.accepts(at, budget, at_start=not text) == fit
            for (machine, fit), at in zip(wanted, position, strict=True)
        )

    # Two strings lead to the same future if their states agree and neither may become excluded.
    layer: dict[tuple[tuple[States, ...], str | None], str] = {
        (tuple(machine.begin(budget) for machine, _ in wanted), ""): ""
    }
    seen: set[object] = set()
    length = 0
    while layer and length <= most:
        if length >= least:
            for (position, _), text in layer.items():
                if answers(position, text):
                    return text
            seen.update(layer)
        previous, layer, length = layer, {}, length + 1
        for (position, _), text in previous.items():
            budget.spend(1 + len(alphabet) // 8)
            for character, to in moves(position):
                longer = text + character
                key = (to, longer if prefixes and longer in prefixes else None)
                if key not in seen:
                    layer.setdefault(key, longer)
    return None
