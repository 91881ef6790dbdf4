"""One run, as a diff against a run of its baseline."""

from collections import Counter
from collections.abc import Iterable, Sequence

from flask import request

from monitor.config.schedule import Window
from monitor.detectors.alignment import DiffLine, align, calls_of
from monitor.model.evidence import Example
from monitor.model.records import Experiment
from monitor.model.results import Report
from monitor.reports.slugs import unspell
from monitor.store import Transaction
from monitor.store.canary import browsing, reports
from monitor.store.runs import runs
from monitor.text.times import TICK

from ...canary import baselines
from ..backend import backend
from ..filters import page_of
from .lookup import agent_named, named, required
from .rendering import blueprint, render
from .twins import twin_of

_STEPS = 200


@blueprint.get("/agents/<slug>/runs/<spelled>")
def run(slug: str, spelled: str) -> str:
    with backend().store.read() as tx:
        agent = agent_named(tx, slug)
    return show_run(agent, required(unspell(spelled), "run"), request.args.get("report"))


@blueprint.get("/reports/<report_id>/runs/<run_slug>")
def report_example(report_id: str, run_slug: str) -> str:
    with backend().store.read() as tx:
        whole = required(reports.get(tx, report_id), "report")
    run_id = example_id(run_slug, (example.id for _, example in _examples(whole)))
    return show_run(whole.agent_name, run_id, whole.id, is_example=True)


def example_id(run_slug: str, given: Iterable[str]) -> str:
    """Read an address of `links.example_name`. Its query outlasts a change of the examples."""
    return request.args.get("run") or named(run_slug, given, "run")


def show_run(
    agent: str, run_id: str, report_id: str | None = None, *, is_example: bool = False
) -> str:
    with backend().store.read() as tx:
        found = runs.get(tx, agent, run_id)
        whole = _report(tx, agent, found, report_id)
        if found is None:
            return _pruned(agent, whole, run_id, is_example=is_example)
        judged = whole.on_version(found.prompt_version) if whole else None
        chosen = twin_of(found, _baseline(tx, found, judged), judged) if found.trace else None
        twin = chosen.run if chosen else None
        stored_twin = runs.get(tx, agent, twin.id) if twin else None
    if twin and stored_twin and _path(stored_twin) == _path(twin):
        twin = stored_twin  # a baseline's copy has no arguments or results
    steps = align(calls_of(twin or found), calls_of(found))
    failed = [i for i, step in enumerate(steps) if step.after and step.call.outcome == "error"]
    changed = [i for i, step in enumerate(steps) if step.kind != "same"]
    return render(
        "run",
        agent=agent,
        run=found,
        whole=whole,
        report=judged,
        twin=twin,
        chosen=chosen,
        differs=bool(changed),
        twin_is_stored=stored_twin is not None,
        steps=page_of(steps, _STEPS),
        counts=Counter(step.kind for step in steps),
        failed=len(failed),
        jumps=_jumps(steps, {"First difference": changed, "First error": failed}),
    )


def _report(
    tx: Transaction, agent: str, found: Experiment | None, report_id: str | None
) -> Report | None:
    """The one that the visitor came from, or else the first whose window has the run."""
    if report_id:
        asked = reports.get(tx, report_id)
        return required(asked if asked and asked.agent_name == agent else None, "report")
    if found is None:
        return None
    following = browsing.neighbour(tx, agent, found.started_at, later=True)
    is_within = following is not None and following.window_start <= found.started_at
    return reports.get(tx, following.id) if following and is_within else None


def _baseline(tx: Transaction, found: Experiment, judged: Report | None) -> Sequence[Experiment]:
    agent, version = found.agent_name, found.prompt_version
    window = Window(found.started_at, found.started_at + TICK)
    if judged:
        if (used := judged.baseline) and used.kind == "stand-in":
            stubs = runs.stubs(tx, agent, version, Window(used.start, used.end))
            return runs.load(tx, baselines.evenly(stubs))
        window = Window(judged.window_start, judged.window_end)
    baseline = baselines.find(tx, agent, version, window).baseline
    return baseline.runs if baseline else ()


def _examples(whole: Report) -> list[tuple[Report, Example]]:
    return [(v, run) for v in whole.verdicts if v.evidence for run in v.evidence.examples]


def _pruned(agent: str, whole: Report | None, run_id: str, *, is_example: bool) -> str:
    """The report outlives its runs, and keeps the start of those that it gave as examples."""
    given = _examples(whole) if whole else []
    kept = next((pair for pair in given if run_id in (pair[1].id, runs.key_of(pair[1].id))), None)
    judged, example = (kept or (None, None)) if is_example else required(kept, "run")
    return render("pruned_run", agent=agent, whole=whole, report=judged, example=example)


def _path(found: Experiment) -> list[tuple[str, str]]:
    return [(call.tool, call.outcome) for call in calls_of(found)]


def _jumps(steps: Sequence[DiffLine], places: dict[str, list[int]]) -> list[tuple[str, int, int]]:
    """In a run too long to take in at once: a label, its page and its line."""
    if len(steps) <= _STEPS // 10:
        return []
    return [(label, at[0] // _STEPS + 1, at[0] + 1) for label, at in places.items() if at]
