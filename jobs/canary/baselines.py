"""Finds the runs that a window is compared with, and accepts a change as the new normal."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from monitor.config.schedule import Window
from monitor.detectors.verdict import sampling
from monitor.errors import InputError
from monitor.model.findings import TOOL_KINDS, Finding
from monitor.model.incidents import Note
from monitor.model.records import Experiment
from monitor.model.results import Report
from monitor.model.versions import (
    BASELINE_RUNS,
    BASELINE_SPAN,
    MAX_BASELINE_RUNS,
    YOUNG_BELOW,
    Acceptance,
    Baseline,
    BaselineEntry,
)
from monitor.store import Store, Transaction
from monitor.store.audits import findings
from monitor.store.canary import baselines, reports
from monitor.store.runs import agents, environments, runs
from monitor.text.times import EPOCH, TICK

from ..alerts.incidents import close_as_accepted

T = TypeVar("T")


class Found(NamedTuple):
    agent: str
    version: str
    baseline: Baseline | None
    entry: BaselineEntry | None
    candidates_from: datetime
    is_set_aside: bool = False  # the frozen one came from environments that are not judged now

    @property
    def should_freeze(self) -> bool:
        is_frozen = self.entry is not None and self.entry.frozen
        return self.baseline is not None and self.baseline.complete and not is_frozen

    def freeze(self, tx: Transaction) -> None:
        assert self.baseline is not None
        baselines.freeze(tx, self.agent, self.version, self.baseline, self.entry)


def find(tx: Transaction, agent: str, version: str, window: Window) -> Found:
    """The frozen baseline that serves this window, or else one derived afresh."""
    entry = _entry_for(baselines.entries(tx, agent), version, window)
    accepted = entry.acceptance if entry else None
    # Accepted runs may reach into the window. Older ones show the behaviour that was given up.
    before = max(window.start, accepted.applies_after, accepted.since) if accepted else window.start
    frozen = baselines.load(tx, entry) if entry and entry.end and entry.end <= before else None
    if frozen:
        left_out = environments.left_out(tx, agent).values()
        judged = tuple(run for run in frozen.runs if run.environment not in left_out)
        if len(judged) >= min(BASELINE_RUNS, len(frozen.runs)):
            return Found(agent, version, replace(frozen, runs=judged), entry, before)
    derived = _derive(tx, agent, version, accepted, before, window.end)
    return Found(agent, version, derived, entry, before, is_set_aside=frozen is not None)


def stand_in(
    earlier: Sequence[Experiment], candidates: Sequence[Experiment]
) -> tuple[Baseline, Sequence[Experiment]] | None:
    """For a young version, a baseline borrowed from its window, and the candidates that remain."""
    pool = [*earlier, *candidates]
    if len(pool) >= 2 * YOUNG_BELOW:
        size = len(pool) // 2
    elif candidates and not earlier:
        size = 1
    else:
        return None
    chosen = evenly(pool[:size])
    end = pool[size - 1].started_at + TICK
    return Baseline("stand-in", chosen[0].started_at, end, tuple(chosen)), pool[size:]


def accept(
    store: Store,
    agent: str,
    now: datetime,
    *,
    since: datetime | None = None,
    version: str | None = None,
    note: str = "",
) -> BaselineEntry:
    """Make the runs since a time the baseline, for windows that end after the newest report's."""
    with store.write() as tx:
        agents.require(tx, agent)
        newest = reports.newest(tx, reports.Filter(agent=agent, configured=True))
        if newest is None:
            raise InputError(f"{agent} has no report to accept yet; run `driftline weekly` first")
        drifted = [
            *newest.drifting,
            *reports.early(tx, reports.Filter(agent, after=newest.window_end)),
        ]
        version = version or (*drifted, newest)[0].prompt_version or ""
        agents.require_version(tx, agent, version)
        since = since or _change_began(
            tx, newest, [r for r in drifted if r.prompt_version == version]
        )
        if not runs.nth_trace_at(tx, agent, version, Window(since, max(now, newest.window_end)), 1):
            raise InputError(
                f"{agent} has no traced run on {version} since {since:%Y-%m-%d %H:%M} UTC; "
                "give an earlier --since"
            )
        baselines.accept(tx, agent, version, Acceptance(since, newest.window_end, now, note))
        close_as_accepted(tx, agent, version, Note(now, "accepted", note))
        found = find(tx, agent, version, Window(newest.window_end, newest.window_end + TICK))
        if found.should_freeze:
            found.freeze(tx)
        return baselines.entries(tx, agent)[-1]


