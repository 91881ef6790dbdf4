"""Notices agent names and prompt versions that multiply with the runs, so that none is judged."""

from collections import Counter

from monitor.store import Transaction
from monitor.store.runs import agents
from monitor.text.wording import quoted

_RECENT_RUNS = 2000
_MANY_AGENTS, _MANY_VERSIONS = 8, 5


def unstable_names(tx: Transaction) -> list[str]:
    """Warn where the newest runs have more than one name, or version, for every two of them."""
    recent = agents.names_of_newest_runs(tx, _RECENT_RUNS)
    runs = Counter(agent for agent, _ in recent)
    versions = Counter(agent for agent, _ in set(recent))
    warnings = [
        f"{quoted(agent)} has {count:,} prompt versions in its last {runs[agent]:,} runs, so none "
        "gets a baseline; set version_attribute to something that changes only with the prompt"
        for agent, count in sorted(versions.items())
        if count >= _MANY_VERSIONS and 2 * count > runs[agent]
    ]
    if len(runs) >= _MANY_AGENTS and 2 * len(runs) > len(recent):
        warnings.append(
            f"the last {len(recent):,} runs have {len(runs):,} agent names, such as "
            f"{quoted(recent[0][0])}; set agent_attribute to something that stays the same"
        )
    return warnings
