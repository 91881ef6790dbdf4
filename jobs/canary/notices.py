"""Chooses the runs that a report's notices compare."""

from collections.abc import Sequence

from msgspec.structs import replace

from monitor.config.schedule import Window, window_ending
from monitor.config.settings import Config
from monitor.detectors.notices import notices
from monitor.model.records import Experiment
from monitor.model.results import Report
from monitor.store import Transaction
from monitor.store.runs import runs

from .baselines import evenly


def against_baseline(
    tx: Transaction,
    report: Report,
    baseline: Sequence[Experiment],
    candidates: Sequence[Experiment],
    config: Config,
) -> Report:
    """Add the notices of a version that has a baseline of its own. A large fall alerts."""
    rate = config.canary_for(report.agent_name).false_alarm_rate
    if len(candidates) > runs.MAX_SUMMARISED:  # these were loaded without their requests
        span = Window(candidates[0].started_at, report.window_end)
        stubs = runs.stubs(tx, report.agent_name, candidates[0].prompt_version, span)
        candidates = runs.load(tx, evenly(stubs))
    found = notices(baseline, evenly(candidates), false_alarm_rate=rate)
    return replace(report, notices=(*found, *report.notices))


def against_earlier_runs(tx: Transaction, report: Report, config: Config) -> Report:
    """Add notices on all of the agent's runs, against the window before, whatever the version.

    A new prompt may change success on purpose, so these never alert.
    """
    agent, start = report.agent_name, report.window_start
    last = window_ending(start, config.canary_for(agent).window, config.zone)
    before, after = (
        runs.stubs_of_agent(tx, agent, span) for span in (last, Window(start, report.window_end))
    )
    if not before:
        before, after = after[: len(after) // 2], after[len(after) // 2 :]
    old, new = (runs.load(tx, evenly(side)) for side in (before, after))
    return replace(report, notices=(*notices(old, new, reference="earlier"), *report.notices))
