"""Findings, and what the audits saw, in words."""

from collections.abc import Iterable
from datetime import tzinfo

from monitor.model.findings import Coverage, Finding, Kind
from monitor.reports.phrases import span
from monitor.text.times import TICK
from monitor.text.wording import plural

KINDS: dict[Kind, str] = {
    "anchoring": "Memory anchoring",
    "search-collapse": "Search collapse",
    "search-irrelevant": "Irrelevant search results",
    "contract-mismatch": "Contract mismatch",
    "tool-removed": "Tool removed",
    "input-narrowed": "Tool input narrowed",
    "output-changed": "Tool output changed",
    "invalid-arguments": "Invalid arguments",
    "malformed-schema": "Malformed schema",
    "parameter-removed": "Parameter removed",
    "search-empty": "Search finds nothing",
    "tool-failing": "Tool failing",
    "tool-empty": "Tool returns nothing",
    "tool-replies-changed": "Tool replies changed",
    "argument-lost": "Argument lost",
    "tool-slow": "Tool slow",
    "rule-broken": "Rule broken",
}


def coverage_lines(coverage: Coverage | None) -> list[str]:
    if coverage is None:
        return ["The audits did not run in this window; `driftline nightly` runs them"]
    lines = []
    for name, seen, noun, nouns, why_skipped in (
        ("Tools", coverage.tools, "call", "calls", ""),
        ("Memory", coverage.anchoring, "recall", "recalls", "could not be read"),
        ("Search", coverage.search, "search", "searches", "could not be read"),
        (
            "Schemas",
            coverage.schema,
            "call or listing",
            "calls and listings",
            "had no schema to check against",
        ),
    ):
        audited = (
            f"{plural(seen.events, noun, nouns)} audited" if seen.events else "nothing to audit"
        )
        skipped = f"; {plural(seen.skipped, 'call')} {why_skipped}" if seen.skipped else ""
        lines.append(f"{name}: {audited}{skipped}")
    return lines


def when_seen(finding: Finding, zone: tzinfo) -> str:
    return f"Seen {span(finding.first_seen, finding.last_seen + TICK, zone)}."


def gravest_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(
        findings, key=lambda each: (not each.alerts, -each.count, each.agent_name, each.id)
    )
