"""Opens and closes incidents, in the transaction that records their cause."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from monitor.config.schedule import Window, window_ending
from monitor.config.settings import Config
from monitor.detectors import incident_rules
from monitor.detectors.incident_rules import Situation
from monitor.errors import InputError
from monitor.model.incidents import ON_A_VERSION, Ending, Incident, IncidentKind, Note, Trouble
from monitor.model.results import Report
from monitor.store import Transaction
from monitor.store.alerts import incidents
from monitor.store.audits import findings
from monitor.store.canary import baselines, reports
from monitor.store.runs import runs, source_marks
from monitor.text.hashing import digest_of
from monitor.text.times import EPOCH

_WEEK = timedelta(weeks=1)
_FROM_REPORTS: tuple[IncidentKind, ...] = (*ON_A_VERSION, "quiet", "traces-stopped", "no-verdict")


def follow_reports(
    tx: Transaction,
    config: Config,
    judged: Sequence[Report],
    newest: Mapping[str, datetime],
    unproven: Collection[str] = (),
) -> None:
    """Open and close incidents by each agent's newest report of the configured method."""
    already = open_by_agent(tx, *_FROM_REPORTS)
    for report in judged:
        agent = report.agent_name
        if (
            report.configured
            and report.window_end >= newest.get(agent, EPOCH)
            and config.agent(agent).enabled
        ):
            situation = replace(_situation(tx, config, report), unproven=unproven)
            _follow_report(tx, situation, already[agent])


def retire_all_but(
    tx: Transaction, agents: Collection[str], as_of: datetime, newest: Mapping[str, datetime]
) -> None:
    """Retire the incidents of the other agents, which get no more reports that could end them."""
    for agent, own in open_by_agent(tx, *_FROM_REPORTS).items():
        if agent is not None and agent not in agents and newest.get(agent, as_of) <= as_of:
            reconcile(tx, agent, own, (), as_of, lambda _: "retired")


def follow_job(tx: Transaction, job: str, error: str | None, at: datetime) -> None:
    already = [each for each in open_by_agent(tx, "job-failed")[None] if each.subject == job]
    troubles = [Trouble("job-failed", job, f"the {job} job failed", error)] if error else []
    reconcile(tx, None, already, troubles, at, lambda _: None if error else "recovered")


def close_as_accepted(tx: Transaction, agent: str, version: str, note: Note) -> None:
    for incident in incidents.find(tx, incidents.Filter(agent, "open")):
        if incident.kind in ON_A_VERSION and incident.subject == version:
            _close(tx, replace(incident, notes=(*incident.notes, note)), "accepted", note.at)


def acknowledge(tx: Transaction, which: str, now: datetime, note: str = "") -> list[Incident]:
    """Say that someone is on it. `which` is an incident's id, or an agent."""
    return _annotate(tx, which, Note(now, "acknowledged", note))


def silence(
    tx: Transaction, which: str, now: datetime, until: datetime, note: str = ""
) -> list[Incident]:
    """Hold back every reminder, note and new alert about it until then."""
    return _annotate(tx, which, Note(now, "silenced", note, until), silenced_until=until)


def unsilence(tx: Transaction, which: str, now: datetime, note: str = "") -> list[Incident]:
    """Lift a silence, also from the earlier incidents that would hand it on to a recurrence."""
    by_id = incidents.get(tx, which)
    own = incidents.of_agent(tx, by_id.agent_name if by_id else which)
    lifted = [
        replace(each, silenced_until=None, notes=(*each.notes, Note(now, "unsilenced", note)))
        for each in own
        if each.is_silenced(now)
        and (by_id is None or (each.kind, each.subject) == (by_id.kind, by_id.subject))
    ]
    if not lifted:
        raise InputError(f"nothing is silenced under the id or agent {which!r}")
    for incident in lifted:
        incidents.update(tx, incident)
    return lifted


def reopen_accepted(tx: Transaction, agent: str, version: str, since: datetime, note: Note) -> None:
    """Reopen what was closed as accepted at or after `since`, unless it is back."""
    on_version = (each for each in incidents.of_agent(tx, agent) if each.subject == version)
    own = [each for each in on_version if each.kind in ON_A_VERSION]
    closed = [i for i in own if i.ending == "accepted" and i.closed_at and i.closed_at >= since]
    if closed and all(each.status == "closed" for each in own):
        last = max(closed, key=lambda each: each.opened_at)
        notes = (*last.notes, note)
        incidents.update(tx, replace(last, status="open", ending=None, closed_at=None, notes=notes))


