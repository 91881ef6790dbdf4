"""Finds the files that a path, a folder or a glob stands for."""

import glob
import os
import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from monitor.errors import InputError

# Rotation adds a number or a date to the name.
_LOG_NAME = re.compile(
    r".*\.(json|jsonl|ndjson|pb|binpb|protobuf)([._-]\d[\dt:._-]*)?(\.gz)?|darwin\.db",
    re.IGNORECASE | re.DOTALL,
)
# What Claude Code and Harbor keep beside their logs.
_SIDE_NAMES = ("*.meta.json", "sessions-index.json", "config.json", "result.json")
_SIDE_FOLDER = "tool-results"


@dataclass
class Found:
    files: list[Path] = field(default_factory=list)
    side: set[str] = field(default_factory=set)  # those that need not be in a known format
    skipped: int = 0  # in folders, for their names

    @property
    def notes(self) -> Counter[str]:
        return +Counter({"skipped a file whose name is not that of a log": self.skipped})


def find(pattern: str) -> Found:
    """A file is taken whatever its name; a folder gives the logs in it, at any depth."""
    path, found = Path(pattern).expanduser(), Found()
    pattern = glob.escape(str(path)) if path.exists() else str(path)
    is_log: dict[Path, bool] = {}
    # `Path.glob` takes no absolute pattern.
    for match in sorted(map(Path, glob.glob(pattern, recursive=True))):  # noqa: PTH207
        for file in _within(match) if match.is_dir() else [match]:
            is_log[file] = file == match or bool(_LOG_NAME.fullmatch(file.name))
    found.files = [file for file in is_log if is_log[file]]
    found.skipped = len(is_log) - len(found.files)
    side = {str(file) for file in found.files if _is_side_file(file)}
    found.side = side if len(side) < len(found.files) else set()
    return found


def file_time(path: Path) -> datetime:
    return datetime.fromtimestamp(path.stat().st_mtime, UTC)


def _is_side_file(file: Path) -> bool:
    return file.parent.name == _SIDE_FOLDER or any(map(file.match, _SIDE_NAMES))


def _within(folder: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read the folder {error.filename}: {error.strerror}")

    return sorted(
        Path(parent, name)
        for parent, _, names in os.walk(folder, onerror=refuse)
        for name in names
        if not name.startswith(".")
    )