def unwell_tools(tx: Transaction, agent: str) -> list[Finding]:
    """The alerting findings on an agent's tools, which an acceptance makes the normal too."""
    found = findings.find(tx, findings.Filter(agent, "open"))
    return [each for each in found if each.kind in TOOL_KINDS and each.alerts]


def _change_began(tx: Transaction, newest: Report, drifted: Sequence[Report]) -> datetime:
    """Date the change by the first of these reports, or else by the newest finding on a tool."""
    if drifted:
        onset = drifted[0].evidence and drifted[0].evidence.onset
        return onset.at if onset else drifted[0].window_start
    onsets = [each.first_seen for each in unwell_tools(tx, newest.agent_name)]
    return max([newest.window_start, *onsets])


def _entry_for(
    entries: Sequence[BaselineEntry], version: str, window: Window
) -> BaselineEntry | None:
    own = [entry for entry in entries if entry.prompt_version == version]
    for entry in reversed(own):
        if entry.acceptance and entry.acceptance.applies_after < window.end:
            return entry
    return next((entry for entry in own if entry.acceptance is None), None)


def _derive(
    tx: Transaction,
    agent: str,
    version: str,
    accepted: Acceptance | None,
    before: datetime,
    as_of: datetime,
) -> Baseline | None:
    """The first seven days, or more if that is under thirty runs."""
    ever = Window(accepted.since if accepted else EPOCH, as_of)
    since = runs.start_after_strays(tx, agent, ever, version)
    start = runs.nth_trace_at(tx, agent, version, Window(since, before), 1)
    if start is None:
        return None
    end = start + BASELINE_SPAN
    if accepted:
        end = max(accepted.since + BASELINE_SPAN, accepted.applies_after)
    judged = reports.Filter(
        agent,
        after=accepted.applies_after if accepted else start,
        until=as_of - TICK,
        configured=True,
    )
    chosen: list[runs.Stub] = []
    for span in _without(Window(start, before), drift_spans(tx, version, judged)):
        if (missing := BASELINE_RUNS - len(chosen)) > 0:
            last = runs.nth_trace_at(tx, agent, version, span, missing)
            end = max(end, last + TICK if last else span.end)
        chosen += runs.stubs(tx, agent, version, Window(span.start, min(span.end, end)))
    if not chosen:
        return None
    return Baseline(
        kind="accepted" if accepted else "first",
        start=chosen[0].started_at,
        end=min(end, before),
        runs=tuple(runs.load(tx, evenly(chosen))),
        complete=len(chosen) >= BASELINE_RUNS and end <= before,
    )


def drift_spans(tx: Transaction, version: str, judged: reports.Filter) -> list[Window]:
    """Where the candidates lie that drifted or fell. Neither may become normal by itself."""
    found = (report.on_version(version) for report in reports.find(tx, judged, brief=True))
    return [
        Window(report.candidates_from, report.window_end)
        for report in found
        if report and (report.status == "drift" or report.fall) and report.candidates_from
    ]


def _without(whole: Window, holes: Sequence[Window]) -> list[Window]:
    spans, start = [], whole.start
    for hole in sorted(holes, key=lambda hole: hole.start):
        spans.append(Window(start, min(hole.start, whole.end)))
        start = max(start, hole.end)
    return [span for span in (*spans, Window(start, whole.end)) if span.start < span.end]


def evenly(items: Sequence[T], most: int = MAX_BASELINE_RUNS) -> Sequence[T]:
    return sampling.evenly(items, most)
