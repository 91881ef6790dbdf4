"""What the tracing platforms share: a pull that can stop after any page, and go on from there."""

import dataclasses
import io
import logging
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import chain

import msgspec
from msgspec.structs import replace

from monitor import readers
from monitor.config.reading import ReadOptions
from monitor.config.settings import ReadingConfig, SourceConfig
from monitor.errors import InputError
from monitor.model.spans import Span
from monitor.readers.formats import Item
from monitor.readers.langsmith import ROOTS_ONLY
from monitor.sources.api import Api, RefusedError
from monitor.sources.paging import OVERLAP, Page, Query, Step, by_time
from monitor.sources.protocol import (
    TRIES,
    Diagnosis,
    Found,
    Part,
    PassingError,
    Request,
    UnreachableError,
)
from monitor.store.runs.source_marks import Bookmark, Cursor
from monitor.text.times import parse_time

log = logging.getLogger("driftline")

BACKOFF = (0.5, 1.0, 2.0)  # seconds before each new try, unless the platform says
_PATIENCE = 75.0  # seconds for all the tries of a page, where the request has no deadline
_SAME_TOKEN = 3  # times; a page that is empty for now may give its own cursor back
_LONG_WAIT = timedelta(minutes=15)


class Platform:
    """The base of a source that is one project on a tracing platform."""

    is_local = False
    format: str  # of the rows that `fetch` gives
    requests_a_tick = 250

    def __init__(self, config: SourceConfig, api: Api, project: str) -> None:
        """`project` tells it from others at the same URL."""
        self.config, self.api = config, api
        self.address = f"{api.name} {project}"

    def fetch(self, query: Query) -> Page:
        """Fetch a page of the spans that start in a window."""
        raise NotImplementedError

    def link(self, trace_id: str) -> str | None:
        """Give the address of a fetched trace's page."""
        raise NotImplementedError

    def steps(self) -> dict[str, Step]:
        """Name what is pulled, each with a cursor of its own."""
        return {"traces": partial(by_time, self.fetch)}

    def count_page(self, given: Counter[object], cursor: object) -> None:
        """Count a cursor among those `given`, and raise if the listing would never end."""
        given[cursor] += 1
        if given[cursor] > _SAME_TOKEN:
            raise UnreachableError(f"{self.api.name} gives the same page again and again")

    def find(self) -> Found:
        return Found([Pull(self, what, step) for what, step in self.steps().items()])

    def probe(self, options: ReadOptions) -> Diagnosis:
        now = datetime.now(UTC)
        page = self.fetch(Query(now - timedelta(days=7), now, None, 1))
        if page.rows or page.token:
            return "ok", f"{self.api.name} has traces of the last 7 days"
        return "warning", f"{self.api.name} has no trace of the last 7 days; check the project"


