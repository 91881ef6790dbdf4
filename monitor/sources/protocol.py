"""What every kind of source offers. A source holds logs, and a log is read in parts."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, Protocol

from monitor.config.reading import ReadOptions
from monitor.config.settings import ReadingConfig
from monitor.errors import InputError
from monitor.model.versions import Activation
from monitor.readers.formats import Item
from monitor.store.runs.source_marks import Place

Diagnosis = tuple[Literal["ok", "warning"], str]


class UnreachableError(InputError):
    """A log cannot be read just now. It is tried again, even if it does not change."""


@dataclass(frozen=True)
class Request:
    options: ReadOptions
    follows: bool = False  # it will be read again, so an unfinished record can wait
    cursor: Place | None = None
    progress: Callable[[float], None] = lambda _: None  # takes the share that has been read
    activations: Callable[[], Mapping[str, Activation]] = dict  # each agent's newest


@dataclass
class Part:
    """Iterate over `items` once. `notes` and `cursor` are complete after that."""

    format: str
    items: Iterable[Item]
    notes: Counter[str] = field(default_factory=Counter)
    cursor: Place | None = None  # where to go on; without one, from the start
    is_continued: bool = False  # it does not begin at the log's start


class Log(Protocol):
    """A file or a database: what the store keeps one cursor for."""

    name: str  # for messages
    address: str  # the same however it was named. Like `name`, it holds no secret
    settings: ReadingConfig
    time: datetime | None  # for records that have none
    is_repeatable: bool  # unlike a pipe
    is_side: bool  # kept beside logs, so it need not be in a known format

    def signature(self) -> tuple[int, ...]:
        """Return figures that change whenever the log does, or none if there is no telling."""

    def read(self, request: Request) -> Iterator[Part]:
        """Yield the records from the request's cursor on. Raises `InputError` or `OSError`."""


@dataclass
class Found:
    logs: list[Log] = field(default_factory=list)
    notes: Counter[str] = field(default_factory=Counter)


class Source(Protocol):
    """A `[[sources]]` entry, or a path given to `ingest`."""

    address: str

    def find(self) -> Found:
        """List its logs, without reading them."""

    def probe(self, options: ReadOptions) -> Diagnosis:
        """Try it for `doctor`, storing nothing. Raises `DriftlineError` with cause and cure."""
