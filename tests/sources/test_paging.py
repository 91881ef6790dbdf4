"""Which windows a pull asks for, as time goes by."""

from datetime import timedelta

from monitor.sources.paging import Page, by_time
from monitor.store.runs.source_marks import Bookmark
from tests.builders import day

HOUR = timedelta(hours=1)
NOON = day(0).replace(hour=12)


def sweep(mark, now, answer=lambda query: Page()):
    """Give the queries of one sweep, and the bookmark after it."""
    asked = []
    while not asked or mark.is_sweeping:
        _, mark = by_time(lambda query: asked.append(query) or answer(query), mark, now)
    return asked, mark


def first(days):
    since = NOON - timedelta(days=days)
    return Bookmark(since, since, NOON)


def test_empty_years_take_few_requests_and_busy_weeks_come_oldest_first():
    def answer(query):
        is_busy = query.end > NOON - timedelta(days=30) and not query.token
        return Page(token="more" if is_busy else None)

    asked, _ = sweep(first(3650), NOON, answer)
    paged = [query for query in asked if query.token]
    assert len(asked) < 60 and max(query.end - query.start for query in asked).days == 400
    assert all((query.end - query.start).days <= 7 for query in paged)
    assert [query.start for query in paged[1:]] == [query.end for query in paged[:-1]]
    assert paged[0].start <= NOON - timedelta(days=30) and paged[-1].end == NOON


def test_a_sweep_overlaps_the_last_by_an_hour_and_once_a_day_by_two_days():
    _, mark = sweep(first(9), NOON)
    starts = []
    for hours in (1, 13, 14):
        (query,), mark = sweep(mark, NOON + hours * HOUR)
        starts.append((query.start - NOON) / HOUR)
    assert starts == [-1, 1 - 48, 12]


def test_a_busy_project_rests_and_is_not_fetched_again_for_a_span_that_hangs():
    busy = Page([{}] * 20_000, unfinished=[NOON - 9 * HOUR])
    _, mark = sweep(first(1), NOON, lambda _: busy)
    (query,), mark = sweep(mark, NOON + HOUR, lambda _: busy)
    assert (query.start, mark.not_before) == (NOON - HOUR, NOON + HOUR + timedelta(minutes=20))
