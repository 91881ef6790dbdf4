"""Times as people and programs write them."""

import re
from datetime import UTC, date, datetime, timedelta, tzinfo
from decimal import Decimal
from email.utils import parsedate_to_datetime

from monitor.errors import InputError

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
TICK = timedelta(microseconds=1)  # the smallest step between two times
# Wide enough for any log, and clear of the ends of `datetime` when a window is added.
YEARS = range(1970, 3000)
# An earlier run was dated by a clock that had not been set. It is stored, but never judged.
EARLIEST = datetime(2015, 1, 1, tzinfo=UTC)

# As epoch numbers, 202601050830 and 20260105083000 would be in 1976 and in 2612.
_COMPACT = re.compile(r"((?:19|20)\d{6})(\d{4}|\d{6})(?:(?<=\d{14})(\d{3}|\d{6}))?(?!\d)")
# 2026010508 is a date with its hour, and also epoch seconds in 2034.
_HOUR = re.compile(r"20[1-9]\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([01]\d|2[0-3])(\.0)?")
_HALF_A_TICK = re.compile(r"\.\d{6}[5-9]")
_NUMBER = re.compile(r"\d{9,19}(\.\d+)?")
_YEAR_FIRST = re.compile(r"(\d{4})[/.-](\d\d?)[/.-](\d\d?)(?!\d)")
_YEAR_LAST = re.compile(r"\d\d?[/.-]\d\d?[/.-]\d{2,4}\b")
_ZONE = re.compile(r"\s*(?:(?:UTC|GMT|Z)|(?:UTC|GMT)?([+-]\d\d:?\d\d)(?: [A-Z]{3,5})?)$")
_RFC_2822 = re.compile(r"(\w{3}, )?\d\d? \w{3} \d{4} [\d:]{5,8}( (GMT|UTC?|[+-]\d{4}))?")


def parse_time(value: object, zone: tzinfo = UTC) -> datetime:
    """Read ISO 8601, RFC 2822 or an epoch number as UTC. A time without a zone is in `zone`.

    Digits beyond the microsecond are dropped.
    """
    try:
        time = _read(value)
        time = (time if time.tzinfo else time.replace(tzinfo=zone)).astimezone(UTC)
    except (ValueError, ArithmeticError):
        ambiguous = isinstance(value, str) and _YEAR_LAST.match(value)
        problem = "could be day-first or month-first" if ambiguous else "is not a time"
        raise InputError(
            f"{repr(value)[:60]} {problem}; write it like 2026-01-05T08:30:00Z"
        ) from None
    if time.year not in YEARS:
        raise InputError(f"{repr(value)[:60]} is outside the years {YEARS[0]} to {YEARS[-1]}")
    if time.year > 2032 and _HOUR.fullmatch(str(value).strip()):
        raise InputError(
            f"{value!r} is not a time that can be told from epoch seconds in {time.year}; "
            "write it like 2026-01-05T08:00:00Z"
        )
    # `fold` means nothing in UTC, and is neither compared nor stored, so it can tell `rounded`.
    return time.replace(fold=1) if isinstance(value, str) and rounds_up(value) else time


def rounds_up(text: str) -> bool:
    """Whether a time has digits beyond the microsecond that would round it up."""
    return _HALF_A_TICK.search(text) is not None


def rounded(time: datetime) -> datetime:
    """What `parse_time` would have given, had it rounded to the microsecond."""
    return time + TICK if time.fold else time


def parse_duration(text: str) -> timedelta:
    found = re.fullmatch(r"(\d{1,4}) ?([mhdw])", text.strip().lower())
    if not found:
        raise InputError(f"{text[:60]!r} is not a length of time; write it like 30m, 12h, 7d or 2w")
    unit = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}[found[2]]
    return timedelta(**{unit: int(found[1])})


def _read(value: object) -> datetime:
    match value:
        case datetime():  # also pandas' subclass, which cannot be stored
            return datetime.combine(value.date(), value.timetz())
        case date():
            return datetime.fromisoformat(value.isoformat())
        case int() | float() if not isinstance(value, bool):
            number = Decimal(str(value))
            digits = f"{number:f}".removesuffix(".0")
            return _from_text(digits) if _COMPACT.match(digits) else _from_epoch(number)
        case str():
            return _from_text(value.strip())
    raise ValueError(value)


def _from_epoch(number: Decimal) -> datetime:
    """Seconds, milliseconds, microseconds or nanoseconds: whichever gives a date before 5138."""
    if number < 10**8:  # 1973: smaller numbers are durations, spreadsheet days or 20260105
        raise ValueError(number)
    for per_second in (1, 10**3, 10**6, 10**9):
        if number < 10**11 * per_second:
            return EPOCH + timedelta(microseconds=int(number * 10**6 / per_second))
    raise ValueError(number)


def _from_text(text: str) -> datetime:
    if found := _COMPACT.match(text):
        fraction = f".{found[3]}" if found[3] else ""
        text = f"{found[1]}T{found[2]}{fraction}{text[found.end() :]}"
    if _NUMBER.fullmatch(text):
        return _from_epoch(Decimal(text))
    if _RFC_2822.fullmatch(text):
        return parsedate_to_datetime(text)
    text = _ZONE.sub(lambda zone: zone[1] or "Z", text[:100].upper())
    if day := _YEAR_FIRST.match(text):
        text = f"{day[1]}-{day[2]:0>2}-{day[3]:0>2}{text[day.end() :]}"
    return datetime.fromisoformat(text)
