"""Judges a window in the light of those before it.

The window is tested against the baseline. If that shows nothing, the last three and six windows are
tested together, which finds small changes and serves agents with few runs. Whatever is found must
also be more than the agent's windows usually differ by.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache, cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from monitor.config.schedule import Window
from monitor.detectors.verdict.behaviour import observe
from monitor.detectors.verdict.decision import Judge, Verdict
from monitor.detectors.verdict.evidence.changes import find_changes
from monitor.detectors.verdict.evidence.onset import degrees_of_change
from monitor.detectors.verdict.sampling import evenly
from monitor.detectors.verdict.sides import Sides
from monitor.detectors.verdict.wander import (
    REMEMBERED_WINDOWS,
    RUNS_A_WINDOW,
    judge_beyond_wander,
    learn_wander,
)
from monitor.model.evidence import JudgedSpan
from monitor.model.records import Experiment
from monitor.model.versions import Baseline

_SPANS = (3, 6)  # in windows
_SPANS_SHARE = 0.5  # of the false-alarm rate
_LEAST_EFFECT = 0.28  # lower than for one window, whose passing moods average out
_BUSY = 300  # runs a window, with which more would show nothing that is large enough to matter
_LEAST_REFERENCE = 15
_WIDENED_RUNS, _WIDENED_WINDOWS = 250, 12


class Judged(NamedTuple):
    verdict: Verdict
    baseline: Sequence[Experiment]
    candidates: Sequence[Experiment]
    span: JudgedSpan | None = None


class Past:
    """An agent's runs on one version, from its baseline up to a window. They are read on demand."""

    def __init__(
        self,
        baseline: Baseline,
        until: datetime,
        window: timedelta,
        read: Callable[[Window], Sequence[Experiment]],
        drift_spans: Callable[[], Sequence[Window]] = tuple,
    ) -> None:
        self.baseline, self.until, self.window = baseline, until, window
        self._read, self._drift_spans = read, drift_spans
        self._known: dict[Window, Sequence[Experiment]] = {}

    def windows(self, count: int = REMEMBERED_WINDOWS) -> list[Sequence[Experiment]]:
        """The runs of the last windows, oldest first."""
        starts = (self.until - back * self.window for back in range(count, 0, -1))
        return [self._runs(Window(start, start + self.window)) for start in starts]

    def start_of(self, windows: int) -> datetime:
        """Where a span begins that ends with the judged window."""
        return self.until - (windows - 1) * self.window

    def reference(self, before: datetime) -> list[Experiment]:
        """The baseline, and if it is small, the quiet runs that came right after it.

        Only the earliest are taken, so the reference does not follow a creeping change.
        """
        runs = [run for run in self.baseline.runs if run.started_at < before]
        for number in range(_WIDENED_WINDOWS):
            start = self.baseline.end + number * self.window
            if len(runs) >= _WIDENED_RUNS or start >= before:
                break
            found = self._runs(Window(start, min(before, start + self.window)))
            runs += [run for run in found if not self._has_drifted(run.started_at)]
        return runs

    @cached_property
    def _drifted(self) -> Sequence[Window]:
        return self._drift_spans()

    def _has_drifted(self, at: datetime) -> bool:
        return any(span.start <= at < span.end for span in self._drifted)

    def _runs(self, span: Window) -> Sequence[Experiment]:
        span = Window(max(span.start, self.baseline.start), span.end)
        if span not in self._known:
            self._known[span] = self._read(span) if span.start < span.end else ()
        return self._known[span]


def judge_with_past(
    judge: Judge,
    candidates: Sequence[Experiment],
    past: Past,
    *,
    adds_up: bool = True,
    widens: bool = False,
) -> Judged:
    """Give the shortest span that shows drift, or else the verdict on the window alone.

    With `widens`, that too is against the widened baseline. A probe needs it: a task that has run
    only once or twice before can hardly show a change.
    """
    wander = cache(lambda: learn_wander(past.windows(), judge))
    baseline = past.reference(past.until) if widens else past.baseline.runs
    spans = _spans(past) if adds_up and len(candidates) < _BUSY else []
    first = judge.spending(1 - _SPANS_SHARE if spans else 1)
    verdict = judge_beyond_wander(first, baseline, candidates, wander)
    alone = Judged(verdict, baseline, candidates)
    # A change that a span would show leaves a hint in a part of it, the more so with many runs.
    hint = min(0.5, 30 / len(candidates))
    for count in [] if verdict.drifted else spans:
        if (verdict.p_value or 0) > hint:
            break
        start = past.start_of(count)
        reference = past.reference(start)
        windows = [*past.windows(count - 1), evenly(candidates, RUNS_A_WINDOW)]
        together = list(chain.from_iterable(windows))
        patient = replace(judge.spending(_SPANS_SHARE / len(spans)), least_effect=_LEAST_EFFECT)
        verdict = judge_beyond_wander(patient, reference, together, wander)
        if verdict.drifted and not verdict.provisional and _lasts(verdict, reference, windows):
            days = count * past.window.days
            text = (
                f"the last {days} days" if past.window.days % 7 else f"the last {days // 7} weeks"
            )
            return Judged(verdict, reference, together, JudgedSpan(start, count, text))
    return alone


def _spans(past: Past) -> list[int]:
    """List the spans, in windows, that leave enough of the baseline before them."""
    runs = past.baseline.runs
    if len(runs) < _LEAST_REFERENCE:
        return []
    return [n for n in _SPANS if runs[_LEAST_REFERENCE - 1].started_at < past.start_of(n)]


def _lasts(
    verdict: Verdict, reference: list[Experiment], windows: list[Sequence[Experiment]]
) -> bool:
    """Whether the newest window shows the change too: a fault that is over must not alarm anew."""
    before, after = observe(reference, chain.from_iterable(windows))
    degrees = degrees_of_change(before + after, find_changes(verdict, Sides(before, after)))
    parts = np.split(degrees, np.cumsum([len(before), *map(len, windows[:-1])]))
    known = [part[~np.isnan(part)] for part in parts]
    if not len(known[0]) or not len(known[-1]):
        return False
    usual, *others = (part.mean() for part in known if len(part))
    return bool(others[-1] >= (usual + max(others)) / 2)
