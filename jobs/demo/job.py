"""Writes the simulated runs, and takes them through ingest, backfill, weekly and the digest."""

from collections.abc import Callable
from datetime import UTC, datetime, time, timedelta
from pathlib import Path

import msgspec

from monitor.config.load import load_config
from monitor.config.settings import Config
from monitor.errors import JobError
from monitor.model.findings import Finding
from monitor.model.messages import Message
from monitor.model.records import Value
from monitor.model.results import Judged, Report, worst_first
from monitor.notify.email import compose
from monitor.reports import mail
from monitor.store import Store
from monitor.store.alerts import incidents
from monitor.text.times import TICK
from monitor.text.wording import plural

from ..alerts import digest
from ..alerts.enqueue import cases
from ..atomic_write import write_file
from ..canary.weekly import backfill, weekly
from ..ingest.job import ingest
from ..ingest.paths import locate
from ..schedule.job_log import Clock, journal
from ..schedule.runner import Runner
from .folder import CONFIG, RUNS, prepare
from .stories import MORNING_AFTER, SPAN, STORIES, WEEKS, simulate_story


class Outcome(Value, frozen=True):
    """What was simulated for one agent, and what driftline made of it."""

    agent_name: str
    story: str
    weeks: tuple[str, ...]  # the condition in each report, oldest first
    message: str  # of the newest


class Demo(Value, frozen=True, kw_only=True):
    simulated: bool = True
    as_of: datetime
    config: str
    digest: str
    mails: dict[str, str]
    runs: int
    agents: tuple[Outcome, ...]
    findings: tuple[Finding, ...]


def run_demo(
    folder: Path, clock: Clock, progress: Callable[[str, float], None] = lambda step, share: None
) -> Demo:
    """Simulate and judge the weeks up to the most recent Monday midnight, UTC."""
    today = clock().astimezone(UTC).date()
    end = datetime.combine(today - timedelta(days=today.weekday()), time(), UTC)
    prepare(folder)
    progress("Simulating the agents", 0)
    records = (record for story in STORIES for record in simulate_story(story, end - SPAN))
    write_file(folder / RUNS, msgspec.json.Encoder().encode_lines(records))
    config = load_config(folder / CONFIG, environment={})
    with Store(config.database.url, config) as store:
        with journal(store, "ingest", clock(), clock) as entry:
            ingested = ingest(store, config, locate([str(folder / RUNS)]), clock())
            entry.summary = ingested.summary
        with journal(store, "backfill", end - TICK, clock) as entry:
            weeks: list[Judged] = []
            for week in backfill(store, config, end - TICK):
                weeks.append(week)
                progress("Judging their weeks", len(weeks) / (WEEKS + 2))
            entry.summary = f"{plural(len(weeks), 'window')} judged"
            entry.failures = [failure for week in weeks for failure in week.failures]
        # The last two weeks go as the schedule would have run them, which opens incidents.
        runner = Runner(store, config, clock, notify_at=None)
        weekly(store, config, weeks[-1].as_of)
        runner.nightly(morning := end - SPAN + MORNING_AFTER)
        with store.read() as tx:
            found = incidents.find(tx, incidents.Filter(after=morning - TICK))
            alert = mail.alert(
                cases(tx, [each for each in found if each.kind == "finding"]), config
            )
        progress("Auditing their tools", WEEKS / (WEEKS + 2))
        audited = runner.nightly(end)
        last, path = runner.weekly(end)
        with store.read() as tx:
            summary = mail.digest(digest.gather(tx, config, last, end))
    mails = {
        "alert": _write_mail(config, Message("simulated-alert", morning, alert)),
        "digest": _write_mail(
            config, Message("simulated-digest", end + timedelta(hours=8), summary)
        ),
    }
    weeks.append(last)
    if failed := next((failure for week in weeks for failure in week.failures), None):
        raise JobError(f"could not judge the simulated {failed.agent_name}: {failed.error}")
    return Demo(
        as_of=end,
        config=str((folder / CONFIG).absolute()),
        digest=str(path),
        mails=mails,
        runs=ingested.counts.runs,
        agents=tuple(_outcome(report, weeks) for report in worst_first(last.reports)),
        findings=audited.findings,
    )


def _write_mail(config: Config, message: Message) -> str:
    """Write what a team would have got to a file, and give its path. Nothing is sent."""
    path = Path(config.digest.dir, f"{message.content.kind}.eml").absolute()
    write_file(path, bytes(compose(message, "driftline@example.com", ["team@example.com"])))
    return str(path)


def _outcome(newest: Report, weeks: list[Judged]) -> Outcome:
    name = newest.agent_name
    return Outcome(
        agent_name=name,
        story=next(story.summary for story in STORIES if story.agent_name == name),
        weeks=tuple(r.condition for week in weeks for r in week.reports if r.agent_name == name),
        message=newest.message,
    )
