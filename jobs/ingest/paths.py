"""What the paths given to `ingest` stand for: files, databases or standard input."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from monitor.errors import InputError
from monitor.text.wording import one_line

from .paths import find

STDIN = "-"


@dataclass
class Located:
    locations: list[str] = field(default_factory=list)
    side: set[str] = field(default_factory=set)
    notes: Counter[str] = field(default_factory=Counter)


def locate(patterns: Sequence[str]) -> Located:
    """The files and databases that are meant. A path that matches nothing is an error."""
    located = Located()
    for pattern in patterns:
        if pattern == STDIN or "://" in pattern:
            located.locations.append(pattern)
            continue
        found = find(pattern)
        if not found.files:
            cause = "holds no log file" if Path(pattern).is_dir() else "matches no file"
            cure = "name its files, as their names are not those of logs"
            raise InputError(f"{pattern} {cause}; {cure if found.skipped else 'check the path'}")
        located.locations += map(str, found.files)
        located.side |= found.side
        located.notes += found.notes
    located.locations = list(dict.fromkeys(located.locations))
    located.side -= {str(Path(pattern)) for pattern in patterns}
    return located


def name_of(location: str) -> str:
    if "://" in location:
        return "the database"  # its URL may hold a password
    return "standard input" if location == STDIN else one_line(location)
