"""From a part of an address to what it names."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from flask import abort

from monitor.model.versions import BaselineEntry
from monitor.reports.slugs import slug
from monitor.store import Transaction
from monitor.store.canary import baselines
from monitor.store.runs import agents

from ...canary.undo import newest_by_hand
from .addresses import export

T = TypeVar("T")


def required(value: T | None, what: str) -> T:
    if value is None:
        abort(404, f"There is no such {what}. The address may be cut short, or from another store.")
    return value


def named(wanted: str, names: Iterable[str], what: str) -> str:
    return required(next((name for name in names if slug(name) == wanted), None), what)


def once(key: Hashable, find: Callable[[], T]) -> T:
    """Find what many pages need. The static site does so once, and not again for each."""
    site = export()
    if site is None:
        return find()
    if key not in site.known:
        site.known[key] = find()
    found: T = site.known[key]
    return found


def agent_names(tx: Transaction) -> list[str]:
    return once("agents", lambda: agents.names(tx))


def agent_named(tx: Transaction, wanted: str) -> str:
    by_slug = once("agents by slug", lambda: {slug(name): name for name in agent_names(tx)})
    return required(by_slug.get(wanted), "agent")


def baselines_by_version(tx: Transaction, agent: str) -> dict[str, list[BaselineEntry]]:
    def find() -> dict[str, list[BaselineEntry]]:
        found: dict[str, list[BaselineEntry]] = {}
        for entry in baselines.entries(tx, agent):
            found.setdefault(entry.prompt_version, []).append(entry)
        return found

    return once(("baselines", agent), find)


def newest_acceptance(tx: Transaction, agent: str, version: str | None) -> BaselineEntry | None:
    """Find the only one of a version's acceptances that can be undone."""
    return newest_by_hand(baselines_by_version(tx, agent).get(version or "", []))
