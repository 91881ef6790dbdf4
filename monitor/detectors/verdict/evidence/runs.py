"""The runs to show: common paths, and unusual candidates."""

from collections import Counter
from itertools import chain, pairwise, repeat
from math import log

import numpy as np

from monitor.detectors.verdict.behaviour import EDGE, Behaviour, Run
from monitor.detectors.verdict.design import Floats
from monitor.detectors.verdict.sides import Sides
from monitor.model.evidence import ToolPath, UnusualRun
from monitor.text.wording import clip

_PATHS = 3
_PATH_LENGTH = 12
_UNUSUAL = 200
_RAREST = 3

_Mark = str | tuple[str, str] | tuple[str, str, int]


def common_paths(before: list[Run], after: list[Run]) -> list[tuple[ToolPath, ...]]:
    """The baseline's and the candidates'."""
    old, new = (Counter(run.behaviour.path for run in side) for side in (before, after))

    def shown(path: tuple[str, ...]) -> ToolPath:
        shares = round(old[path] / len(before), 6), round(new[path] / len(after), 6)
        return ToolPath(start_of(path), len(path), *shares)

    return [tuple(shown(path) for path, _ in side.most_common(_PATHS)) for side in (old, new)]


def surprises(sides: Sides, after: list[Run]) -> Floats:
    """For each candidate, how rare its three rarest traits are in the baseline, from 0 to 1."""
    knows_turns = any(run.turns is not None for run in sides.before)
    seen = Counter(
        chain.from_iterable([*_marks(run, knows_turns)] * n for run, n in sides.before.items())
    )
    usualness = {mark: log(count + 1) for mark, count in seen.items()}
    scale = log(sides.before.total() + 1)

    def surprise(run: Behaviour) -> float:
        rarest = sorted(map(usualness.get, _marks(run, knows_turns), repeat(0.0)))[:_RAREST]
        return round(abs(1 - sum(rarest) / len(rarest) / scale), 3)

    scores = {run: surprise(run) for run in sides.after}
    return np.array([scores[run.behaviour] for run in after])


def most_unusual(after: list[Run], scores: Floats) -> tuple[UnusualRun, ...]:
    order = np.argsort(-scores, kind="stable")[:_UNUSUAL].tolist()
    return tuple(UnusualRun(after[i].record.id, float(scores[i])) for i in order)


def _marks(run: Behaviour, with_turns: bool) -> set[_Mark]:
    """A run's tools and steps, what it fails and repeats, and its size to the nearest doubling."""
    path = run.path
    marks: set[_Mark] = {("calls", "", len(path).bit_length()), *pairwise((EDGE, *path, EDGE))}
    for tool in path:
        marks.add(("repeats", tool, 0) if tool in marks else tool)
    for tool in run.failed:
        marks.add(("fails", tool, 0))
    if with_turns and run.turns is not None:
        marks.add(("turns", "", run.turns.bit_length()))
    if run.errors:
        marks.add(("run-errors", "", 0))
    return marks


def start_of(path: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(clip, path[:_PATH_LENGTH]))
