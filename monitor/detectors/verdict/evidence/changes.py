"""Chooses the few changes worth a person's time, one for each cause."""

from collections.abc import Iterable
from datetime import timedelta
from itertools import count

from msgspec.structs import replace

from monitor.detectors.verdict import Verdict
from monitor.detectors.verdict.behaviour import MEASURES
from monitor.detectors.verdict.contrast import Signal
from monitor.detectors.verdict.families import FAMILIES
from monitor.detectors.verdict.families.path.wording import new_paths, tool_use
from monitor.detectors.verdict.family import Described
from monitor.detectors.verdict.sides import Sides
from monitor.model.evidence import Change, Evidence
from monitor.model.records import Experiment

_MAX_CHANGES = 4
_MAX_OF_A_KIND = 2
_TRIED_A_FAMILY = 6
_CLEAR = 3.3  # about one in a thousand, as a hundred features are looked at
_MIN_EFFECT = 0.25
_BORNE_OUT = 0.7  # of the z-score

# Added to a signal's z-score: of two accounts of one cause, the one to act on should win.
_PREFERENCE = {
    "no-calls": 0.6,
    "failures": 0.4,
    "uses": 0.3,
    "streak": 0.2,
    "turns": 0.1,
    "repeats": -0.3,
    "repeated-calls": -0.4,
    "spare-turns": -0.5,
    "step": -0.5,
    "follows": -1,
    "layout": 1,
    "opening": -0.5,
    "word": -1,
    "edge": -1,
    "gap": -1.5,
}
_FOR_THE_WORSE = {"failures": 0.4, "failed-calls": 0.3, "streak": 0.3}  # added for a rise
# Nearly every other change moves these too, so they are looked at last.
_SIDE_EFFECTS = {
    "share",
    "step",
    "rare-tools",
    "calls-a-turn",
    "spare-turns",
    "tools",
    "gap",
    "edge",
}
_BROKEN_ORDER = 1.3  # the effect of an order that held nearly always, and now hardly ever does

_LENGTH = {"turns", "calls", "streak", "repeats", "tool-repeats", "no-calls"}
_TOOLS = {"new-tool", "tool-use"}
# A change of the key's kind is not listed after one of these.
_FOLLOWS_FROM = {
    **dict.fromkeys(_LENGTH, _LENGTH),
    "tool-failures": {"failures"},
    "failures": {"failures", "tool-failures"},
    "run-errors": {"run-errors"},
    "tool-use": {"no-calls"},
    "arguments": {"streak", "tool-repeats"},
    "tool-share": _LENGTH | _TOOLS | {"tool-share"},
    "tools": _LENGTH | _TOOLS | {"tools"},
    "rare-tools": _LENGTH | _TOOLS | {"rare-tools"},
    "order": _LENGTH | _TOOLS | {"tools", "tool-share", "order", "precedence"},
    "precedence": _LENGTH | _TOOLS | {"precedence"},
    "tokens": {"turns", "calls", "streak"},
    "calls-a-turn": _LENGTH | _TOOLS | {"run-errors", "calls-a-turn"},
}


def find_changes(verdict: Verdict, sides: Sides) -> list[Described]:
    """Strongest first, and never none."""
    ranked = _shortlist(sorted(_tellable(verdict.signals), key=_strength, reverse=True))
    # The test may be sure of the whole while no single part is clear: then name the clearest.
    bar = min(_CLEAR, 0.9 * _strength(ranked[0])) if ranked else _CLEAR
    if verdict.provisional:
        bar = min(bar, 0.9 * max((abs(signal.z) for signal in ranked), default=0))
    clear = [each for each in ranked if _strength(each) >= bar and abs(each.effect) >= _MIN_EFFECT]
    chosen: list[tuple[float, Described]] = []
    for signal in sorted(_with_outage(clear), key=lambda signal: signal.kind in _SIDE_EFFECTS):
        described = _describe(signal, sides)
        if described and not _is_told(described.change, [each.change for _, each in chosen], sides):
            chosen.append((_strength(signal), described))
            if len(chosen) == _MAX_CHANGES:
                break
    if chosen:
        return [described for _, described in sorted(chosen, key=lambda pair: -pair[0])]
    faint = (_describe(signal, sides) for signal in ranked if abs(signal.z) >= 2)
    return [next(filter(None, faint), None) or new_paths(sides)]


