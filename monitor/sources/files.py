"""The source that is a file, a folder or a glob on this machine."""

import glob
import os
from pathlib import Path, PurePath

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

    def find(self) -> Found:
        """Take a file whatever its name, and from a folder the logs in it, at any depth."""
        path = Path(self.config.path).expanduser()
        pattern = glob.escape(str(path)) if os.path.exists(path) else str(path)  # noqa: PTH110
        matches: dict[PurePath, PurePath] = {}
        errors: list[OSError] = []
        # `Path.glob` takes no absolute pattern, and `Path`'s tests raise without permission.
        for match in map(Path, sorted(glob.glob(pattern, recursive=True))):  # noqa: PTH207
            is_folder = os.path.isdir(match)  # noqa: PTH112
            matches |= dict.fromkeys(_within(match, errors) if is_folder else [match], match)
        found = choose_logs(matches, lambda file: LogFile(Path(file), self.config))
        found.warnings = [f"cannot read the folder {e.filename}: {e.strerror}" for e in errors]
        if not found.logs and any(error.filename == str(path) for error in errors):
            raise InputError(found.warnings[0])
        return found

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
