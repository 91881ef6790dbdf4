"""What a weekly digest is made from."""

from collections.abc import Collection
from datetime import datetime
from zoneinfo import ZoneInfo

from msgspec import field

from monitor.model.findings import Coverage, Finding
from monitor.model.incidents import Incident
from monitor.model.records import Value
from monitor.model.results import Failure, Report

Accepted = Collection[tuple[str, str | None, datetime]]  # agent, version and the window's end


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
    silenced: tuple[Incident, ...] = ()  # the other open ones
    # For a past digest: what has become of an incident, finding or report since, by its id.
    since: dict[str, str] = field(default_factory=dict)
    rebuilt: bool = False  # none was kept for its window, so it has no findings

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)
