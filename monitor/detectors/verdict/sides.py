"""The baseline and the candidates, and exact figures on each."""

from collections import Counter
from math import isnan, nan
from typing import NamedTuple

from monitor.detectors.verdict.behaviour import Behaviour, Measure

MOST = 0.7  # of a difference: enough to lay it at one tool's door


class Sides(NamedTuple):
    """How many runs behaved in each way."""

    before: Counter[Behaviour]
    after: Counter[Behaviour]

    def means(self, measure: Measure, per: Measure = lambda _: 1) -> tuple[float, float]:
        """Each side's total of `measure` over its total of `per`, where `measure` is known."""

        def mean(side: Counter[Behaviour]) -> float:
            total = whole = 0.0
            for run, count in side.items():
                if not isnan(value := measure(run)):
                    total += count * value
                    whole += count * per(run)
            return total / whole if whole else nan

        return mean(self.before), mean(self.after)

    def rise(self, measure: Measure) -> float:
        before, after = self.means(measure)
        return after - before

    def is_most_of(self, part: Measure, whole: Measure) -> bool:
        rise = self.rise(whole)
        return rise != 0 and self.rise(part) / rise >= MOST
