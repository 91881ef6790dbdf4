"""Tries the verdict on an agent's own runs, at its own volume."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from monitor.config.settings import Config
from monitor.detectors.verdict import Judge
from monitor.detectors.verdict.calibration import Calibration, calibrate
from monitor.errors import InputError
from monitor.model.records import Experiment, Value
from monitor.model.versions import BASELINE_RUNS, BASELINE_SPAN, MAX_BASELINE_RUNS, YOUNG_BELOW
from monitor.store import Store
from monitor.store.runs import agents, runs
from monitor.text.wording import plural

from ..environments import choose_environments
from ..status.overview import active_version_of

_POOL = 5000


class Calibrated(Value, frozen=True):
    agent_name: str
    prompt_version: str
    runs_per_window: int
    calibration: Calibration


def calibrate_agent(
    store: Store, config: Config, agent: str, now: datetime, *, trials: int, volume: int | None
) -> Calibrated:
    """With too few runs for a baseline and a window of the usual sizes, both are made smaller."""
    settings = config.canary_for(agent)
    choose_environments(store, config)
    with store.read() as tx:
        agents.require(tx, agent)
        version = active_version_of(tx, agent, now) or ""
        pool = runs.newest(tx, agent, version, now, _POOL)
    if len(pool) < 2 * YOUNG_BELOW:
        raise InputError(
            f"{agent} has {plural(len(pool), 'traced run')} on its active version, and calibrating "
            f"takes {2 * YOUNG_BELOW}; ingest more runs with their tool calls"
        )
    volume = volume or _runs_in(settings.window, pool)
    baseline = min(MAX_BASELINE_RUNS, max(BASELINE_RUNS, volume * BASELINE_SPAN // settings.window))
    window = min(volume, _POOL - MAX_BASELINE_RUNS)
    if baseline + window > len(pool):
        baseline = max(YOUNG_BELOW, len(pool) * baseline // (baseline + window))
        window = len(pool) - baseline
    found = calibrate(
        pool,
        baseline_size=baseline,
        window_size=max(window, min(settings.min_candidates, len(pool) - baseline)),
        trials=trials,
        judge=Judge.of(settings, config.zone).spending(
            settings.weekly_rate / settings.false_alarm_rate
        ),
    )
    return Calibrated(agent, version, volume, found)


def _runs_in(window: timedelta, pool: Sequence[Experiment]) -> int:
    span = pool[-1].started_at - pool[0].started_at
    # A short history is taken as one window's worth, unless it is short because the pool is full.
    span = max(span, timedelta(minutes=1) if len(pool) == _POOL else window)
    return max(1, round(len(pool) * (window / span)))
