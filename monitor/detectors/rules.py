"""Checks runs against an agent's rules."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime, timedelta

from monitor.detectors.tool_names import unprefixed
from monitor.model.records import Experiment, ToolCall
from monitor.model.rules import Breach, Rule
from monitor.text.wording import plural, quoted

# In a chat each turn is a run, and a check made in an earlier turn still counts for this long.
SESSION_MEMORY = timedelta(days=1)


def check(rules: Sequence[Rule], runs: Iterable[Experiment]) -> dict[Rule, list[Breach]]:
    """Group the breaches by rule. A rule that held has no entry."""
    found: dict[Rule, list[Breach]] = {}
    for breach in breaches(rules, sorted(runs, key=lambda run: run.started_at)):
        found.setdefault(breach.rule, []).append(breach)
    return found


def breaches(rules: Sequence[Rule], runs: Iterable[Experiment]) -> Iterator[Breach]:
    """Yield each rule that each run broke. The runs come oldest first."""
    required = {rule.after for rule in rules if rule.after}
    done_at: dict[tuple[str | None, str], datetime] = {}  # by session and tool
    for run in runs:
        calls = run.trace.tool_calls if run.trace else ()
        done = {
            tool
            for tool in required
            if (at := done_at.get((run.session_id, tool))) and run.started_at - at <= SESSION_MEMORY
        }
        for rule in dict.fromkeys(rules):
            if detail := _fault(rule, calls, done):
                yield Breach(rule, run, detail)
        for tool in required if run.session_id else ():
            if _has_worked(tool, calls):
                done_at[run.session_id, tool] = run.started_at


def _fault(rule: Rule, calls: Sequence[ToolCall], done: Collection[str]) -> str | None:
    places = [place for place, call in enumerate(calls) if _is_call_of(rule.tool, call)]
    if not places:
        return None
    if rule.never or (rule.at_most is not None and len(places) > rule.at_most):
        return f"called {quoted(rule.tool)} {plural(len(places), 'time')}"
    earlier = calls[: places[0]]
    if not rule.after or rule.after in done or _has_worked(rule.after, earlier):
        return None
    if any(_is_call_of(rule.after, call) for call in earlier):
        return f"called {quoted(rule.tool)} after {quoted(rule.after)} had failed"
    return f"called {quoted(rule.tool)} with no {quoted(rule.after)} before it"


def _has_worked(tool: str, calls: Iterable[ToolCall]) -> bool:
    return any(_is_call_of(tool, call) and call.outcome != "error" for call in calls)


def _is_call_of(tool: str, call: ToolCall) -> bool:
    return tool in (call.tool, unprefixed(call.tool))
