"""Turns the sightings on one subject into a finding that a person can act on."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from monitor.detectors.tool_health.rises import PAST
from monitor.model.findings import TOOL_KINDS, Finding, Kind, Sighting, Tally, finding_id
from monitor.text.wording import clip, plural, quoted

# Each kind's message, what it counts, and what to do about it.
_WORDING: dict[Kind, tuple[str, str, str]] = {
    "anchoring": (
        "Memory {subject} keeps coming back first ({count})",
        "time",
        "Read that memory: if it is too general or out of date, edit or remove it. "
        "Otherwise damp how much a memory's past use counts in ranking.",
    ),
    "search-collapse": (
        "{subject} returns the same hits for different queries ({count})",
        "call",
        "Check the engine's key, quota and cache. Ask `DupeGuard.stalled` before each search, "
        "and switch engine when it blocks.",
    ),
    "search-irrelevant": (
        "{subject} answers with hits that share no term with the query ({count})",
        "call",
        "Try one of these queries by hand: the engine may be blocked, or ignore the query.",
    ),
    "search-empty": (
        "{subject} finds nothing, whatever the query ({count})",
        "call",
        "Try one of these queries by hand: the engine may be blocked, or out of quota.",
    ),
    "contract-mismatch": (
        "A contract does not fit {subject}",
        "",
        "Change the contract or the tool, so that every value of the contract fits.",
    ),
    "tool-removed": (
        "{subject} is no longer offered",
        "",
        "Bring the tool back, or take it out of the agent's prompt.",
    ),
    "input-narrowed": (
        "{subject} no longer accepts all that it did",
        "",
        "Update the prompt and the callers, or make the tool accept the old form again.",
    ),
    "output-changed": (
        "{subject} can return what it could not before",
        "",
        "Check what reads this tool's output.",
    ),
    "invalid-arguments": (
        "{subject} gets arguments that its schema rejects ({count})",
        "call",
        "Describe the parameter better in the tool or the prompt, or widen the schema.",
    ),
    "malformed-schema": (
        "{subject} has a malformed schema",
        "",
        "Mend the schema. Until then nothing is checked against it.",
    ),
    "parameter-removed": (
        "{subject} is still sent ({count})",
        "call",
        "The tool may ignore it and say nothing. Update the prompt and the callers, "
        "or bring the parameter back.",
    ),
    "rule-broken": (
        "The rule {subject} was broken in {count}",
        "run",
        "Read these runs. Mend the prompt, or enforce the rule in the tool.",
    ),
}

# Where "KIND on SUBJECT" would not read well.
_TITLES: dict[Kind, str] = {
    "search-empty": "{} finds nothing",
    "parameter-removed": "{} is gone, and still sent",
    "rule-broken": 'it broke the rule "{}"',
}

# These last until their cause is gone, however long ago they began.
_STANDING: tuple[Kind, ...] = ("contract-mismatch", "malformed-schema")

_CURES: dict[Kind, str] = {
    "contract-mismatch": "the contract fits",
    "malformed-schema": "the schema is mended",
    "tool-removed": "the tool is offered again",
    "input-narrowed": "the tool accepts the old form again",
    "output-changed": "the tool's output fits its old schema again",
    "search-empty": "searches find something again",
}

RECENT_SEARCHES = 20  # the newest days with this many say whether an engine finds nothing
_EMPTY_QUERIES, _EMPTY_SHARE = 10, 0.8
_PATTERN_AT_LEAST = 3
_PATTERN_SHARE = 0.1
_PATTERN_IN_ONE_SESSION = 5


def is_pattern(irrelevant: int, searches: int, most_in_a_session: int) -> bool:
    """Whether irrelevant answers are more than the odd one that any engine gives."""
    is_common = irrelevant >= max(_PATTERN_AT_LEAST, _PATTERN_SHARE * searches)
    return is_common or most_in_a_session >= _PATTERN_IN_ONE_SESSION


def finds_nothing(empty: Sequence[Sighting], count: int, searches: int) -> bool:
    """Whether nearly all searches came back empty, and for many different queries."""
    return (
        count >= _EMPTY_SHARE * searches and len({each.detail for each in empty}) >= _EMPTY_QUERIES
    )


def finding_of(agent: str, tally: Tally) -> Finding:
    newest = tally.examples[0]
    template, unit, advice = _WORDING[newest.kind]
    if newest.kind == "anchoring" and not tally.alerts:
        template = "Memory {subject} came first again for a repeated query ({count})"
    message = template.format(subject=quoted(newest.subject), count=plural(tally.count, unit))
    if newest.kind == "search-collapse":
        message += f"; the breaker would have saved {plural(tally.saved, 'call')}"
    elif newest.kind == "rule-broken" and tally.count > 1:
        message += f"; the newest {newest.detail}"
    elif newest.detail and newest.kind not in ("anchoring", "search-irrelevant", "search-empty"):
        message += f": {newest.detail}"
    return Finding(
        id=finding_id(agent, newest.kind, newest.subject),
        kind=newest.kind,
        agent_name=agent,
        subject=newest.subject,
        status="open",
        alerts=tally.alerts,
        count=tally.count,
        saved=tally.saved,
        first_seen=tally.first_seen,
        last_seen=tally.last_seen,
        message=f"{message}.",
        advice=advice,
        examples=tally.examples,
        tool=newest.subject if newest.kind == "search-empty" else None,
        title=_TITLES.get(newest.kind, "").format(clip(newest.subject)),
    )


def with_status(
    finding: Finding, time: datetime, close_after: timedelta, *, has_cause: bool
) -> Finding:
    """Close the finding if its cause is gone or it has stopped, and say what would close it."""
    if finding.kind in TOOL_KINDS:
        close_after = PAST  # it closes on evidence, unless the tool is not called any more
    else:
        finding = replace(finding, closes_when=_closes_when(finding.kind, close_after))
    if not has_cause:
        return replace(finding, status="closed", closed_because="cause-gone")
    if finding.kind not in _STANDING and finding.last_seen + close_after <= time:
        return replace(finding, status="closed", closed_because="not-recurred")
    return finding


def _closes_when(kind: Kind, close_after: timedelta) -> str:
    ways = [_CURES[kind]] if kind in _CURES else []
    if kind not in _STANDING:
        ways.append(f"it has not recurred for {plural(close_after.days, 'day')}")
    return f"It closes once {', or once '.join(ways)}."
