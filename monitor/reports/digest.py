"""The weekly digest: laid out once for page, mail and text.

To add a kind of line, write a method of `_Sections` that returns a `Section`, and list it in `all`.
"""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from monitor.model.digests import Digest
from monitor.model.incidents import ON_A_VERSION, Incident
from monitor.model.results import Report, worst_first
from monitor.reports import cards, links, phrases
from monitor.reports.acceptances import unaccepted
from monitor.reports.environment import environment
from monitor.reports.finding_text import coverage_lines, gravest_first
from monitor.reports.fleet import concerns_of
from monitor.reports.layout import Card, Command, Layout, Look, Section, Strip, look_of
from monitor.reports.plain_text import plain_text
from monitor.reports.slugs import slug
from monitor.reports.trend import weekly_trend
from monitor.text.wording import minute, plural

_MOST_FINDINGS = 20  # of those without an incident
_REBUILT = (
    "No digest was kept for this window. This one is rebuilt from its reports and from the "
    "incidents that were open then."
)
_GROUPS: dict[Look, str] = {
    "drift": "Drifting",
    "attention": "Needs attention",
    "quiet": "No verdict",
    "gap": "Silenced",
    "re-baselining": "Re-baselining",
    "ok": "Steady",
}

_Topic = tuple[str | None, ...]  # the drift, finding or missing verdict that an incident is about


def render_html(digest: Digest) -> str:
    """Render one HTML file that needs no other."""
    return environment(digest.zone).get_template("digest.html").render(layout=lay_out(digest))


def render_text(digest: Digest) -> str:
    return plain_text(lay_out(digest), digest.zone)


def lay_out(digest: Digest, link: links.Linker | None = None) -> Layout:
    """Order and word the digest. `link` gives a page's address, by default under `base_url`."""
    link = link or partial(links.link, digest.base_url)
    sections = _Sections(digest, link)
    groups = sections.groups()
    tally = tuple(
        (look, label, groups[look])
        for look, label in _GROUPS.items()
        if groups[look] or look not in ("attention", "gap")
    )
    headline = _headline(groups, digest.reports)
    still_open = [
        plural(len(each), noun)
        for each, noun in ((digest.incidents, "open incident"), (sections.heard, "open finding"))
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
        sections=tuple(each for each in sections.all() if each.cards or each.note),
        commands=() if all(each.acknowledged for each in digest.incidents) else (answer,),
        link=link("digests", links.digest_name(digest.as_of)),
        footer="Drift means that an agent works differently from the baseline of its own prompt "
        f"version, whatever its score. Runs up to {minute(digest.as_of, digest.zone)}, "
        f"{digest.timezone}.",
    )


def _headline(groups: Counter[Look], reports: Sequence[Report]) -> str:
    agents, steady = groups.total(), groups["ok"]

    def share(count: int, one: str, many: str) -> str:
        if agents == 1:
            return f"Your agent {one}"
        return f"{count:,} of {agents:,} agents {one if count == 1 else many}"

    if not agents:
        return "No agents to report on"
    if groups["drift"]:
        return share(groups["drift"], "drifted", "drifted")
    if groups["attention"]:
        return share(groups["attention"], "needs attention", "need attention")
    if groups["gap"]:
        return f"Nothing new, {plural(groups['gap'], 'agent')} silenced"
    moved = [kinds for r in reports if (kinds := {n.kind for n in r.notices} - {"new-work"})]
    if moved:
        what = "the model" if all(each == {"model"} for each in moved) else "results"
        return f"No drift, but {what} changed in {plural(len(moved), 'agent')}"
    if not steady:
        is_new = any(phrases.state(report) == "too-new" for report in reports)
        return "Too new to tell" if is_new else "No agent could be judged"
    if steady < agents:
        return f"No drift in the {plural(steady, 'agent')} that could be judged"
    return "Your agent is steady" if agents == 1 else f"All {agents:,} agents are steady"


