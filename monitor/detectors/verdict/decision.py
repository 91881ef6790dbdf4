"""Puts the steps of the test together, and decides."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from math import ceil, log, sqrt
from typing import Any, Literal

from monitor.config.settings import CanaryConfig
from monitor.detectors.options import require_positive
from monitor.detectors.verdict.behaviour import Run, observe
from monitor.detectors.verdict.comparison import Wander, compare
from monitor.detectors.verdict.contrast import Signal
from monitor.detectors.verdict.design import Design, by_run, like_with_like
from monitor.detectors.verdict.families import FAMILIES
from monitor.detectors.verdict.new_work import find_new_work
from monitor.detectors.verdict.permutation import LEAST_P, p_value
from monitor.detectors.verdict.provisional import has_new_habit
from monitor.detectors.verdict.sampling import SAMPLE_SIZE, Stratum, generator, sample, thin
from monitor.errors import InputError
from monitor.model.evidence import NewWork
from monitor.model.records import Experiment, Value
from monitor.model.results import Thresholds
from monitor.model.versions import YOUNG_BELOW

MIN_EFFECT = 0.38
_DEFAULTS = Thresholds()
_MIN_RATE, _MAX_RATE = 0.0001, 0.5
_HEADROOM = 5  # a shuffle test needs this many times the arrangements that just reach the rate
_RULE_SAMPLE_SIZE = 100
_CLEAR_Z, _CLEAR_FAILURES_Z = 4.5, 3


class Verdict(Value, frozen=True):
    drifted: bool
    method: Literal["calibrated", "rule"]
    provisional: bool
    p_value: float | None  # None where the rule decided
    effect: float  # the largest difference, in standard deviations between runs
    false_alarm_rate: float  # the part of it that this verdict had
    compared: tuple[int, int]  # independent runs, sessions or tasks, of baseline and candidates
    signals: tuple[Signal, ...]  # the largest differences first; what evidence is made from
    new_work: NewWork | None


@dataclass(frozen=True)
class Judge:
    """The test with its settings."""

    false_alarm_rate: float = 0.005
    share: float = 1  # of that rate, which each verdict may spend
    least_effect: float = MIN_EFFECT
    watch: Collection[str] = tuple(FAMILIES)
    zone: tzinfo = UTC  # in which weekends lie
    # These two apply only where runs are too few for the test, and the rule decides.
    thresholds: Thresholds = _DEFAULTS
    min_drifted_to_alert: int = 2
    # A huge window comes without summaries. This gives the sampled candidates theirs.
    summarise: Callable[[list[Experiment]], list[Experiment]] = list

    def __post_init__(self) -> None:
        require_positive(min_drifted_to_alert=self.min_drifted_to_alert)
        if not _MIN_RATE <= (rate := self.false_alarm_rate) <= _MAX_RATE:
            raise InputError(
                f"false_alarm_rate must be from {_MIN_RATE} to {_MAX_RATE}, not {rate}."
            )

    @classmethod
    def of(cls, settings: CanaryConfig, zone: tzinfo) -> "Judge":
        return cls(
            settings.false_alarm_rate,
            watch=settings.watch,
            zone=zone,
            thresholds=settings.thresholds,
            min_drifted_to_alert=settings.min_drifted_to_alert,
        )

    def spending(self, share: float) -> "Judge":
        """The same, with only a part of its false-alarm rate."""
        return replace(self, share=self.share * share)

    def __call__(
        self,
        baseline: Iterable[Experiment],
        candidates: Iterable[Experiment],
        wander: Wander | None = None,
    ) -> Verdict:
        """Drift is a difference that is both unlikely by chance and large enough to matter."""
        rate = max(LEAST_P, self.share * self.false_alarm_rate)
        before, after = observe(baseline, candidates)
        rng, enough = generator(before + after), log(_HEADROOM / rate)
        strata = [self._summarised(each) for each in sample(before, after, rng)]
        design = like_with_like(strata, self.zone, rng, enough)
        is_young = len(before) < YOUNG_BELOW
        new_work = None if is_young else find_new_work(design.groups)
        testable = not is_young and design.log_arrangements >= enough
        if not testable:
            before = thin(before, 2 * SAMPLE_SIZE, rng)
            at_least = ceil(self.min_drifted_to_alert * min(1, _RULE_SAMPLE_SIZE / len(after)))
            after = thin(after, _RULE_SAMPLE_SIZE, rng)
            design = by_run(before, after, rng)

        comparison = compare(design, self.watch, wander)
        signals = comparison.signals()
        effect = max((_effect(signal, design) for signal in signals), default=0.0)
        if testable:
            p = p_value(comparison.statistics(), design, rate, rng)
            drifted = p <= rate and effect >= self.least_effect
        else:
            old, new = ([run.behaviour for run in side] for side in (before, after))
            may_decide = (
                "path" in self.watch and not new_work
            )  # the rule cannot tell work from behaviour
            p, drifted = None, may_decide and has_new_habit(old, new, self.thresholds, at_least)
        return Verdict(
            drifted=drifted,
            method="calibrated" if testable else "rule",
            provisional=not testable,
            p_value=p,
            effect=effect,
            false_alarm_rate=rate,
            compared=design.sizes,
            signals=tuple(signals),
            new_work=new_work,
        )

    def _summarised(self, stratum: Stratum) -> Stratum:
        records = self.summarise([run.record for run in stratum.candidates])
        pairs = zip(records, stratum.candidates, strict=True)
        return Stratum(stratum.baseline, [Run(record, run.behaviour) for record, run in pairs])


def judge(
    baseline: Iterable[Experiment], candidates: Iterable[Experiment], **settings: Any
) -> Verdict:
    """Give one verdict, with any of the settings of `Judge`."""
    return Judge(**settings)(baseline, candidates)


def _effect(signal: Signal, design: Design) -> float:
    """Among a tool's few users any wobble is large, so unless it is clear it is spread over all."""
    if abs(signal.z) >= (_CLEAR_FAILURES_Z if signal.kind == "failures" else _CLEAR_Z):
        return abs(signal.effect)
    return abs(signal.z) * sqrt(sum(1 / size for size in design.sizes))
