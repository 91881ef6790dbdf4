"""What the store knows, gathered for a person to look at."""

from collections import Counter
from datetime import datetime

from msgspec.structs import asdict

from monitor.config.schedule import Window
from monitor.config.settings import Config
from monitor.detectors.active_version import active_version
from monitor.model.incidents import Incident
from monitor.model.messages import Delivery
from monitor.model.records import Value
from monitor.model.results import JobRun, Report
from monitor.model.versions import Version
from monitor.store import Transaction
from monitor.store.alerts import incidents
from monitor.store.audits import findings
from monitor.store.canary import reports
from monitor.store.runs import agents, rejections, runs, versions
from monitor.store.schedule import job_runs
from monitor.text.times import EPOCH

from .health import next_due, unsent


class VersionOverview(Version, frozen=True, kw_only=True):
    active: bool
    runs: int
    first_run_at: datetime | None
    last_run_at: datetime | None


class AgentOverview(Value, frozen=True):
    agent_name: str
    enabled: bool
    active_version: str | None
    last_run_at: datetime | None
    report: Report | None  # the newest, in brief
    alerting_findings: int  # open ones; with any it needs attention, whatever the report says


class Status(Value, frozen=True):
    database: str
    agents: tuple[AgentOverview, ...]
    jobs: tuple[JobRun, ...]  # the newest run of each
    next_due: dict[str, datetime]
    rejected: int
    incidents: tuple[Incident, ...]  # the open ones
    outbox: tuple[Delivery, ...]  # what is not sent yet


def active_version_of(tx: Transaction, agent: str, as_of: datetime) -> str | None:
    return active_version(
        runs.activity(tx, agent, as_of),
        versions.activations_of(tx, agent),
        as_of,
        lambda since, before: runs.activity(tx, agent, before, since),
    )


def versions_of(tx: Transaction, agent: str, now: datetime) -> list[VersionOverview]:
    """List an agent's prompt versions, oldest first."""
    agents.require(tx, agent)
    seen = {each.version: each for each in runs.activity(tx, agent, now, everywhere=True)}
    counts = runs.counts(tx, agent, Window(EPOCH, now), everywhere=True)
    active = active_version_of(tx, agent, now)
    found = []
    for version in versions.of_agent(tx, agent):
        activity = seen.get(version.version)
        found.append(
            VersionOverview(
                **asdict(version),
                active=version.version == active,
                runs=counts.get(version.version, 0),
                first_run_at=activity.first_run_at if activity else None,
                last_run_at=activity.last_run_at if activity else None,
            )
        )
    return sorted(found, key=lambda each: each.first_run_at or each.created_at or now)


def status(tx: Transaction, config: Config, database: str, now: datetime) -> Status:
    newest = {report.agent_name: report for report in reports.newest_of_each(tx, now)}
    opened = findings.find(tx, findings.Filter(status="open"))
    alerting = Counter(finding.agent_name for finding in opened if finding.alerts)
    fleet = tuple(
        AgentOverview(
            agent_name=agent,
            enabled=config.agent(agent).enabled,
            active_version=active_version_of(tx, agent, now),
            last_run_at=max((a.last_run_at for a in runs.activity(tx, agent, now)), default=None),
            report=newest.get(agent),
            alerting_findings=alerting[agent],
        )
        for agent in agents.names(tx)
    )
    jobs = tuple(job_runs.newest_of_each(tx))
    return Status(
        database,
        fleet,
        jobs,
        next_due(config, now),
        rejections.count(tx),
        tuple(incidents.find(tx, incidents.Filter(status="open"))),
        tuple(unsent(tx, config)),
    )
