"""Trades the token for a cookie."""

import logging
import re
from urllib.parse import quote

from flask import Blueprint, g, redirect, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug import Response

from monitor.reports.environment import environment

from . import credentials, hosts
from .backend import backend
from .credentials import SESSION_COOKIE, SESSION_LENGTH

log = logging.getLogger("driftline")
blueprint = Blueprint("login", __name__)

# A browser reads `//host` and `/\host` as another site, and first drops tabs and line breaks.
_OWN_PATH = re.compile(r"/(?!/)[!-\[\]-~]*")
_CHALLENGE = {"WWW-Authenticate": "Bearer"}


def to_the_form() -> ResponseReturnValue:
    """Ask for the token. A button that was pressed, with its note, is carried through the form."""
    if g.get("note") is not None:
        return _form(quote(request.path), refused=False), 401, _CHALLENGE
    wanted = _page_asked_for() if request.method == "GET" else page_of_the_button()
    return redirect(url_for("login.form", next=None if wanted == "/" else wanted), 303)


def _page_asked_for() -> str:
    query = quote(request.query_string, safe="%&=+")
    return quote(request.path) + (f"?{query}" if query else "")


def page_of_the_button() -> str:
    prefix = re.escape(quote(request.script_root))
    came_from = re.fullmatch(f"https?://([^/]+){prefix}(/.*)", request.referrer or "")
    return came_from[2] if came_from and hosts.is_ours(came_from[1], backend().config) else "/"


@blueprint.get("/login")
def form() -> ResponseReturnValue:
    return _onward() if g.admitted else _form(request.args.get("next"), refused=False)


@blueprint.post("/login")
def sign_in() -> ResponseReturnValue:
    if g.admitted:
        return _onward()
    if not credentials.is_token(request.form.get("token", "").encode()):
        log.warning(
            "wrong token at the login form", extra={"fields": {"from": request.remote_addr}}
        )
        return _form(request.args.get("next"), refused=True), 401, _CHALLENGE
    response = _onward()
    session = credentials.new_session(backend().clock())
    response.set_cookie(SESSION_COOKIE, session, SESSION_LENGTH, **credentials.cookie_options())
    return response


@blueprint.post("/logout")
def sign_out() -> ResponseReturnValue:
    response = redirect(url_for("login.form"), 303)
    response.delete_cookie(SESSION_COOKIE, **credentials.cookie_options())
    return response


def _onward() -> Response:
    wanted = request.args.get("next", "")
    path = wanted if _OWN_PATH.fullmatch(wanted) else "/"
    is_button = g.get("note") is not None  # 307 makes the browser post the same form there
    return redirect(quote(request.script_root) + path, 307 if is_button else 303)


def _form(onward: str | None, *, refused: bool) -> str:
    template = environment(backend().config.zone).get_template("login.html")
    return template.render(
        action=url_for("login.form", next=onward),
        carried={k: v for k, v in request.form.items() if k not in ("csrf", "token")},
        button=(onward or "").rpartition("/")[2],
        style=f"{quote(request.script_root)}/style.css",
        csrf=g.csrf,
        refused=refused,
    )