class Pull:
    """A platform's traces, or its scores, as a log."""

    time: datetime | None = None
    is_repeatable = is_side = False

    def __init__(self, platform: Platform, what: str, step: Step) -> None:
        self._platform, self._what, self._step = platform, what, step
        self.name, self.address = platform.api.name, f"{platform.address} {what}"
        self.settings: ReadingConfig = platform.config

    def signature(self) -> tuple[int, ...]:
        return ()

    def read(self, request: Request) -> Iterator[Part]:
        # Not the job's time: as of a later one, the bookmark would pass what is still to come.
        now = datetime.now(UTC)
        mark = self._bookmark(request.cursor, now, request.options)
        if request.deadline and mark.not_before and now < mark.not_before:
            if mark.problem:
                raise UnreachableError(mark.problem)
            yield Part(self._platform.format, (), cursor=mark, is_last=not mark.is_sweeping)
            return
        saved_token, given = mark.token, Counter[object]()
        while True:
            try:
                page, after = self._with_retries(mark, now, request.deadline)
            except UnreachableError as error:
                if saved_token and mark.token == saved_token and _rejects_token(error):
                    mark, saved_token = replace(mark, token=None), None  # its window begins again
                    continue
                mark = _after_failure(mark, error, is_watched=request.deadline is None)
                yield Part(self._platform.format, (), cursor=mark, is_last=False)
                if mark.problem:
                    raise
                log.warning("%s", error)
                return
            if after.is_sweeping and after.token:
                self._platform.count_page(given, (after.start, after.token))
            mark = replace(after, failures=0, problem=None)
            yield self._part(page, mark, request.options)
            request.progress((mark.start - mark.since) / max(now - mark.since, OVERLAP))
            if not mark.is_sweeping or self._is_out_of_turn(request):
                return

    def _bookmark(self, saved: Cursor | None, now: datetime, options: ReadOptions) -> Bookmark:
        """Start afresh if more history is wanted, or if a fast clock wrote the saved one."""
        since = min(now, self._platform.config.earliest(now, options.zone))
        if isinstance(saved, Bookmark):
            is_from_the_future = max(saved.began, saved.start, saved.end or now) > now + OVERLAP
            if saved.since <= since and not is_from_the_future:
                return saved
        return Bookmark(since, since, now)

    def _is_out_of_turn(self, request: Request) -> bool:
        has_asked_enough = self._platform.api.requests >= self._platform.requests_a_tick
        return request.is_overdue or (has_asked_enough and request.deadline is not None)

    def _with_retries(
        self, mark: Bookmark, now: datetime, deadline: float | None
    ) -> tuple[Page, Bookmark]:
        """Take a step, and try again after a passing error while there is time."""
        deadline = deadline or time.monotonic() + _PATIENCE
        mark = replace(mark, not_before=None)
        for backoff in BACKOFF:
            try:
                return self._step(mark, now)
            except PassingError as error:
                wait = error.retry_after or backoff
                if time.monotonic() + wait > deadline:
                    raise
                time.sleep(wait)
                mark = replace(mark, failures=mark.failures + (not error.retry_after))
        return self._step(mark, now)

    def _part(self, page: Page, mark: Bookmark, options: ReadOptions) -> Part:
        platform = self._platform
        lines = io.BytesIO(msgspec.json.Encoder().encode_lines(page.rows))
        reading = readers.read(
            lines, self.name, dataclasses.replace(options, format=platform.format)
        )
        if mark.is_first and not (mark.is_sweeping or mark.rows):
            reading.notes[f"{self.name} has no {self._what} since {mark.since:%Y-%m-%d}"] += 1

        def linked() -> Iterator[Item]:
            for item in reading:
                yield (
                    replace(item, url=platform.link(item.trace_id)) if type(item) is Span else item
                )
            del reading.notes[ROOTS_ONLY]  # a page may hold any part of a trace

        return Part(
            platform.format,
            chain(linked(), page.scores),
            reading.notes,
            mark,
            is_last=not mark.is_sweeping,
            supersedes=mark.is_first,
        )


def _rejects_token(error: UnreachableError) -> bool:
    return isinstance(error, RefusedError) and error.status in (400, 410, 422)


def _after_failure(mark: Bookmark, error: UnreachableError, *, is_watched: bool) -> Bookmark:
    """Count the failure, and make it the pull's problem unless it is too early to tell anyone."""
    passing = error if isinstance(error, PassingError) else None
    wait = timedelta(seconds=min(passing.retry_after, OVERLAP.total_seconds()) if passing else 0)
    failures = mark.failures + 1
    is_lasting = not passing or failures >= TRIES or wait > _LONG_WAIT
    return replace(
        mark,
        failures=failures,
        not_before=datetime.now(UTC) + wait if wait else None,
        problem=str(error) if is_lasting or is_watched or mark.problem else None,
    )


def scores(found: Iterable[tuple[object, object, object]]) -> list[Span]:
    """Make spans of (trace id, score id, value). Only numbers and yes or no count."""
    numbers = (
        (trace, key, _VERDICTS.get(v, v) if type(v) is str else v) for trace, key, v in found
    )
    return [
        Span(trace, f"score:{key}", score=float(value))
        for trace, key, value in numbers
        if isinstance(trace, str) and isinstance(value, int | float) and abs(value) < 1e15
    ]


def times(values: Iterable[object]) -> Iterator[datetime]:
    """Parse the times that can be. The reader deals with the others."""
    for value in values:
        try:
            yield parse_time(value)
        except InputError:
            continue


_VERDICTS = {"yes": 1, "no": 0}
