"""The answer's form: its layout, how it opens, its punctuation and its small words.

A model's next release shows here far more than in its calls. Punctuation and words are counted
for each word of the answer, so that length alone moves nothing.
"""

from ast import literal_eval
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import chain, repeat
from math import nan
from typing import Any

import numpy as np

from monitor.detectors.verdict.behaviour import Run
from monitor.detectors.verdict.contrast import Contrast, Signal, Table
from monitor.detectors.verdict.design import Floats
from monitor.detectors.verdict.families.tags import OFTEN_CUT
from monitor.detectors.verdict.family import Described, Family
from monitor.detectors.verdict.permutation import Statistic, any_of, jointly
from monitor.detectors.verdict.sides import Sides
from monitor.model.evidence import Change
from monitor.model.summary import FUNCTION_WORDS, HABITS, VERSION, AnswerShape
from monitor.text.wording import number, percent, quoted

_MAX_COLUMNS = 80
_LEAST_ANSWERS = 3
_LAYOUTS = 9  # the first of the habits, which a reader sees at a glance
_HABITS = list(HABITS.values())


def _shape(run: Run) -> AnswerShape | None:
    shape = run.record.output_shape
    return shape if shape and shape.version == VERSION and shape.size and not shape.cut else None


def _habits(shape: AnswerShape, bits: range) -> Mapping[Any, float]:
    return {bit: 1 for bit in bits if shape.habits >> bit & 1}


def _opening(shape: AnswerShape) -> Mapping[Any, float]:
    return {shape.opening[:n]: 1 for n in (1, 2) if any(shape.opening[:n])}


def _is_edge(gap: str) -> bool:
    return gap[:1] == "\2" or gap[-1:] == "\3"


# How often an answer has each thing of a kind. Those in `_RATES` are counted for each ten words.
_KINDS: dict[str, Callable[[AnswerShape], Mapping[Any, float]]] = {
    "layout": lambda shape: _habits(shape, range(_LAYOUTS)),
    "habit": lambda shape: _habits(shape, range(_LAYOUTS, len(HABITS))),
    "opening": _opening,
    "edge": lambda shape: dict.fromkeys(filter(_is_edge, set(shape.gaps)), 1),
    "gap": lambda shape: {gap: n for gap, n in Counter(shape.gaps).items() if not _is_edge(gap)},
    "word": lambda shape: Counter(shape.small_words),
}
_RATES = ("gap", "word")


def _scale(kind: str, shape: AnswerShape) -> float:
    return 10 / max(8, shape.words) if kind in _RATES else 1


def _tabulate(runs: list[Run]) -> dict[str, Table]:
    cut = [shape.cut for run in runs if (shape := run.record.output_shape)]
    shapes = [None if sum(cut) > OFTEN_CUT * len(cut) else _shape(run) for run in runs]
    return {kind: _table(kind, shapes) for kind in _KINDS}


def _table(kind: str, shapes: list[AnswerShape | None]) -> Table:
    counts = [_KINDS[kind](shape) if shape else {} for shape in shapes]
    users = Counter(chain.from_iterable(counts))
    common = (key for key in users if users[key] >= _LEAST_ANSWERS)
    keys = sorted(common, key=lambda key: (-users[key], key))[:_MAX_COLUMNS]
    values = np.array([list(map(each.get, keys, repeat(0))) for each in counts], float)
    values *= np.array([[_scale(kind, shape) if shape else nan] for shape in shapes])
    # Capped, so that a short answer does not outweigh the rest.
    return Table([(kind, "", repr(key)) for key in keys], np.minimum(1, values))


def _weights(tables: dict[str, Contrast]) -> Floats:
    return np.hstack([t.weights(0.1 if kind in _RATES else 0.3) for kind, t in tables.items()])


def _statistics(tables: dict[str, Contrast]) -> list[Statistic]:
    weights = _weights(tables)
    return [any_of(0.3, weights), jointly(0.7, weights, tables["word"].design)]


def _core(tables: dict[str, Contrast]) -> Floats:
    return 0.5 * _weights(tables)


def _describe(signal: Signal, sides: Sides) -> Described:
    kind, key = signal.kind, literal_eval(signal.detail)

    def measure(run: Run) -> float:
        shape = _shape(run)
        return _KINDS[kind](shape).get(key, 0) * _scale(kind, shape) if shape else nan

    before, after = sides.averages(measure)
    if kind in _RATES:
        before, after = 10 * before, 10 * after
        what = _signs(key) if kind == "gap" else _words([key])
        text = f"answers use {what} {number(after)} times in 100 words (baseline {number(before)})"
        title = f"answers use {what} {'more' if after > before else 'less'}"
    else:
        doing = _doing(kind, key)
        text = f"{percent(after)} of answers now {doing} (baseline {percent(before)})"
        title = f"{'more' if after > before else 'fewer'} answers {doing}"
    name = "answer-layout" if kind in ("layout", "habit") else "answer-wording"
    title = "answers are worded differently" if "`" in title else title
    return Described(Change(name, None, before, after, title, text), measure)


def _doing(kind: str, key: Any) -> str:
    if kind == "opening":
        return f"open with {_words(key)}"
    if kind != "edge":
        return _HABITS[int(key)]
    verb, signs = "start" if key[0] == "\2" else "end", key.strip("\2\3")
    return f"{verb} with {_signs(signs) if signs else 'a word'}"


def _words(codes: Sequence[int]) -> str:
    """Name the words with these codes, if they are among those that can be named."""
    if max(codes) > len(FUNCTION_WORDS):
        return "a certain short word"
    return quoted(" ".join(FUNCTION_WORDS[code - 1] if code else "…" for code in codes))


def _signs(gap: str) -> str:
    return quoted(gap.replace("\n", "\\n"))


FAMILY = Family(2, lambda run: run.output_shape, _tabulate, _statistics, _describe, _core)
