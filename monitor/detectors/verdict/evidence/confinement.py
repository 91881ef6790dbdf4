"""Whether a change is confined to one label, one model or one kind of request."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import sqrt
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from monitor.detectors.verdict.behaviour import Run
from monitor.detectors.verdict.design import Floats
from monitor.detectors.verdict.evidence.onset import degrees_of_change
from monitor.detectors.verdict.family import Described
from monitor.detectors.verdict.grouping import labels_of
from monitor.detectors.verdict.new_work import label_in_words, request_in_words
from monitor.detectors.verdict.requests import group_requests
from monitor.detectors.verdict.sampling import evenly
from monitor.model.evidence import Confinement
from monitor.text.wording import percent, quoted

_SAMPLE_SIZE = 300
_LEAST_RUNS = 5
_CLEAR = 3.3
_SPILL = 0.25  # of the change within, that may show outside

T = TypeVar("T")
Mask = NDArray[np.bool_]
_Part = tuple[str, str, list[bool]]  # a kind, its words, and whether each run is in it


def find_confinement(before: list[Run], after: list[Run], first: Described) -> Confinement | None:
    """Find the part of the traffic in which the strongest change shows, while the rest has none."""
    old, new = evenly(before, _SAMPLE_SIZE), evenly(after, _SAMPLE_SIZE)
    runs = [*old, *new]
    degrees, is_new = degrees_of_change(runs, [first]), np.arange(len(runs)) >= len(old)
    known = ~np.isnan(degrees)
    best, clearest = None, _CLEAR
    for kind, words, members in _parts(runs):
        inside = np.array(members)
        # Labels come first, and a vaguer account must be plainly better to replace one.
        if (z := _clarity(degrees[known], is_new[known], inside[known])) > clearest:
            share = float(inside[is_new].mean())
            text = f"confined to {words} ({percent(share)} of runs)"
            best, clearest = Confinement(kind, round(share, 4), text), 1.2 * z
    return best


def _parts(runs: Sequence[Run]) -> Iterator[_Part]:
    labels = [labels_of(run.record).items() for run in runs]
    for label in _common([each for items in labels for each in items]):
        yield "label", label_in_words(*label), [label in items for items in labels]
    models = [run.record.model for run in runs]
    for model in _common(list(filter(None, models))):
        yield "model", f"model {quoted(model)}", [each == model for each in models]
    requests = [run.record.request_shape or () for run in runs]
    for kinds in (4, 10):
        groups = group_requests(requests, max(_LEAST_RUNS, len(runs) // kinds))
        for group, run in dict(zip(groups, runs, strict=True)).items():
            if group >= 0 and run.record.request_shape:
                example = request_in_words(run.record)
                words = f"requests like {example}" if example else "one kind of request"
                yield "request", words, [each == group for each in groups]


def _common(values: list[T]) -> list[T]:
    return [value for value, count in Counter(values).items() if count >= _LEAST_RUNS]


def _clarity(degrees: Floats, is_new: Mask, inside: Mask) -> float:
    """By how many standard errors the change within exceeds that outside; 0 if it spills over."""
    cells = []
    for part in (inside, ~inside):
        # A model that is new has no baseline of its own.
        usual = part & ~is_new if (part & ~is_new).sum() >= _LEAST_RUNS else ~is_new
        cells += [degrees[usual], degrees[part & is_new]]
    if min(map(len, cells)) < _LEAST_RUNS:
        return 0
    within, outside = cells[1].mean() - cells[0].mean(), cells[3].mean() - cells[2].mean()
    if abs(outside) > _SPILL * within:
        return 0
    return float(within - outside) / sqrt(sum(1 / len(cell) for cell in cells))
