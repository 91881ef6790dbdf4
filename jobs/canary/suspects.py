"""Names a tool whose schema changed as a suspect for drift."""

from collections.abc import Iterator
from datetime import timedelta, tzinfo

from monitor.config.schedule import Window
from monitor.model.evidence import Evidence, Suspect
from monitor.model.results import Report
from monitor.store import Transaction
from monitor.store.audits import events
from monitor.text.wording import date, quoted

_MOST = 3


def schema_suspects(
    tx: Transaction, report: Report, evidence: Evidence, zone: tzinfo
) -> Iterator[Suspect]:
    """Read from the listings themselves, so it does not matter whether an audit has run yet."""
    # Imported here, as it brings in the schema checker, which a week without drift never needs.
    from monitor.detectors.audits.tool_changes import changed_tools

    start = report.window_start
    if evidence.onset:
        start = min(start, evidence.onset.at - timedelta(days=1))
    listings = events.listings(tx, report.agent_name, Window(start, report.window_end))
    changes = changed_tools(listings, events.toolsets_in(tx))
    drifted = {change.tool for change in evidence.changes}
    used = report.baseline.profile.tools if report.baseline else {}
    likeliest = sorted(changes, key=lambda tool: (tool not in drifted, -used.get(tool, 0), tool))
    for tool in likeliest[:_MOST]:
        what, at = changes[tool]
        yield Suspect("schema", tool, f"{quoted(tool)} {what} on {date(at, zone)}")
