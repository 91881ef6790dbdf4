"""The weekly digest, as one HTML file that needs nothing else, and as plain text."""

from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

from monitor.model.findings import Coverage, Finding
from monitor.model.incidents import Incident
from monitor.model.records import Value
from monitor.model.results import Failure, Report
from monitor.reports.acceptances import Accepted
from monitor.reports.digest_text import digest_lines
from monitor.reports.environment import environment
from monitor.reports.links import link
from monitor.reports.outline import Outline, outline_of
from monitor.reports.trend import Trend, weekly_trend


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


def render_html(digest: Digest) -> str:
    zone, outline, trend = contents(digest)
    template = environment(zone).get_template("digest.html")
    linker = partial(link, digest.base_url)
    return template.render(digest=digest, outline=outline, trend=trend, zone=zone, link=linker)


def render_text(digest: Digest) -> str:
    zone, outline, trend = contents(digest)
    return "\n".join(digest_lines(outline, trend, zone, simulated=digest.simulated)) + "\n"


def contents(digest: Digest) -> tuple[ZoneInfo, Outline, Trend]:
    zone = ZoneInfo(digest.timezone)
    trend = weekly_trend((*digest.reports, *digest.history), digest.as_of, zone)
    outline = outline_of(
        digest.reports, digest.failures, digest.findings, digest.audited, digest.incidents
    )
    return zone, outline, trend
