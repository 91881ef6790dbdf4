"""The answer's form: its layout, how it opens, its punctuation and its small words.

A model's next release shows here far more than in its calls. Punctuation and words are counted
for each word of the answer, so that length alone moves nothing.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from math import nan

import numpy as np

from monitor.detectors.verdict.behaviour import Run
from monitor.detectors.verdict.contrast import Contrast, Signal, Table
from monitor.detectors.verdict.families.tags import OFTEN_CUT
from monitor.detectors.verdict.family import Described, Family
from monitor.detectors.verdict.permutation import Statistic, any_of, jointly
from monitor.detectors.verdict.sides import Sides
from monitor.model.evidence import Change
from monitor.model.summary import FUNCTION_WORDS, HABITS, VERSION, AnswerShape
from monitor.text.wording import number, percent, quoted

_MAX_COLUMNS = 80
_LEAST_ANSWERS = 3
_DAMPING = 0.1
_RIDGE = 2.0
_LAYOUTS = 9  # the first of the habits, which a reader sees at a glance
_HABITS = list(HABITS.values())
_TITLE = "answers are written differently"


def _shape(run: Run) -> AnswerShape | None:
    shape = run.record.output_shape
    return shape if shape and shape.version == VERSION and shape.size and not shape.cut else None


def _habits(shape: AnswerShape, bits: range) -> dict[str, float]:
    return {str(bit): 1 for bit in bits if shape.habits >> bit & 1}


def _opening(shape: AnswerShape) -> dict[str, float]:
    return {" ".join(map(str, shape.opening[:n])): 1 for n in (1, 2) if any(shape.opening[:n])}


def _rates(items: Iterable[object], shape: AnswerShape) -> dict[str, float]:
    """Uses in ten words, up to one, so that a short answer does not outweigh the rest."""
    return {str(k): min(1, 10 * n / max(8, shape.words)) for k, n in Counter(items).items()}


_KINDS: dict[str, Callable[[AnswerShape], Mapping[str, float]]] = {
    "layout": lambda shape: _habits(shape, range(_LAYOUTS)),
    "habit": lambda shape: _habits(shape, range(_LAYOUTS, len(HABITS))),
    "opening": _opening,
    # How an answer starts and ends is there once, however long it is.
    "gap": lambda shape: _rates(shape.gaps, shape) | {g: 1 for g in shape.gaps if _is_edge(g)},
    "word": lambda shape: _rates(shape.small_words, shape),
}


def _is_edge(gap: str) -> bool:
    return gap.startswith("\2") or gap.endswith("\3")


def _tabulate(runs: list[Run]) -> dict[str, Table]:
    cut = [shape.cut for run in runs if (shape := run.record.output_shape)]
    shapes = [None if sum(cut) > OFTEN_CUT * len(cut) else _shape(run) for run in runs]
    return {kind: _table(kind, shapes) for kind in _KINDS}


def _table(kind: str, shapes: list[AnswerShape | None]) -> Table:
    rows = {row: _KINDS[kind](shape) for row, shape in enumerate(shapes) if shape}
    users = Counter(key for found in rows.values() for key in found)
    common = (key for key in users if users[key] >= _LEAST_ANSWERS)
    keys = sorted(common, key=lambda key: (-users[key], key))[:_MAX_COLUMNS]
    values = np.full((len(shapes), len(keys)), nan)
    for row, found in rows.items():
        values[row] = [found.get(key, 0) for key in keys]
    return Table([(kind, "", key) for key in keys], values)


def _statistics(tables: dict[str, Contrast]) -> list[Statistic]:
    design = tables["word"].design
    form = np.hstack([t.weights(3 * _DAMPING) for kind, t in tables.items() if kind != "word"])
    whole = np.hstack([form, tables["word"].weights(_DAMPING)])
    return [
        jointly(0.6, whole, design, _RIDGE),
        jointly(0.2, form, design, _RIDGE),
        any_of(0.2, whole),
    ]


def _describe(signal: Signal, sides: Sides) -> Described:
    kind, key = signal.kind, signal.detail

    def measure(run: Run) -> float:
        return _KINDS[kind](shape).get(key, 0) if (shape := _shape(run)) else nan

    if kind == "word" or (kind == "gap" and not _is_edge(key)):
        before, after = (10 * each for each in sides.averages(measure))
        what = f"the word {word}" if (word := _words(key)) else _gap(key)
        text = f"answers use {what} {number(after)} times in 100 words (baseline {number(before)})"
    else:
        before, after = sides.averages(measure)
        text = f"{percent(after)} of answers now {_doing(kind, key)} (baseline {percent(before)})"
    name = "answer-layout" if kind in ("layout", "habit") else "answer-wording"
    return Described(Change(name, None, before, after, _TITLE, text), measure)


def _doing(kind: str, key: str) -> str:
    if kind == "opening":
        return f"open with {_words(key) or 'one and the same short word'}"
    if kind == "gap":
        if bare := key.strip("\2\3"):
            return f"{'start' if key[0] == chr(2) else 'end'} with {_gap(bare)}"
        return "start with a word" if key == "\2" else "end without punctuation"
    return _HABITS[int(key)]


def _words(key: str) -> str | None:
    """Name the words with these codes, if they are among those that can be named."""
    names = dict(enumerate(("…", *FUNCTION_WORDS)))
    words = [names.get(int(code)) if code.isdigit() else None for code in key.split(" ")]
    return quoted(" ".join(filter(None, words))) if all(words) else None


def _gap(key: str) -> str:
    return "one short word" if key.isdigit() else quoted(key.replace("\n", "\\n"))


FAMILY = Family(1.5, _tabulate, _statistics, _describe)
