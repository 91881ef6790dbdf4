"""What several pages look up: what an address names, and a version's acceptances."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from flask import abort

from monitor.model.results import Report
from monitor.model.versions import BaselineEntry
from monitor.reports.acceptances import acceptable
from monitor.reports.slugs import slug
from monitor.store import Transaction
from monitor.store.canary import baselines, browsing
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


def accepted_entry(tx: Transaction, judged: Report) -> BaselineEntry | None:
    """Find the baseline that was accepted while this was the newest report."""
    own = reversed(baselines_by_version(tx, judged.agent_name).get(judged.prompt_version or "", []))
    return next(
        (e for e in own if e.acceptance and e.acceptance.applies_after == judged.window_end), None
    )


def why_not_acceptable(tx: Transaction, whole: Report) -> str | None:
    """Say why a report's changes cannot be accepted. Only the newest weekly report's can."""
    if whole.early:
        return "This is an early look. Its change can be accepted once the week is judged."
    later = browsing.neighbour(tx, whole.agent_name, whole.window_end, later=True)
    if later or not whole.configured:
        return "This is not the agent's newest report. Open that one, and accept it there."
    return None


def can_accept(tx: Transaction, whole: Report, shown: Report) -> bool:
    return shown in acceptable(whole) and not why_not_acceptable(tx, whole)
