"""The list of runs, which the figures in reports and findings link to."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta

from flask import request

from monitor.detectors.alignment import calls_of
from monitor.errors import InputError
from monitor.model.records import Experiment, ToolCall
from monitor.model.summarise import shape_of
from monitor.store.retention import horizon
from monitor.store.runs import environments, listing
from monitor.store.runs.listing import Place
from monitor.text.times import EPOCH, TICK

from ..backend import backend
from ..filters import PAGE_SIZE, filters, one_of
from .lookup import agent_names, once
from .rendering import blueprint, render

SEARCHED = 5000  # runs a page: tool, outcome and session are in a run's body, not in an index


def _is_empty(call: ToolCall) -> bool:
    shape = shape_of(call)
    return call.outcome != "error" and bool(shape and shape.result and shape.result.empty)


# A label, and a test of a run with its calls: those of the chosen tool, or else all.
_OUTCOMES: dict[str, tuple[str, Callable[[Experiment, Sequence[ToolCall]], bool]]] = {
    "failed": ("A call failed", lambda _, calls: any(c.outcome == "error" for c in calls)),
    "empty": ("A reply was empty", lambda _, calls: any(map(_is_empty, calls))),
    "clean": ("No call failed", lambda _, calls: all(c.outcome != "error" for c in calls)),
    "succeeded": ("The run succeeded", lambda run, _: run.success is True),
    "unsuccessful": ("The run did not succeed", lambda run, _: run.success is False),
}


@blueprint.get("/runs")
def run_list() -> str:
    chosen = filters()
    names = ("version", "tool", "session")
    version, tool, session = (request.args.get(name) or None for name in names)
    outcome, everywhere = one_of("outcome", _OUTCOMES), not one_of("environments", ["judged"])

    def matches(run: Experiment) -> bool:
        calls = [call for call in calls_of(run) if tool in (None, call.tool)]
        if (tool and not calls) or session not in (None, run.session_id):
            return False
        return outcome is None or _OUTCOMES[outcome][1](run, calls)

    where = listing.Filter(chosen.agent, version, chosen.after, chosen.until, everywhere)
    with backend().store.read() as tx:
        found, last = _page(listing.newest_first(tx, where, SEARCHED + 1, _before()), matches)
        agents, pruned = agent_names(tx), horizon.get(tx)
        any_left_out = once("left out", lambda: any(not e.judged for e in environments.every(tx)))
    return render(
        "runs",
        runs=found,
        chosen=chosen,
        agents=agents,
        tool=tool,
        any_left_out=any_left_out,
        outcomes={name: label for name, (label, _) in _OUTCOMES.items()},
        searched_to=last.started_at if last else None,
        onward=f"{(last.started_at - EPOCH) // TICK}-{last.row}" if last else None,
        pruned_before=pruned.cut if pruned and (chosen.after or EPOCH) < pruned.cut else None,
    )


def _page(
    runs: Iterator[tuple[Place, Experiment]], matches: Callable[[Experiment], bool]
) -> tuple[list[Experiment], Place | None]:
    """Take a page of runs. If more may follow, also give the place of the last one looked at."""
    found: list[Experiment] = []
    last = None
    for looked_at, (place, run) in enumerate(runs):
        is_match = matches(run)
        if looked_at == SEARCHED or (is_match and len(found) == PAGE_SIZE):
            return found, last
        found += [run] * is_match
        last = place
    return found, None


def _before() -> Place | None:
    if not (text := request.args.get("before")):
        return None
    if not (parts := re.fullmatch("([0-9]{1,17})-([0-9]{1,18})", text)):
        raise InputError(
            f"before: {text[:60]!r} is no place in the list; start from its first page"
        )
    return Place(EPOCH + timedelta(microseconds=int(parts[1])), int(parts[2]))
