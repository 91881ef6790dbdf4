"""Reduces records to the facts that the audits read, each in its stream."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import TypeVar

from msgspec.structs import replace

from monitor.config.audits import AuditsConfig
from monitor.detectors.audits import memory, search
from monitor.detectors.audits.extraction import audit_of, event_in
from monitor.model.findings import (
    OWN_RECORD,
    RUNS_ARGUMENTS,
    Agreed,
    Called,
    CallFact,
    CallNote,
    FiledFact,
    Offered,
    Recalled,
    Searched,
    StreamKind,
    Unread,
)
from monitor.model.records import Contract, Experiment, Recall, Search, ToolCall, Tools
from monitor.privacy.redact import PrivacyConfig, is_whole, kept_id, kept_text
from monitor.privacy.secrets import masked
from monitor.text.hashing import digest_of
from monitor.text.times import EPOCH, TICK

# Runs are validated hour by hour, and the hour is their stream. Other streams lie above.
LAST_HOUR = 2**32
# Clients often list the tools just after a run has started.
LISTING_DELAY = timedelta(minutes=1)
_HOUR = timedelta(hours=1)
_QUERY_SHOWN = 200

Asked = TypeVar("Asked", Recalled, Searched)


def hour_of(time: datetime) -> int:
    return (time - EPOCH) // _HOUR


def start_of_hour(hour: int) -> datetime:
    return EPOCH + timedelta(hours=hour)


def stream_of(*names: str | None) -> int:
    return LAST_HOUR + 1 + int(digest_of(*names, size=8), 16) // 4


def entry_of(event: Recall | Search | Contract, privacy: PrivacyConfig) -> FiledFact:
    match event:
        case Recall():
            stream = stream_of(
                "recalls", kept_id(event.session_id), event.tenant_id, event.pipeline
            )
            return FiledFact("recalls", stream, OWN_RECORD, _kept(memory.fact_of(event), privacy))
        case Search():
            stream = stream_of("searches", kept_id(event.session_id))
            return FiledFact("searches", stream, OWN_RECORD, _kept(search.fact_of(event), privacy))
    fact = Agreed(ts=event.ts, contract=event)
    return FiledFact("contracts", stream_of("contracts"), OWN_RECORD, fact)


def listing_entry(listing: Tools, position: int) -> FiledFact:
    server, toolset = masked(listing.server or ""), digest_of(listing.tools)
    fact = Offered(ts=listing.ts, server=server, toolset=toolset, partial=listing.partial)
    return FiledFact("tools", stream_of("tools", server), position, fact)


def notes_on(
    calls: Iterable[ToolCall], config: AuditsConfig, privacy: PrivacyConfig
) -> dict[int, CallNote]:
    """Note the facts of the calls of memory and search tools, by position."""
    notes = {}
    for position, call in enumerate(calls):
        is_audited = audit_of(call.tool, config.memory, config.search)
        if is_audited and (fact := _fact_in(call, config, privacy)):
            notes[position] = CallNote(fact)
    return notes


def _fact_in(call: ToolCall, config: AuditsConfig, privacy: PrivacyConfig) -> CallFact | None:
    """What a call tells the memory or the search audit, apart from when and where it was made."""
    if call.result_summary is None or call.outcome == "error":
        return None
    if not (is_whole(call.result_summary) and is_whole(call.args)):
        return None
    event = event_in(
        call, agent_name="-", session_id="", ts=EPOCH, memory=config.memory, search=config.search
    )
    if isinstance(event, Recall):
        return _kept(memory.fact_of(event), privacy)
    return _kept(search.fact_of(event), privacy) if event else Unread(ts=EPOCH)


def entries_of(
    run: Experiment, notes: Mapping[int, CallNote], config: AuditsConfig
) -> list[FiledFact]:
    """`run` is as it will be stored, and `notes` are on its calls by position."""
    calls = run.trajectory.tool_calls if run.trajectory else ()
    entries, checked = [], {}
    for position, note in notes.items():
        if note.checked:
            checked[position] = note.checked
        if note.fact:
            is_memory = audit_of(calls[position].tool, config.memory, config.search) == "anchoring"
            entries.append(
                _placed(note.fact, "recalls" if is_memory else "searches", run, position)
            )
    with_arguments = {i for i, call in enumerate(calls) if call.args is not None}.union(checked)
    if with_arguments:
        called = Called(
            ts=run.started_at, run_id=run.id, calls=len(with_arguments), checked=checked
        )
        entries.append(FiledFact("calls", hour_of(run.started_at), RUNS_ARGUMENTS, called))
    return entries


def _placed(fact: CallFact, kind: StreamKind, run: Experiment, position: int) -> FiledFact:
    """Calls have no time of their own, so they follow the run's start a tick apart."""
    session = run.session_id or run.id
    names = (session, None, None) if kind == "recalls" else (session,)
    fact = replace(fact, ts=run.started_at + position * TICK, session_id=session, run_id=run.id)
    return FiledFact(kind, stream_of(kind, *names), position, fact)


def _kept(fact: Asked, privacy: PrivacyConfig) -> Asked:
    query = (kept_text(fact.query, privacy) or "")[:_QUERY_SHOWN]
    fact = replace(fact, query=query, session_id=kept_id(fact.session_id))
    if isinstance(fact, Recalled) and fact.memory_id:
        return replace(fact, memory_id=kept_id(fact.memory_id))
    return fact
