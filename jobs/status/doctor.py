"""Checks a set-up without sending anything, and says how to mend what is wrong."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Literal

from monitor import notify
from monitor.config.probes import ProbeConfig
from monitor.config.settings import Config
from monitor.errors import ConfigError, DriftlineError, InputError
from monitor.model.records import Value
from monitor.notify import email
from monitor.sources import source_of
from monitor.store import Store
from monitor.store.runs import agents
from monitor.text.times import EPOCH
from monitor.text.wording import listed, minute, plural

from ..probes.calling import why_not_started
from ..probes.task_file import read_tasks
from .health import next_due
from .unstable_names import unstable_names

Status = Literal["ok", "warning", "failed", "skipped"]
_Result = tuple[Status, str]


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
    for name, check in _checks(config, open_store):
        try:
            checks.append(Check(name, *check()))
        except DriftlineError as error:
            checks.append(Check(name, "failed", str(error)))
            exit_code = max(exit_code, error.exit_code)
    checks += (
        Check(job, "ok", f"next due {minute(slot, config.zone)} {config.timezone}")
        for job, slot in due.items()
    )
    return Examination(tuple(checks), due, exit_code)


def _checks(
    config: Config, open_store: Callable[[], Store]
) -> Iterator[tuple[str, Callable[[], _Result]]]:
    yield "store", partial(_store, open_store, config)
    for source in config.sources:
        yield "source", partial(source_of(source).probe, source.options(config.zone, EPOCH))
    if not config.sources:
        yield (
            "source",
            lambda: ("warning", "none is set; add [[sources]], or run `driftline ingest`"),
        )
    yield from (("probe", partial(_probe, each)) for each in config.probes)
    yield "digest", partial(_digest_folder, Path(config.digest.dir))
    yield from ((name, each.probe) for name, each in notify.channels(config).items() if each.is_on)
    yield "recipients", partial(_recipients, config)
    if not config.heartbeat.is_on:
        silent = "none is set, so a dead monitor would look like a quiet week; set heartbeat.url"
        yield "heartbeat", lambda: ("warning", silent)


def _store(open_store: Callable[[], Store], config: Config) -> _Result:
    store = open_store()
    with store.write() as tx:
        known, unstable = agents.names(tx), unstable_names(tx)
    if unstable:
        return "warning", "; ".join(unstable[:3])
    probed = {name for probe in config.probes for name in (probe.agent, probe.name)}
    if known and (unknown := sorted(config.agents.keys() - known - probed)):
        return (
            "warning",
            f"no run is of {listed(unknown)}, named under [agents]; check the spelling",
        )
    return "ok", store.location


def _probe(probe: ProbeConfig) -> _Result:
    tasks = plural(len(read_tasks(Path(probe.tasks))), "task")
    program = probe.command[0] if probe.command else None
    if program and not shutil.which(
        Path(probe.cwd, program).absolute() if "/" in program else program
    ):
        cause = why_not_started(program, "no such program, or it is not executable")
        raise InputError(f"the probe of {probe.agent} cannot start: {cause}")
    return "ok", f"{probe.name} has {tasks} (not run)"


def _digest_folder(folder: Path) -> _Result:
    try:
        nearest = next(each for each in (folder, *folder.parents) if each.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(
            f"cannot write to the folder {folder}: {error.strerror}; mend that, or set digest.dir"
        ) from None
    return "ok", f"the folder {folder} can be written to"


def _recipients(config: Config) -> _Result:
    everyone = notify.audience(config)
    addresses = [recipient for channel, recipient in everyone if channel == "email"]
    for address in (config.email.sender, *addresses) if addresses else ():
        if problem := email.address_problem(address):
            raise ConfigError(problem)
    if None not in (alerted := notify.audience(config, "alert")).values():
        who = "only agents' owners get" if alerted else "no one gets"
        return "warning", f"{who} alerts; set email.to, slack.url or webhook.url"
    names = ", ".join(recipient or channel for channel, recipient in everyone)
    return "ok", f"{names}; `driftline notify test` tries them"
