"""Simulated faults, put into real runs to see whether the verdict would catch them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import astuple, replace
from numpy.random import Generator

from monitor.detectors.tasks import users_of_tools
from monitor.model.records import Experiment, TokenUsage, ToolCall
from monitor.model.summarise import answer_shape, call_shape
from monitor.text.wording import clip

_HARMED_CALLS = 0.8
_GRINDING_CALLS = 4
_EMPTY = call_shape(None, "[]").result
_LISTED = answer_shape("Found:\n- one\n- two")

Harm = Callable[[Experiment, Generator], Experiment]


class Fault(NamedTuple):
    name: str
    text: str
    harm: Harm


def most_used_tool(runs: Sequence[Experiment]) -> tuple[str | None, int]:
    """The tool that most runs call, and how many do."""
    users = users_of_tools(runs)
    return users.most_common(1)[0] if users else (None, 0)


def faults_for(runs: Sequence[Experiment]) -> Iterator[Fault]:
    """Yield the faults that could show in what these runs log."""
    if tool := most_used_tool(runs)[0]:
        name, in_calls = clip(tool), partial(_in_calls, tool)
        yield Fault("broken-tool", f"{name} fails four calls in five", in_calls(_failed))
        yield Fault("grinding", "half of the runs repeat a call four more times", _grinding)
        shapes = [c.shape for run in runs for c in _calls(run) if c.tool == tool and c.shape]
        if any(shape.result for shape in shapes):
            text = f"{name} returns nothing in four calls of five"
            yield Fault("empty-results", text, in_calls(_emptied))
        for lost, _ in Counter(n for shape in shapes for n in shape.names or ()).most_common(1):
            text = f"{name} loses {clip(lost) or 'its input'} in four calls of five"
            yield Fault("lost-argument", text, in_calls(partial(_without, lost)))
    if any(run.trace and run.trace.token_usage not in (None, TokenUsage()) for run in runs):
        yield Fault("double-tokens", "tokens double", _costly)
    if any(run.output_shape for run in runs):
        yield Fault("new-layout", "half of the answers gain a bullet list", _relisted)


def _calls(run: Experiment) -> tuple[ToolCall, ...]:
    return run.trace.tool_calls if run.trace else ()


def _with_trace(run: Experiment, **changes: object) -> Experiment:
    return replace(run, trajectory=run.trace and replace(run.trace, **changes))


def _in_calls(tool: str, harm: Callable[[ToolCall], ToolCall]) -> Harm:
    def harmed(run: Experiment, rng: Generator) -> Experiment:
        calls = (
            harm(c) if c.tool == tool and rng.random() < _HARMED_CALLS else c for c in _calls(run)
        )
        return _with_trace(run, tool_calls=tuple(calls))

    return harmed


def _failed(call: ToolCall) -> ToolCall:
    return replace(call, outcome="error")


def _emptied(call: ToolCall) -> ToolCall:
    return replace(call, shape=call.shape and replace(call.shape, result=_EMPTY))


def _without(name: str, call: ToolCall) -> ToolCall:
    if not call.shape or not call.shape.arguments:
        return call
    left = tuple(each for each in call.shape.arguments if each.name != name)
    return replace(call, shape=replace(call.shape, arguments=left))


def _grinding(run: Experiment, rng: Generator) -> Experiment:
    if not (calls := _calls(run)) or rng.random() >= 0.5:
        return run
    at, turns = int(rng.integers(len(calls))), run.trace and run.trace.turn_count
    return _with_trace(
        run,
        tool_calls=calls[:at] + (calls[at],) * _GRINDING_CALLS + calls[at:],
        turn_count=turns + _GRINDING_CALLS if turns else turns,
    )


def _costly(run: Experiment, _: Generator) -> Experiment:
    if not run.trace or not (usage := run.trace.token_usage):
        return run
    return _with_trace(run, token_usage=TokenUsage(*(n and 2 * n for n in astuple(usage))))


def _relisted(run: Experiment, rng: Generator) -> Experiment:
    """Stands in for a new release of the model, which shows in answers more than in calls."""
    if not (shape := run.output_shape) or rng.random() >= 0.5:
        return run
    return replace(run, output_shape=replace(shape, habits=shape.habits | _LISTED.habits))
