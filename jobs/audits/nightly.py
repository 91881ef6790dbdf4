"""The nightly audits: replays what is new, then opens and closes findings."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

import msgspec
from msgspec.structs import astuple, replace

from monitor.config.audits import AuditsConfig
from monitor.config.schedule import Window
from monitor.config.settings import Config
from monitor.detectors.audits import contracts, grouping
from monitor.detectors.audits.entries import stream_of
from monitor.detectors.shared_causes import causes_of_findings
from monitor.model.findings import TOOL_KINDS, Coverage, Finding, Kind, Seen
from monitor.model.records import Value
from monitor.model.results import Failure, Report
from monitor.store import Store, Transaction
from monitor.store.audits import daily, events, findings, sightings, streams
from monitor.store.db import planner
from monitor.store.runs import agents
from monitor.text.wording import listed, plural, quoted

from ..alerts import night_incidents
from ..environments import choose_environments
from ..recount import recount, renamed
from ..schedule.job_log import isolated
from .daily import audit_days
from .replay import replay_changes, server_states

_CONTRACT_CHECKS = stream_of("contract checks")
_WITH_A_CAUSE: tuple[Kind, ...] = (
    "rule-broken",
    "tool-removed",
    "input-narrowed",
    "output-changed",
    "malformed-schema",
)
_AT_ONCE = 500
_ELSEWHERE = "the tool has the same trouble in "


class Audited(Value, frozen=True):
    as_of: datetime
    findings: tuple[Finding, ...]  # all that are open
    audited: Coverage  # what was new
    failures: tuple[Failure, ...]
    early_reports: tuple[Report, ...] = ()

    @property
    def summary(self) -> str:
        count = sum(seen.events for seen in astuple(self.audited))
        text = f"{plural(count, 'new event')}, {plural(len(self.findings), 'open finding')}"
        drifting = list(dict.fromkeys(report.agent_name for report in self.early_reports))
        return f"{text}; drift in {listed(drifting)}" if drifting else text


def nightly(
    store: Store, config: Config, as_of: datetime, *, now: datetime | None = None
) -> Audited:
    """Audit what happened before `as_of`, and open and close incidents to match."""
    audited = audit(store, config, as_of, now)
    with store.write() as tx:
        gone = renamed(tx, as_of)
        enabled = (n for n in agents.names(tx) if config.agent(n).enabled and n not in gone)
        night_incidents.follow_silences(tx, config, {n: daily.standing(tx, n) for n in enabled})
        night_incidents.follow_findings(tx, config, _open_findings(tx, config), as_of)
    return audited


def audit(
    store: Store,
    config: Config,
    as_of: datetime,
    now: datetime | None,
    *,
    is_rehearsal: bool = False,
) -> Audited:
    """Bring the findings up to `as_of`. After a rehearsal, the next audit may go back."""
    recount(store, config, as_of)
    choose_environments(store, config)
    with store.write() as tx:
        planner.catch_up(tx)
        _reopen_closed_early(tx, config, max(as_of, now or as_of))
    with store.read() as tx:
        names = [name for name in agents.names(tx) if config.agent(name).enabled]
        changed = set(streams.agents_to_audit(tx, as_of))
    seen, calls = Coverage(), Seen()
    failures: list[Failure] = []
    for agent in names:
        with isolated(agent, failures):
            calls += audit_days(store, config, agent, as_of, now, is_rehearsal=is_rehearsal)
            if agent in changed:
                seen += replay_changes(store, agent, config.audits_for(agent), as_of)
    with store.read() as tx:
        to_review = {*changed, *findings.agents_to_review(tx)} - {f.agent_name for f in failures}
    for agent in (name for name in names if name in to_review):
        with isolated(agent, failures):
            _update_findings(store, config, agent, as_of)
    with store.write() as tx:
        findings.add_coverage(tx, as_of, Coverage())  # the night counts, also if nothing was new
        found = _name_other_agents(tx, _open_findings(tx, config))
    return Audited(as_of, found, replace(seen, tools=calls), tuple(failures))


def _open_findings(tx: Transaction, config: Config) -> list[Finding]:
    found = findings.find(tx, findings.Filter(status="open"))
    return [each for each in found if config.agent(each.agent_name).enabled]


def _name_other_agents(tx: Transaction, found: Sequence[Finding]) -> tuple[Finding, ...]:
    """Add to each open finding on a tool the other agents in which it began at the same time."""
    causes, sharing = causes_of_findings(found), defaultdict(list)
    for each in found:
        sharing[causes.get(each.id)].append(each.agent_name)
    named = []
    for each in found:
        others = [name for name in sorted(sharing[causes.get(each.id)]) if name != each.agent_name]
        coincided = [text for text in each.coincided if not text.startswith(_ELSEWHERE)]
        if each.id in causes and others:
            coincided.append(_ELSEWHERE + listed([quoted(name) for name in others]))
        named.append(replace(each, coincided=tuple(coincided)))
        if named[-1] != each:
            findings.save(tx, named[-1])
    return tuple(named)


def _reopen_closed_early(tx: Transaction, config: Config, now: datetime) -> None:
    """Mark for review the findings that an audit as of the future closed too early."""
    longest = max(config.audits_for(agent).close_after for agent in ("", *config.agents))
    for each in findings.find(tx, findings.Filter(status="closed", after=now - longest)):
        is_early = each.last_seen + config.audits_for(each.agent_name).close_after > now
        if is_early and each.closed_because == "not-recurred" and each.kind not in TOOL_KINDS:
            findings.mark_stale(tx, each.agent_name, [each.id])


def _update_findings(store: Store, config: Config, agent: str, as_of: datetime) -> None:
    """Sum up the findings whose sightings changed, and close those that are over."""
    audits = config.audits_for(agent)
    with store.write() as tx:
        causes = _check_schemas(tx, agent, audits)
    causes |= {("rule-broken", rule.text) for rule in config.agent(agent).rules}

    def settle(finding: Finding, *, is_supported: bool = True) -> Finding:
        has_cause = finding.kind not in _WITH_A_CAUSE or (finding.kind, finding.subject) in causes
        return grouping.with_status(
            finding, as_of, audits.close_after, has_cause=has_cause and is_supported
        )

    while True:
        with store.write() as tx:
            stale = findings.stale(tx, agent, _AT_ONCE)
            for finding_id, before in stale.items():
                if now := _finding_from_sightings(tx, agent, finding_id, audits):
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
    if tally.examples[0].kind == "search-empty":
        engine, least = tally.examples[0].subject, grouping.RECENT_SEARCHES
        if not grouping.finds_nothing(*sightings.emptiness(tx, agent, engine, least)):
            return None
    return grouping.finding_of(agent, tally)


def _check_schemas(tx: Transaction, agent: str, config: AuditsConfig) -> set[tuple[str, str]]:
    """Check the contracts, and give the kind and subject of each fault that still stands."""
    servers = server_states(tx, agent)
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
