"""Keeps the state of every host's sources, so that one host's success hides no other's failure."""

import socket
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path

from msgspec.structs import replace

from monitor.sources.protocol import TRIES
from monitor.store import Store
from monitor.store.runs import source_marks
from monitor.store.runs.source_marks import SourceState
from monitor.text.encoding import escape_surrogates
from monitor.text.hashing import digest_of

from .sources import Surveyed

# A host that stays silent is forgotten: soon if it looks like this one under an earlier name, as
# a container does.
_REPLACED, _GONE = timedelta(hours=3), timedelta(days=8)
_REFRESH = timedelta(minutes=10)
_MAX_AGENTS = 1000


def record_sources(
    store: Store, surveyed: Sequence[Surveyed], config_file: Path | None, now: datetime
) -> str | None:
    """Store how this host's sources are. Return why one gives nothing, here or on another host."""
    machine = socket.gethostname()
    file = escape_surrogates(str(config_file.absolute())) if config_file else ""

    def is_anothers(state: SourceState) -> bool:
        is_alike = state.config_file == file
        is_gone = now - state.seen_at > (_REPLACED if is_alike else _GONE)
        return not (is_gone or (is_alike and state.machine == machine))

    with store.write() as tx:
        before, own = source_marks.states(tx), {}
        for each in surveyed:
            key = digest_of(ascii(each.source.address), machine if each.source.is_local else "")
            known = before.get(key) or SourceState(machine, file, now)
            if each.outage and not each.outages:  # a tick may record its survey twice
                each.outages = TRIES if known.problem else known.outages + 1
            own[key] = replace(
                known,
                machine=machine,
                config_file=file,
                seen_at=known.seen_at if abs(now - known.seen_at) < _REFRESH else now,
                problem=each.breakdown and escape_surrogates(each.breakdown),
                is_behind=each.is_behind or bool(each.outage),
                outages=each.outages,
                agents=frozenset([*each.agents, *known.agents][:_MAX_AGENTS]),
            )
        states = {key: state for key, state in before.items() if is_anothers(state)} | own
        if states != before:
            source_marks.save_states(tx, states)
    # The same one on every host, so that they all word the incident alike.
    return next(filter(None, (states[key].problem for key in sorted(states))), None)
