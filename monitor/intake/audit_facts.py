"""Takes what the audits need from a run's calls, before they are cut and masked."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING

from monitor.config.schedule import Window
from monitor.config.settings import Config
from monitor.detectors.audits.entries import LISTING_DELAY, listing_entry, notes_on
from monitor.intake.summary import stored_run
from monitor.model.findings import CallNote, Checked, FiledFact, Offered
from monitor.model.records import Experiment, ToolCall, ToolDefinition, Tools
from monitor.privacy.redact import is_whole
from monitor.store import Transaction
from monitor.store.audits import events
from monitor.text.times import TICK

if TYPE_CHECKING:
    from monitor.detectors.audits.arguments import Schemas


class Inspected:
    """A run as it will be stored, with notes on its calls by position."""

    def __init__(self, whole: Experiment, config: Config) -> None:
        self.run = stored_run(whole, config.privacy)
        self.is_unchanged = self.run.trajectory == whole.trajectory
        calls = whole.trajectory.tool_calls if whole.trajectory else ()
        self.notes = notes_on(calls, config.audits_for(whole.agent_name), config.privacy)
        # Whole arguments that the nightly audit will not get to see.
        self.unchecked: dict[int, ToolCall] = {}
        if self.is_unchanged or not self.run.trajectory:
            return
        pairs = zip(calls, self.run.trajectory.tool_calls, strict=True)
        for position, (call, kept) in enumerate(pairs):
            if call.args is not kept.args and call.args != kept.args and is_whole(call.args):
                self.unchecked[position] = ToolCall(call.tool, args=call.args)


class Listings:
    """The tools that one batch lists. Its arguments are validated before these are stored."""

    def __init__(self) -> None:
        self.toolsets: dict[str, tuple[ToolDefinition, ...]] = {}  # by digest
        self.unlisted: set[str] = set()  # agents whose arguments met no listing
        self._offered: defaultdict[str, list[Offered]] = defaultdict(list)

    def add(self, listing: Tools, position: int) -> FiledFact:
        entry = listing_entry(listing, position)
        assert isinstance(entry.fact, Offered)
        self.toolsets.setdefault(entry.fact.toolset, listing.tools)
        self._offered[listing.agent_name].append(entry.fact)
        return entry

    def check_arguments(self, tx: Transaction, inspected: Iterable[Inspected]) -> None:
        """Validate the arguments that will be stored cut, and add the verdicts to the notes."""
        by_agent = defaultdict(list)
        for each in inspected:
            if each.unchecked:
                by_agent[each.run.agent_name].append(each)
        for agent, own in by_agent.items():
            schemas = self._schemas(tx, agent, [each.run.started_at for each in own])
            for each in own:
                at = each.run.started_at
                if schemas is None or not schemas.has_listing(at):
                    self.unlisted.add(agent)
                for position, call in each.unchecked.items():
                    checked = schemas.check(call, at) if schemas else Checked()
                    fact = each.notes.get(position, CallNote()).fact
                    each.notes[position] = CallNote(fact, checked)

    def _schemas(self, tx: Transaction, agent: str, times: list[datetime]) -> "Schemas | None":
        span = Window(min(times), max(times) + LISTING_DELAY + TICK)
        if not (listings := events.listings(tx, agent, span) + self._offered[agent]):
            return None
        from monitor.detectors.audits.arguments import Schemas  # slow to import, and seldom needed

        stored = events.toolsets_in(tx)

        @cache
        def toolset(digest: str) -> dict[str, ToolDefinition]:
            own = self.toolsets.get(digest)
            return stored(digest) if own is None else {tool.name: tool for tool in own}

        return Schemas(listings, toolset)
