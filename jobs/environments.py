"""Chooses the environments whose runs are judged and audited."""

from collections import defaultdict
from collections.abc import Collection

from monitor.config.settings import Config
from monitor.store import Store
from monitor.store.audits import events
from monitor.store.runs import environments, run_writes

_PRODUCTION = {"production", "prod"}


def choose_environments(store: Store, config: Config) -> None:
    """Bring the stored choice in line with the config, and with the environments seen so far."""
    with store.read() as tx:
        known = environments.every(tx)
    seen = defaultdict(set)
    for each in known:
        seen[each.agent].add(each.name.casefold())
    judged = {agent: _judged(config.canary_for(agent).environments, seen[agent]) for agent in seen}
    changed = [
        each for each in known if each.judged != (each.name.casefold() in judged[each.agent])
    ]
    if changed:
        with store.write() as tx:
            for each in changed:
                environments.set_judged(tx, each, judged=not each.judged)
                events.revisit_runs(tx, each)
            run_writes.mark_changed(tx, ((each.agent_id, 0) for each in changed))


def _judged(configured: Collection[str], seen: set[str]) -> set[str]:
    return {name.casefold() for name in configured} or (_PRODUCTION if seen & _PRODUCTION else seen)
