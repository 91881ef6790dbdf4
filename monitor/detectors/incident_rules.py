"""When a report opens an incident, when it ends one, and when two troubles are one fault."""

from collections.abc import Collection, Iterator, Sequence
from math import ceil

from monitor.config.settings import CanaryConfig
from monitor.model.evidence import Notice
from monitor.model.findings import Finding
from monitor.model.incidents import ON_A_VERSION, Ending, Incident, Trouble
from monitor.model.records import Value
from monitor.model.results import Report
from monitor.text.wording import quoted

_ENOUGH_TO_RECOVER = 10
_WHY_NO_VERDICT = {
    "no-trajectory": "no traces",
    "traces-stopped": "no traces",
    "too-few": "too few runs",
    "re-baselining": "its prompt version keeps changing",
}


class Situation(Value, frozen=True):
    """An agent's newest report, and what came before."""

    report: Report
    settings: CanaryConfig
    previous: Report | None = None  # a window or a week ago, whichever is less
    earlier: Sequence[Report | None] = (None, None)  # on the two windows before, the later first
    ran_in_both: bool = False  # of those windows
    accepted: Collection[str] = ()  # versions on which this window's change was accepted
    unproven: Collection[str] = ()  # the ids of the incidents that lack evidence of recovery


def needs_history(report: Report) -> bool:
    """Whether a report's incidents depend on earlier reports, and not only on itself."""
    return bool(report.drifting or _fallen(report)) or not _has_verdict(report)


def troubles(situation: Situation, already: Collection[Incident]) -> Iterator[Trouble]:
    """Yield the incidents that should be open, given those of the agent that are."""
    report, is_open = situation.report, {(each.kind, each.subject) for each in already}
    for drifted in report.drifting:
        version = drifted.prompt_version or ""
        is_sure = ("drift", version) in is_open or _is_confirmed(drifted, situation)
        if is_sure and version not in situation.accepted:
            yield drift_trouble(drifted)
    for fallen, notice in _fallen(report):
        version = fallen.prompt_version or ""
        is_told_as_drift = fallen.status == "drift" or ("drift", version) in is_open
        if ("fall", version) in is_open or not (is_told_as_drift or version in situation.accepted):
            title = f"its {'success rate' if notice.kind == 'success' else 'quality score'} fell"
            message = f"{notice.text.capitalize()}."
            yield Trouble("fall", version, title, message, fallen.evaluated)
    if _has_verdict(report):
        return
    if _is_quiet(report):
        if situation.ran_in_both or ("quiet", "") in is_open:
            yield Trouble("quiet", "", "went quiet", report.message)
    elif ("traces-stopped", "") in is_open or (
        report.reason == "traces-stopped"
        and situation.ran_in_both
        and ("no-verdict", "") not in is_open
    ):
        yield Trouble("traces-stopped", "", "stopped logging traces", report.message)
    elif ("no-verdict", "") in is_open or all(
        each and not _has_verdict(each) and not _is_quiet(each) for each in situation.earlier
    ):
        yield Trouble("no-verdict", "", _WHY_NO_VERDICT[report.condition], report.message)


def drift_trouble(drifted: Report) -> Trouble:
    changes = drifted.evidence.changes if drifted.evidence else ()
    title = changes[0].title if changes else "its runs differ from the baseline"
    return Trouble("drift", drifted.prompt_version or "", title, drifted.message, drifted.evaluated)


def explains(finding: Finding, drifted: Report) -> bool:
    """Whether the drift is about a tool that the finding shows was unwell in its window."""
    overlaps = finding.first_seen < drifted.window_end and finding.last_seen >= drifted.window_start
    if not (finding.tool and overlaps):
        return False
    if drifted.evidence is None:  # the rule names no tool
        return finding.kind == "tool-failing"
    return any(change.tool == finding.tool for change in drifted.evidence.changes)


def tells_of(drift: Incident, finding: Finding) -> bool:
    """Whether a drift incident opened after the finding began, and names its tool."""
    if finding.tool is None or drift.opened_at <= finding.first_seen:
        return False
    return quoted(finding.tool) in drift.message


def ending(incident: Incident, situation: Situation) -> Ending | None:
    """Say how an incident ends, if the newest report ends it. Too little data never does."""
    report = situation.report
    if incident.report_id is None:
        return None  # a silence that the night found, and follows
    if report.window_end < incident.opened_at < report.window_end + situation.settings.window:
        return None  # an early look has seen later runs than this report
    if incident.kind not in ON_A_VERSION:
        runs_again = incident.kind == "quiet" and report.runs >= situation.settings.min_candidates
        return "recovered" if runs_again or _has_verdict(report) else None
    if incident.subject in situation.accepted:
        return "accepted"
    if incident.subject != report.prompt_version and incident.subject not in report.versions_in_use:
        return "superseded"
    if incident.id in situation.unproven:
        return None
    judged = report.on_version(incident.subject)
    # A handful of runs would pass as `ok` whatever they did.
    enough = min(_ENOUGH_TO_RECOVER, ceil(incident.runs / 2))
    if judged is None or judged.evaluated < enough:
        return None
    is_over = judged.fall is None if incident.kind == "fall" else judged.status == "ok"
    return "recovered" if is_over else None


def _fallen(report: Report) -> list[tuple[Report, Notice]]:
    return [(each, each.fall) for each in report.live_verdicts if each.fall]


def _is_confirmed(drifted: Report, situation: Situation) -> bool:
    """Whether drift may alert. The provisional rule, with no false-alarm rate, must repeat it."""
    if situation.settings.method == "rule" or drifted.method == "calibrated":
        return True
    last = situation.previous
    before = last.on_version(drifted.prompt_version) if last else None
    return before is not None and before.status == "drift"


def _has_verdict(report: Report) -> bool:
    return any(each.status in ("ok", "drift") for each in report.verdicts)


def _is_quiet(report: Report) -> bool:
    return report.last_run_at is None or report.last_run_at < report.window_start