def without_false_novelty(evidence: Evidence, earlier: Iterable[Experiment]) -> Evidence:
    """Reword a "new tool" that only the baseline lacks: `earlier` runs used it beforehand."""
    began = evidence.span.start if evidence.span else None
    if evidence.onset:
        began = evidence.onset.at - timedelta(days=1)
    traces = (run.trace for run in earlier if not began or run.started_at < began)
    familiar = {call.tool for trace in traces if trace for call in trace.tool_calls}
    changes = (
        tool_use(each.tool, each.before, each.after)
        if each.kind == "new-tool" and each.tool in familiar
        else each
        for each in evidence.changes
    )
    return replace(evidence, changes=tuple(changes))


def _describe(signal: Signal, sides: Sides) -> Described | None:
    """Word a signal, unless the plain figures, which ignore the tasks, do not show it."""
    described = FAMILIES[signal.family].describe(signal, sides)
    if described is None:
        return None
    before, after = described.change.before, described.change.after
    rise = (after - before) * (1 if signal.z > 0 else -1)
    return described if rise > 0.1 * max(before, after) else None


def _tellable(signals: tuple[Signal, ...]) -> list[Signal]:
    """Leaves out what helps the test, but would mislead as a change.

    Runs leave a band of streaks at either end. And more runs see a tool fail when it is merely
    called more, so its share of failures has to agree.
    """
    shares = {each.tool: each for each in signals if each.kind == "failures"}

    def is_borne_out(signal: Signal) -> bool:
        share = shares.get(signal.tool)
        return share is not None and share.z / signal.z >= _BORNE_OUT

    return [
        each
        for each in signals
        if each.kind != "streak-band" and (each.kind != "fails" or (each.z and is_borne_out(each)))
    ]


def _shortlist(ranked: list[Signal]) -> list[Signal]:
    """Keep a few of each family but the path: they echo each other, and wording reads every run."""
    places = {signal.family: count(1) for signal in ranked}
    return [s for s in ranked if s.family == "path" or next(places[s.family]) <= _TRIED_A_FAMILY]


def _strength(signal: Signal) -> float:
    if signal.kind == "follows" and signal.effect <= -_BROKEN_ORDER:
        return abs(signal.z) + 1
    if signal.family in ("arguments", "results") and not signal.tool:
        return abs(signal.z) - 1  # pooled over all tools, and better told of one
    bonus = _FOR_THE_WORSE.get(signal.kind, 0) if signal.z > 0 else 0
    return abs(signal.z) + _PREFERENCE.get(signal.kind, 0) + bonus


def _with_outage(clear: list[Signal]) -> list[Signal]:
    """Where many tools start to fail at once, that is the news, not any one of them."""
    failing = [signal for signal in clear if signal.kind == "failures" and signal.z > 0]
    if len(failing) <= _MAX_OF_A_KIND:
        return clear
    at = clear.index(failing[0])
    outage = replace(failing[0], kind="failed-calls", z=_strength(failing[0]))
    return [*clear[:at], outage, *clear[at:]]


def _is_told(change: Change, told: list[Change], sides: Sides) -> bool:
    alike = [each for each in told if each.kind == change.kind]
    if len(alike) == _MAX_OF_A_KIND or any(change.tool in (each.tool, None) for each in alike):
        return True
    if any(each.kind in _FOLLOWS_FROM.get(change.kind, ()) for each in told):
        return True
    tools = {each.tool for each in told if each.kind in _TOOLS}
    return change.kind in _LENGTH and sides.is_most_of(
        lambda run: sum(tool in tools for tool in run.path), MEASURES["calls"]
    )
