"""What folders share, on a disk or in a bucket: which files are logs, and trying the newest."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from itertools import islice
from pathlib import PurePath
from typing import TypeVar

from monitor.config.reading import ReadOptions
from monitor.errors import InputError
from monitor.model.records import Rejected
from monitor.readers.formats import UnknownFormatError
from monitor.sources.protocol import Diagnosis, Found, Log, Request
from monitor.text.times import EPOCH
from monitor.text.wording import plural

# Rotation adds a number or a date to the name.
_ENDINGS = r"([._-]\d[\dt:._-]*)?(\.gz|\.zstd?)?"
_LOG = re.compile(rf"(?is).*\.(json|jsonl|ndjson|pb|binpb|protobuf){_ENDINGS}|darwin\.db")
_TABLE = re.compile(rf"(?is).*\.(csv|tsv|parquet){_ENDINGS}")
_EXTENSION = re.compile(r"(?i)\.[a-z]+\d?([._~-][^a-z]*)?$")
_PACKED = re.compile(r"(?i)\.(gz|zstd?)$")
# What Claude Code, Harbor and Langfuse keep beside their logs.
_SIDE_NAMES = re.compile(r"(?s).*\.meta\.json|(sessions-index|config|result|lock)\.json")
_SIDE_FOLDERS = ("tool-results", "manifests", "scores")
_TRIAL_FILES, _TRIAL_FOLDERS = ("result.json", "lock.json"), ("agent", "artifacts", "verifier")
_SKIPPED = "skipped a file whose name is not that of a log"
_RECORDS_TRIED = _FILES_TRIED = 100

P = TypeVar("P", bound=PurePath)


def choose_logs(matches: Mapping[P, P], make: Callable[[P], Log]) -> Found:
    """Pick the logs among files, each given with what the source's path matched to find it.

    A file that was matched itself is taken whatever its name.
    """
    found = Found()
    trials = {file.parent for file in matches if file.name in _TRIAL_FILES}
    for file, match in matches.items():
        if file == match or _LOG.fullmatch(file.name):
            found.logs.append(make(file))
            found.logs[-1].is_side = len(matches) > 1 and _is_side_file(file, trials)
        elif _may_be_a_log(file.relative_to(match)) and (log := make(file)).is_repeatable:
            found.logs.append(log)
            log.is_side = True
        else:
            found.notes += Counter([_SKIPPED])
    return found


def _may_be_a_log(within: PurePath) -> bool:
    """Tell whether only its content can say: it is a table, or has no extension."""
    is_hidden = within.name.startswith("_") or any(part.startswith(".") for part in within.parts)
    is_bare = not _EXTENSION.search(_PACKED.sub("", within.name))
    return not is_hidden and (is_bare or bool(_TABLE.fullmatch(within.name)))


def _is_side_file(file: PurePath, trials: Collection[PurePath]) -> bool:
    if _SIDE_NAMES.fullmatch(file.name) or file.parent.name in _SIDE_FOLDERS:
        return True
    folders = file.parents if trials and not file.name.startswith("trajectory") else ()
    return any(each.name in _TRIAL_FOLDERS and each.parent in trials for each in folders)


def probe_newest(pattern: str, found: Found, options: ReadOptions) -> Diagnosis:
    """Read the start of the newest log that is not empty."""
    logs = [log for log in found.logs if not log.is_side] or found.logs
    if not logs:
        raise InputError(f"{pattern} matches no file; check the path, relative to the config file")
    filled = [log for log in logs if any(log.signature()[:1])]  # it begins with the size
    if not filled:
        return "warning", f"{pattern} matches only empty files; check that the agents log there"
    *newer, last = sorted(filled, key=lambda log: log.time or EPOCH, reverse=True)[:_FILES_TRIED]
    for log in (*newer, last):
        try:
            log_format = _try_reading(log, options)
            break
        except UnknownFormatError:
            if log is last or not log.is_side:
                raise
    if found.warnings:
        return "warning", found.warnings[0]
    if log_format == "darwin":
        return "ok", "a darwin-agents database"
    return "ok", f"{pattern} matches {plural(len(logs), 'file')}; the newest is {log_format}"


def _try_reading(log: Log, options: ReadOptions) -> str:
    """Return its format, or raise `InputError` if its first records are all bad."""
    parts = log.read(Request(options))
    part = next(parts)
    records = list(islice(part.items, _RECORDS_TRIED))
    rejected = [record for record in records if isinstance(record, Rejected)]
    if rejected and len(rejected) == len(records):
        raise InputError(
            f"{log.name} does not start with records ({rejected[0].cause}); "
            "mend the log, or narrow the source's path"
        )
    return part.format
