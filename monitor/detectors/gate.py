"""Decides whether a new version may ship, from its runs and those of the old one."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from msgspec.structs import replace

from monitor.detectors.notices import moves
from monitor.detectors.rules import check
from monitor.detectors.tasks import changed_tasks, paired, users_of_tools
from monitor.model.evidence import Evidence, TaskChange
from monitor.model.records import Experiment, Value
from monitor.model.rules import Rule
from monitor.text.hashing import digest_of
from monitor.text.wording import percent, plural, quoted

Runs = Sequence[Experiment]
Sides = tuple[Runs, Runs]  # before and after

_SHARES = [step / 20 for step in range(1, 21)]


class Reason(Value, frozen=True):
    kind: Literal["rule", "errors", "success", "score", "drift"]
    text: str


class ToolCount(Value, frozen=True):
    tool: str
    runs: int


class Gate(Value, frozen=True):
    passed: bool
    reasons: tuple[Reason, ...]  # why it did not
    new_tools: tuple[ToolCount, ...]  # listed whether it passed or not, as are the next three
    dropped_tools: tuple[ToolCount, ...]
    paired_tasks: int
    tasks: tuple[TaskChange, ...]
    sensitivity: tuple[str, ...]  # with a pass: what these runs could and could not have shown


def gate(
    traced: Sides, every: Sides, evidence: Evidence, rules: Sequence[Rule], false_alarm_rate: float
) -> Gate:
    """Weigh two versions' runs. `evidence` is that of the verdict on the `traced` ones.

    A fall is looked for in `every` run, as one that crashes often leaves no trace.
    """
    before, after = traced
    reasons = (
        *_broken_rules(before, after, rules),
        *_only_errors(after),
        *_falls(*every, false_alarm_rate),
        *([Reason("drift", _drift_text(evidence))] if evidence.drifted else []),
    )
    return Gate(
        passed=not reasons,
        reasons=reasons,
        new_tools=_only_in(after, before),
        dropped_tools=_only_in(before, after),
        paired_tasks=len(paired(before, after)),
        tasks=changed_tasks(before, after),
        sensitivity=() if reasons else (*_sensitivity(*every, evidence, false_alarm_rate),),
    )


def _drift_text(evidence: Evidence) -> str:
    return "; ".join(change.text for change in evidence.changes[:3]) or "it works differently"


def _only_in(runs: Runs, others: Runs) -> tuple[ToolCount, ...]:
    known = users_of_tools(others)
    return tuple(
        ToolCount(*each) for each in users_of_tools(runs).most_common() if each[0] not in known
    )


def _broken_rules(before: Runs, after: Runs, rules: Sequence[Rule]) -> Iterator[Reason]:
    earlier = check(rules, before)
    for rule, breaches in check(rules, after).items():
        first, old = breaches[0], len(earlier.get(rule, ()))
        yield Reason(
            "rule",
            f"{len(breaches):,} of {plural(len(after), 'run')} broke the rule {quoted(rule.text)} "
            f"(before: {old:,} of {len(before):,}); {quoted(first.run.task or first.run.id)} "
            f"{first.detail}",
        )


def _only_errors(after: Runs) -> Iterator[Reason]:
    """Object if every run crashed: two versions that both lack an API key would not differ."""
    traces = [run.trace for run in after if run.trace and run.success is False]
    if len(traces) == len(after) and all(t.errors and not t.tool_calls for t in traces):
        error = traces[0].errors[0]
        cause = quoted(error.message or error.error_class or "error")
        yield Reason("errors", f"every run failed before it called a tool, such as with {cause}")


def _falls(before: Runs, after: Runs, rate: float) -> list[Reason]:
    found = moves(before, after, rate / 2, reference="before:")  # the two figures share the rate
    return [Reason(move.kind, move.text) for move in found if move.is_fall]


def _sensitivity(before: Runs, after: Runs, evidence: Evidence, rate: float) -> Iterator[str]:
    """A fall is tried: the new runs are made worse, step by step, until the gate would fail."""
    if evidence.sensitivity:
        yield evidence.sensitivity.text

    def least(worsen: Callable[[Runs, float], Runs]) -> float | None:
        at = bisect_left(_SHARES, True, key=lambda s: bool(_falls(before, worsen(after, s), rate)))
        return _SHARES[at] if at < len(_SHARES) else None

    logged = {each.kind: each for each in evidence.context}
    for kind, name, worsen in (
        ("success", "the success rate", _with_failures),
        ("score", "the quality score", _with_lower_scores),
    ):
        if kind not in logged:
            yield f"{name} is not logged on both sides, so no fall in it could show"
        elif share := least(worsen):
            yield f"{name} would have had to be {percent(share)} lower than it was to fail"
        else:
            yield f"with these runs no fall in {name} could show"


def _with_failures(runs: Runs, share: float) -> Runs:
    good = sorted((i for i, run in enumerate(runs) if run.success), key=digest_of)
    failing = set(good[: round(share * len(good))])
    return [replace(run, success=False) if i in failing else run for i, run in enumerate(runs)]


def _with_lower_scores(runs: Runs, share: float) -> Runs:
    scores = (run.metric("qualityScore") for run in runs)
    return [
        replace(run, metrics={"qualityScore": score - share * abs(score)}) if score else run
        for run, score in zip(runs, scores, strict=True)
    ]
