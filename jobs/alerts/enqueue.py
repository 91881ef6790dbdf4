"""Puts what is news into the outbox, for each recipient the part that concerns them."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from uuid import uuid4

from monitor import notify
from monitor.config.settings import Config
from monitor.model.incidents import Incident
from monitor.model.messages import Content, Message, Recipient
from monitor.reports import mail
from monitor.store import Transaction
from monitor.store.alerts import incidents, outbox
from monitor.store.alerts.incidents import News
from monitor.store.audits import findings
from monitor.store.canary import reports

from ..canary.judged import Judged
from . import digest


def announce_incidents(tx: Transaction, config: Config, now: datetime) -> None:
    """One that opened and closed before anyone was told is no news any more; nor is the end of
    one that is back already."""
    news, recipients = incidents.news(tx), notify.audience(config)
    opened = [each.incident for each in news if each.incident.status == "open"]
    back = {(each.agent_name, each.kind, each.subject) for each in opened}
    over = []
    for incident, told in news:
        if incident.status == "closed":
            incidents.mark_told(tx, incident, told)
            if (incident.agent_name, incident.kind, incident.subject) not in back:
                over.append(News(incident, told))
    _post_resolutions(tx, config, over, now)
    to_tell = [each for each in opened if not each.is_silenced(now)]
    readers: defaultdict[tuple[Incident, ...], list[Recipient]] = defaultdict(list)
    for recipient, agents in recipients.items():
        own = [each for each in to_tell if agents is None or each.agent_name in agents]
        for kind in dict.fromkeys(each.kind for each in own):
            readers[tuple(each for each in own if each.kind == kind)].append(recipient)
    alerts: defaultdict[Incident, dict[Recipient, str]] = defaultdict(dict)
    for together, who in readers.items():
        message = _post(tx, mail.alert(cases(tx, together), config), who, now)
        for incident in together:
            alerts[incident] |= dict.fromkeys(who, message.id)
    for incident, told in alerts.items():
        incidents.mark_told(tx, incident, told)


def _post_resolutions(
    tx: Transaction, config: Config, closed: Sequence[News], now: datetime
) -> None:
    """To those who got the alert, in its thread."""
    threads: defaultdict[tuple[str, Recipient], list[Incident]] = defaultdict(list)
    for incident, alerts in closed:
        if incident.ending != "retired" and not incident.is_silenced(now):
            for recipient, alert in alerts.items():
                threads[alert, recipient].append(incident)
    readers: defaultdict[tuple[str, tuple[Incident, ...]], list[Recipient]] = defaultdict(list)
    for (alert, recipient), over in threads.items():
        readers[alert, tuple(over)].append(recipient)
    for (alert, together), who in readers.items():
        _post(tx, mail.resolution(cases(tx, together), config), who, now, follows=(alert,))


def announce_digest(tx: Transaction, config: Config, judged: Judged, now: datetime) -> None:
    """Once for a window, however often it is judged."""
    occasion = f"digest {judged.as_of.isoformat()}"
    if outbox.was_posted(tx, occasion):
        return
    readers = defaultdict(list)
    for recipient, agents in notify.audience(config).items():
        readers[agents].append(recipient)
    for agents, who in readers.items():
        content = digest.gather(tx, config, judged, now, agents)
        if agents is None or content.reports or content.failures:
            _post(tx, mail.digest(content), who, now, occasion=occasion)


def cases(tx: Transaction, together: Sequence[Incident]) -> list[mail.Case]:
    return [_case(tx, incident) for incident in together]


def _case(tx: Transaction, incident: Incident) -> mail.Case:
    if incident.kind in ("finding", "job-failed"):
        return mail.Case(incident, None, findings.get(tx, incident.subject), ())
    report = reports.newest(tx, reports.Filter(incident.agent_name, configured=True))
    assert report is not None
    recent = reports.Filter(
        incident.agent_name, after=report.window_end - digest.TREND_SPAN, configured=True
    )
    return mail.Case(incident, report, None, tuple(reports.find(tx, recent, brief=True)[1:]))


def _post(
    tx: Transaction,
    content: Content,
    recipients: Sequence[Recipient],
    now: datetime,
    *,
    follows: tuple[str, ...] = (),
    occasion: str | None = None,
) -> Message:
    message = Message(uuid4().hex, now, content, follows)
    outbox.post(tx, message, recipients, occasion)
    return message
