"""Puts the steps of the test together, and decides."""

from collections.abc import Iterable
from math import ceil, log
from typing import Literal

from monitor.detectors.options import require_positive
from monitor.detectors.verdict.behaviour import observe
from monitor.detectors.verdict.contrast import Signal, contrast, signals
from monitor.detectors.verdict.design import by_run, by_task
from monitor.detectors.verdict.families import FAMILIES
from monitor.detectors.verdict.permutation import p_value
from monitor.detectors.verdict.provisional import has_new_habit
from monitor.detectors.verdict.sampling import SAMPLE_SIZE, generator, sample, thin
from monitor.errors import InputError
from monitor.model.records import Experiment, Value
from monitor.model.results import Thresholds
from monitor.model.versions import YOUNG_BELOW

MIN_EFFECT = 0.38
_DEFAULTS = Thresholds()
_MIN_RATE, _MAX_RATE = 0.0001, 0.5
_HEADROOM = 5  # a shuffle test needs this many times the arrangements that just reach the rate
_RULE_SAMPLE_SIZE = 100
_SIGNALS_A_TABLE = 16
_CLEAR_Z = 3


class Verdict(Value, frozen=True):
    drifted: bool
    method: Literal["calibrated", "rule"]
    provisional: bool
    p_value: float | None  # None where the rule decided
    effect: float  # the largest difference, in standard deviations between runs
    false_alarm_rate: float
    compared: tuple[int, int]  # independent runs or tasks tested, of baseline and candidates
    signals: tuple[Signal, ...]  # the largest differences first; what evidence is made from


def judge(
    baseline: Iterable[Experiment],
    candidates: Iterable[Experiment],
    *,
    false_alarm_rate: float = 0.005,
    thresholds: Thresholds = _DEFAULTS,
    min_drifted_to_alert: int = 2,
) -> Verdict:
    """Drift is a difference that is both unlikely by chance and large enough to matter.

    Where runs are too few for that test, the rule decides, and only then do `thresholds` and
    `min_drifted_to_alert` apply.
    """
    require_positive(min_drifted_to_alert=min_drifted_to_alert)
    if not _MIN_RATE <= false_alarm_rate <= _MAX_RATE:
        raise InputError(
            f"false_alarm_rate must be from {_MIN_RATE} to {_MAX_RATE}, not {false_alarm_rate}."
        )
    before, after = observe(baseline, candidates)
    rng = generator(before + after)
    design = by_task(sample(before, after, rng))
    testable = len(before) >= YOUNG_BELOW and design.log_arrangements >= log(
        _HEADROOM / false_alarm_rate
    )
    if not testable:
        before = thin(before, 2 * SAMPLE_SIZE, rng)
        at_least = ceil(min_drifted_to_alert * min(1, _RULE_SAMPLE_SIZE / len(after)))
        after = thin(after, _RULE_SAMPLE_SIZE, rng)
        design = by_run(before, after)

    found, statistics = [], []
    for name, family in FAMILIES.items():
        tables = {key: contrast(each, design) for key, each in family.tabulate(design.runs).items()}
        found += [
            s for each in tables.values() for s in signals(name, each, design, _SIGNALS_A_TABLE)
        ]
        statistics += family.statistics(tables, design)
    effect = max((abs(signal.effect) for signal in found if _is_clear_enough(signal)), default=0.0)
    if testable:
        p = p_value(statistics, design, false_alarm_rate, rng)
        drifted = p <= false_alarm_rate and effect >= MIN_EFFECT
    else:
        old, new = ([run.behaviour for run in side] for side in (before, after))
        p, drifted = None, has_new_habit(old, new, thresholds, at_least)
    return Verdict(
        drifted=drifted,
        method="calibrated" if testable else "rule",
        provisional=not testable,
        p_value=p,
        effect=effect,
        false_alarm_rate=false_alarm_rate,
        compared=design.sizes,
        signals=tuple(sorted(found, key=lambda signal: -abs(signal.z))),
    )


def _is_clear_enough(signal: Signal) -> bool:
    """Whether its effect counts. Among a tool's few users any wobble is a large effect."""
    return signal.kind != "failures" or abs(signal.z) >= _CLEAR_Z
