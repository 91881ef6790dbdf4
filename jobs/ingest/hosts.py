"""Keeps every host's sources and jobs, so that one host does not end another's failure."""

import socket
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path

from msgspec.structs import replace

from monitor.sources.protocol import TRIES
from monitor.store import Store, Transaction
from monitor.store.runs import source_marks
from monitor.store.runs.source_marks import Host, HostJobs, SourceState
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
    here = _this_host(config_file, now)
    machine, file = here.machine, here.config_file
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
        states = {key: state for key, state in before.items() if _is_another(state, here)} | own
        if states != before:
            source_marks.save_states(tx, states)
    # The same one on every host, so that they all word the incident alike.
    return next(filter(None, (states[key].problem for key in sorted(states))), None)


def record_jobs(
    tx: Transaction, jobs: frozenset[str], config_file: Path | None, now: datetime
) -> set[str]:
    """Store which jobs this host's config has. Return those that any host's has."""
    here, before = _this_host(config_file, now), source_marks.jobs_of_hosts(tx)
    hosts = {each for each in before if _is_another(each, here)}
    if jobs:
        fresh = (each.seen_at for each in before - hosts if abs(now - each.seen_at) < _REFRESH)
        hosts.add(HostJobs(here.machine, here.config_file, next(fresh, now), jobs))
    if hosts != before:
        source_marks.save_jobs_of_hosts(tx, hosts)
    return {job for each in hosts for job in each.jobs}


def _this_host(config_file: Path | None, now: datetime) -> Host:
    file = escape_surrogates(str(config_file.absolute())) if config_file else ""
    return Host(socket.gethostname(), file, now)


def _is_another(host: Host, here: Host) -> bool:
    """Whether it is another host, and still there."""
    is_alike = host.config_file == here.config_file
    is_gone = here.seen_at - host.seen_at > (_REPLACED if is_alike else _GONE)
    return not (is_gone or (is_alike and host.machine == here.machine))
