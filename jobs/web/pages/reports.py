"""The list of reports, and one report with its evidence and its candidates."""

from datetime import datetime, timedelta

from monitor.config.schedule import Window
from monitor.model.incidents import ON_A_VERSION
from monitor.model.results import Comparison, Report
from monitor.reports.charts import on_version
from monitor.reports.page_text import REPORT_STATUSES
from monitor.reports.trend import TREND_SPAN, weekly_trend
from monitor.store import Transaction
from monitor.store.alerts import incidents
from monitor.store.canary import browsing, reports
from monitor.store.runs import runs

from ..backend import backend
from ..filters import Filters, Page, filters, page_of, paged
from .addresses import export
from .lookup import (
    accepted_entry,
    agent_names,
    can_accept,
    named,
    newest_acceptance,
    required,
)
from .rendering import blueprint, render

_CANDIDATES = 15


@blueprint.get("/reports")
def report_list() -> str:
    chosen = filters(REPORT_STATUSES)
    with backend().store.read() as tx:
        until = last_end_covering(tx, chosen)
        where = reports.Filter(chosen.agent, chosen.status, chosen.after, until)
        found = paged(lambda n, skip: reports.find(tx, where, brief=True, limit=n, offset=skip))
        return render("reports", reports=found, chosen=chosen, until=until, agents=agent_names(tx))


def last_end_covering(tx: Transaction, chosen: Filters) -> datetime | None:
    """Widen `until` to the end of the last window that had begun by then."""
    config, until = backend().config, chosen.until
    if until is None:
        return None
    reach = until + config.longest_window + timedelta(hours=1)  # for a change of the clocks
    later = reports.find(tx, reports.Filter(chosen.agent, after=until, until=reach), brief=True)
    return max((each.window_end for each in later if each.window_start <= until), default=until)


@blueprint.get("/reports/<report_id>")
@blueprint.get("/reports/<report_id>/versions/<version_slug>")
def report(report_id: str, version_slug: str | None = None) -> str:
    with backend().store.read() as tx:
        whole = required(reports.get(tx, report_id), "report")
        agent, end = whole.agent_name, whole.window_end
        shown = _version_shown(whole, version_slug)
        history = browsing.briefs(tx, [agent], end - TREND_SPAN, end)
        ranked = [] if export() and shown.status != "drift" else _ranked(tx, shown)
        candidates = page_of(ranked, _CANDIDATES)
        if export():
            candidates = Page(candidates.items, 1, 1, has_more=False)
        stored = runs.each_of(tx, agent, [run_id for run_id, _ in candidates.items])
        by_id = {key: run for run in stored for key in (run.id, runs.key_of(run.id))}
        earlier, later = (browsing.neighbour(tx, agent, end, later=way) for way in (False, True))
        own = incidents.find(tx, incidents.Filter(agent, "open"))
        accepted, is_acceptable = accepted_entry(tx, shown), can_accept(tx, whole, shown)
        undoable = newest_acceptance(tx, agent, shown.prompt_version)
    trend = weekly_trend(
        [whole, *(r for r in history if r.window_end < end)], end, backend().config.zone
    )
    own = [
        each
        for each in own
        if each.kind not in ON_A_VERSION or each.subject == shown.prompt_version
    ]
    return render(
        "report",
        whole=whole,
        report=shown,
        row=on_version(trend.rows[agent], shown.prompt_version),
        ends=trend.ends,
        candidates=candidates,
        can_accept=is_acceptable,
        ranked=len(ranked),
        runs=by_id,
        earlier=earlier,
        later=later,
        accepted=accepted and accepted.acceptance,
        to_undo=accepted if accepted == undoable else None,
        incidents=[
            each
            for each in own
            if each.report_id == whole.id or (each.report_id and each.opened_at <= end)
        ],
    )


def _version_shown(whole: Report, wanted: str | None) -> Report:
    """Unless one is asked for, a version that drifted, which need not be the active one."""
    if wanted:
        judged = {each.prompt_version or "": each for each in whole.verdicts}
        return judged[named(wanted, judged, "version in this report")]
    return (*whole.drifting, whole)[0]


def _ranked(tx: Transaction, judged: Report) -> list[tuple[str, float | None]]:
    """The candidates' ids, most unusual first, with how unusual each is if that is known."""
    if judged.evidence and judged.evidence.unusual:
        return [(run.id, run.score) for run in judged.evidence.unusual]
    if judged.candidates_from is None or judged.prompt_version is None:
        return []
    span = Window(judged.candidates_from, judged.window_end)
    keys = [stub.key for stub in runs.stubs(tx, judged.agent_name, judged.prompt_version, span)]
    # The rule's comparisons name no run, so they only fit while the runs are still the same.
    if judged.result is None or len(keys) != judged.evaluated:
        return [(key, None) for key in keys]
    compared = sorted(
        zip(keys, judged.result.comparisons, strict=False),
        key=lambda pair: (not pair[1].drifted, -_departure(pair[1])),
    )
    return [(key, _departure(comparison)) for key, comparison in compared]


def _departure(run: Comparison) -> float:
    """The mean of the rule's four figures, each from 0 (as in the baseline run) to 1."""
    figures = (
        1 - run.tool_jaccard,
        1 - run.sequence_similarity,
        1 - 1 / max(1, run.turn_ratio),
        min(1, max(0, run.error_rate_delta)),
    )
    return sum(figures) / len(figures)
