"""The nightly audits: replays what is new, then opens and closes findings."""

from collections.abc import Collection
from datetime import datetime

import msgspec
from msgspec.structs import astuple

from monitor.config.audits import AuditsConfig
from monitor.config.schedule import Window
from monitor.config.settings import Config
from monitor.detectors.audits import contracts, grouping, tool_changes
from monitor.detectors.audits.entries import stream_of
from monitor.model.findings import Coverage, Finding, Kind
from monitor.model.records import Value
from monitor.model.results import Failure
from monitor.store import Store, Transaction
from monitor.store.audits import events, findings, sightings, streams
from monitor.store.db import planner
from monitor.text.wording import plural

from ..alerts import incidents
from ..alerts.enqueue import announce_incidents
from ..schedule.job_log import isolated
from .replay import replay_changes

_CONTRACT_CHECKS = stream_of("contract checks")
_FROM_LISTINGS: tuple[Kind, ...] = (
    "tool-removed",
    "input-narrowed",
    "output-changed",
    "malformed-schema",
)
_AT_ONCE = 500


class Audited(Value, frozen=True):
    as_of: datetime
    findings: tuple[Finding, ...]  # all that are open
    audited: Coverage  # what was new
    failures: tuple[Failure, ...]

    @property
    def summary(self) -> str:
        count = sum(seen.events for seen in astuple(self.audited))
        return f"{plural(count, 'new event')}, {plural(len(self.findings), 'open finding')}"


def nightly(
    store: Store,
    config: Config,
    as_of: datetime,
    *,
    notify_at: datetime | None = None,
    now: datetime | None = None,
) -> Audited:
    """Audit what happened before `as_of`, and move the incidents of the findings."""
    with store.write() as tx:
        planner.catch_up(tx)
        _reopen_closed_early(tx, config, max(as_of, now or as_of))
    with store.read() as tx:
        agents = sorted({*streams.agents_to_audit(tx, as_of), *findings.agents_to_review(tx)})
    seen = Coverage()
    failures: list[Failure] = []
    for agent in agents:
        if config.agent(agent).enabled:
            with isolated(agent, failures):
                seen += replay_changes(store, agent, config.audits_for(agent), as_of)
                _update_findings(store, agent, config.audits_for(agent), as_of)
    with store.write() as tx:
        findings.add_coverage(tx, as_of, Coverage())  # a night with nothing new has still run
        found = findings.find(tx, findings.Filter(status="open"))
        enabled = tuple(each for each in found if config.agent(each.agent_name).enabled)
        incidents.follow_findings(tx, config, enabled, as_of)
    if notify_at:
        announce_incidents(store, config, notify_at)
    return Audited(as_of, enabled, seen, tuple(failures))


def _reopen_closed_early(tx: Transaction, config: Config, now: datetime) -> None:
    """Mark for review the findings that an audit as of the future closed too early."""
    longest = max(config.audits_for(agent).close_after for agent in ("", *config.agents))
    for each in findings.find(tx, findings.Filter(status="closed", after=now - longest)):
        is_early = each.last_seen + config.audits_for(each.agent_name).close_after > now
        if is_early and each.closed_because == "not-recurred":
            findings.mark_stale(tx, each.agent_name, [each.id])


def _update_findings(store: Store, agent: str, config: AuditsConfig, as_of: datetime) -> None:
    """Sum up the findings whose sightings changed, and close those that are over."""
    with store.write() as tx:
        causes = _check_schemas(tx, agent, config)

    def settle(finding: Finding, *, is_supported: bool = True) -> Finding:
        has_cause = finding.kind not in _FROM_LISTINGS or (finding.kind, finding.subject) in causes
        return grouping.with_status(
            finding, as_of, config.close_after, has_cause=has_cause and is_supported
        )

    while True:
        with store.write() as tx:
            stale = findings.stale(tx, agent, _AT_ONCE)
            for finding_id, before in stale.items():
                if now := _finding_from_sightings(tx, agent, finding_id, config):
                    findings.save(tx, settle(now))
                elif before:
                    findings.save(tx, settle(before, is_supported=False))
                else:
                    findings.discard(tx, finding_id)
            if len(stale) < _AT_ONCE:
                for finding in findings.find(tx, findings.Filter(agent, "open")):
                    if (settled := settle(finding)) != finding:
                        findings.save(tx, settled)
                return


def _finding_from_sightings(
    tx: Transaction, agent: str, finding_id: str, config: AuditsConfig
) -> Finding | None:
    tally = sightings.tally(tx, finding_id, config.close_after)
    if tally is None:
        return None
    if tally.examples[0].kind == "search-irrelevant":
        recent = Window(tally.last_seen - config.close_after, tally.last_seen)
        if not grouping.is_pattern(*sightings.irrelevance(tx, finding_id, recent)):
            return None
    return grouping.finding_of(agent, tally)


def _check_schemas(
    tx: Transaction, agent: str, config: AuditsConfig
) -> Collection[tuple[str, str]]:
    """Check the contracts, and give the kind and subject of each fault that still stands."""
    servers = [
        msgspec.json.decode(state, type=tool_changes.State)
        for state in streams.states(tx, agent, "tools")
    ]
    broken = []
    for state in streams.states(tx, agent, "contracts"):
        sightings.forget(tx, agent, [_CONTRACT_CHECKS])
        if config.schema.policy != "off":
            agreed = msgspec.json.decode(state, type=contracts.State)
            alerts = config.schema.policy == "reject"
            broken = list(contracts.check(agreed, servers, events.toolsets_in(tx), alerts=alerts))
            sightings.add(tx, agent, [(_CONTRACT_CHECKS, each) for each in broken])
    tools = [(name, tool) for server in servers for name, tool in server.tools.items()]
    moved = {("tool-removed", name) for name, tool in tools if tool.offered}
    faults = {(fault.kind, fault.subject) for _, tool in tools for fault in tool.faults}
    return (faults - moved) | {(each.kind, each.subject) for each in broken}
