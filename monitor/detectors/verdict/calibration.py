"""Tries the verdict on an agent's own runs: how often does it alarm, with and without cause?"""

from collections import Counter
from collections.abc import Callable, Iterable
from math import sqrt

import numpy as np
from msgspec.structs import replace

from monitor.detectors.options import require_positive
from monitor.detectors.verdict import judge
from monitor.detectors.verdict.behaviour import in_order
from monitor.detectors.verdict.sampling import generator
from monitor.errors import InputError
from monitor.model.records import Experiment, ToolCall, Trace, Value
from monitor.model.results import Thresholds

_DEFAULTS = Thresholds()
_BROKEN_SHARE = 0.8
_GRINDING_SHARE = 0.5
_GRINDING_CALLS = 4
_Z_95 = 1.96


class Rate(Value, frozen=True):
    """`low` and `high` bound a 95% Wilson interval, which covers only the luck of the splits."""

    count: int
    trials: int
    rate: float
    low: float
    high: float


class Calibration(Value, frozen=True):
    runs: int
    baseline_size: int
    window_size: int
    false_alarm_rate: float  # the one asked for
    provisional_trials: int  # splits with too few runs for the test, which the rule decided
    false_alarms: Rate
    tool: str | None  # the most used; with none, there is nothing to break or repeat
    tool_share: float  # of the runs that use it
    broken_tool: Rate | None  # that tool fails four calls in five
    grinding: Rate | None  # half of the runs repeat one of their calls four more times


def calibrate(
    runs: Iterable[Experiment],
    *,
    baseline_size: int,
    window_size: int,
    trials: int = 200,
    false_alarm_rate: float = 0.005,
    thresholds: Thresholds = _DEFAULTS,
    min_drifted_to_alert: int = 2,
) -> Calibration:
    """Judge random splits of the runs: as they are, with a broken tool, and with grinding."""
    require_positive(baseline_size=baseline_size, window_size=window_size, trials=trials)
    ordered = in_order(runs)
    needed = baseline_size + window_size
    if len(ordered) < needed:
        raise InputError(
            f"A baseline of {baseline_size} and a window of {window_size} take {needed} traced "
            f"runs, and there are {len(ordered)}: ingest more, or use smaller sizes."
        )
    users = Counter(tool for run in ordered for tool in dict.fromkeys(run.behaviour.path))
    tool = max(users, key=users.__getitem__, default=None)
    rng = generator(ordered)

    def drifts(baseline: list[Experiment], window: list[Experiment]) -> tuple[bool, bool]:
        verdict = judge(
            baseline,
            window,
            false_alarm_rate=false_alarm_rate,
            thresholds=thresholds,
            min_drifted_to_alert=min_drifted_to_alert,
        )
        return verdict.drifted, verdict.provisional

    false_alarms = provisional = broken = grinding = 0
    for _ in range(trials):
        drawn = [ordered[i].record for i in rng.choice(len(ordered), needed, replace=False)]
        baseline, window = drawn[:baseline_size], drawn[baseline_size:]
        alarmed, by_rule = drifts(baseline, window)
        false_alarms += alarmed
        provisional += by_rule
        if tool:
            broken += drifts(baseline, _inject(window, lambda t: _break(t, tool, rng)))[0]
            grinding += drifts(baseline, _inject(window, lambda t: _grind(t, rng)))[0]
    return Calibration(
        runs=len(ordered),
        baseline_size=baseline_size,
        window_size=window_size,
        false_alarm_rate=false_alarm_rate,
        provisional_trials=provisional,
        false_alarms=_rate(false_alarms, trials),
        tool=tool,
        tool_share=round(users[tool] / len(ordered), 4) if tool else 0,
        broken_tool=_rate(broken, trials) if tool else None,
        grinding=_rate(grinding, trials) if tool else None,
    )


def _inject(window: list[Experiment], fault: Callable[[Trace], Trace]) -> list[Experiment]:
    return [replace(run, trajectory=fault(run.trace)) for run in window if run.trace]


def _break(trace: Trace, tool: str, rng: np.random.Generator) -> Trace:
    calls = tuple(
        ToolCall(tool, "error") if call.tool == tool and rng.random() < _BROKEN_SHARE else call
        for call in trace.tool_calls
    )
    return replace(trace, tool_calls=calls)


def _grind(trace: Trace, rng: np.random.Generator) -> Trace:
    calls, turns = trace.tool_calls, trace.turn_count
    if not calls or rng.random() >= _GRINDING_SHARE:
        return trace
    at = int(rng.integers(len(calls)))
    return replace(
        trace,
        tool_calls=calls[:at] + (calls[at],) * _GRINDING_CALLS + calls[at:],
        turn_count=None if turns is None else turns + _GRINDING_CALLS,
    )


def _rate(count: int, trials: int) -> Rate:
    whole = trials + _Z_95**2
    centre = (count + _Z_95**2 / 2) / whole
    margin = _Z_95 * sqrt(count * (trials - count) / trials + _Z_95**2 / 4) / whole
    low, high = round(abs(centre - margin), 6), round(centre + margin, 6)
    return Rate(count, trials, count / trials, low, high)
