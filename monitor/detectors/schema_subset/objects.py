"""Finds objects that satisfy a clause."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, product
from typing import Any

from monitor.detectors.schema_subset.answers import NO_VALUE, Answer, Solve
from monitor.detectors.schema_subset.budget import Budget, Undecided
from monitor.detectors.schema_subset.clauses import IMPOSSIBLE, Candidates, Clause
from monitor.detectors.schema_subset.nodes import ANYTHING, Claim, Node, Rule, one_of_values
from monitor.detectors.schema_subset.validation import Judge

MAX_KEYS = 1001

_STRING = Node({"type": ["string"]})
_READABLE = one_of_values("extra", "other")
_ABOUT_SOME_KEY = ("additionalProperties", "patternProperties", "propertyNames")


def named_keys(nodes: Iterable[Node]) -> list[str]:
    keys = (chain(node.get("properties", ()), node.get("required", ())) for node in nodes)
    return list(dict.fromkeys(chain.from_iterable(keys)))


def declared_keys(nodes: Iterable[Node], budget: Budget) -> list[str]:
    """The properties that the nodes declare, themselves or in any of their members."""
    reached = list(nodes)
    seen = set(reached)
    for node in reached:
        budget.spend()
        reached += [member for member in node.in_place() if member not in seen]
        seen.update(node.in_place())
    return list(dict.fromkeys(key for node in reached for key in node.get("properties", ())))


def may_send(facts: Sequence[Node], key: str, judge: Judge) -> bool:
    """In the default mode: a subset sends what it names, and anything if it must send something."""
    return declares(facts, key, judge) or any(
        key in fact.get("required", ()) or fact.get("minProperties") for fact in facts
    )


def declares(nodes: Iterable[Node], key: str, judge: Judge) -> bool:
    return any(not judge.is_additional(node, key) for node in nodes)


def unnamed_keys(
    facts: Sequence[Node], others: Sequence[Node], solve: Solve, judge: Judge
) -> Iterator[Iterator[str]]:
    """The keys that the facts allow and no node names, in groups that all nodes treat alike."""
    nodes = [*facts, *others]
    patterns = dict.fromkeys(p for node in nodes for p in node.get("patternProperties", ()))
    tests = [Node({"pattern": pattern}) for pattern in patterns]
    tests += [node["propertyNames"] for node in others if "propertyNames" in node]
    named = named_keys(nodes)

    def group(claims: list[Claim]) -> Iterator[str]:
        taken = list(named)
        while True:
            judge.budget.spend(1 + len(taken) // 8)
            free = [*claims, (one_of_values(*taken), False)]
            answer = solve([*free, (_READABLE, True)])
            answer = answer if answer.found else solve(free)
            if answer.doubt:
                raise Undecided(answer.doubt)
            if not answer.found:
                return
            taken.append(answer.value)
            yield answer.value

    allowed = [_STRING, *(fact["propertyNames"] for fact in facts if "propertyNames" in fact)]
    for outcomes in product((False, True), repeat=len(tests)):
        yield group([*((node, True) for node in allowed), *zip(tests, outcomes, strict=True)])


class ObjectSearch:
    """`unsent` is None in strict mode, and otherwise holds the keys that the superset declares."""

    def __init__(self, clause: Clause, solve: Solve, judge: Judge, unsent: set[str] | None) -> None:
        self._clause, self._solve, self._judge, self._unsent = clause, solve, judge, unsent
        self._own = [fact for fact in clause.facts if not fact.superset]
        self._absent = {rule.key for rule in clause.denials("required")}
        self._least, self._most = clause.size_range("Properties")
        self._exhaustive = True

    def candidates(self) -> Candidates:
        clause = self._clause
        needed: dict[str, list[Claim]] = {k: [] for keys in clause.stated("required") for k in keys}
        for rule in clause.denials("properties"):
            if self._excused(rule, rule.key):
                return IMPOSSIBLE
            needed.setdefault(rule.key, []).append((rule.value, False))
        if self._least > self._most or self._absent & needed.keys():
            return IMPOSSIBLE
        if self._least > MAX_KEYS:
            raise Undecided("an example would be too long")
        roaming = clause.denials(*_ABOUT_SOME_KEY)
        keys = list(self._keys(len(roaming))) if roaming else []
        for chosen in product(*([k for k in keys if self._concerns(r, k)] for r in roaming)):
            self._judge.budget.spend(1 + len(needed) // 4)
            claims = {key: list(about) for key, about in needed.items()}
            for rule, key in zip(roaming, chosen, strict=True):
                about = claims.setdefault(key, [])
                if rule.keyword != "propertyNames":
                    about.append((rule.value, False))
            if (built := self._build(claims)) is not None:
                return Candidates([built])
        return Candidates(exhaustive=self._exhaustive)

    def _build(self, claims: dict[str, list[Claim]]) -> dict[str, Any] | None:
        if len(claims) > self._most:
            return None
        answers = {}
        # The keys that must fail something go first, as they are the likeliest to be impossible.
        for key in sorted(claims, key=lambda key: not claims[key]):
            answers[key] = self._value(key, claims[key])
            if answers[key].impossible:
                return None
        if not all(answer.found for answer in answers.values()):
            self._exhaustive = False
            return None
        built = {key: answers[key].value for key in claims}
        spare = self._keys(self._least)
        while len(built) < self._least:
            if (filler := next(spare, None)) is None:
                return None
            if filler not in built:
                answer = self._value(filler, [])
                self._exhaustive &= answer.doubt is None
                if answer.found:
                    built[filler] = answer.value
        return built

    def _keys(self, from_each_group: int) -> Iterator[str]:
        facts, denied = self._clause.facts, self._clause.denied
        yield from named_keys([*facts, *denied])
        for group in unnamed_keys(facts, denied, self._solve, self._judge):
            yield from islice(group, from_each_group)

    def _value(self, key: str, claims: list[Claim]) -> Answer:
        judge = self._judge
        judge.budget.spend()
        names = self._clause.stated("propertyNames")
        if key in self._absent or self._is_unsent(key):
            return NO_VALUE
        if not all(judge.accepts(schema, key) for schema in names):
            return NO_VALUE
        if self._is_oversight(key):
            return Answer(doubt="the subset requires a key that it forbids")
        schemas = [one for fact in self._clause.facts for one in judge.schemas_at(fact, key)]
        return self._solve([*((schema, True) for schema in schemas), *claims])

    def _concerns(self, rule: Rule, key: str) -> bool:
        self._judge.budget.spend()
        if rule.keyword == "propertyNames":
            return not self._judge.accepts(rule.value, key)
        if rule.keyword == "patternProperties":
            return self._judge.finds(rule.key, key)
        return self._judge.is_additional(rule, key)

    def _excused(self, rule: Rule, key: str) -> bool:
        declared = self._unsent is not None
        return declared and rule.superset and not declares(self._own, key, self._judge)

    def _is_unsent(self, key: str) -> bool:
        return key in (self._unsent or ()) and not may_send(self._own, key, self._judge)

    def _is_oversight(self, key: str) -> bool:
        """A subset that requires a key and forgets to declare it still means to allow values."""
        return self._unsent is not None and any(
            key in fact.get("required", ())
            and not fact.get("additionalProperties", ANYTHING).kinds
            and self._judge.is_additional(fact, key)
            for fact in self._own
        )
