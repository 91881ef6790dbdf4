"""Words that only the history pages use."""

from datetime import datetime, timedelta, tzinfo

import msgspec

from monitor.model.incidents import Ending
from monitor.reports.phrases import INCIDENT_LABELS, day
from monitor.text.wording import plural

REPORT_STATUSES = {
    "drift": "Drift",
    "ok": "Steady",
    "insufficient-data": "No verdict",
    "no-trajectory": "No traces",
}
OPEN_OR_CLOSED = {"open": "Open", "closed": "Closed"}
JOB_STATUSES = {"done": "Done", "failed": "Failed", "running": "Running"}
INCIDENT_KINDS = INCIDENT_LABELS | {"job-failed": "Job failed"}  # without the job's name beside it
ENDINGS: dict[Ending, str] = {
    "recovered": "It recovered.",
    "superseded": "Another prompt version took over.",
    "accepted": "The change was accepted as the new baseline.",
    "expired": "It did not recur.",
    "retired": "It is no longer watched.",
}
BASELINE_KINDS = {
    "first": "The version’s first runs",
    "accepted": "An accepted change",
    "stand-in": "Borrowed from this window",
}
ACTIONS = {"unsilenced": "Silence lifted", "reopened": "Acceptance undone, and reopened"}
SILENCES = {"1d": "1 day", "1w": "1 week", "2w": "2 weeks", "4w": "4 weeks"}
MAX_NOTE_LENGTH = 1000

_LONGEST_VALUE = 2000


def dated(time: datetime, zone: tzinfo) -> str:
    return f"{day(time, zone)} {time.astimezone(zone).year}"


def duration(length: timedelta) -> str:
    if length and not length % timedelta(days=1):
        return plural(length.days, "day")
    return milliseconds(length / timedelta(milliseconds=1))


def milliseconds(count: float) -> str:
    for unit, size in (("days", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("s", 1000)):
        if count >= size:
            return f"{min(count, 1e18) / size:,.1f}".removesuffix(".0") + f" {unit}"
    return f"{max(count, 0):,.0f} ms"


def abridged(name: str, most: int = 60) -> str:
    """Cut a long name in the middle, as names that begin alike mostly differ at the end."""
    return name if len(name) <= most else f"{name[: most // 3]}…{name[most // 3 + 1 - most :]}"


def excerpt(value: object) -> str:
    """An argument, a result or a message, cut to what a page can hold."""
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    rest = len(text) - _LONGEST_VALUE
    return f"{text[:_LONGEST_VALUE]}… ({rest:,} more characters)" if rest > 0 else text
