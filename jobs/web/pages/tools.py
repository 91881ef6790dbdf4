"""One tool of an agent, day by day and across prompt versions."""

import re
from collections import defaultdict
from datetime import datetime, timedelta
from typing import NamedTuple

from monitor.config.schedule import Window, day_of, window_ending
from monitor.detectors.alignment import calls_of
from monitor.detectors.audits.tool_changes import changed_tools
from monitor.reports.slugs import unspell
from monitor.reports.tool_days import bar_charts, by_day, is_about
from monitor.store import Transaction
from monitor.store.audits import daily, events, findings
from monitor.store.runs import listing, runs
from monitor.text.times import TICK
from monitor.text.wording import ellipsized

from ..backend import backend
from ..filters import filters
from .lookup import agent_named, once, required
from .rendering import blueprint, render
from .run_list import SEARCHED

_SPAN = timedelta(days=28)
_LISTED = 5


class _Error(NamedTuple):
    text: str  # of the newest call that failed in this way
    run_id: str
    calls: int


@blueprint.get("/agents/<slug>/tools/<spelled>")
def tool(slug: str, spelled: str) -> str:
    name, chosen = required(unspell(spelled), "tool"), filters()
    with backend().store.read() as tx:
        agent = agent_named(tx, slug)
        end = chosen.until or once(("last run", agent), lambda: _last_run_at(tx, agent))
        span = days_up_to(end, _SPAN)
        span = Window(chosen.since or span.start, span.end)
        days = by_day(daily.days(tx, agent, span), name, backend().config.zone)
        errors = once(("errors", agent), lambda: _commonest_errors(tx, agent, span))
        changes = once(("schemas", agent), lambda: _schema_changes(tx, agent, span))
        own = [each for each in findings.find(tx, findings.Filter(agent)) if is_about(each, name)]
    return render(
        "tool",
        agent=agent,
        tool=name,
        chosen=chosen,
        window=span,
        days=days,
        charts=bar_charts(days) if any(figures.calls for _, figures in days) else [],
        errors=errors.get(name, []),
        searched=SEARCHED,
        changes=changes.get(name, []),
        findings=own,
    )


def days_up_to(time: datetime, length: timedelta) -> Window:
    """Give whole local days, of which the last has this time."""
    zone = backend().config.zone
    return window_ending(day_of(time, zone).end, length, zone)


def _last_run_at(tx: Transaction, agent: str) -> datetime:
    now = backend().clock()
    return max((each.last_run_at for each in runs.activity(tx, agent, now)), default=now)


def _commonest_errors(tx: Transaction, agent: str, span: Window) -> dict[str, list[_Error]]:
    """Count each tool's errors in the newest runs. Those that differ only in numbers are one."""
    found: defaultdict[str, dict[str, _Error]] = defaultdict(dict)
    where = listing.Filter(agent, after=span.start - TICK, until=span.end - TICK)
    for _, run in listing.newest_first(tx, where, SEARCHED):
        for call in calls_of(run):
            if call.outcome == "error":
                parts = filter(None, (call.error_class, call.error_message or call.result_summary))
                text = ellipsized(": ".join(parts), 300)
                form = re.sub(r"\w*\d[\w-]*", "#", text)
                known = found[call.tool].get(form, _Error(text, run.id, 0))
                found[call.tool][form] = known._replace(calls=known.calls + 1)
    return {
        name: sorted(own.values(), key=lambda error: -error.calls)[:_LISTED]
        for name, own in found.items()
    }


def _schema_changes(
    tx: Transaction, agent: str, span: Window
) -> dict[str, list[tuple[str, datetime]]]:
    """List what happened to each tool's schema, and when; the first few times."""
    listings, toolsets = events.listings(tx, agent, span), events.toolsets_in(tx)
    found = {name: [first] for name, first in changed_tools(listings, toolsets).items()}
    for name, changes in found.items():
        while len(changes) < _LISTED:
            later = [each for each in listings if each.ts >= changes[-1][1]]
            following = changed_tools(later, toolsets).get(name)
            if following is None or following in changes:
                break
            changes.append(following)
    return found
