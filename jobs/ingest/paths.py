"""Finds the logs that the paths given to `ingest` stand for."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import asdict

from monitor.config.settings import ReadingConfig, SourceConfig
from monitor.errors import InputError
from monitor.sources import source_of
from monitor.sources.protocol import Found, Log, public_url
from monitor.sources.tail import LogFile


def locate(
    paths: Sequence[str], flags: ReadingConfig | None = None, sources: Sequence[SourceConfig] = ()
) -> Found:
    """Find the logs, each once. Raises `InputError` for a path that matches nothing.

    A log that one of the sources holds is read with the settings of the first that does.
    """
    logs, located = dict[str, Log](), Found()
    for path in paths:
        found = _find(path, flags or ReadingConfig())
        logs |= {
            log.address: log for log in found.logs if not (log.is_side and log.address in logs)
        }
        located.notes += found.notes
        located.warnings += found.warnings
    has_url = any("://" in path for path in paths)
    worth_listing = [each for each in sources if has_url or not each.is_url]
    for source in reversed(worth_listing):
        with suppress(InputError):  # told when the source itself is read
            for log in source_of(source).find().logs:
                if log.address in logs:
                    logs[log.address].settings = source
    located.logs = list(logs.values())
    return located


def _find(path: str, flags: ReadingConfig) -> Found:
    if path == "-":
        return Found([LogFile(None, flags)])
    found = source_of(SourceConfig(path=path, **asdict(flags))).find()
    if not found.logs:
        cause = "holds no log file" if Path(path).is_dir() else "matches no file"
        cure = "name its files, as their names are not those of logs"
        raise InputError(f"{public_url(path)} {cause}; {cure if found.notes else 'check the path'}")
    return found
