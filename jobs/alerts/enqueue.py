"""Puts what is news into the outbox, for each recipient the part that concerns them.

Messages are rendered after their cause is committed, and outside the write lock. An incident stays
marked as news until its message is in the outbox, so a crash in between only delays the message.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import uuid4

from monitor import notify
from monitor.config.settings import Config
from monitor.model.incidents import Incident
from monitor.model.messages import Content, Message, Recipient
from monitor.model.results import Judged
from monitor.reports import mail
from monitor.store import Store, Transaction
from monitor.store.alerts import incidents, outbox
from monitor.store.alerts.incidents import News
from monitor.store.audits import findings
from monitor.store.canary import reports

from . import digest

log = logging.getLogger("driftline")


class _Draft(NamedTuple):
    """A message that is still to be rendered."""

    render: Callable[[Sequence[mail.Case], Config], Content]
    about: tuple[Incident, ...]
    recipients: list[Recipient]
    follows: tuple[str, ...] = ()


def announce_incidents(store: Store, config: Config, now: datetime) -> None:
    """Post an alert for the incidents that have opened, and a note for those that have closed."""
    while True:
        with store.read() as tx:
            news = incidents.news(tx)
            drafts = [*_resolutions(news, now), *_alerts(news, config, now)]
            contents = [_render(each, cases(tx, each.about), config) for each in drafts]
        told = {incident: dict(alerts) for incident, alerts in news if incident.status == "closed"}
        if not (drafts or told):
            return
        with store.write() as tx:
            if incidents.news(tx) != news:
                continue  # another process has told or changed some of it meanwhile
            for draft, content in zip(drafts, contents, strict=True):
                message = Message(uuid4().hex, now, content, draft.follows)
                outbox.post(tx, message, draft.recipients)
                for incident in () if draft.follows else draft.about:
                    alerts = dict.fromkeys(draft.recipients, message.id)
                    told.setdefault(incident, {}).update(alerts)
            for incident, alerts in told.items():
                incidents.mark_told(tx, incident, alerts)
            return


def _alerts(news: Sequence[News], config: Config, now: datetime) -> Iterator[_Draft]:
    """Group the open incidents by kind, and by who may hear of them."""
    opened = [each for each, _ in news if each.status == "open" and not each.is_silenced(now)]
    readers: defaultdict[tuple[Incident, ...], list[Recipient]] = defaultdict(list)
    for recipient, agents in notify.audience(config).items():
        own = [each for each in opened if agents is None or each.agent_name in agents]
        for kind in dict.fromkeys(each.kind for each in own):
            readers[tuple(each for each in own if each.kind == kind)].append(recipient)
    return (_Draft(mail.alert, together, who) for together, who in readers.items())


def _resolutions(news: Sequence[News], now: datetime) -> Iterator[_Draft]:
    """Group the closed incidents by the alert that told of them. Skip any that is back already."""
    back = {(each.agent_name, each.kind, each.subject) for each, _ in news if each.status == "open"}
    threads: defaultdict[tuple[str, Recipient], list[Incident]] = defaultdict(list)
    for incident, alerts in news:
        is_open_again = (incident.agent_name, incident.kind, incident.subject) in back
        if not (is_open_again or incident.ending == "retired" or incident.is_silenced(now)):
            for recipient, alert in alerts.items():
                threads[alert, recipient].append(incident)
    readers: defaultdict[tuple[str, tuple[Incident, ...]], list[Recipient]] = defaultdict(list)
    for (alert, recipient), over in threads.items():
        readers[alert, tuple(over)].append(recipient)
    return (_Draft(mail.resolution, over, who, (alert,)) for (alert, over), who in readers.items())


def _render(draft: _Draft, detailed: Sequence[mail.Case], config: Config) -> Content:
    """Leave the evidence out if it cannot be rendered, or it would hold up every later alert."""
    try:
        return draft.render(detailed, config)
    except Exception:
        log.exception("a message goes without its evidence, which could not be rendered")
        return draft.render([mail.Case(incident) for incident in draft.about], config)


def announce_digest(store: Store, config: Config, judged: Judged, now: datetime) -> None:
    """Post a window's digest once, however often the window is judged."""
    occasion = f"digest {judged.as_of.isoformat()}"
    readers = defaultdict(list)
    for recipient, agents in notify.audience(config).items():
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
    if incident.kind in ("finding", "job-failed"):
        return mail.Case(incident, None, findings.get(tx, incident.subject), ())
    report = reports.newest(tx, reports.Filter(incident.agent_name, configured=True))
    assert report is not None
    recent = reports.Filter(
        incident.agent_name, after=report.window_end - digest.TREND_SPAN, configured=True
    )
    return mail.Case(incident, report, None, tuple(reports.find(tx, recent, brief=True)[1:]))
