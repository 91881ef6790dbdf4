"""Finds a value that fits some schemas and fails others, or proves that there is none.

A candidate counts only once the validator agrees, and "none" only when every case is ruled out.
Whatever falls between the two is a doubt.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from monitor.detectors.schema_subset.answers import NO_VALUE, Answer
from monitor.detectors.schema_subset.arrays import arrays
from monitor.detectors.schema_subset.budget import Budget, Exhausted, Undecided
from monitor.detectors.schema_subset.clauses import Candidates, Choice, Clause, options
from monitor.detectors.schema_subset.nodes import OPAQUE, Claim, Likeness, Rule
from monitor.detectors.schema_subset.objects import ObjectSearch, declared_keys
from monitor.detectors.schema_subset.scalars import numbers, strings
from monitor.detectors.schema_subset.validation import Judge
from monitor.detectors.schema_subset.values import KINDS, kind_of, size

MAX_STEPS = 300_000
MAX_STEPS_A_QUESTION = 75_000
MAX_DEPTH = 40

_Goal = tuple[Claim, ...]
_FINITE: dict[str, list[Any]] = {"null": [None], "boolean": [False, True]}


class Solver:
    """With `declared`, it makes the two allowances of the default mode."""

    def __init__(self, *, declared: bool) -> None:
        self.declared = declared
        self.total = Budget(MAX_STEPS)
        self._granted = MAX_STEPS_A_QUESTION
        self._budget = Budget(self._granted)
        self.judge = Judge(self._budget, formats="assert" if declared else "either")
        self.likeness = Likeness(self._budget)
        self._answers: dict[frozenset[Claim], Answer] = {}
        self._open: dict[frozenset[Claim], bool] = {}  # and whether its answer was assumed
        self._doubt = ""

    def ask(self, claims: Iterable[Claim]) -> Answer:
        """One question, with a budget of its own so that a hard one does not starve the rest."""
        self.refill()
        known = len(self._answers)
        try:
            return self.solve(claims)
        except (Exhausted, RecursionError):
            self._forget_since(known)
            self._open.clear()
            return Answer(doubt=str(Exhausted()))
        finally:
            self.refill()

    def refill(self) -> None:
        """Charges the total for what was spent, and grants the steps for the next question."""
        self.total.left -= self._granted - max(0, self._budget.left)
        self._budget.left = self._granted = max(0, min(MAX_STEPS_A_QUESTION, self.total.left))
        self._doubt = ""

    def solve(self, claims: Iterable[Claim]) -> Answer:
        """Part of a question. Raises `Exhausted`."""
        goal = tuple(claims)
        key = frozenset(goal)
        self._budget.spend()
        if key in self._answers:
            return self._answers[key]
        if key in self._open:
            # Values are finite: the smallest answer does not hold another answer inside it.
            self._open[key] = True
            return NO_VALUE
        if len(self._open) >= MAX_DEPTH:
            return self._doubtful("the schemas are nested too deeply")
        known = len(self._answers)
        self._open[key] = False
        answer = self._search(goal)
        if self._open.pop(key) and not answer.impossible:
            self._forget_since(known)
        self._answers[key] = answer
        return answer

    def _forget_since(self, known: int) -> None:
        """Drops the answers that may rest on an assumption which did not hold."""
        for key in list(islice(reversed(self._answers), len(self._answers) - known)):
            if not self._answers[key].found:
                del self._answers[key]

    def _doubtful(self, cause: str | None) -> Answer:
        self._doubt = cause or self._doubt
        return Answer(doubt=self._doubt or "no proof and no counter-example was found")

    def _search(self, goal: _Goal) -> Answer:
        fitted = [node for node, fits in goal if fits]
        failed = [node for node, fits in goal if not fits]
        if any(self.likeness.same(one, other) for one in fitted for other in failed):
            return NO_VALUE
        outcome = NO_VALUE
        kinds = [kind for kind in KINDS if all(kind in node.kinds for node in fitted)]
        pending: list[Iterator[Clause | None]] = [
            (Clause(kind).extended(goal, self._budget) for kind in kinds)
        ]
        while pending:
            for clause in filter(None, pending[-1]):
                step = self._examine(clause, goal)
                if isinstance(step, Choice):
                    pending.append(self._branches(clause, step))
                    break
                if step.found:
                    return step
                outcome = outcome if outcome.doubt else step
            else:
                pending.pop()
        return outcome

    def _branches(self, clause: Clause, choice: Choice) -> Iterator[Clause | None]:
        for option in options(choice, clause.kind):
            self._budget.spend()
            if clause.claims.issuperset(option):
                yield clause.extended((), self._budget, choice)
                return
        for option in options(choice, clause.kind):
            yield clause.extended(option, self._budget, choice)

    def _examine(self, clause: Clause, goal: _Goal) -> Answer | Choice:
        """Settles a clause, or names the choice on which to split it."""
        if clause.contradicts_itself(self.likeness):
            return NO_VALUE
        if self.declared and clause.kind in ("array", "object"):
            # What the subset declares is known only when its own choices are made.
            for choice in clause.choices:
                if choice.fits and not choice.rule.superset:
                    return choice
        try:
            candidates = self._candidates(clause, goal)
            if answer := self._first_that_fits(candidates.values, goal):
                return answer
            if candidates.exhaustive:
                return NO_VALUE
            if candidates.values and (unmet := self._unmet(clause, candidates.values[0])):
                return unmet
            doubt = _obstacle(clause)
        except Exhausted:
            raise
        except Undecided as undecided:
            doubt = str(undecided)
        return clause.choices[0] if clause.choices else self._doubtful(doubt)

    def _first_that_fits(self, values: Iterable[Any], goal: _Goal) -> Answer | None:
        """Find a value that meets the goal. None means that each was rejected, beyond doubt."""
        doubt = None
        for value in values:
            self._budget.spend(size(value) // 400)
            try:
                if all(self.judge.accepts(node, value) == fits for node, fits in goal):
                    return Answer(found=True, value=value)
            except Exhausted:
                raise
            except Undecided as undecided:
                doubt = undecided
        if doubt:
            raise doubt
        return None

    def _unmet(self, clause: Clause, value: Any) -> Choice | None:
        """A choice that the near miss gets wrong: splitting on any other would teach nothing."""
        unmet = (one for one in clause.choices if self.judge.accepts(one.rule, value) != one.fits)
        return next(unmet, None)

    def _candidates(self, clause: Clause, goal: _Goal) -> Candidates:
        if listed := clause.stated("const") + clause.stated("enum"):
            values = min(listed, key=len).values()
            self._budget.spend(len(values) // 8)
            return Candidates([one for one in values if kind_of(one) == clause.kind], True)
        declared = self.declared and not clause.stated(OPAQUE)
        match clause.kind:
            case "integer" | "fraction":
                return numbers(clause, self._budget)
            case "string":
                return strings(clause, self._budget, trust_formats=self.declared)
            case "array":
                return arrays(clause, self.solve, self._budget, declared=declared)
            case "object":
                unsent = self._declared_by_superset(goal) if declared else None
                return ObjectSearch(clause, self.solve, self.judge, unsent).candidates()
        return Candidates(_FINITE[clause.kind], exhaustive=True)

    def _declared_by_superset(self, goal: _Goal) -> set[str]:
        nodes = (n.owner if isinstance(n, Rule) else n for n, _ in goal if n.superset)
        return set(declared_keys(nodes, self._budget))


def _obstacle(clause: Clause) -> str | None:
    """The likeliest reason why a clause could be neither satisfied nor ruled out."""
    for rule in clause.denied:
        if rule.keyword == OPAQUE:
            return str(rule.value.cause)
        if rule.keyword in ("pattern", "format"):
            return f"this `{rule.keyword}` cannot be compared"
        if rule.keyword in ("unevaluatedProperties", "unevaluatedItems", "contains", "uniqueItems"):
            return f"`{rule.keyword}` cannot be compared here"
    return None
