"""The source that is a file, a folder or a glob on this machine."""

# `Path` globs no absolute pattern, raises where permission lacks, and is slow for many files.
# ruff: noqa: PTH110, PTH112, PTH114, PTH118, PTH207

import glob
import os
from functools import cache
from pathlib import Path

from monitor.config.reading import ReadOptions
from monitor.config.settings import SourceConfig
from monitor.errors import InputError
from monitor.sources.folders import choose_logs, probe_newest
from monitor.sources.protocol import Diagnosis, Found
from monitor.sources.tail import LogFile


class Files:
    is_local = True

    def __init__(self, config: SourceConfig) -> None:
        self.config, self.address = config, str(Path(config.path).absolute())
        self._real_folder = cache(os.path.realpath)

    def find(self) -> Found:
        """Take a file whatever its name, and from a folder the logs in it, at any depth."""
        path = Path(self.config.path).expanduser()
        pattern = glob.escape(str(path)) if os.path.exists(path) else str(path)
        matches: dict[Path, Path] = {}
        errors: list[OSError] = []
        for match in map(Path, sorted(glob.glob(pattern, recursive=True))):
            is_folder = os.path.isdir(match)
            matches |= dict.fromkeys(_within(match, errors) if is_folder else [match], match)
        found = choose_logs(matches, self._log)
        found.warnings = [f"cannot read the folder {e.filename}: {e.strerror}" for e in errors]
        if not found.logs and any(error.filename == str(path) for error in errors):
            raise InputError(found.warnings[0])
        return found

    def _log(self, file: Path) -> LogFile:
        folder, name = os.path.split(file)
        real = os.path.join(self._real_folder(folder), name)
        return LogFile(file, self.config, os.path.realpath(real) if os.path.islink(real) else real)

    def probe(self, options: ReadOptions) -> Diagnosis:
        found = self.find()
        try:
            for log in found.logs:
                if not (log.is_side or Path(log.address).is_fifo()):  # a pipe waits for its writer
                    Path(log.address).open("rb").close()
            return probe_newest(self.config.path, found, options)
        except OSError as error:
            where = error.filename or self.config.path
            raise InputError(
                f"cannot read {where}: {error.strerror}; check its permissions"
            ) from None


def _within(folder: Path, errors: list[OSError]) -> list[Path]:
    walk = os.walk(folder, onerror=errors.append)
    files = (Path(parent, name) for parent, _, names in walk for name in names if name[0] != ".")
    return sorted(files, key=lambda file: file.parts)