class _Sections:
    def __init__(self, digest: Digest, link: links.Linker) -> None:
        self.digest, self.link, self.zone = digest, link, digest.zone
        self.reports = worst_first(digest.reports)
        self.has_agents = bool(digest.reports or digest.failures)
        self.trend = weekly_trend((*digest.reports, *digest.history), digest.as_of, self.zone)
        self.muted = {_topic(each) for each in digest.silenced}
        self.sounding = {_topic(each) for each in digest.incidents}
        self.heard = [each for each in digest.findings if ("finding", each.id) not in self.muted]
        self.concerns = concerns_of(digest.reports, self.heard, digest.incidents)
        # The incidents that no card has reminded of yet: unanswered ones first, then the oldest.
        self.untold: dict[_Topic, list[Incident]] = {}
        for each in sorted(digest.incidents, key=lambda i: (i.acknowledged, i.opened_at)):
            self.untold.setdefault(_topic(each), []).append(each)

    def groups(self) -> Counter[Look]:
        """Count each agent once, also one that has a finding before it has a report."""
        looks: dict[str, Look] = dict.fromkeys(self.concerns, "attention")
        looks |= {failure.agent_name: "quiet" for failure in self.digest.failures}
        silenced = {each.agent_name for each in self.digest.silenced}
        for report in self.reports:
            agent = report.agent_name
            if self._drifting(report):
                looks[agent] = "drift"
            else:
                looks.setdefault(
                    agent, "gap" if agent in silenced else look_of(phrases.state(report))
                )
        return Counter(looks.values())

    def all(self) -> Sequence[Section]:
        """What needs a person comes first. `incidents` takes those that the cards above left."""
        return (
            Section(note="" if self.has_agents else phrases.NO_AGENTS),
            Section(note=_REBUILT if self.digest.rebuilt else ""),
            self.drift(),
            self.failures(),
            self.no_verdict(),
            self.findings(),
            self.notices(),
            self.incidents(),
            self.silenced(),
            self.prompt_changes(),
            self.new_baselines(),
            self.weeks(),
        )

    def drift(self) -> Section:
        found = []
        for report in self.reports:
            for drifted in self._drifting(report):
                accepted = drifted not in unaccepted(report, self.digest.accepted)
                card = cards.drift(
                    report, drifted, self._strip(report), self.zone, accepted=accepted
                )
                card = cards.with_run_links(card, self.link, "reports", report.id)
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
            and ("no-verdict", each.agent_name) not in self.muted
        )
        hint = "Drift here would go unseen"
        return Section(id="no-verdict", title="No verdict", hint=hint, cards=found)

    def findings(self) -> Section:
        found = []
        for place, finding in enumerate(gravest_first(self.heard)):
            topic = ("finding", finding.id)
            if place < _MOST_FINDINGS or topic in self.untold:
                card = cards.finding(finding, self.zone)
                card = replace(card, asides=(finding.advice, *card.asides), details=None)
                card = replace(card, since=self.digest.since.get(finding.id, ""))
                found.append(self._linked(card, self.link("findings", finding.id), topic))
        has_coverage = self.has_agents and not self.digest.rebuilt
        return Section(
            id="findings",
            title="Findings",
            hint="From the nightly audits",
            cards=tuple(found),
            more=len(self.heard) - len(found),
            listed_by="driftline findings list",
            note=f"{'. '.join(coverage_lines(self.digest.audited))}." if has_coverage else "",
        )

    def notices(self) -> Section:
        """A drift's card has its agent's notices already."""
        found = []
        for report in sorted(self.reports, key=lambda r: r.fall is None):
            topic = ("fall", report.agent_name, report.prompt_version or "")
            if report.notices and not report.drifting and topic not in self.muted:
                page = self.link("reports", report.id)
                found.append(self._linked(cards.noticed(report), page, topic))
        return Section(id="notices", title="Notices", hint="Not drift", cards=tuple(found))

    def incidents(self) -> Section:
        found = tuple(
            self._reminding(cards.incident(each), each)
            for alike in self.untold.values()
            for each in alike
        )
        listed_by = "driftline incidents list"
        return Section(id="incidents", title="Still open", cards=found, listed_by=listed_by)

    def silenced(self) -> Section:
        found = tuple(
            self._reminding(replace(cards.incident(each), look="gap", label="Silenced"), each)
            for each in self.digest.silenced
        )
        listed_by = "driftline incidents list"
        return Section(
            id="silenced", title="Silenced", cards=found, listed_by=listed_by, urgent=False
        )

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
        found = []
        for report in self.reports:
            is_concern = report.agent_name in self.concerns and not report.drifting
            card = cards.fleet_row(report, self._strip(report), is_concern)
            if report.drifting and not self._drifting(report):
                card = replace(card, label="Drift, silenced")
            card = replace(card, since=self.digest.since.get(report.id, ""))
            found.append(self._on_report(card, report))
        hint = " – ".join(phrases.day(self.trend.ends[each], self.zone) for each in (0, -1))
        return Section(
            id="weeks", title="Week by week", hint=hint, cards=tuple(found), urgent=False
        )

    def _drifting(self, report: Report) -> list[Report]:
        """List the versions whose drift is not silenced, in its own incident or one it joined."""
        has_joined = any(
            i.kind == "finding" and i.report_id == report.id for i in self.digest.silenced
        )
        topics = [
            (("drift", each.agent_name, each.prompt_version or ""), each)
            for each in report.drifting
        ]
        return [
            each
            for topic, each in topics
            if topic in self.sounding or not (has_joined or topic in self.muted)
        ]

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
        if incident in self.digest.silenced and incident.silenced_until:
            answer = f"silenced until {phrases.day(incident.silenced_until, self.zone)}"
        since = phrases.day(incident.opened_at, self.zone)
        return replace(
            card,
            reminder=f"Incident `{incident.id}`: open since {since}, {answer}.",
            since=self.digest.since.get(incident.id, card.since),
            incident_link=self.link("incidents", incident.id),
        )


def _topic(incident: Incident) -> _Topic:
    if incident.kind in ON_A_VERSION:
        return incident.kind, incident.agent_name, incident.subject
    if phrases.is_about_no_verdict(incident):
        return "no-verdict", incident.agent_name
    return incident.kind, incident.subject
