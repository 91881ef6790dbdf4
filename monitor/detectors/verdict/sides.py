"""The baseline and the candidates, and exact figures on each."""

from collections import Counter
from collections.abc import Callable, Iterator
from math import isnan, nan
from statistics import fmean

from monitor.detectors.verdict.behaviour import Behaviour, Measure, Run

MOST = 0.7  # of a difference: enough to lay it at one tool's door


class Sides:
    """Iterating gives, for each side, how many runs took each path in each way."""

    def __init__(self, before: list[Run], after: list[Run]) -> None:
        self.runs = before, after
        self.before, self.after = (Counter(run.behaviour for run in side) for side in self.runs)

    def __iter__(self) -> Iterator[Counter[Behaviour]]:
        return iter((self.before, self.after))

    def averages(
        self, measure: Callable[[Run], float], average: Callable[[list[float]], float] = fmean
    ) -> tuple[float, float]:
        """Each side's average over the runs for which `measure` is known."""
        old, new = ([v for run in side if not isnan(v := measure(run))] for side in self.runs)
        return average(old or [nan]), average(new or [nan])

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
