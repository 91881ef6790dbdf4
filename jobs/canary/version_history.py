"""When each of an agent's versions ran, read once and then asked about any span of time."""

from datetime import datetime
from typing import NamedTuple

from monitor.model.versions import Activation, Activity
from monitor.store import Transaction
from monitor.store.runs import runs, versions


class VersionHistory(NamedTuple):
    """With thousands of versions, asking the store about each for every window is too slow."""

    agent: str
    lives: list[Activity]
    activations: list[Activation]

    def activity(self, tx: Transaction, since: datetime, before: datetime) -> list[Activity]:
        """Give what `runs.activity` does. Only a version that crosses an edge is looked up."""
        within, crossing = [], []
        for life in self.lives:
            if since <= life.first_run_at and life.last_run_at < before:
                within.append(life)
            elif since <= life.last_run_at and life.first_run_at < before:
                crossing.append(life.version)
        within += runs.activity(tx, self.agent, before, since, only=crossing) if crossing else []
        return sorted(within, key=lambda each: (each.first_run_at, each.version))


def read_history(tx: Transaction, agent: str, until: datetime) -> VersionHistory:
    """Read a history that serves every span which ends by `until`."""
    return VersionHistory(
        agent, runs.activity(tx, agent, until), versions.activations_of(tx, agent)
    )
