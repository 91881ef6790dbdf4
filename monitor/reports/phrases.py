"""The words that every page, mail and text uses for a report."""

import re
from collections.abc import Sequence
from datetime import datetime, tzinfo
from itertools import groupby

from msgspec.structs import replace

from monitor.model.evidence import Evidence
from monitor.model.incidents import ON_A_VERSION, Incident, IncidentKind
from monitor.model.results import Report
from monitor.text.times import TICK
from monitor.text.wording import listed, plural, quoted

LABELS = {
    "drift": "Drift",
    "accepted": "Drift accepted",
    "attention": "Needs attention",
    "quiet": "Quiet",
    "traces-stopped": "Traces stopped",
    "no-trajectory": "No traces",
    "too-few": "Too few runs",
    "re-baselining": "Re-baselining",
    "too-new": "Too new to tell",
    "ok": "Steady",
}
INCIDENT_LABELS: dict[IncidentKind, str] = {
    "drift": "Drift",
    "fall": "Fall in results",
    "finding": "Finding",
    "job-failed": "Failed",
    "quiet": "Quiet",
    "traces-stopped": "Traces stopped",
    "no-verdict": "No verdict",
}

_ADVICE = {
    "quiet": "Check that it still runs and that its logs are ingested.",
    "traces-stopped": "Check that its tool calls are still logged.",
    "too-few": "If this is its usual volume, give it a larger `window_days` in the config.",
}

PROVISIONAL = "Provisional: the baseline has too few runs yet for a firm verdict."
TOO_NEW = "It has no baseline yet, so its later runs were only compared with its first ones."
NOT_ACTIVE = "This is not the active version, but it still has traffic."
NO_AGENTS = (
    "No agent has run in the last eight weeks. `driftline backfill` judges older runs, "
    "and `driftline ingest FILE` adds new ones."
)
_DIFF_LINES = 40


def name_of(incident: Incident) -> str:
    return f"The {incident.subject} job" if incident.agent_name is None else incident.agent_name


def version_of(incident: Incident) -> str | None:
    return incident.subject if incident.kind in ON_A_VERSION and incident.subject else None


def state(report: Report) -> str:
    """Give the key of its label. A version that was only compared with itself is not steady."""
    return "too-new" if report.condition == "ok" and report.is_self_compared else report.condition


def version_state(judged: Report) -> str:
    """The same for one version alone, whatever the report's other versions do."""
    return state(replace(judged, other_versions=()))


def is_about_no_verdict(incident: Incident) -> bool:
    return incident.kind in ("quiet", "traces-stopped", "no-verdict")


def day(time: datetime, zone: tzinfo) -> str:
    local = time.astimezone(zone)
    return f"{local.day} {local:%b}"


def long_day(time: datetime, zone: tzinfo) -> str:
    local = time.astimezone(zone)
    return f"{local:%A} {local.day} {local:%B %Y}"


def span(start: datetime, end: datetime, zone: tzinfo) -> str:
    """The days from `start` up to `end`, which is exclusive."""
    first, last = day(start, zone), day(max(start, end - TICK), zone)
    return first if first == last else f"{first} – {last}"


def figure(value: float) -> str:
    if abs(value) >= 1e9:
        return f"{value:.2g}"
    decimals = 0 if abs(value) >= 100 else 1 if abs(value) >= 1 else 2
    return f"{value:z,.{decimals}f}"


def capital(phrase: str) -> str:
    return phrase[:1].upper() + phrase[1:]


def steps(tools: Sequence[str]) -> list[tuple[str, int]]:
    """A path with each streak of one tool as one step, and the streak's length."""
    return [(tool, len(list(streak))) for tool, streak in groupby(tools)]


def diff_lines(diff: str) -> list[str]:
    """The start of a unified diff, without its two file names."""
    lines = diff.expandtabs(4).splitlines()
    if diff.startswith("--- "):
        del lines[:2]
    return first_lines(lines, _DIFF_LINES)


def first_lines(lines: Sequence[str], most: int) -> list[str]:
    """Keep that many lines, and count the rest in one more."""
    more = len(lines) - most
    return [*lines[:most], f"… and {plural(more, 'more line')}"] if more > 0 else list(lines)


def lead(evidence: Evidence | None, message: str) -> str:
    """One sentence to stand above the evidence. The message would repeat what follows."""
    return evidence.lead if evidence and evidence.changes else message


def gist(report: Report) -> str:
    """The drift in a few words."""
    if report.evidence and report.evidence.changes:
        return report.evidence.changes[0].title
    if result := report.result:
        return f"{result.drifted_count:,} of {plural(result.total, 'run')} past a threshold"
    return report.message


def fleet_line(report: Report) -> str:
    """What the fleet's grid says of an agent's newest report."""
    if report.drifting:
        return gist(report.drifting[0])
    if report.condition != "ok":
        return report.message
    calm = "No baseline yet" if state(report) == "too-new" else "No drift"
    return next(iter(notices(report)), calm)


def if_provisional(report: Report, mark: str = ", provisional") -> str:
    """Without a verdict there is nothing to be provisional."""
    return mark if report.provisional and report.result else ""


def why_no_verdict(report: Report) -> str:
    """The cause and the cure, to stand beside the condition's label."""
    cause = capital(report.message.removeprefix(f"{LABELS[report.condition]}: "))
    return f"{cause} {_ADVICE.get(report.condition, '')}".rstrip()


def web_address(url: str | None) -> str | None:
    """The URL if it is safe to link to."""
    if url and url.isprintable() and re.fullmatch(r"https?://[^\s/\\]\S*", url, re.IGNORECASE):
        return url
    return None


def notices(report: Report) -> list[str]:
    return [f"{capital(each.text)}." for each in report.notices]


def left_out(report: Report) -> str:
    parts = [f"{plural(runs, 'run')} in {quoted(name)}" for name, runs in report.left_out.items()]
    return f"Left out: {listed(parts)}." if parts else ""


def notes(report: Report) -> list[str]:
    """What an agent's row in a list adds to its status."""
    lines = []
    if report.condition == "ok" and report.evidence and report.evidence.sensitivity:
        lines.append(f"{capital(report.evidence.sensitivity.text)}.")
    if state(report) == "too-new":
        lines.append(TOO_NEW)
    lines += filter(None, [left_out(report)])
    if report.drifting and report.status != "drift":
        lines.append(f"Active version `{report.prompt_version}`: {report.message}")
    for other in report.other_versions:
        use = "Also on" if other.has_traffic else "Earlier on"
        label = LABELS[state(other)].lower()
        provisional = if_provisional(other, " (provisional)")
        runs = plural(other.runs, "run")
        lines.append(f"{use} `{other.prompt_version}`: {label}{provisional}, {runs}.")
    return lines
