"""Notices agent names and prompt versions that multiply, so that no baseline lasts."""

from collections import Counter
from datetime import UTC, datetime, timedelta

from monitor.store import Transaction
from monitor.store.runs import agents, runs
from monitor.text.wording import quoted

_RECENT_RUNS, _RECENT = 2000, timedelta(days=14)
_MANY_AGENTS, _MANY_VERSIONS = 8, 5
_BUSIEST = 20  # agents, whose versions' lives are looked at
_EVER = datetime(3000, 1, 1, tzinfo=UTC)
_CURE = "set version_attribute, or prompt_version, to something that changes only with the prompt"


def unstable_names(tx: Transaction) -> list[str]:
    """Warn where names or versions come with nearly every run, or versions with every deploy."""
    recent = agents.names_of_newest_runs(tx, _RECENT_RUNS)
    counts = Counter(agent for agent, _ in recent)
    versions = Counter(agent for agent, _ in set(recent))
    busiest = dict(counts.most_common(_BUSIEST))
    warnings = []
    for agent, count in sorted(versions.items()):
        if count >= _MANY_VERSIONS and 2 * count > counts[agent]:
            warnings.append(
                f"{quoted(agent)} has {count:,} prompt versions in its last {counts[agent]:,} "
                f"runs, so none gets a baseline; {_CURE}"
            )
        elif agent in busiest and (brief := _short_lived_versions(tx, agent)) >= _MANY_VERSIONS:
            warnings.append(
                f"{quoted(agent)} went through {brief:,} prompt versions in its last "
                f"{_RECENT.days} days, and each began a new baseline; if they are deploys, {_CURE}"
            )
    if len(counts) >= _MANY_AGENTS and 2 * len(counts) > len(recent):
        warnings.append(
            f"the last {len(recent):,} runs have {len(counts):,} agent names, such as "
            f"{quoted(recent[0][0])}; set agent_attribute to something that stays the same"
        )
    return warnings


def _short_lived_versions(tx: Transaction, agent: str) -> int:
    """Count the versions that began of late and had ended when the newest began."""
    seen = runs.activity(tx, agent, _EVER)
    since = max((each.last_run_at for each in seen), default=_EVER) - _RECENT
    return sum(
        since < each.first_run_at <= each.last_run_at < seen[-1].first_run_at for each in seen
    )
