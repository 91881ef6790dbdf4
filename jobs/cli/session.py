"""What every command shares: the config, the store, the clock and the usual options."""

import logging
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.config.settings import Config
from monitor.errors import InputError, StoreError
from monitor.text.times import parse_time

from .logs import LogFormat, start_logging
from .output import warn

if TYPE_CHECKING:
    from monitor.store import Store

DEFAULT_CONFIG = Path("driftline.toml")

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
AsOf = Annotated[
    str | None,
    typer.Option(
        metavar="TIME", help="Act as of this time, such as 2026-03-02 or 2026-03-02T08:00."
    ),
]
Agent = Annotated[str, typer.Argument(metavar="AGENT", show_default=False)]
OnlyAgent = Annotated[str | None, typer.Option("--agent", metavar="NAME", help="Only this agent.")]
ClosedToo = Annotated[bool, typer.Option("--all", help="Closed ones too.")]
ExitOnDrift = Annotated[bool, typer.Option("--exit-on-drift", help="Exit with 1 on drift.")]
NoNotify = Annotated[bool, typer.Option("--no-notify", help="Record, but tell no one.")]
NoteText = Annotated[str, typer.Option("--note", metavar="TEXT", help="Why, for the history.")]
Limit = Annotated[int, typer.Option(min=1, max=10**9, metavar="N", help="At most this many.")]


class Session:
    """Nothing is opened before a command asks for it."""

    def __init__(
        self,
        config_path: Path | None,
        database: str | None,
        environment: Mapping[str, str],
        log_format: LogFormat | None,
    ) -> None:
        self.config_path = config_path
        self._database = database
        self._environment = environment
        self._log_format = log_format
        self.notes_new_store = True
        self.reads_runs = True
        start_logging(log_format)

    @property
    def config_file(self) -> Path | None:
        return self.config_path or (DEFAULT_CONFIG if DEFAULT_CONFIG.exists() else None)

    @cached_property
    def config(self) -> Config:
        from monitor.config.load import load_config

        return load_config(self.config_file, self._environment) if self.config_file else Config()

    @property
    def database(self) -> str:
        return self._database or self.config.database.url

    @cached_property
    def store(self) -> "Store":
        from monitor.store import Store

        store = Store(self.database, self.config)
        if store.format_found is None and self.notes_new_store:  # its name may have been mistyped
            where = store.location if "://" in store.location else Path(store.location).absolute()
            if self._log_format:
                logging.getLogger("driftline").info("made a new store at %s", where)
            else:
                warn(f"note: made a new store at {where}")
        if self.reads_runs:
            _assemble_waiting_spans(store, self.config)
        return store

    def log_everything(self) -> None:
        """For a process that stays."""
        start_logging(self._log_format or "text")

    def now(self) -> datetime:
        return datetime.now(UTC)

    def time(self, option: str, text: str | None) -> datetime | None:
        """The value of a time option. Without a zone it is in the configured one."""
        try:
            return None if text is None else parse_time(text, self.config.zone)
        except InputError as error:
            raise InputError(f"{option}: {error}") from None

    def as_of(self, text: str | None) -> datetime:
        time = self.time("--as-of", text) or self.now()
        if time > self.now() + timedelta(days=1):
            warn(f"warning: --as-of {text} is in the future")
        return time

    def close(self) -> None:
        if "store" in vars(self):
            self.store.close()


def _assemble_waiting_spans(store: "Store", config: Config) -> None:
    from monitor.store.db import deadlines
    from monitor.store.runs import waiting_spans

    with store.read() as tx:
        if not waiting_spans.trace_ids(tx):
            return
    from monitor.intake import batches  # slow to import, and seldom needed

    try:
        with deadlines.changed(lock=2):  # reading does not queue behind a busy writer
            batches.assemble_waiting(store, config)
    except StoreError as error:  # someone who may only read can still do that
        warn(f"warning: the runs of large traces may lack their newest spans: {error}")


def session_of(context: typer.Context) -> Session:
    session: Session = context.obj
    return session
