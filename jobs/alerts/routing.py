"""Decides who is told of which incidents, and which of them share a message."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import uuid4

from monitor import notify
from monitor.config.settings import Config
from monitor.model.incidents import Incident
from monitor.model.messages import Recipient
from monitor.store.alerts.incidents import News


class Draft(NamedTuple):
    """A message that is still to be rendered: an alert, or a resolution if it follows one."""

    id: str
    about: tuple[Incident, ...]
    recipients: list[Recipient]
    follows: tuple[str, ...] = ()


def route(news: Sequence[News], config: Config, now: datetime) -> tuple[list[Draft], list[News]]:
    """Return the messages to post, and the incidents' news as it stands once they are posted."""
    opened = [each for each in news if each.incident.status == "open"]
    closed = [each for each in news if each.incident.status == "closed"]
    alerts, opened = _alerts(opened, config, now)
    resolutions, closed = _resolutions(closed, opened, config)
    return [*resolutions, *alerts], [*closed, *opened]


def _alerts(
    opened: Sequence[News], config: Config, now: datetime
) -> tuple[list[Draft], list[News]]:
    """Group the new incidents by kind and by reader. One fault is one alert, whoever it strikes."""
    causes = _alerts_by_cause(opened)
    told = {
        each.incident: dict(each.alerts)
        for each in opened
        if each.is_news and not each.incident.is_silenced(now)
    }
    readers: defaultdict[tuple[Incident, ...], list[Recipient]] = defaultdict(list)
    for recipient, agents in notify.audience(config, "alert").items():
        by_kind = defaultdict(list)
        for incident, alerts in told.items():
            if recipient in alerts or not _concerns(incident, agents):
                continue
            if alert := causes.get((incident.cause, recipient)):
                alerts[recipient] = alert
            else:
                by_kind[incident.kind].append(incident)
        for together in by_kind.values():
            readers[tuple(together)].append(recipient)
    drafts = [Draft(uuid4().hex, together, who) for together, who in readers.items()]
    for draft in drafts:
        for incident in draft.about:
            told[incident] |= dict.fromkeys(draft.recipients, draft.id)
    # One that no one could be told of stays news, for when the config names someone.
    return drafts, [
        News(each.incident, given, False) if (given := told.get(each.incident)) else each
        for each in opened
    ]


def _resolutions(
    closed: Sequence[News], opened: Sequence[News], config: Config
) -> tuple[list[Draft], list[News]]:
    """Group the closed incidents by the alert that told of them.

    One that is retired or back already gets no note. One whose cause still strikes another agent
    waits for it. A pager gets one note on every alert, when the last of its incidents has closed.
    """
    causes = _alerts_by_cause(opened)
    back = {_identity(each.incident) for each in opened}
    pagers = {(name, "") for name, channel in notify.channels(config).items() if channel.is_pager}
    open_pages = {(who, each.alerts[who]) for each in opened for who in each.alerts.keys() & pagers}
    threads: defaultdict[tuple[str, Recipient], list[Incident]] = defaultdict(list)
    after = []
    for incident, alerts, _ in closed:
        if incident.ending == "retired" or _identity(incident) in back:
            alerts = {who: alert for who, alert in alerts.items() if who in pagers}
        held = {
            who: alert
            for who, alert in alerts.items()
            if (incident.cause, who) in causes or (who, alert) in open_pages
        }
        due = {who: alert for who, alert in alerts.items() if who not in held}
        for recipient, alert in _readers_today(incident, due, config).items():
            threads[alert, recipient].append(incident)
        after.append(News(incident, held, bool(held)))
    readers: defaultdict[tuple[str, tuple[Incident, ...]], list[Recipient]] = defaultdict(list)
    for (alert, recipient), over in threads.items():
        readers[alert, tuple(over)].append(recipient)
    return [
        Draft(uuid4().hex, over, who, (alert,)) for (alert, over), who in readers.items()
    ], after


def _readers_today(
    incident: Incident, alerts: Mapping[Recipient, str], config: Config
) -> Mapping[Recipient, str]:
    """Replace those who got the alert and have left the config by those who came in their place."""
    everyone, takers = notify.audience(config), notify.audience(config, "resolved")
    left = {who[0]: alert for who, alert in alerts.items() if who not in everyone}
    found = {
        who: alert
        for who, agents in takers.items()
        if (alert := alerts.get(who) or (_concerns(incident, agents) and left.get(who[0])))
    }
    # If this config knows none of them it may be the wrong one, so their note waits.
    return found if found or alerts.keys() & everyone else alerts


def _alerts_by_cause(opened: Sequence[News]) -> dict[tuple[str, Recipient], str]:
    return {
        (incident.cause, recipient): alert
        for incident, alerts, _ in opened
        if incident.cause
        for recipient, alert in alerts.items()
    }


def _concerns(incident: Incident, agents: frozenset[str] | None) -> bool:
    return agents is None or incident.agent_name in agents


def _identity(incident: Incident) -> tuple[str | None, str, str]:
    return incident.agent_name, incident.kind, incident.subject
