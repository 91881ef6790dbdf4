"""The weekly digest: what it is made from, and its one layout for page, mail and text.

To add a kind of line, write a method of `_Sections` that returns a `Section`, and list it in `all`.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from monitor.model.findings import Coverage, Finding
from monitor.model.incidents import Incident
from monitor.model.records import Value
from monitor.model.results import Failure, Report, worst_first
from monitor.reports import cards, links, phrases
from monitor.reports.acceptances import Accepted, unaccepted
from monitor.reports.environment import environment
from monitor.reports.finding_text import coverage_lines, gravest_first
from monitor.reports.layout import Card, Command, Layout, Section, Strip, look_of
from monitor.reports.plain_text import plain_text
from monitor.reports.slugs import slug
from monitor.reports.trend import weekly_trend
from monitor.text.wording import minute, plural

_MOST_FINDINGS = 20  # of those without an incident
_GROUPS = {
    "drift": "Drifting",
    "quiet": "No verdict",
    "re-baselining": "Re-baselining",
    "ok": "Steady",
}

_Topic = tuple[str | None, ...]  # the drift, finding or missing verdict that an incident is about


class Digest(Value, frozen=True):
    as_of: datetime
    timezone: str
    base_url: str
    reports: tuple[Report, ...]
    history: tuple[Report, ...]  # earlier reports on the same agents, in brief, newest first
    failures: tuple[Failure, ...]
    simulated: bool = False
    findings: tuple[Finding, ...] = ()  # the open ones
    incidents: tuple[Incident, ...] = ()  # the open ones that are not silenced: reminders
    audited: Coverage | None = None  # in the window; `None` if the audits did not run
    accepted: Accepted = ()

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)


def render_html(digest: Digest) -> str:
    """Render one HTML file that needs no other."""
    return environment(digest.zone).get_template("digest.html").render(layout=lay_out(digest))


def render_text(digest: Digest) -> str:
    return plain_text(lay_out(digest), digest.zone)


def lay_out(digest: Digest, link: links.Linker | None = None) -> Layout:
    """Order and word the digest. `link` gives a page's address, by default under `base_url`."""
    link = link or partial(links.link, digest.base_url)
    groups = Counter(look_of(report.condition) for report in digest.reports)
    groups["quiet"] += len(digest.failures)
    tally = tuple((look, label, groups[look_of(look)]) for look, label in _GROUPS.items())
    headline = _headline(groups.total(), groups["drift"], groups["ok"])
    still_open = [
        plural(len(each), noun)
        for each, noun in ((digest.incidents, "open incident"), (digest.findings, "open finding"))
        if each
    ]
    counts = [f"{count:,} {label.lower()}" for _, label, count in tally if count]
    answer = Command("Say that you are on an incident", "driftline incidents ack ID")
    return Layout(
        kind="digest",
        subject=f"Weekly digest: {', '.join([headline, *still_open[:1]])}",
        eyebrow=f"Weekly digest · {phrases.long_day(digest.as_of, digest.zone)}",
        headline=headline,
        preheader=", ".join(counts + still_open),
        simulated=digest.simulated,
        tally=tally if groups.total() else (),
        sections=tuple(each for each in _Sections(digest, link).all() if each.cards or each.note),
        commands=() if all(each.acknowledged for each in digest.incidents) else (answer,),
        link=link("digests", links.digest_name(digest.as_of)),
        footer="Drift means that an agent works differently from the baseline of its own prompt "
        f"version, whatever its score. Runs up to {minute(digest.as_of, digest.zone)}, "
        f"{digest.timezone}.",
    )


def _headline(agents: int, drifting: int, steady: int) -> str:
    if not agents:
        return "No agents to report on"
    if drifting:
        return "Your agent drifted" if agents == 1 else f"{drifting:,} of {agents:,} agents drifted"
    if not steady:
        return "No agent could be judged"
    if steady < agents:
        return f"No drift in the {plural(steady, 'agent')} that could be judged"
    return "Your agent is steady" if agents == 1 else f"All {agents:,} agents are steady"


