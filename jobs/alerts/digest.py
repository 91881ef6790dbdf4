"""Gathers a window's digest, keeps it as it went out, and writes it to a folder."""

import re
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path

from msgspec.structs import replace

from monitor.config.settings import Config
from monitor.model.digests import Digest
from monitor.model.results import Judged, Report
from monitor.reports.digest import render_html, render_text
from monitor.reports.page_text import ENDINGS, dated
from monitor.reports.phrases import LABELS
from monitor.reports.trend import TREND_SPAN
from monitor.store import Store, Transaction
from monitor.store.alerts import digests, incidents, outbox
from monitor.store.audits import findings
from monitor.store.canary import baselines, reports
from monitor.store.schedule import job_runs
from monitor.text.times import TICK
from monitor.text.wording import date

from ..atomic_write import write_file


def gather(
    tx: Transaction,
    config: Config,
    judged: Judged,
    now: datetime,
    agents: Collection[str] | None = None,
) -> Digest:
    """Collect a window's reports and all that is open now, for the fleet or only for `agents`."""
    digest = _snapshot(tx, config, judged, now, agents)
    return replace(digest, history=_history(tx, digest.reports, digest.as_of))


def _snapshot(
    tx: Transaction, config: Config, judged: Judged, now: datetime, agents: Collection[str] | None
) -> Digest:
    def is_covered(name: str | None) -> bool:
        return agents is None or name in agents

    covered = tuple(report for report in judged.reports if is_covered(report.agent_name))
    audited_until = judged.as_of + timedelta(hours=12)  # takes in the night after the window
    opened = incidents.find(tx, incidents.Filter(status="open", until=audited_until))
    opened = [each for each in opened if is_covered(each.agent_name)]
    return Digest(
        as_of=judged.as_of,
        timezone=config.timezone,
        base_url=config.base_url,
        reports=covered,
        history=(),
        failures=tuple(each for each in judged.failures if is_covered(each.agent_name)),
        findings=tuple(
            each
            for each in findings.find(tx, findings.Filter(status="open"))
            if each.first_seen < audited_until
            and is_covered(each.agent_name)
            and config.agent(each.agent_name).enabled
        ),
        incidents=tuple(each for each in opened if not each.is_silenced(now)),
        silenced=tuple(each for each in opened if each.is_silenced(now)),
        audited=findings.coverage_since(tx, audited_until - config.canary.window, audited_until),
        simulated=config.simulated,
        accepted=tuple(baselines.accepted(tx, covered)),
    )


def _history(tx: Transaction, newest: Sequence[Report], as_of: datetime) -> tuple[Report, ...]:
    like_these = {(report.agent_name, report.configured) for report in newest}
    past = reports.find(
        tx, reports.Filter(after=as_of - TREND_SPAN, until=as_of - TICK), brief=True
    )
    return tuple(each for each in past if (each.agent_name, each.configured) in like_these)


def occasion(as_of: datetime) -> str:
    """Name a window's digest in the outbox."""
    return f"digest {as_of.isoformat()}"


def keep(store: Store, config: Config, judged: Judged, now: datetime) -> None:
    """Store the fleet's digest for the pages. One that has been sent is never replaced."""
    with store.read() as tx:
        digest = _snapshot(tx, config, judged, now, None)
    digest = replace(digest, reports=tuple(map(_without_lists_of_runs, digest.reports)))
    with store.write() as tx:
        if not outbox.was_posted(tx, occasion(judged.as_of)):
            digests.save(tx, digest)


def _without_lists_of_runs(report: Report) -> Report:
    return replace(
        report,
        result=replace(report.result, comparisons=()) if report.result else None,
        evidence=replace(report.evidence, unusual=()) if report.evidence else None,
        other_versions=tuple(map(_without_lists_of_runs, report.other_versions)),
    )


def past(tx: Transaction, config: Config, as_of: datetime) -> Digest:
    """Load a window's digest as it went out, and mark what has closed or changed since."""
    digest = digests.get(tx, as_of) or _rebuilt(tx, config, as_of)
    return replace(
        digest,
        history=_history(tx, digest.reports, as_of),
        accepted=baselines.accepted(tx, digest.reports),
        since=dict(_changes_since(tx, digest)),
    )


def _rebuilt(tx: Transaction, config: Config, as_of: datetime) -> Digest:
    """Make one for a window that was backfilled, or judged before digests were kept."""
    job = job_runs.newest_as_of(tx, "weekly", as_of)
    open_then = (
        replace(each, message=f"{each.title}.", notes=tuple(n for n in each.notes if n.at <= as_of))
        for each in incidents.find(tx, incidents.Filter(until=as_of))
        if each.closed_at is None or each.closed_at > as_of
    )
    return Digest(
        as_of=as_of,
        timezone=config.timezone,
        base_url=config.base_url,
        reports=tuple(reports.of_window(tx, as_of)),
        history=(),
        failures=job.failures if job else (),
        simulated=config.simulated,
        incidents=tuple(open_then),
        rebuilt=True,
    )


def _changes_since(tx: Transaction, digest: Digest) -> Iterator[tuple[str, str]]:
    for then in (*digest.incidents, *digest.silenced):
        if (now := incidents.get(tx, then.id)) and now.ending and now.closed_at:
            yield (
                now.id,
                f"Closed since, on {dated(now.closed_at, digest.zone)}. {ENDINGS[now.ending]}",
            )
    still_open = {each.id for each in findings.find(tx, findings.Filter(status="open"))}
    yield from ((each.id, "Closed since.") for each in digest.findings if each.id not in still_open)
    window = reports.Filter(after=digest.as_of - TICK, until=digest.as_of, configured=True)
    conditions = {each.id: each.condition for each in digest.reports}
    for report in reports.find(tx, window, brief=True):
        if conditions.get(report.id, report.condition) != report.condition:
            yield report.id, f"Judged again since: {LABELS[report.condition]}."


def suffix(judged: Judged, agent: str | None, method: str | None) -> str:
    """Keeps a digest of one agent, or by another method, from replacing the fleet's."""
    parts = []
    if agent is not None:
        parts += [re.sub(r"[^A-Za-z0-9_]+", "-", agent)[:40], *(r.id[:6] for r in judged.reports)]
    if method is not None and not all(report.configured for report in judged.reports):
        parts.append(method)
    return "".join(f"-{part}" for part in parts)


def write(digest: Digest, config: Config, folder: Path, suffix: str = "") -> Path:
    """Write the HTML file and its plain-text twin, and return the first."""
    path = folder / f"digest-{date(digest.as_of, config.zone)}{suffix}.html"
    write_file(path.with_suffix(".txt"), render_text(digest))
    write_file(path, render_html(digest))
    return path.absolute()
