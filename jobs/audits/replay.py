"""Replays an agent's changed streams of facts through their audits.

A stream's sightings are always those of one pass over all of its facts. That is why auditing night
by night gives what auditing once would, also when facts come late. Where the earliest facts
have been pruned, the pass starts at a checkpoint, and what was noticed before then stands.
"""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import cached_property
from itertools import groupby, islice
from typing import Any, NamedTuple

import msgspec

from monitor.config.audits import AuditsConfig
from monitor.config.schedule import Window
from monitor.detectors.audits import arguments, contracts, memory, search, tool_changes
from monitor.detectors.audits.entries import LAST_HOUR, LISTING_DELAY, hour_of, start_of_hour
from monitor.model.findings import (
    Audit,
    Called,
    Coverage,
    Searched,
    Seen,
    Sighting,
    StreamKind,
    Unread,
)
from monitor.store import Store, Transaction
from monitor.store.audits import checkpoints, events, findings, sightings, streams
from monitor.store.audits.streams import Stream
from monitor.store.runs import runs
from monitor.text.times import EPOCH, TICK

_PIECE = 5000  # facts in memory at once, and about as many in a transaction
_MOST_STREAMS = 1000
_LONG_SESSION = 200  # a shorter one is cheaper to replay again than to keep a state for


def replay_changes(store: Store, agent: str, config: AuditsConfig, as_of: datetime) -> Coverage:
    """Replay the changed streams in batches, each committed alone so that a night can resume."""
    total = Coverage()
    for kind, replayer in _REPLAYERS.items():
        after, limit = -1, 8
        while True:
            with store.write() as tx:
                changed = streams.changed(tx, agent, kind, as_of, after=after, limit=limit)
                if not changed:
                    break
                batch = _Batch(tx, agent, config, kind, changed)
                batch.replay(as_of)
                seen = Coverage(**{replayer.audit: batch.seen})
                findings.add_coverage(tx, as_of, seen)
            total, after = total + seen, changed[-1].id
            if len(changed) < limit:
                break
            limit = max(1, min(_MOST_STREAMS, 8 * limit, limit * _PIECE // max(1, batch.replayed)))
    return total


def save_checkpoints(store: Store, agent: str, config: AuditsConfig, until: datetime) -> None:
    """Keep each long stream's state as of a time, so that its facts before then can go."""
    with store.read() as tx:
        behind = checkpoints.behind(tx, agent, until)
    for kind, stream in behind:
        stop = EPOCH
        while stop < until:
            with store.write() as tx:
                start = checkpoints.load(tx, agent, [stream]).get(stream, Stream(stream))
                since = start.state_at + TICK if start.state_at else EPOCH
                stop = checkpoints.next_stop(tx, agent, stream, Window(since, until), _PIECE)
                if since < stop:
                    state = _Batch(tx, agent, config, kind, ()).state_after(start, since, stop)
                    checkpoints.save(tx, agent, Stream(stream, None, stop - TICK, state))


def server_states(tx: Transaction, agent: str) -> list[tool_changes.State]:
    """Load what the audit knows of each server's tools."""
    states = streams.states(tx, agent, "tools")
    return [msgspec.json.decode(state, type=tool_changes.State) for state in states]


class _Batch:
    """Some changed streams of one kind, in one transaction."""

    def __init__(
        self,
        tx: Transaction,
        agent: str,
        config: AuditsConfig,
        kind: StreamKind,
        changed: Sequence[Stream],
    ) -> None:
        self.tx, self.agent, self.config, self.kind = tx, agent, config, kind
        self.changed = changed
        self.toolsets = events.toolsets_in(tx)
        self.replayed, self.seen = 0, Seen()
        self._found: list[tuple[int, Sighting]] = []
        self._searches: list[tuple[int, Searched]] = []

    def replay(self, as_of: datetime) -> None:
        tx, agent = self.tx, self.agent
        if self.kind == "tools":
            since = min(each.changed_from or EPOCH for each in self.changed)
            events.revisit_calls(tx, agent, hour_of(since - LISTING_DELAY), LAST_HOUR)
        undone = {each.id for each in self.changed if not _can_resume(each)}
        sightings.forget(tx, agent, undone, self._settled)
        saved = checkpoints.load(tx, agent, undone)
        done, afresh = {}, {}
        for each in self.changed:
            start = saved.get(each.id, Stream(each.id)) if each.id in undone else each
            start = start._replace(changed_from=each.changed_from)
            if start.state_at:
                rest = events.facts(tx, agent, [each.id], Window(start.state_at + TICK, as_of))
                done[each.id] = self._replay_stream(start, rest)
            else:
                done[each.id] = afresh[each.id] = start
        whole = events.facts(tx, agent, afresh, Window(EPOCH, as_of))
        for stream, facts in groupby(whole, key=lambda pair: pair[0]):
            done[stream] = self._replay_stream(afresh[stream], facts)
        self._flush()
        later = events.next_times(tx, agent, done, as_of)
        left = [each._replace(changed_from=later.get(each.id)) for each in done.values()]
        streams.save(tx, agent, self.kind, left)

    def state_after(self, start: Stream, since: datetime, until: datetime) -> str:
        """Return the state after the facts of a span, and record no sighting."""
        replayer = _REPLAYERS[self.kind]
        state = msgspec.json.decode(start.state, type=replayer.state) if start.state else None
        facts = events.facts(self.tx, self.agent, [start.id], Window(since, until))
        readable = [fact for _, fact in facts if not isinstance(fact, Unread)]
        return msgspec.json.encode(replayer.step(self, readable, state)[1]).decode()

    def _replay_stream(self, stream: Stream, facts: Iterable[tuple[int, Any]]) -> Stream:
        """Audit the facts, and return the stream with its new state if that is worth keeping."""
        replayer, count, last = _REPLAYERS[self.kind], 0, stream.state_at
        state = msgspec.json.decode(stream.state, type=replayer.state) if stream.state else None
        remaining = (fact for _, fact in facts)
        while piece := list(islice(remaining, _PIECE)):
            readable = [fact for fact in piece if not isinstance(fact, Unread)]
            found, state = replayer.step(self, readable, state)
            if self.kind != "calls":  # those are counted call by call
                new = [fact for fact in piece if fact.ts >= (stream.changed_from or EPOCH)]
                unread = sum(isinstance(fact, Unread) for fact in new)
                self.seen += Seen(len(new) - unread, unread)
            self._found += [(stream.id, each) for each in found]
            self._searches += [(stream.id, f) for f in readable if isinstance(f, Searched)]
            if len(self._found) + len(self._searches) >= _PIECE:
                self._flush()
            count, last = count + len(piece), piece[-1].ts
        self.replayed += count
        if state is None or (count < replayer.state_from and not stream.state):
            return stream
        return stream._replace(state_at=last, state=msgspec.json.encode(state).decode())

    def _flush(self) -> None:
        found = [pair for pair in self._found if pair[1].at >= self._settled]
        searches = [pair for pair in self._searches if pair[1].ts >= self._settled]
        sightings.add(self.tx, self.agent, found, searches)
        self._found, self._searches = [], []

    @cached_property
    def _settled(self) -> datetime:
        return checkpoints.settled(self.tx, self.agent)

    @cached_property
    def _schemas(self) -> arguments.Schemas:
        hours = Window(
            start_of_hour(self.changed[0].id),
            start_of_hour(self.changed[-1].id + 1) + LISTING_DELAY,
        )
        listings = events.listings(self.tx, self.agent, hours)
        return arguments.Schemas(listings, self.toolsets, server_states(self.tx, self.agent))

    def validate(self, called: Sequence[Called], _state: None) -> tuple[list[Sighting], None]:
        if not self._schemas:
            self.seen += Seen(skipped=sum(fact.calls for fact in called))
            return [], None
        found = []
        at_ingest = {fact.run_id or "": fact.checked for fact in called}
        for run in runs.each_of(self.tx, self.agent, list(at_ingest)):
            noticed, seen = arguments.validate(run, at_ingest[run.id], self._schemas)
            found += noticed
            self.seen += seen
        return found, None


def _can_resume(stream: Stream) -> bool:
    """Whether its saved state still holds, as no fact has landed before it."""
    return bool(stream.state_at and stream.changed_from and stream.state_at < stream.changed_from)


class _Replayer(NamedTuple):
    audit: Audit
    step: Callable[[_Batch, Sequence[Any], Any], tuple[list[Sighting], Any]]
    state: Any = None  # the type of what `step` passes from one piece of a stream to the next
    state_from: int = 1


# Tools come first, as a late listing sends calls back for validation.
_REPLAYERS: dict[StreamKind, _Replayer] = {
    "tools": _Replayer(
        "schema",
        lambda batch, facts, state: tool_changes.replay(facts, state, batch.toolsets),
        tool_changes.State,
    ),
    "contracts": _Replayer(
        "schema", lambda _, facts, state: contracts.replay(facts, state), contracts.State
    ),
    "calls": _Replayer("schema", _Batch.validate),
    "recalls": _Replayer(
        "anchoring",
        lambda batch, facts, state: memory.replay(facts, state, batch.config.memory),
        memory.State,
        _LONG_SESSION,
    ),
    "searches": _Replayer(
        "search",
        lambda batch, facts, state: search.replay(facts, state, batch.config.search),
        search.State,
        _LONG_SESSION,
    ),
}
