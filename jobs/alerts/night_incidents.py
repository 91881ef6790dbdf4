"""Opens and closes the incidents of a night: findings, silent agents and early drift."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial

from monitor.config.settings import Config
from monitor.detectors import incident_rules
from monitor.detectors.shared_causes import causes_of_findings
from monitor.model.days import Standing
from monitor.model.findings import Finding
from monitor.model.incidents import Ending, Incident, Trouble
from monitor.model.results import Report
from monitor.store import Transaction
from monitor.store.audits import findings
from monitor.text.wording import minute

from .incidents import join_tool_incidents, open_by_agent, reconcile

NEW_SILENCE = timedelta(weeks=1)  # an older one is the weekly report's to tell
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
    causes = causes_of_findings(found)
    for agent in alerting.keys() | already.keys():
        troubles = [
            Trouble("finding", each.id, _title(each), each.message, cause=causes.get(each.id, ""))
            for each in _one_a_tool(alerting[agent], already[agent], drifts[agent])
        ]
        ending = partial(_ending, tx, config, {each.subject for each in troubles})
        reconcile(tx, agent, already[agent], troubles, at, ending)


def _title(finding: Finding) -> str:
    return finding.title or f"{finding.kind.replace('-', ' ')} on {finding.subject}"


def _one_a_tool(
    found: Iterable[Finding], already: Iterable[Incident], drifts: Sequence[Incident]
) -> Iterator[Finding]:
    """Leave out the findings on a tool that an incident is about already."""
    told = {incident.subject for incident in already}
    tools = set()
    for each in sorted(found, key=lambda each: (each.id not in told, -each.count, each.id)):
        is_known = each.tool in tools or any(incident_rules.tells_of(d, each) for d in drifts)
        if each.id in told or not is_known:
            tools |= {each.tool} - {None}
            yield each


def _ending(
    tx: Transaction, config: Config, lasting: set[str], incident: Incident
) -> Ending | None:
    if incident.subject in lasting:
        return None
    finding = findings.get(tx, incident.subject)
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
