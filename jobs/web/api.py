"""The history as JSON, in the command line's shapes, and as CSV."""

from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from itertools import islice
from typing import get_args
from urllib.parse import quote, urlencode

import msgspec
from flask import Blueprint, Response, request
from werkzeug.exceptions import NotFound

from monitor.errors import InputError
from monitor.model.results import Status
from monitor.reports import spreadsheet
from monitor.reports.page_text import OPEN_OR_CLOSED
from monitor.store import Transaction
from monitor.store.alerts import incidents
from monitor.store.audits import findings
from monitor.store.canary import reports
from monitor.store.runs import agents

from ..status import overview
from .backend import backend
from .filters import filters

blueprint = Blueprint("api", __name__, url_prefix="/api")

_FILTERS = ("agent", "status", "since", "until")
_PAGING = ("limit", "offset")
_USUAL_PAGE, _LARGEST_PAGE, _LARGEST_OFFSET = 100, 1000, 10**9


@blueprint.get("/reports")
def list_reports() -> Response:
    with backend().store.read() as tx:
        where = reports.Filter(*_asked(tx, get_args(Status), *_PAGING))
        return _page("reports", lambda n, skip: reports.find(tx, where, limit=n, offset=skip))


@blueprint.get("/reports/<report_id>")
def show_report(report_id: str) -> Response:
    with backend().store.read() as tx:
        report = reports.get(tx, report_id)
    if report is None:
        raise NotFound("no report has this id; /api/reports lists them")
    return _json(report)


@blueprint.get("/findings")
def list_findings() -> Response:
    with backend().store.read() as tx:
        where = findings.Filter(*_asked(tx, OPEN_OR_CLOSED, *_PAGING))
        return _page("findings", lambda n, skip: findings.find(tx, where, limit=n, offset=skip))


@blueprint.get("/incidents")
def list_incidents() -> Response:
    with backend().store.read() as tx:
        where = incidents.Filter(*_asked(tx, OPEN_OR_CLOSED, *_PAGING))
        return _page("incidents", lambda n, skip: incidents.find(tx, where, limit=n, offset=skip))


@blueprint.get("/versions")
def list_versions() -> Response:
    _allow_only("agent", *_PAGING)
    now = backend().clock()
    with backend().store.read() as tx:
        names = [agent] if (agent := request.args.get("agent")) else agents.names(tx)
        found = (each for name in names for each in overview.versions_of(tx, name, now))
        return _page("versions", lambda n, skip: list(islice(found, skip, skip + n)))


@blueprint.get("/status")
def status() -> Response:
    store, config = backend().store, backend().config
    with store.read() as tx:
        return _json(overview.status(tx, config, store.location, backend().clock()))


@blueprint.get("/reports.csv")
def reports_csv() -> Response:
    with backend().store.read() as tx:
        where = reports.Filter(*_asked(tx, get_args(Status)))
        return _download("reports.csv", spreadsheet.of_reports(reports.each(tx, where)))


@blueprint.get("/findings.csv")
def findings_csv() -> Response:
    with backend().store.read() as tx:
        where = findings.Filter(*_asked(tx, OPEN_OR_CLOSED))
        return _download("findings.csv", spreadsheet.of_findings(findings.find(tx, where)))


def _asked(
    tx: Transaction, statuses: Collection[str], *others: str
) -> tuple[str | None, str | None, datetime | None, datetime | None]:
    _allow_only(*_FILTERS, *others)
    chosen = filters(statuses)
    if chosen.agent:
        agents.require(tx, chosen.agent)
    return chosen.agent, chosen.status, chosen.after, chosen.until


def _allow_only(*known: str) -> None:
    """A misspelt filter must not pass for one that everything matches."""
    for name in request.args:
        if name not in known:
            raise InputError(f"unknown parameter {name[:60]!r}; there are {', '.join(known)}")


def _number(name: str, default: int, low: int, high: int) -> int:
    number = request.args.get(name, type=int) if request.args.get(name) else default
    if number is None or not low <= number <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high}")
    return number


def _page(key: str, fetch: Callable[[int, int], Sequence[object]]) -> Response:
    """The next page is named in a header, so that the body stays the command line's."""
    limit = _number("limit", _USUAL_PAGE, 1, _LARGEST_PAGE)
    offset = _number("offset", 0, 0, _LARGEST_OFFSET)
    found = fetch(limit + 1, offset)
    response = _json({key: found[:limit]})
    if len(found) > limit:
        query = urlencode({**request.args.to_dict(), "offset": offset + limit})
        response.headers["Link"] = (
            f'<{quote(request.root_path + request.path)}?{query}>; rel="next"'
        )
    return response


def _json(document: object) -> Response:
    return Response(msgspec.json.encode(document), mimetype="application/json")


def _download(name: str, table: bytes) -> Response:
    disposition = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(table, headers=disposition, mimetype="text/csv")
