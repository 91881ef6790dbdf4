"""Whether score, success, tokens and duration moved. They have no part in the verdict."""

from collections.abc import Callable
from math import sqrt
from statistics import fmean, median
from typing import Literal, NamedTuple

import numpy as np

from monitor.detectors.verdict.behaviour import Run
from monitor.detectors.verdict.contrast import ranks
from monitor.model.evidence import Context
from monitor.model.records import Experiment
from monitor.text.wording import number, percent

_CLEAR = 2.58  # one in a hundred
_MIN_EFFECT = 0.2
_LARGEST = 1e100  # leaves out NaN and the infinities, and keeps sums finite


class _Figure(NamedTuple):
    kind: Literal["score", "success", "tokens", "duration"]
    name: str
    read: Callable[[Experiment], float | None]
    average: Callable[[list[float]], float]
    show: Callable[[float], str]


def _tokens(run: Experiment) -> float | None:
    usage = run.trajectory.token_usage if run.trajectory else None
    if usage is None or usage.input_tokens is None or usage.output_tokens is None:
        return None
    return usage.input_tokens + usage.output_tokens


def _milliseconds(run: Experiment) -> float | None:
    logged = run.metric("durationMs")
    if logged is None and run.completed_at is not None:
        return (run.completed_at - run.started_at).total_seconds() * 1000
    return logged


_FIGURES = (
    _Figure("score", "the quality score", lambda run: run.metric("qualityScore"), fmean, number),
    _Figure("success", "the success rate", lambda run: run.success, fmean, percent),
    _Figure("tokens", "median tokens a run", _tokens, median, number),
    _Figure("duration", "median duration", _milliseconds, median, lambda t: f"{number(t / 1e3)} s"),
)


def find_context(before: list[Run], after: list[Run]) -> tuple[Context, ...]:
    found = []
    for figure in _FIGURES:
        old, new = _values(figure, before), _values(figure, after)
        if old and new:
            found.append(_compare(figure, old, new))
    return tuple(found)


def _values(figure: _Figure, runs: list[Run]) -> list[float]:
    values = (figure.read(run.record) for run in runs)
    return [float(value) for value in values if value is not None and abs(value) < _LARGEST]


def _compare(figure: _Figure, old: list[float], new: list[float]) -> Context:
    before, after = figure.average(old), figure.average(new)
    ranked = ranks(np.array(old + new))
    effect = (ranked[len(old) :].mean() - ranked[: len(old)].mean()) / max(1e-9, ranked.std())
    noise = sqrt(1 / len(old) + 1 / len(new))
    moved = bool(np.sign(after - before) * effect >= max(_MIN_EFFECT, _CLEAR * noise))
    if moved:
        verb = "rose" if after > before else "fell"
    else:  # few runs can hide a large move, which must not read as a clean bill
        near = abs(after - before) <= 0.05 * abs(before)
        verb = "did not move" if near else "did not clearly move"
    text = f"{figure.name} {verb}: {figure.show(after)} (baseline {figure.show(before)})"
    return Context(figure.kind, before, after, moved, text)
