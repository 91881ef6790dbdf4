"""Pulls a Phoenix project's spans in the order that it got them, and their annotations."""

from base64 import b64decode
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from itertools import pairwise
from typing import Any
from urllib.parse import quote

from msgspec import Struct
from msgspec.structs import replace

from monitor.config.settings import SourceConfig
from monitor.readers.coerce import fields
from monitor.sources.api import Api, Row, from_environment
from monitor.sources.paging import Page, Query, Step, by_time, page_size
from monitor.sources.protocol import UnreachableError
from monitor.sources.pull import Platform, scores, times
from monitor.store.runs.source_marks import Bookmark

_IDS_IN_A_URL = 100


class _Listing(Struct):
    data: list[Row]
    next_cursor: str | None = None


class Phoenix(Platform):
    format = "spans"

    def __init__(self, config: SourceConfig) -> None:
        url = config.url or from_environment(
            "PHOENIX_ENDPOINT", "PHOENIX_COLLECTOR_ENDPOINT", "PHOENIX_BASE_URL"
        )
        url = (url.strip() or "http://localhost:6006").rstrip("/").removesuffix("/v1/traces")
        key = config.api_key.strip() or from_environment("PHOENIX_API_KEY")
        named = config.project or from_environment("PHOENIX_PROJECT", "PHOENIX_PROJECT_NAME")
        self._project = named or "default"
        headers = {"Authorization": key and f"Bearer {key}"}
        api = Api("Phoenix", url, "api_key (or PHOENIX_API_KEY)", [key], headers)
        super().__init__(config, api, self._project)

    def steps(self) -> dict[str, Step]:
        scored = {"scores": partial(by_time, self._scores)} if self.config.score else {}
        return {"traces": self._by_arrival, **scored}

    def fetch(self, query: Query) -> Page:
        window = {"start_time": query.start, "end_time": query.end}
        spans = self._list("spans", **window, limit=query.limit, cursor=query.token)
        return Page(spans.data, spans.next_cursor)

    def link(self, trace_id: str) -> str:
        return f"{self.api.url}/redirects/traces/{trace_id}"

    def _by_arrival(self, mark: Bookmark, now: datetime) -> tuple[Page, Bookmark]:
        """Go on from the last span seen, which finds a late one however late it is."""
        order = {"sort": "id", "order": "asc", "start_time": mark.since}
        spans = self._list("spans", **order, limit=page_size(mark), cursor=mark.token)
        rows = spans.data
        if any(a > b for a, b in pairwise(_numbers(rows))):
            raise UnreachableError(f"{self.api.name} cannot list spans oldest first; upgrade it")
        if mark.token and not mark.is_sweeping and (rows or not spans.next_cursor):
            # A cursor is inclusive. If its span is gone, the database may be a new one, whose
            # numbers begin again.
            if not rows or _span_id(rows[0]) != mark.last_seen:
                return Page(), Bookmark(mark.since, mark.since, now, is_first=False)
            rows = rows[1:]
        mark = replace(mark, is_first=mark.is_first and mark.is_sweeping)
        if rows:
            reached = max(times([mark.start, rows[-1].get("start_time")]))
            last = {"token": rows[-1].get("id"), "last_seen": _span_id(rows[-1])}
            mark = replace(mark, start=min(reached, now), rows=mark.rows + len(rows), **last)
        token = spans.next_cursor or mark.token
        return Page(rows), replace(mark, token=token, is_sweeping=bool(spans.next_cursor))

    def _scores(self, query: Query) -> Page:
        """Phoenix lists annotations only for given ids, so the spans are listed once more."""
        page = self.fetch(query._replace(limit=_IDS_IN_A_URL))
        contexts = [fields(row.get("context")) for row in page.rows]
        traces = {each.get("span_id"): each.get("trace_id") for each in contexts}
        found = (
            (
                row.get("trace_id") or traces.get(row.get("span_id")),
                row.get("id"),
                fields(row.get("result")).get("score"),
            )
            for kind, ids in (("span", traces.keys()), ("trace", set(traces.values())))
            for row in self._annotations(kind, list(ids))
        )
        return Page(token=page.token, scores=scores(found))

    def _annotations(self, kind: str, ids: list[Any]) -> Iterator[Row]:
        query = {f"{kind}_ids": ids, "include_annotation_names": self.config.score, "limit": 1000}
        token, given = None, Counter[object]()
        while ids:
            listing = self._list(f"{kind}_annotations", **query, cursor=token)
            yield from listing.data
            if not (token := listing.next_cursor):
                return
            self.count_page(given, token)

    def _list(self, what: str, **query: object) -> _Listing:
        path = f"/v1/projects/{quote(self._project, safe='')}/{what}"
        missing = f"check the URL, and that it has a project {self._project!r}"
        return self.api.call(path, _Listing, query=query, missing=missing)


def _span_id(row: Row) -> str:
    return str(fields(row.get("context")).get("span_id"))


def _numbers(rows: list[Row]) -> Iterator[int]:
    """Yield the spans' numbers in Phoenix's database: an id is "Span:7" in base64."""
    with suppress(ValueError):
        for row in rows:
            yield int(b64decode(str(row.get("id"))).removeprefix(b"Span:"))
