"""The filters and the page number in an address, alike for the pages and the API."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Generic, TypeVar

from flask import abort, request

from monitor.errors import InputError
from monitor.text.times import TICK, parse_time

from .backend import backend

T = TypeVar("T")
PAGE_SIZE = 50


@dataclass(frozen=True)
class Filters:
    agent: str | None
    status: str | None
    after: datetime | None
    until: datetime | None

    @property
    def since(self) -> datetime | None:
        return self.after + TICK if self.after else None

    def __bool__(self) -> bool:
        return any(vars(self).values())


@dataclass(frozen=True)
class Page(Generic[T]):
    items: Sequence[T]
    number: int
    first: int  # the place of its first item in the whole list, from 1
    has_more: bool


def filters(statuses: Collection[str] = ()) -> Filters:
    agent, status = request.args.get("agent") or None, one_of("status", statuses)
    since, until = _time("since"), _time("until")
    if since and until and since > until:
        raise InputError("since is later than until; swap them")
    return Filters(agent, status, since - TICK if since else None, until)


def one_of(name: str, choices: Collection[str]) -> str | None:
    """Read a parameter that takes only these values."""
    value = request.args.get(name) or None
    if value is not None and value not in choices:
        cure = f"use one of {', '.join(choices)}" if choices else "this page has none"
        raise InputError(f"{name}: {value[:60]!r} is not known here; {cure}")
    return value


def paged(fetch: Callable[[int, int], Sequence[T]], size: int = PAGE_SIZE) -> Page[T]:
    """`fetch` takes a limit and an offset. Nothing is counted, as that would read every row."""
    text = request.args.get("page") or "1"
    if not re.fullmatch("[1-9][0-9]{0,5}", text):
        raise InputError(f"page: {text[:60]!r} is not a page number; count from 1")
    offset = (int(text) - 1) * size
    found = fetch(size + 1, offset)
    if offset and not found:
        abort(404, f"This list has no page {text}.")
    return Page(found[:size], int(text), offset + 1, len(found) > size)


def page_of(items: Sequence[T], size: int = PAGE_SIZE) -> Page[T]:
    return paged(lambda limit, offset: items[offset : offset + limit], size)


def _time(name: str) -> datetime | None:
    text = request.args.get(name, "").strip()
    if not text:
        return None
    zone = backend().config.zone
    try:
        time = parse_time(text, zone)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    if name == "until" and re.fullmatch(r"\d{4}-\d\d-\d\d", text):  # takes in that whole day
        return time.astimezone(zone) + timedelta(days=1) - TICK
    return time
