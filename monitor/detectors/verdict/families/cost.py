"""Cost: the tokens that are read and written, a run and a turn."""

from collections.abc import Callable
from math import log, nan
from statistics import median

import numpy as np

from monitor.detectors.verdict.behaviour import Run
from monitor.detectors.verdict.contrast import Contrast, Signal, Table
from monitor.detectors.verdict.family import Described, Family
from monitor.detectors.verdict.permutation import Statistic, any_of
from monitor.detectors.verdict.sides import Sides
from monitor.model.evidence import Change
from monitor.model.records import Experiment, TokenUsage
from monitor.text.wording import number

_LEAST_RATIO = 1.4  # tokens vary so little that a slightly longer context would be a sure change


def _usage(run: Experiment) -> TokenUsage | None:
    return run.trajectory.token_usage if run.trajectory else None


def _tokens(run: Run, field: str) -> float:
    """Loggers write 0 for a count that they lack."""
    return getattr(_usage(run.record), field, None) or nan


_MEASURES: dict[str, Callable[[Run], float]] = {
    "tokens read a run": lambda run: _tokens(run, "input_tokens"),
    "tokens written a run": lambda run: _tokens(run, "output_tokens"),
    "tokens read a turn": lambda run: _tokens(run, "input_tokens") / (run.behaviour.turns or nan),
    "tokens written a turn": lambda r: _tokens(r, "output_tokens") / (r.behaviour.turns or nan),
}


def _tabulate(runs: list[Run]) -> dict[str, Table]:
    values = np.log([[measure(run) for measure in _MEASURES.values()] for run in runs])
    features = [("tokens", "", name) for name in _MEASURES]
    return {"tokens": Table(features, values, log(_LEAST_RATIO))}


def _statistics(tables: dict[str, Contrast]) -> list[Statistic]:
    return [any_of(1, tables["tokens"].weights())]


def _describe(signal: Signal, sides: Sides) -> Described:
    name, measure = signal.detail, _MEASURES[signal.detail]
    before, after = sides.averages(measure, median)
    if 1 / _LEAST_RATIO < after / before < _LEAST_RATIO:  # only some of the runs moved
        average, (before, after) = "mean", sides.averages(measure)
    else:
        average = "median"
    title = f"{'more' if after > before else 'fewer'} {name}"
    text = f"{average} {name}: {number(after)} (baseline {number(before)})"
    return Described(Change("tokens", None, before, after, title, text), measure)


FAMILY = Family(0.4, _usage, _tabulate, _statistics, _describe)
