"""Arguments: which are passed, their types, sizes and marks, and the same call made twice."""

from collections.abc import Iterator
from functools import lru_cache

from monitor.detectors.verdict.behaviour import Run
from monitor.detectors.verdict.contrast import Signal, Table
from monitor.detectors.verdict.families import tags
from monitor.detectors.verdict.families.tags import Seen
from monitor.detectors.verdict.family import Described, Family
from monitor.detectors.verdict.sides import Sides
from monitor.model.summary import MARKS, Argument
from monitor.text.wording import clip, quoted

_LEAST_RATIO = 1.5  # of sizes
_CALL = ""  # the part of a place that stands for the call as a whole
_TRAITS = {
    **{f"mark{bit}": words for bit, words in enumerate(MARKS.values())},
    **tags.KINDS,
}


def _tabulate(runs: list[Run]) -> dict[str, Table]:
    cut = tags.often_cut(runs, lambda shape: shape.cut_arguments)
    seen = [[each for each in _observe(run) if each.place[0] not in cut] for run in runs]
    return tags.tabulate(seen, _LEAST_RATIO)


def _observe(run: Run) -> Iterator[Seen]:
    made = set()
    for call, shape in tags.shaped_calls(run):
        if shape.arguments is None or shape.cut_arguments:
            continue
        seen = [_seen(call.tool, each) for each in shape.arguments]
        passed = [f"passes:{each.place[1]}" for each in seen]
        is_repeat = (same := (call.tool, shape.digest, shape.arguments)) in made
        made.add(same)
        yield Seen((call.tool, _CALL), (*passed, "again") if is_repeat else tuple(passed))
        yield from seen


@lru_cache(maxsize=4096)
def _seen(tool: str, argument: Argument) -> Seen:
    place = tool, f"{argument.field}:{argument.name}"
    return Seen(place, _tags(argument.kind, argument.marks, argument.size == 0), argument.size)


@lru_cache(maxsize=4096)
def _tags(kind: str, marks: int, has_no_size: bool) -> tuple[str, ...]:
    found = [kind, *(f"mark{bit}" for bit in range(len(MARKS)) if marks >> bit & 1)]
    return (*found, "empty") if has_no_size and kind in ("text", "list", "object") else (*found,)


def _describe(signal: Signal, sides: Sides) -> Described | None:
    kind, _, part = signal.kind.partition(":")
    is_of_calls = kind in ("passes", "again")

    def seen(run: Run) -> list[Seen]:
        own = (each for each in _observe(run) if (each.place[1] == _CALL) == is_of_calls)
        return [e for e in own if not signal.tool or e.place == (signal.tool, signal.detail)]

    tool, name = quoted(signal.tool), clip(signal.tool)
    title = f"{name} is called differently" if name else "tools are called differently"
    if kind == "again":
        calls = f"the calls of {tool}" if name else "calls"
        text = f"{tags.FIGURE} of {calls} repeat an earlier call exactly"
    elif kind == "passes":
        if not part:  # pooled, and better told by one of its parts
            return None
        text = f"{tool} is passed {_in_words(part)} in {tags.FIGURE} of its calls"
    else:
        values = f"the values of {_in_words(signal.detail)} for {tool}" if name else "arguments"
        if kind == tags.SIZE:
            text = f"the median size of {values} is {tags.FIGURE}"
        else:
            text = f"{tags.FIGURE} of {values} {_TRAITS[kind]}"
    return tags.describe("arguments", signal, sides, seen, title, text)


def _in_words(part: str) -> str:
    field, _, name = part.partition(":")
    words = {"": "the input", "*": "an argument"}.get(name) or quoted(name)
    return words if field == "0" else f"a part of {words}"


FAMILY = Family(0.7, tags.has_shapes, _tabulate, tags.statistics, _describe, tags.core)
