"""What a family of features tells the verdict: how to extract, test and word them."""

from collections.abc import Callable
from typing import NamedTuple

from monitor.detectors.verdict.behaviour import Behaviour, Measure
from monitor.detectors.verdict.contrast import Contrast, Signal, Table
from monitor.detectors.verdict.design import Design
from monitor.detectors.verdict.permutation import Statistic
from monitor.detectors.verdict.sides import Sides
from monitor.model.evidence import Change


class Described(NamedTuple):
    change: Change
    measure: Measure  # how much one run shows of it; NaN where it does not apply


class Family(NamedTuple):
    tabulate: Callable[[list[Behaviour]], dict[str, Table]]  # never told which side a run is on
    statistics: Callable[[dict[str, Contrast], Design], list[Statistic]]
    describe: Callable[[Signal, Sides], Described]
