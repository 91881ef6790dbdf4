"""Decides which page to ask a platform for next. Pure: a bookmark and the time go in.

Platforms select spans by their start, but get them when they end, or later. So each *sweep* walks
up to the present from a little before the last one began, in windows, oldest first.
"""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from monitor.model.spans import Span
from monitor.sources.api import Row
from monitor.store.runs.source_marks import Bookmark

OVERLAP = timedelta(hours=1)
DAILY_OVERLAP = timedelta(days=2)  # also how long an unfinished span is waited for
# Pages come newest first, and a baseline must not freeze before a version's first runs are in.
_NARROW_DAYS, _WIDEST_DAYS = 7, 400
_FEW_ROWS = 10_000  # more than these are not fetched again for the sake of an unfinished one
_ROWS_A_MINUTE = 1000


class Query(NamedTuple):
    start: datetime  # inclusive
    end: datetime
    token: str | None
    limit: int


class Page(NamedTuple):
    rows: Sequence[Row] = ()  # for the platform's reader
    token: str | None = None  # of the next page; an empty page may have one
    unfinished: Sequence[datetime] = ()  # the starts of the rows that will still change
    scores: Sequence[Span] = ()


Step = Callable[[Bookmark, datetime], tuple[Page, Bookmark]]


def page_size(mark: Bookmark) -> int:
    """Ask for less after each failure, as a page may be too large to be served in time."""
    return max(10, 1000 >> min(mark.failures, 10))


def by_time(fetch: Callable[[Query], Page], mark: Bookmark, now: datetime) -> tuple[Page, Bookmark]:
    """Fetch the page at the bookmark, and return it with the bookmark after it."""
    if not mark.is_sweeping:
        mark = _begin_sweep(mark, now)
    end = mark.end or min(now, mark.start + timedelta(days=mark.days))
    page = fetch(Query(mark.start, end, mark.token, page_size(mark)))
    if page.token and not mark.token and end - mark.start > timedelta(days=_NARROW_DAYS):
        return Page(), replace(mark, days=_NARROW_DAYS)
    waited_for = [time for time in page.unfinished if time > now - DAILY_OVERLAP]
    mark = replace(
        mark,
        rows=mark.rows + len(page.rows) + len(page.scores),
        unfinished=min(filter(None, (mark.unfinished, *waited_for)), default=None),
    )
    if page.token:
        return page, replace(mark, end=end, token=page.token)
    days = _NARROW_DAYS if mark.token else min(2 * mark.days, _WIDEST_DAYS)
    mark = replace(mark, start=end, end=None, token=None, days=days)
    return page, mark if end < now else _end_sweep(mark, now)


def _begin_sweep(mark: Bookmark, now: datetime) -> Bookmark:
    overlap = OVERLAP if mark.began.date() == now.date() else DAILY_OVERLAP
    start = mark.began - overlap
    if mark.unfinished and mark.rows <= _FEW_ROWS:
        start = min(start, mark.unfinished)
    return Bookmark(mark.since, max(start, mark.since), now, is_first=False, failures=mark.failures)


def _end_sweep(mark: Bookmark, now: datetime) -> Bookmark:
    """End a sweep. A busy project then rests, or each tick would fetch its overlap again."""
    rest = timedelta(minutes=0 if mark.is_first else mark.rows // _ROWS_A_MINUTE)
    return replace(mark, is_sweeping=False, not_before=now + min(rest, OVERLAP) if rest else None)