class _Sections:
    def __init__(self, digest: Digest, link: links.Linker) -> None:
        self.digest, self.link, self.zone = digest, link, digest.zone
        self.reports = worst_first(digest.reports)
        self.has_agents = bool(digest.reports or digest.failures)
        self.trend = weekly_trend((*digest.reports, *digest.history), digest.as_of, self.zone)
        # The incidents that no card has reminded of yet: unanswered ones first, then the oldest.
        self.untold: dict[_Topic, list[Incident]] = {}
        for each in sorted(digest.incidents, key=lambda i: (i.acknowledged, i.opened_at)):
            self.untold.setdefault(_topic(each), []).append(each)

    def all(self) -> Sequence[Section]:
        """What needs a person comes first. `incidents` takes those that the cards above left."""
        return (
            Section(note="" if self.has_agents else phrases.NO_AGENTS),
            self.drift(),
            self.failures(),
            self.no_verdict(),
            self.findings(),
            self.incidents(),
            self.prompt_changes(),
            self.new_baselines(),
            self.weeks(),
        )

    def drift(self) -> Section:
        found = []
        for report in self.reports:
            for drifted in report.drifting:
                accepted = drifted not in unaccepted(report, self.digest.accepted)
                card = cards.drift(
                    report, drifted, self._strip(report), self.zone, accepted=accepted
                )
                page = self.link("reports", links.report_name(report, drifted.prompt_version))
                found.append(self._linked(card, page, ("drift", card.name, card.version or "")))
        return Section(id="drift", title="Drift", hint="Largest change first", cards=tuple(found))

    def failures(self) -> Section:
        found = tuple(
            Card(name=each.agent_name, look="quiet", label="Not checked", lead=each.error)
            for each in self.digest.failures
        )
        return Section(id="failed", title="Judging failed", cards=found)

    def no_verdict(self) -> Section:
        found = tuple(
            self._on_report(replace(cards.unjudged(each, None), details=None), each, "no-verdict")
            for each in self.reports
            if look_of(each.condition) == "quiet"
        )
        hint = "Drift here would go unseen"
        return Section(id="no-verdict", title="No verdict", hint=hint, cards=found)

    def findings(self) -> Section:
        found = []
        for place, finding in enumerate(gravest_first(self.digest.findings)):
            topic = ("finding", finding.id)
            if place < _MOST_FINDINGS or topic in self.untold:
                card = cards.finding(finding, self.zone)
                card = replace(card, asides=(finding.advice, *card.asides), details=None)
                found.append(self._linked(card, self.link("findings", finding.id), topic))
        return Section(
            id="findings",
            title="Findings",
            hint="From the nightly audits",
            cards=tuple(found),
            more=len(self.digest.findings) - len(found),
            listed_by="driftline findings list",
            note=f"{'. '.join(coverage_lines(self.digest.audited))}." if self.has_agents else "",
        )

    def incidents(self) -> Section:
        found = tuple(
            self._reminding(cards.incident(each), each)
            for alike in self.untold.values()
            for each in alike
        )
        listed_by = "driftline incidents list"
        return Section(id="incidents", title="Still open", cards=found, listed_by=listed_by)

    def prompt_changes(self) -> Section:
        found = tuple(
            self._on_report(cards.evolution(each.agent_name, each.evolution), each)
            for each in self.reports
            if each.evolution
        )
        return Section(id="evolutions", title="Prompt changes", cards=found, urgent=False)

    def new_baselines(self) -> Section:
        found = tuple(
            self._on_report(card, each) for each in self.reports if (card := cards.growing(each))
        )
        return Section(id="re-baselining", title="New baselines", cards=found, urgent=False)

    def weeks(self) -> Section:
        found = tuple(
            self._on_report(cards.fleet_row(each, self._strip(each)), each) for each in self.reports
        )
        hint = " – ".join(phrases.day(self.trend.ends[each], self.zone) for each in (0, -1))
        return Section(id="weeks", title="Week by week", hint=hint, cards=found, urgent=False)

    def _strip(self, report: Report) -> Strip:
        return Strip(self.trend.rows[report.agent_name], self.trend.ends)

    def _on_report(self, card: Card, report: Report, topic: str = "") -> Card:
        return self._linked(card, self.link("reports", report.id), (topic, report.agent_name))

    def _linked(self, card: Card, page: str | None, topic: _Topic) -> Card:
        """Give an agent's card its links, and the reminder of an incident on the same topic."""
        card = replace(card, link=page, agent_link=self.link("agents", slug(card.name)))
        waiting = self.untold.get(topic)
        return self._reminding(card, waiting.pop(0)) if waiting else card

    def _reminding(self, card: Card, incident: Incident) -> Card:
        answer = "acknowledged" if incident.acknowledged else "not acknowledged"
        since = phrases.day(incident.opened_at, self.zone)
        return replace(
            card,
            reminder=f"Incident `{incident.id}`: open since {since}, {answer}.",
            incident_link=self.link("incidents", incident.id),
        )


def _topic(incident: Incident) -> _Topic:
    if incident.kind == "drift":
        return "drift", incident.agent_name, incident.subject
    if incident.kind in ("finding", "job-failed"):
        return incident.kind, incident.subject
    return "no-verdict", incident.agent_name
