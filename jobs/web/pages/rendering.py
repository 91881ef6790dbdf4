"""The blueprint, and what every page is rendered with."""

from datetime import tzinfo
from functools import cache, partial
from importlib.resources import files

from flask import Blueprint, Response, g, request
from jinja2 import Environment
from markupsafe import Markup
from werkzeug.exceptions import HTTPException

from monitor.reports import page_text
from monitor.reports.environment import environment
from monitor.text import wording

from ..backend import backend
from ..login import page_of_the_button
from . import addresses

blueprint = Blueprint("pages", __name__)


def render(template: str, **values: object) -> str:
    config = backend().config
    return (
        _environment(config.zone)
        .get_template(f"web/{template}.html")
        .render(config=config, now=backend().clock(), **values)
    )


@blueprint.get(f"/{addresses.STYLESHEET}")
def stylesheet() -> Response:
    folder = files("monitor.templates")
    sheets = (folder.joinpath(name).read_text("utf-8") for name in ("style.css", "web/pages.css"))
    response = Response("\n".join(sheets), mimetype="text/css")
    response.add_etag()
    response.make_conditional(request)
    return response


@blueprint.app_errorhandler(HTTPException)
def error_page(error: HTTPException) -> Response:
    """Say why a page cannot be shown, without reading from the store."""
    back = request.script_root + page_of_the_button() if request.method == "POST" else None
    return Response(render("error", error=error, back=back), error.code, error.get_headers())


@cache
def _environment(zone: tzinfo) -> Environment:
    jinja = environment(zone).overlay()
    jinja.filters = jinja.filters | {
        "date": partial(wording.date, zone=zone),
        "dated": partial(page_text.dated, zone=zone),
        "href": _href,
        "abridged": page_text.abridged,
    }
    jinja.globals = {**jinja.globals, "g": g, "request": request, "to": addresses}
    jinja.globals["page_text"] = page_text
    return jinja


def _href(address: str | None) -> Markup:
    """Without an address, an `a` element is plain text."""
    return Markup('href="{}"').format(address) if address else Markup()
