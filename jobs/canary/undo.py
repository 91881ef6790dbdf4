"""Takes back the acceptance of a change."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from msgspec.structs import replace

from monitor.config.settings import Config
from monitor.errors import InputError
from monitor.model.incidents import Note
from monitor.model.versions import BaselineEntry
from monitor.store import Store
from monitor.store.canary import baselines, reports
from monitor.store.runs import agents

from ..alerts.incidents import reopen_accepted
from .weekly import weekly


def newest_by_hand(entries: Sequence[BaselineEntry]) -> BaselineEntry | None:
    """Find the acceptance to undo. A recount's is none: the baseline before it no longer fits."""
    by_hand = (e for e in reversed(entries) if e.acceptance and not e.acceptance.is_recount)
    return next(by_hand, None)


def undo_acceptance(
    store: Store,
    config: Config,
    agent: str,
    now: datetime,
    *,
    version: str | None = None,
    only: int | None = None,
    note: str = "",
) -> BaselineEntry:
    """Undo the agent's newest acceptance, which brings back the old baseline and the incident.

    The windows that were judged since are judged again, as they were held to the wrong baseline.
    With `only`, the id of a baseline, any other is refused: a second click must not undo a second.
    """
    with store.write() as tx:
        agents.require(tx, agent)
        own = [e for e in baselines.entries(tx, agent) if version in (None, e.prompt_version)]
        entry = newest_by_hand(own)
        if entry is None or entry.acceptance is None or only not in (None, entry.id):
            raise InputError(
                f"{agent} has no such accepted change to undo; see `driftline baseline show`"
            )
        since = entry.acceptance.applies_after
        undone, closed_from = replace(entry.acceptance, undone_at=now), since
        for each in own:  # a change that was accepted twice would otherwise stay accepted
            it = each.acceptance
            if it and (each.prompt_version, it.applies_after) == (entry.prompt_version, since):
                baselines.amend(tx, each, replace(it, undone_at=now))
                closed_from = min(closed_from, it.accepted_at)
        reopen_accepted(tx, agent, entry.prompt_version, closed_from, Note(now, "reopened", note))
        later = reports.find(tx, reports.Filter(agent, after=since, configured=True), brief=True)
    for report in reversed(later):
        with suppress(InputError):  # its runs are pruned, so its report stands
            weekly(store, config, report.window_end, agent=agent, now=now)
    return replace(entry, acceptance=undone)
