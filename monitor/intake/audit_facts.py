"""Takes what the audits need from a run's calls, before they are cut and masked."""

from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING

import sqlalchemy as sa

from monitor.config.schedule import Window
from monitor.config.settings import Config
from monitor.detectors.audits.entries import LISTING_DELAY, fact_in
from monitor.model.findings import CallNote, Checked
from monitor.model.records import Experiment, ToolCall
from monitor.privacy.redact import is_whole, kept_run
from monitor.store.audits import events
from monitor.text.times import TICK

if TYPE_CHECKING:
    from monitor.detectors.audits.arguments import Schemas


class Inspected:
    """A run as it will be stored, with notes on its calls by position."""

    def __init__(self, whole: Experiment, config: Config) -> None:
        self.run = kept_run(whole, config.privacy)
        self.notes: dict[int, CallNote] = {}
        # Whole arguments that the nightly audit will not get to see.
        self.unchecked: dict[int, ToolCall] = {}
        self.came_cut = self.run == whole and not is_whole(whole.trajectory)
        if not (whole.trajectory and self.run.trajectory):
            return
        audits = config.audits_for(whole.agent_name)
        pairs = zip(whole.trajectory.tool_calls, self.run.trajectory.tool_calls, strict=True)
        for position, (call, kept) in enumerate(pairs):
            if fact := fact_in(call, audits, config.privacy):
                self.notes[position] = CallNote(fact)
            if call.args is not kept.args and call.args != kept.args and is_whole(call.args):
                self.unchecked[position] = ToolCall(call.tool, args=call.args)


def check_arguments(tx: sa.Connection, inspected: Iterable[Inspected]) -> set[str]:
    """Validate them now. Gives the agents for which no listing was there yet to do it with."""
    by_agent: dict[str, list[Inspected]] = {}
    for each in inspected:
        if each.unchecked:
            by_agent.setdefault(each.run.agent_name, []).append(each)
    unlisted = set()
    for agent, own in by_agent.items():
        schemas = _schemas(tx, agent, [each.run.started_at for each in own])
        for each in own:
            at = each.run.started_at
            if schemas is None or not schemas.has_listing(at):
                unlisted.add(agent)
            for position, call in each.unchecked.items():
                checked = schemas.check(call, at) if schemas else Checked()
                each.notes[position] = CallNote(each.notes.get(position, CallNote()).fact, checked)
    return unlisted


def _schemas(tx: sa.Connection, agent: str, times: list[datetime]) -> "Schemas | None":
    listings = events.listings(tx, agent, Window(min(times), max(times) + LISTING_DELAY + TICK))
    if not listings:
        return None
    from monitor.detectors.audits.arguments import Schemas  # slow to import, and seldom needed

    return Schemas(listings, events.toolsets_in(tx))
