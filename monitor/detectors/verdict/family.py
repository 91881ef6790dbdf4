"""What a family of features tells the verdict: how to extract, test and word them."""

from collections.abc import Callable
from typing import NamedTuple

from monitor.detectors.verdict.behaviour import Run
from monitor.detectors.verdict.contrast import Contrast, Signal, Table
from monitor.detectors.verdict.design import Floats
from monitor.detectors.verdict.permutation import Statistic
from monitor.detectors.verdict.sides import Sides
from monitor.model.evidence import Change
from monitor.model.records import Experiment


class Described(NamedTuple):
    change: Change
    measure: Callable[[Run], float]  # how much one run shows of it; NaN where it does not apply


class Family(NamedTuple):
    weight: float  # its part of the false-alarm rate, among the families that have data
    is_logged: Callable[[Experiment], object]  # true if a run has anything for it
    tabulate: Callable[[list[Run]], dict[str, Table]]  # never told which side a run is on
    statistics: Callable[[dict[str, Contrast]], list[Statistic]]  # their shares add up to 1
    describe: Callable[[Signal, Sides], Described | None]
    # The weights of its widely seen features, which are tested jointly and with other families'.
    core: Callable[[dict[str, Contrast]], Floats] | None = None
