"""Checks a set-up without sending anything, and says how to mend what is wrong."""

import tempfile
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from monitor import notify, readers
from monitor.config.settings import Config, SourceConfig
from monitor.errors import ConfigError, DriftlineError, InputError
from monitor.model.records import Rejected, Value
from monitor.notify import email
from monitor.notify.channel import probe_url
from monitor.sources import darwin
from monitor.store import Store
from monitor.store.runs import agents
from monitor.text.wording import listed, minute, plural

from ..ingest.paths import file_time, find
from .health import next_due

Status = Literal["ok", "warning", "failed", "skipped"]
_Result = tuple[Status, str]
_RECORDS_TRIED = 100


class Check(Value, frozen=True):
    name: str
    status: Status
    message: str


class Examination(Value, frozen=True):
    checks: tuple[Check, ...]
    next_due: dict[str, datetime]
    exit_code: int  # that of the gravest failure


def examine(
    config_file: Path | None,
    load_config: Callable[[], Config],
    open_store: Callable[[], Store],
    now: datetime,
) -> Examination:
    """Config and store are opened here, as failing to is one of the answers."""
    try:
        config = load_config()
    except DriftlineError as error:
        rest = Check("the rest", "skipped", "every other check needs the config")
        return Examination((Check("config", "failed", str(error)), rest), {}, error.exit_code)
    due = next_due(config, now)
    checks = [
        Check("config", "ok", str(config_file or "the defaults; `driftline init` writes one"))
    ]
    exit_code = 0
    for name, probe in _probes(config, open_store):
        try:
            checks.append(Check(name, *probe()))
        except DriftlineError as error:
            checks.append(Check(name, "failed", str(error)))
            exit_code = max(exit_code, error.exit_code)
    checks += (
        Check(job, "ok", f"next due {minute(slot, config.zone)} {config.timezone}")
        for job, slot in due.items()
    )
    return Examination(tuple(checks), due, exit_code)


def _probes(
    config: Config, open_store: Callable[[], Store]
) -> Iterator[tuple[str, Callable[[], _Result]]]:
    yield "store", partial(_store, open_store, config)
    for source in config.sources:
        yield "source", partial(_source, source, config)
    if not config.sources:
        yield (
            "source",
            lambda: ("warning", "none is set; add [[sources]], or run `driftline ingest`"),
        )
    yield "digest", partial(_digest_folder, Path(config.digest.dir))
    yield from ((name, each.probe) for name, each in notify.channels(config).items() if each.is_on)
    yield "recipients", partial(_recipients, config)
    yield "heartbeat", partial(_heartbeat, config.heartbeat.url)


def _store(open_store: Callable[[], Store], config: Config) -> _Result:
    store = open_store()
    with store.write() as tx:
        known = agents.names(tx)
    if known and (unknown := sorted(config.agents.keys() - known)):
        return (
            "warning",
            f"no run is of {listed(unknown)}, named under [agents]; check the spelling",
        )
    return "ok", store.location


def _source(source: SourceConfig, config: Config) -> _Result:
    pattern = source.path
    if darwin.is_database(pattern):
        next(darwin.read(pattern, config.zone), None)
        return "ok", "a darwin-agents database"
    found = find(pattern)
    files = [file for file in found.files if str(file) not in found.side]
    if not files:
        raise InputError(f"{pattern} matches no file; check the path, relative to the config file")
    try:
        for file in files:
            if not file.is_fifo():  # opening a pipe would wait for its writer
                file.open("rb").close()
        filled = [file for file in files if file.stat().st_size]
        if not filled:
            return "warning", f"{pattern} matches only empty files; check that the agents log there"
        newest = max(filled, key=file_time)
        if darwin.is_database(str(newest)):
            return _source(replace(source, path=str(newest)), config)
        with newest.open("rb") as stream:
            options = source.options(config.zone, file_time(newest))
            reading = readers.read(stream, str(newest), options)
            records = list(islice(reading, _RECORDS_TRIED))
    except OSError as error:
        raise InputError(
            f"cannot read {error.filename or pattern}: {error.strerror}; check its permissions"
        ) from None
    rejected = [record for record in records if isinstance(record, Rejected)]
    if rejected and len(rejected) == len(records):
        raise InputError(
            f"{newest} does not start with records ({rejected[0].cause}); "
            "mend the log, or narrow the source's path"
        )
    return "ok", f"{pattern} matches {plural(len(files), 'file')}; the newest is {reading.format}"


def _digest_folder(folder: Path) -> _Result:
    try:
        nearest = next(each for each in (folder, *folder.parents) if each.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(
            f"cannot write to the folder {folder}: {error.strerror}; mend that, or set digest.dir"
        ) from None
    return "ok", f"{folder} can be written to"


def _recipients(config: Config) -> _Result:
    everyone = notify.audience(config)
    addresses = [recipient for channel, recipient in everyone if channel == "email"]
    for address in (config.email.sender, *addresses) if addresses else ():
        if problem := email.address_problem(address):
            raise ConfigError(problem)
    if None not in everyone.values():
        who = "only agents' owners get" if everyone else "no one gets"
        return "warning", f"{who} alerts; set email.to, slack.url or webhook.url"
    names = ", ".join(recipient or channel for channel, recipient in everyone)
    return "ok", f"{names}; `driftline notify test` tries them"


def _heartbeat(url: str) -> _Result:
    if url:
        return probe_url("heartbeat.url", url)
    return (
        "warning",
        "none is set, so a dead monitor would look like a quiet week; set heartbeat.url",
    )
