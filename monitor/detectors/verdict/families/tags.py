"""Tabulates, tests and words what is seen in single calls, for arguments and for results.

Each place, such as one argument of one tool, is compared among the runs that have it, so it makes
no difference how much the tool is used. Where tools are many, each is thinly seen; so each kind of
tag is also pooled over all places, as how far a run lies from what is usual in each.
"""

from collections import Counter
from collections.abc import Callable
from itertools import chain, compress
from math import log, nan
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from monitor.detectors.verdict.behaviour import Run
from monitor.detectors.verdict.contrast import Contrast, Signal, Table
from monitor.detectors.verdict.design import Floats, Indices
from monitor.detectors.verdict.family import Described
from monitor.detectors.verdict.permutation import Statistic, any_of
from monitor.detectors.verdict.sides import Sides
from monitor.model.evidence import Change
from monitor.model.records import Experiment, ToolCall
from monitor.model.summary import VERSION, CallShape
from monitor.text.wording import number, percent

SIZE = "size"
FIGURE = "\0"  # where a sentence takes its figure; no quoted name holds it
KINDS = {
    "empty": "are empty",
    "text": "are plain text",
    "markup": "are HTML or XML",
    "integer": "are whole numbers",
    "number": "are decimal numbers",
    "boolean": "are true or false",
    "null": "are null",
    "list": "are lists",
    "object": "are objects",
}
OFTEN_CUT = 0.01
_MAX_CALLS = 40  # of a run
_MAX_PLACES = 150
_MAX_COLUMNS = 400
_DAMPING = 0.5
_SLACK = 8  # added to each size, as an id that gains a few digits has not grown

Place = tuple[str, str]  # a tool, and a part of its calls


class Seen(NamedTuple):
    place: Place
    tags: tuple[str, ...]  # each is a kind, or "kind:which"
    size: int = 0  # 0 where there is none


def has_shapes(run: Experiment) -> bool:
    return any([call.shape for call in run.trajectory.tool_calls] if run.trajectory else ())


