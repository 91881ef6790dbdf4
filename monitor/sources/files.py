"""The source that is a file, a folder or a glob."""

import glob
import os
import re
from collections import Counter
from contextlib import closing
from itertools import islice
from pathlib import Path

from monitor.config.reading import ReadOptions
from monitor.config.settings import SourceConfig
from monitor.errors import InputError
from monitor.model.records import Rejected
from monitor.sources.protocol import Diagnosis, Found, Request
from monitor.sources.tail import LogFile
from monitor.text.wording import plural

# Rotation adds a number or a date to the name.
_LOG_NAME = re.compile(
    r".*\.(json|jsonl|ndjson|pb|binpb|protobuf)([._-]\d[\dt:._-]*)?(\.gz)?|darwin\.db",
    re.IGNORECASE | re.DOTALL,
)
# What Claude Code and Harbor keep beside their logs.
_SIDE_NAMES = ("*.meta.json", "sessions-index.json", "config.json", "result.json")
_SIDE_FOLDER = "tool-results"
_SKIPPED = "skipped a file whose name is not that of a log"
_RECORDS_TRIED = 100


class Files:
    def __init__(self, config: SourceConfig) -> None:
        self.config, self.address = config, str(Path(config.path).absolute())

    def find(self) -> Found:
        """Take a file whatever its name, and from a folder the logs in it, at any depth."""
        path = Path(self.config.path).expanduser()
        pattern = glob.escape(str(path)) if path.exists() else str(path)
        is_log: dict[Path, bool] = {}
        # `Path.glob` takes no absolute pattern.
        for match in sorted(map(Path, glob.glob(pattern, recursive=True))):  # noqa: PTH207
            for file in _within(match) if match.is_dir() else [match]:
                is_log[file] = file == match or bool(_LOG_NAME.fullmatch(file.name))
        logs = {file: LogFile(file, self.config) for file in is_log if is_log[file]}
        if not all(map(_is_side_file, logs)):
            for file, log in logs.items():
                log.is_side = _is_side_file(file)
        return Found([*logs.values()], +Counter({_SKIPPED: len(is_log) - len(logs)}))

    def probe(self, options: ReadOptions) -> Diagnosis:
        pattern = self.config.path
        files = [Path(log.address) for log in self.find().logs if not log.is_side]
        if not files:
            cure = "check the path, relative to the config file"
            raise InputError(f"{pattern} matches no file; {cure}")
        try:
            for file in files:
                if not file.is_fifo():  # opening a pipe would wait for its writer
                    file.open("rb").close()
            if not (filled := [file for file in files if file.stat().st_size]):
                cure = "check that the agents log there"
                return "warning", f"{pattern} matches only empty files; {cure}"
            newest = max(filled, key=lambda file: file.stat().st_mtime)
            log_format = _try_reading(LogFile(newest, self.config), options)
        except OSError as error:
            raise InputError(
                f"cannot read {error.filename or pattern}: {error.strerror}; check its permissions"
            ) from None
        if log_format == "darwin":
            return "ok", "a darwin-agents database"
        return "ok", f"{pattern} matches {plural(len(files), 'file')}; the newest is {log_format}"


def _try_reading(log: LogFile, options: ReadOptions) -> str:
    """Return its format, or raise `InputError` if its first records are all bad."""
    with closing(log.read(Request(options))) as parts:
        part = next(parts)
        records = list(islice(part.items, _RECORDS_TRIED))
    rejected = [record for record in records if isinstance(record, Rejected)]
    if rejected and len(rejected) == len(records):
        raise InputError(
            f"{log.name} does not start with records ({rejected[0].cause}); "
            "mend the log, or narrow the source's path"
        )
    return part.format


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
