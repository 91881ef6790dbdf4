"""Opens and closes the incidents of a night: findings, silent agents and early drift."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial
from itertools import chain

from msgspec.structs import replace

from monitor.config.settings import Config
from monitor.detectors import incident_rules
from monitor.detectors.shared_causes import causes_of_findings
from monitor.model.days import Standing
from monitor.model.findings import TOOL_KINDS, Finding
from monitor.model.incidents import Ending, Incident, Trouble
from monitor.model.results import Report
from monitor.store import Transaction
from monitor.store.audits import findings
from monitor.text.wording import minute

from .incidents import join_tool_incidents, open_by_agent, reconcile

NEW_SILENCE = timedelta(weeks=1)  # an older one is the weekly report's to tell
_SAME_FAULT = timedelta(days=3)  # between the onsets of two findings on a tool
_ENDINGS: dict[str | None, Ending] = {"cause-gone": "recovered", "accepted": "accepted"}


def follow_findings(
    tx: Transaction, config: Config, found: Sequence[Finding], at: datetime
) -> None:
    """Open and close incidents to match `found`, which are all the open findings."""
    alerting: defaultdict[str | None, list[Finding]] = defaultdict(list)
    for each in found:
        if each.alerts:
            alerting[each.agent_name].append(each)
    already, drifts = open_by_agent(tx, "finding"), open_by_agent(tx, "drift")
    causes = _causes(found, chain.from_iterable(already.values()))
    for agent in alerting.keys() | already.keys():
        told = {each.subject: findings.get(tx, each.subject) for each in already[agent]}
        troubles = [
            Trouble("finding", each.id, _title(each), each.message, cause=causes.get(each.id, ""))
            for each in _one_a_fault(alerting[agent], told, drifts[agent])
        ]
        lasting = {each.subject for each in troubles}
        current = [  # one that ends keeps its finding's last words
            replace(each, message=finding.message)
            if (finding := told[each.subject]) and each.subject not in lasting
            else each
            for each in already[agent]
        ]
        reconcile(tx, agent, current, troubles, at, partial(_ending, config, told, lasting))


def _title(finding: Finding) -> str:
    return finding.title or f"{finding.kind.replace('-', ' ')} on {finding.subject}"


def _causes(found: Sequence[Finding], already: Iterable[Incident]) -> dict[str, str]:
    """Name the causes by finding id. One keeps its name when the first that it struck recovers."""
    groups = causes_of_findings(found)
    given = {each.subject: each.cause for each in already if each.cause}
    names = {groups[subject]: name for subject, name in given.items() if subject in groups}
    return {subject: names.get(group, group) for subject, group in groups.items()} | given


def _one_a_fault(
    found: Sequence[Finding], told: Collection[str], drifts: Sequence[Incident]
) -> list[Finding]:
    """Leave out the findings on a fault that an incident is about already."""
    chosen = [each for each in found if each.id in told]
    new = (each for each in found if each.id not in told)
    for each in sorted(new, key=lambda each: (each.kind not in TOOL_KINDS, -each.count, each.id)):
        is_known = any(_is_same_fault(each, other) for other in chosen)
        if not (is_known or any(incident_rules.tells_of(drift, each) for drift in drifts)):
            chosen.append(each)
    return chosen


def _is_same_fault(one: Finding, other: Finding) -> bool:
    """Whether two findings are about one tool, and began together."""
    if one.tool is None or one.tool != other.tool:
        return False
    kinds = {one.kind, other.kind}
    if "search-empty" in kinds:  # it has no onset: it dates from the first search without a hit
        return not kinds & {"tool-failing", "argument-lost"}
    return abs(one.first_seen - other.first_seen) <= _SAME_FAULT


def _ending(
    config: Config, told: Mapping[str, Finding | None], lasting: set[str], incident: Incident
) -> Ending | None:
    if incident.subject in lasting:
        return None
    finding = told[incident.subject]
    if finding is None or finding.status == "open":
        return "retired"
    is_unchecked = config.audits_for(finding.agent_name).schema.policy == "off"
    if finding.kind == "contract-mismatch" and is_unchecked:
        return "retired"
    if finding.kind == "rule-broken" and finding.closed_because == "cause-gone":
        return "retired"  # the rule has left the config
    return _ENDINGS.get(finding.closed_because, "expired")


def follow_silences(tx: Transaction, config: Config, standings: Mapping[str, Standing]) -> None:
    """Open and close `quiet` incidents. Once a weekly report has shown one, the reports end it."""
    already = open_by_agent(tx, "quiet")
    for agent, standing in standings.items():
        at, last_run_at = standing.as_of, standing.last_run_at
        if not (standing.is_silent and last_run_at):
            own = [each for each in already[agent] if each.report_id is None]
            reconcile(tx, agent, own, (), at, lambda _: "recovered")
        elif not already[agent] and at - last_run_at < NEW_SILENCE:
            message = (
                f"Quiet: no run since {minute(last_run_at, config.zone)}, "
                "though it usually runs in these hours."
            )
            trouble = Trouble("quiet", "", "went quiet", message)
            reconcile(tx, agent, (), [trouble], at, lambda _: None)


def follow_early_report(tx: Transaction, report: Report) -> None:
    """Open the drift incident that the weekly reports then follow."""
    agent = report.agent_name
    if not join_tool_incidents(tx, report, report.id):
        already, trouble = open_by_agent(tx, "drift")[agent], incident_rules.drift_trouble(report)
        reconcile(tx, agent, already, [trouble], report.window_end, lambda _: None, report.id)
