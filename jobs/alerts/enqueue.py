"""Puts what is news into the outbox, for each recipient the part that concerns them.

Messages are rendered after their cause is committed, and outside the write lock. An incident stays
marked as news until its message is in the outbox, so a crash in between only delays the message.
"""

import logging
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from uuid import uuid4

from monitor import notify
from monitor.config.settings import Config
from monitor.model.incidents import Incident
from monitor.model.messages import Content, Message
from monitor.model.results import Judged
from monitor.reports import mail
from monitor.reports.trend import TREND_SPAN
from monitor.store import Store, Transaction
from monitor.store.alerts import incidents, outbox
from monitor.store.alerts.incidents import News
from monitor.store.audits import findings
from monitor.store.canary import reports

from . import digest
from .routing import Draft, route

log = logging.getLogger("driftline")


def announce_incidents(store: Store, config: Config, now: datetime) -> None:
    """Post an alert for the incidents that have opened, and a note for those that have closed."""
    _recall_silenced_alerts(store, now)
    while True:
        with store.read() as tx:
            news = incidents.news(tx)
            drafts, after = route(news, config, now)
            contents = [_render(tx, each, config) for each in drafts]
        before = {each.incident.id: each for each in news}
        changed = [each for each in after if each != before[each.incident.id]]
        if not changed:
            return
        with store.write() as tx:
            if incidents.news(tx) != news:
                continue  # another process has told or changed some of it meanwhile
            for draft, content in zip(drafts, contents, strict=True):
                outbox.post(tx, Message(draft.id, now, content, draft.follows), draft.recipients)
            for each in changed:
                incidents.set_news(tx, each)
            return


def _recall_silenced_alerts(store: Store, now: datetime) -> None:
    """Take unsent alerts on silenced incidents out of the outbox.

    Every incident in such an alert is news again: the others at once, these after the silence.
    """
    with store.write() as tx:
        news = incidents.news(tx)
        silenced = {
            told for each in news if each.incident.is_silenced(now) for told in each.alerts.items()
        }
        unsent = {((d.channel, d.recipient), d.message_id): d for d in outbox.waiting(tx)}
        if not (recalled := silenced & unsent.keys()):
            return
        outbox.withdraw(tx, [unsent[told] for told in recalled])
        for incident, alerts, _ in news:
            if not recalled.isdisjoint(alerts.items()):
                kept = dict(told for told in alerts.items() if told not in recalled)
                incidents.set_news(tx, News(incident, kept, True))


def _render(tx: Transaction, draft: Draft, config: Config) -> Content:
    """Leave the evidence out if it cannot be rendered, or it would hold up every later alert."""
    render = mail.resolution if draft.follows else mail.alert
    detailed = cases(tx, draft.about)
    try:
        return render(detailed, config)
    except Exception:
        log.exception("a message goes without its evidence, which could not be rendered")
        return render([mail.Case(incident) for incident in draft.about], config)


def announce_digest(store: Store, config: Config, judged: Judged, now: datetime) -> None:
    """Post a window's digest once, however often the window is judged."""
    occasion = digest.occasion(judged.as_of)
    readers = defaultdict(list)
    for recipient, agents in notify.audience(config, "digest").items():
        readers[agents].append(recipient)
    with store.read() as tx:
        if outbox.was_posted(tx, occasion):
            return
        parts = {agents: digest.gather(tx, config, judged, now, agents) for agents in readers}
    messages = [
        (Message(uuid4().hex, now, mail.digest(part)), readers[agents])
        for agents, part in parts.items()
        if agents is None or part.reports or part.failures
    ]
    with store.write() as tx:
        if not outbox.was_posted(tx, occasion):
            for message, recipients in messages:
                outbox.post(tx, message, recipients, occasion)


def cases(tx: Transaction, together: Sequence[Incident]) -> list[mail.Case]:
    return [_case(tx, incident) for incident in together]


def _case(tx: Transaction, incident: Incident) -> mail.Case:
    """Add the finding or the report that speaks for an incident as it stands now."""
    if incident.kind == "finding":
        return mail.Case(incident, finding=findings.get(tx, incident.subject))
    if incident.report_id is None:  # a job's failure, or a silence that no report has shown yet
        return mail.Case(incident)
    report = reports.get(tx, incident.report_id)
    if not (report and report.early and incident.status == "open"):
        report = reports.newest(tx, reports.Filter(incident.agent_name, configured=True))
    if report is None:
        return mail.Case(incident)
    recent = reports.Filter(
        incident.agent_name, after=report.window_end - TREND_SPAN, configured=True
    )
    history = reports.find(tx, recent, brief=True)
    return mail.Case(
        incident, report, None, tuple(each for each in history if each.id != report.id)
    )
