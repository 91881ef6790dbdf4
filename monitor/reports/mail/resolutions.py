"""The message for incidents that are over. It never passes another ending off as a recovery."""

from collections import Counter
from collections.abc import Sequence

from monitor.config.settings import Config
from monitor.model.incidents import Ending, Incident, IncidentKind
from monitor.model.messages import Content
from monitor.reports import phrases
from monitor.reports.layout import Card, Details, Layout, Section
from monitor.reports.links import link
from monitor.reports.mail.cases import Case, data_of, judged_version, linked, weeks_of, who
from monitor.reports.mail.rendering import DETAILED, render
from monitor.reports.phrases import name_of
from monitor.text.wording import plural

# For each way to end: a subject with a place for the name, and a sentence for the body.
_RECOVERIES: dict[IncidentKind, tuple[str, str]] = {
    "drift": ("{} recovered", "It recovered: its newest runs show no drift from the baseline."),
    "fall": ("{} recovered", "It recovered: its results are back at the baseline's level."),
    "finding": ("{} recovered from a finding", "It recovered: the cause of the finding is gone."),
    "job-failed": ("{} recovered", "It recovered: its newest run succeeded."),
    "quiet": ("{} is running again", "It recovered: its runs are coming in again."),
    "traces-stopped": ("{} has traces again", "It recovered: its runs have traces again."),
    "no-verdict": ("{} can be judged again", "It recovered: it has a verdict again."),
}
_OTHER_ENDINGS: dict[Ending | None, tuple[str, str]] = {
    "superseded": (
        "{} moved to a new prompt version",
        "A new prompt version superseded the one that this was about. It gets a baseline of its "
        "own, so this does not show that the problem is gone.",
    ),
    "accepted": (
        "The change in {} was accepted as the new baseline",
        "The change was accepted as the new baseline. From now on, runs are compared with that.",
    ),
    "expired": (
        "A finding in {} has not recurred",
        "The finding has not recurred, so it expired. Its cause may still be there.",
    ),
    "retired": (
        "{} is no longer watched",
        "It is no longer watched, so this does not show that the problem is gone.",
    ),
    None: ("An incident of {} was closed", "The incident was closed."),
}


def resolution(cases: Sequence[Case], config: Config) -> Content:
    """`cases` are one or more closed incidents, of any kinds and endings."""
    cards = tuple(_card(case, config, place < DETAILED) for place, case in enumerate(cases))
    first = cases[0].incident
    story = _story(cases)
    layout = Layout(
        kind="resolved",
        subject=f"Resolved: {story}",
        eyebrow=f"Resolved · {phrases.long_day(first.closed_at or first.opened_at, config.zone)}",
        headline=story,
        preheader=cards[0].lead,
        simulated=config.simulated,
        sections=(Section(cards=cards, listed_by="driftline incidents list --all"),),
        link=link(config.base_url, "incidents") if len(cases) > 1 else None,
        footer="If it comes back, you get a new alert, unless it is silenced then.",
    )
    return render(layout, data_of(cases), config.zone)


def _words(incident: Incident) -> tuple[str, str]:
    if incident.ending == "recovered":
        return _RECOVERIES[incident.kind]
    return _OTHER_ENDINGS[incident.ending]


def _story(cases: Sequence[Case]) -> str:
    first = cases[0].incident
    if len(cases) > 1:
        endings = Counter(case.incident.ending or "closed" for case in cases)
        counts = ", ".join(f"{count:,} {ending}" for ending, count in endings.most_common())
        return f"{plural(len(cases), 'incident')} ({counts})"
    return _words(first)[0].format(who(cases))


def _card(case: Case, config: Config, charted: bool) -> Card:
    incident, zone = case.incident, config.zone
    recovered = incident.ending == "recovered"
    period = f"Opened {phrases.day(incident.opened_at, zone)}"
    if incident.closed_at:
        period += f", closed {phrases.day(incident.closed_at, zone)}"
    facts = {"What it was": [case.finding.message if case.finding else incident.title]}
    newest = judged_version(case) or case.report
    if newest and recovered and incident.kind != "finding":
        facts["Now"] = [newest.message]
    if reasons := [note.text for note in incident.notes if note.action == "accepted" and note.text]:
        facts["Reason given"] = reasons[-1:]
    card = Card(
        name=name_of(incident),
        version=phrases.version_of(incident),
        look="ok" if recovered else "re-baselining",
        label=(incident.ending or "closed").capitalize(),
        lead=_words(incident)[1],
        asides=(f"{period}.", f"Incident `{incident.id}`."),
        details=Details(strip=weeks_of(case, zone) if charted else None, facts=facts),
    )
    return linked(card, case, config.base_url)