def _annotate(tx: Transaction, which: str, note: Note, **changes: datetime) -> list[Incident]:
    by_id = incidents.get(tx, which)
    if by_id and by_id.status == "closed":
        raise InputError(f"the incident {which} is closed already")
    found = [by_id] if by_id else incidents.find(tx, incidents.Filter(which, "open"))
    if not found:
        raise InputError(
            f"no open incident has the id or agent {which!r}; see `driftline incidents list`"
        )
    changed = [replace(each, notes=(*each.notes, note), **changes) for each in found]
    for incident in changed:
        incidents.update(tx, incident)
    return changed


def _follow_report(tx: Transaction, situation: Situation, already: Sequence[Incident]) -> None:
    report = situation.report
    lasting = [each for each in already if not incident_rules.ending(each, situation)]
    drifting = {each.subject for each in lasting if each.kind == "drift"}
    joined = {
        each.prompt_version
        for each in report.drifting
        if each.prompt_version not in drifting and join_tool_incidents(tx, each, report.id)
    }
    troubles = incident_rules.troubles(situation, lasting)
    reconcile(
        tx,
        report.agent_name,
        already,
        [each for each in troubles if each.kind != "drift" or each.subject not in joined],
        report.window_end,
        lambda incident: incident_rules.ending(incident, situation),
        report.id,
    )


def join_tool_incidents(tx: Transaction, drifted: Report, report_id: str) -> bool:
    """Attach drift to the incident of a tool's finding that explains it, even one that is over."""
    for incident in incidents.find(tx, incidents.Filter(drifted.agent_name)):
        is_recent = incident.closed_at is None or incident.closed_at > drifted.window_start
        finding = findings.get(tx, incident.subject) if is_recent else None
        if finding and incident_rules.explains(finding, drifted):
            incidents.update(tx, replace(incident, report_id=report_id))
            return True
    return False


def _situation(tx: Transaction, config: Config, report: Report) -> Situation:
    agent, settings = report.agent_name, config.canary_for(report.agent_name)
    if not incident_rules.needs_history(report):
        return Situation(report, settings)
    last = window_ending(report.window_start, settings.window, config.zone)
    windows = last, window_ending(last.start, settings.window, config.zone)
    a_week_ago = window_ending(report.window_end, min(settings.window, _WEEK), config.zone).start

    def report_on(window: Window) -> Report | None:
        within = reports.Filter(agent, after=window.start, until=window.end, configured=True)
        return reports.newest(tx, within)

    return Situation(
        report,
        settings,
        previous=report_on(window_ending(a_week_ago, settings.window, config.zone)),
        earlier=[report_on(window) for window in windows],
        ran_in_both=all(runs.activity(tx, agent, window.end, window.start) for window in windows),
        accepted={
            entry.prompt_version
            for entry in baselines.entries(tx, agent)
            if entry.acceptance and entry.acceptance.applies_after >= report.window_end
        },
    )


def open_by_agent(tx: Transaction, *kinds: IncidentKind) -> defaultdict[str | None, list[Incident]]:
    found = defaultdict(list)
    for incident in incidents.find(tx, incidents.Filter(status="open")):
        if incident.kind in kinds:
            found[incident.agent_name].append(incident)
    return found


def reconcile(
    tx: Transaction,
    agent: str | None,
    already: Iterable[Incident],
    troubles: Iterable[Trouble],
    at: datetime,
    ending: Callable[[Incident], Ending | None],
    report_id: str | None = None,
) -> None:
    """Close those of `already` that have an ending, and open or update one for each trouble."""
    lasting = {}
    for incident in already:
        if how := ending(incident):
            _close(tx, incident, how, at)
        else:
            lasting[incident.kind, incident.subject] = incident
    for trouble in troubles:
        if known := lasting.get((trouble.kind, trouble.subject)):
            current = replace(
                known,
                title=trouble.title,
                message=trouble.message,
                report_id=report_id or known.report_id,
                cause=trouble.cause,
            )
            if current != known:
                incidents.update(tx, current)
        elif trouble.kind != "quiet" or agent not in source_marks.awaited_agents(tx):
            incidents.add(tx, _opened(tx, agent, trouble, at, report_id))


def _opened(
    tx: Transaction, agent: str | None, trouble: Trouble, at: datetime, report_id: str | None
) -> Incident:
    same = (trouble.kind, trouble.subject)
    before = [each for each in incidents.of_agent(tx, agent) if (each.kind, each.subject) == same]
    silences = [
        each.silenced_until for each in before if each.silenced_until and each.is_silenced(at)
    ]
    return Incident(
        id=digest_of(agent, *same, len(before), size=5),
        agent_name=agent,
        report_id=report_id,
        opened_at=at,
        silenced_until=max(silences, default=None),  # or one that flaps could not be silenced
        **trouble._asdict(),
    )


def _close(tx: Transaction, incident: Incident, ending: Ending, at: datetime) -> None:
    closed_at = max(at, incident.opened_at)
    incidents.update(tx, replace(incident, status="closed", ending=ending, closed_at=closed_at))