def shaped_calls(run: Run) -> list[tuple[ToolCall, CallShape]]:
    """The calls whose shape is known; of a very long run, the first and the last."""
    calls = run.record.trajectory.tool_calls if run.record.trajectory else ()
    if len(calls) > _MAX_CALLS:
        calls = calls[: _MAX_CALLS // 2] + calls[-_MAX_CALLS // 2 :]
    return [(call, call.shape) for call in calls if call.shape and call.shape.version == VERSION]


def often_cut(runs: list[Run], is_cut: Callable[[CallShape], bool]) -> set[str]:
    """The tools that cannot be compared, as their long values are missing from older runs."""
    calls = Counter((call.tool, is_cut(shape)) for run in runs for call, shape in shaped_calls(run))
    return {tool for tool, _ in calls if calls[tool, True] > OFTEN_CUT * calls[tool, False]}


def tabulate(seen: list[list[Seen]], least_ratio: float) -> dict[str, Table]:
    """Turn what was seen in each run into shares of tags, and logarithms of sizes."""
    users = Counter(place for run in seen for place in {each.place for each in run})
    places = sorted((p for p in users if users[p] > 1), key=lambda p: (-users[p], p))[:_MAX_PLACES]
    numbers = {place: number for number, place in enumerate(places)}
    at = np.array([numbers.get(each.place, -1) for run in seen for each in run], np.intp)
    rows = np.repeat(np.arange(len(seen)), [len(run) for run in seen])
    kept = list(compress(chain.from_iterable(seen), (at >= 0).tolist()))
    rows, at = rows[at >= 0], at[at >= 0]
    shares = _shares(kept, rows, at, places, len(seen))
    size, shape = np.array([each.size for each in kept], float), (len(seen), len(places))
    logs = _totals(shape, rows, at, np.log(size + _SLACK) * (size > 0))
    means = _ratio(logs, _totals(shape, rows, at, size.clip(0, 1)))
    sizes = Table([(SIZE, *each) for each in places], means, log(least_ratio))
    return {
        "tags": shares,
        "pooled tags": _pooled(shares),
        "sizes": sizes,
        "pooled size": _pooled(sizes),
    }


def _shares(seen: list[Seen], rows: Indices, at: Indices, places: list[Place], runs: int) -> Table:
    """A column for each tag at each place, if it is among those that vary most.

    `rows` and `at` give the run and the place of each thing seen.
    """
    names = sorted({tag for each in seen for tag in each.tags})
    codes = {tag: code for code, tag in enumerate(names)}
    owner = np.repeat(np.arange(len(seen)), [len(each.tags) for each in seen])
    tagged = at[owner] * len(names) + np.array([codes[t] for e in seen for t in e.tags], np.intp)
    pairs, pair, counts = np.unique(tagged, return_inverse=True, return_counts=True)
    place, tag = np.divmod(pairs, max(1, len(names)))
    variety = np.minimum(counts, np.bincount(at, minlength=len(places))[place] - counts)
    best = np.argsort(-variety, kind="stable")[: min(_MAX_COLUMNS, (variety > 0).sum())]
    column = np.full(len(pairs), len(best))  # a spare column takes all the others
    column[best] = np.arange(len(best))
    hits = _totals((runs, len(best) + 1), rows[owner], column[pair])[:, :-1]
    chances = _totals((runs, len(places)), rows, at)[:, place[best]]
    return Table([(names[tag[i]], *places[place[i]]) for i in best], _ratio(hits, chances))


def statistics(tables: dict[str, Contrast]) -> list[Statistic]:
    return [any_of(1, np.hstack([table.weights(_DAMPING) for table in tables.values()]))]


def core(tables: dict[str, Contrast]) -> Floats:
    pooled = [0.7 * tables[name].weights(_DAMPING / 5) for name in ("pooled tags", "pooled size")]
    return np.hstack([*pooled, 0.35 * tables["tags"].weights(_DAMPING)])


def describe(
    kind: str,
    signal: Signal,
    sides: Sides,
    seen: Callable[[Run], list[Seen]],
    title: str,
    text: str,
) -> Described:
    """Complete `text` with the figures of what is `seen`."""

    def values(run: Run) -> list[float]:
        if signal.kind == SIZE:
            return [each.size for each in seen(run) if each.size]
        return [signal.kind in each.tags for each in seen(run)]

    average, show = (median, number) if signal.kind == SIZE else (fmean, percent)
    before, after = (average([v for r in side for v in values(r)] or [nan]) for side in sides.runs)
    text = f"{text.replace(FIGURE, show(after))} (baseline {show(before)})"
    change = Change(kind, signal.tool or None, before, after, title, text)
    return Described(change, lambda run: fmean(values(run) or [nan]))


def _pooled(table: Table) -> Table:
    """For each kind, a run's mean distance from the means of the places that it has."""
    kinds = [kind.partition(":")[0] for kind, _, _ in table.features]
    names = sorted(set(kinds))
    members = np.equal.outer(np.array(kinds, str), np.array(names, str)).astype(float)
    known = ~np.isnan(table.values)
    values = np.where(known, table.values, 0)
    residuals = values - known * values.sum(axis=0) / known.sum(axis=0).clip(1)
    pooled = _ratio(residuals @ members, known @ members)
    return Table([(name, "", "") for name in names], pooled, table.least)


def _totals(
    shape: tuple[int, int], rows: Indices, columns: Indices, weights: Floats | None = None
) -> Floats:
    cells = np.bincount(rows * shape[1] + columns, weights, shape[0] * shape[1])
    return cells.reshape(shape).astype(float)


def _ratio(parts: Floats, wholes: Floats) -> Floats:
    return np.asarray(np.divide(parts, wholes, out=np.full(parts.shape, nan), where=wholes > 0))
