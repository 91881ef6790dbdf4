"""What every kind of source offers. A source holds logs, and a log is read in parts."""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, Protocol

from monitor.config.reading import ReadOptions
from monitor.config.settings import ReadingConfig
from monitor.errors import InputError
from monitor.model.versions import Activation
from monitor.privacy.secrets import MASK, masked
from monitor.readers.formats import Item
from monitor.store.runs.source_marks import Cursor
from monitor.text.wording import one_line

Diagnosis = tuple[Literal["ok", "warning"], str]

TRIES = 3  # failed readings in a row, before a tick calls a passing error a failure
_SECRET_PARTS = re.compile(r"(?<=://)([^/]*:[^@]*|[^/]*)@|\?[^/]*=.*")


class UnreachableError(InputError):
    """A log cannot be read just now. It is tried again, even if it does not change."""


class PassingError(UnreachableError):
    """A server is busy, down or out of reach, which may well pass."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after  # in seconds, if the server asks for a wait


@dataclass(frozen=True)
class Request:
    options: ReadOptions
    follows: bool = False  # it will be read again, so an unfinished record can wait
    cursor: Cursor | None = None
    # By `time.monotonic`. After it, a log that is fetched leaves the rest for the next time.
    deadline: float | None = None
    progress: Callable[[float], None] = lambda _: None  # takes the share that has been read
    activations: Callable[[], Mapping[str, Activation]] = dict  # each agent's newest

    @property
    def is_overdue(self) -> bool:
        return self.deadline is not None and time.monotonic() > self.deadline


@dataclass
class Part:
    """Iterate over `items` once. `notes` and `cursor` are complete after that."""

    format: str
    items: Iterable[Item]
    notes: Counter[str] = field(default_factory=Counter)
    cursor: Cursor | None = None  # where to go on; without one, from the start
    is_continued: bool = False  # it does not begin at its file's start
    is_last: bool = True  # with it, the log has been read to its present end
    supersedes: bool = False  # other settings may have stored its spans before


class Log(Protocol):
    """A file, a database or a project's traces: what the store keeps one cursor for."""

    name: str  # for messages
    address: str  # the same however it was named. Like `name`, it holds no secret
    settings: ReadingConfig
    time: datetime | None  # for records that have none
    is_repeatable: bool  # it can be read once more from its start, unlike a pipe or a platform
    is_side: bool  # it only may be a log, so it need not be in a known format

    def signature(self) -> tuple[int, ...]:
        """Return figures that change whenever the log does, or none if there is no telling."""

    def read(self, request: Request) -> Iterator[Part]:
        """Yield the records from the request's cursor on. Raises `InputError` or `OSError`."""


@dataclass
class Found:
    logs: list[Log] = field(default_factory=list)
    notes: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)


class Source(Protocol):
    """A `[[sources]]` entry, or a path given to `ingest`."""

    address: str  # without a secret
    is_local: bool  # on another host, the same address would be another source

    def find(self) -> Found:
        """List its logs, without reading them."""

    def probe(self, options: ReadOptions) -> Diagnosis:
        """Try it for `doctor`, storing nothing. Raises `DriftlineError` with cause and cure."""


def without_secrets(text: str, secrets: Iterable[str | None]) -> str:
    """Make a server's words fit to show: one short line, less these and all likely secrets."""
    for secret in filter(None, secrets):
        text = text.replace(secret, MASK)
    return one_line(masked(text[:2000]))[:300]


def public_url(url: str) -> str:
    """Take the user, the password and the query out of a URL."""
    return _SECRET_PARTS.sub("", url)
