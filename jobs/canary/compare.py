"""What changed between two prompt versions, and whether the new one may ship."""

from datetime import UTC, datetime
from difflib import unified_diff
from functools import partial

from msgspec.structs import replace

from monitor.config.settings import Config
from monitor.detectors.gate import Gate, gate
from monitor.detectors.verdict.evidence import explain, headline
from monitor.errors import InputError
from monitor.model.records import Experiment
from monitor.model.results import VersionChange
from monitor.model.versions import MAX_BASELINE_RUNS, Version
from monitor.store import Transaction
from monitor.store.retention import horizon
from monitor.store.runs import agents, runs, versions
from monitor.text.wording import date, plural

from ..recount import AFRESH, counted_alike
from .verdict import calibrated_verdict


class TooFewRunsError(InputError):
    pass


def compare(
    tx: Transaction, config: Config, agent: str, old: str, new: str, before: datetime
) -> VersionChange:
    """Judge the newest runs of one version against those of another, as it was when it was left."""
    return _compared(tx, config, agent, old, new, before)[0]


def compare_as_gate(
    tx: Transaction, config: Config, agent: str, old: str, new: str, before: datetime
) -> tuple[VersionChange, Gate]:
    change, old_runs, new_runs = _compared(tx, config, agent, old, new, before)
    rules, rate = config.agent(agent).rules, config.canary_for(agent).false_alarm_rate
    newest = partial(runs.newest_traced_or_not, tx, agent, before=before, limit=MAX_BASELINE_RUNS)
    every = newest(old), newest(new)
    return change, gate((old_runs, new_runs), every, change.evidence, rules, rate)


def _compared(
    tx: Transaction, config: Config, agent: str, old: str, new: str, before: datetime
) -> tuple[VersionChange, list[Experiment], list[Experiment]]:
    settings = config.canary_for(agent)
    sides = []
    for version, needed in ((old, 1), (new, settings.min_candidates)):
        sides.append(runs.newest(tx, agent, version, before, MAX_BASELINE_RUNS))
        if len(sides[-1]) < needed:
            agents.require_version(tx, agent, version)
            pruned = horizon.get(tx)
            gone = f" (those before {date(pruned.cut, UTC)} were pruned)" if pruned else ""
            raise TooFewRunsError(
                f"{version} of {agent} has {plural(len(sides[-1]), 'traced run')}{gone}, and "
                f"comparing takes {needed}; ingest more runs with their tool calls"
            )
    old_runs, new_runs = counted_alike(tx, agent, sides)
    if not old_runs or len(new_runs) < settings.min_candidates:
        raise TooFewRunsError(
            f"{new} and {old} of {agent} cannot be compared: {AFRESH}; ingest their logs again"
        )
    verdict = calibrated_verdict(old_runs, new_runs, settings)
    evidence = replace(explain(old_runs, new_runs, verdict, zone=config.zone), onset=None)
    declared = {each.version: each for each in versions.of_agent(tx, agent, (old, new))}
    change = VersionChange(
        old_version=old,
        new_version=new,
        change_reason=declared[new].change_reason,
        differs=verdict.drifted,
        message=headline(evidence),
        evidence=evidence,
        diff=prompt_diff(declared[old], declared[new]),
    )
    return change, old_runs, new_runs


def prompt_diff(old: Version, new: Version) -> str | None:
    if old.prompt_text is None or new.prompt_text is None:
        return None
    texts = old.prompt_text.splitlines(), new.prompt_text.splitlines()
    return "\n".join(unified_diff(*texts, old.version, new.version, lineterm=""))
