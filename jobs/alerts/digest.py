"""Gathers a window's digest, and writes it to a folder."""

import re
from collections.abc import Collection
from datetime import datetime, timedelta
from pathlib import Path

from monitor.config.settings import Config
from monitor.model.results import Judged
from monitor.reports.digest import Digest, render_html, render_text
from monitor.store import Transaction
from monitor.store.alerts import incidents
from monitor.store.audits import findings
from monitor.store.canary import baselines, reports
from monitor.text.times import TICK
from monitor.text.wording import date

from ..atomic_write import write_file

TREND_SPAN = timedelta(weeks=12)


def gather(
    tx: Transaction,
    config: Config,
    judged: Judged,
    now: datetime,
    agents: Collection[str] | None = None,
) -> Digest:
    """On the whole fleet, or only on `agents`."""

    def is_covered(name: str | None) -> bool:
        return agents is None or name in agents

    past = reports.Filter(after=judged.as_of - TREND_SPAN, until=judged.as_of - TICK)
    covered = tuple(report for report in judged.reports if is_covered(report.agent_name))
    like_these = {(report.agent_name, report.configured) for report in covered}
    audited_until = judged.as_of + timedelta(hours=12)  # takes in the night after the window
    return Digest(
        as_of=judged.as_of,
        timezone=config.timezone,
        base_url=config.base_url,
        reports=covered,
        history=tuple(
            report
            for report in reports.find(tx, past, brief=True)
            if (report.agent_name, report.configured) in like_these
        ),
        failures=tuple(each for each in judged.failures if is_covered(each.agent_name)),
        findings=tuple(
            each
            for each in findings.find(tx, findings.Filter(status="open"))
            if each.first_seen < audited_until
            and is_covered(each.agent_name)
            and config.agent(each.agent_name).enabled
        ),
        incidents=tuple(
            each
            for each in incidents.find(tx, incidents.Filter(status="open", until=audited_until))
            if is_covered(each.agent_name) and not each.is_silenced(now)
        ),
        audited=findings.coverage_since(tx, audited_until - config.canary.window, audited_until),
        simulated=config.simulated,
        accepted=baselines.accepted(tx, covered),
    )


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
