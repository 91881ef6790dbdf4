"""Numbers, times and text from logs, as people read them."""

import re
from collections.abc import Sequence
from datetime import datetime, tzinfo

# Control characters, line breaks, and the marks that reverse the direction of text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_NAME_LENGTH = 80


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"


def percent(share: float) -> str:
    """Rounding never turns "some" into "none", or "most" into "all"."""
    if 0 < share < 0.01:
        return f"{share:.1%}" if share >= 0.001 else "<0.1%"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def listed(items: Sequence[str], most: int = 3) -> str:
    """`a, b, c and 2 more`."""
    shown = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most else list(items)
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def date(time: datetime, zone: tzinfo) -> str:
    return f"{time.astimezone(zone):%Y-%m-%d}"


def minute(time: datetime, zone: tzinfo) -> str:
    return f"{time.astimezone(zone):%Y-%m-%d %H:%M}"


def one_line(text: str) -> str:
    """Text that cannot start a new line or steer a terminal: such characters show as escapes."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def ellipsized(text: str, length: int) -> str:
    """Cut a text to at most `length` characters, and mark a cut with an ellipsis."""
    return text if len(text) <= length else text[: length - 1] + "…"


def clip(text: str, length: int = _NAME_LENGTH) -> str:
    """One line of printable characters, no longer than `length`."""
    line = text[: length + 1]
    if not line.isprintable():
        line = "".join(char if char.isprintable() else " " for char in line)
    return ellipsized(line, length)


def quoted(name: str, length: int = _NAME_LENGTH) -> str:
    return "`" + clip(name, length).replace("`", "'") + "`"
