"""What every request must pass, and what every response carries."""

import secrets

from flask import Blueprint, Response, g, request
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import (
    BadRequest,
    Forbidden,
    RequestEntityTooLarge,
    Unauthorized,
    UnsupportedMediaType,
)

from . import credentials, hosts, login, routes
from .backend import backend
from .credentials import CSRF_COOKIE

blueprint = Blueprint("safety", __name__)

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src 'self' data:; form-action 'self'; "
        "base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "SAMEORIGIN",  # for a view whose own policy forgets it
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_READING = ("GET", "HEAD", "OPTIONS")
# Any site can make a browser post these without asking the server first.
_FORM_TYPES = ("", "application/x-www-form-urlencoded", "multipart/form-data", "text/plain")


@blueprint.before_app_request
def _guard() -> ResponseReturnValue | None:
    if request.endpoint == "metrics.healthz":  # a probe comes by any name
        return None
    _check_host()
    token = backend().config.serve.token.strip()
    g.signed_in = (
        bool(token) and not routes.is_for_programs() and credentials.has_session(backend().clock())
    )
    g.csrf_seed = request.cookies.get(CSRF_COOKIE) or secrets.token_hex(16)
    g.csrf = credentials.csrf_field(g.csrf_seed)
    bearer = credentials.bearer()
    g.admitted = not token or g.signed_in or (bearer is not None and credentials.is_token(bearer))
    if not (g.admitted or routes.is_public()):
        if bearer is None and not routes.asked_by_a_program():
            if request.method == "POST" and request.url_rule:
                _read_form()
            return login.to_the_form()
        raise Unauthorized(
            "This needs the server's token, in the header `Authorization: Bearer TOKEN`.",
            www_authenticate=WWWAuthenticate("bearer"),
        )
    if any("\0" in text for text in (request.path, *request.args.values())):
        raise BadRequest("The address holds a NUL character, which no name does.")
    # Without a route nothing can be done, and "not found" says more than "forbidden".
    if request.method not in _READING and request.url_rule:
        (_check_upload if routes.is_for_programs() else _check_form)()
    return None


def _check_host() -> None:
    if not hosts.is_ours(request.host, backend().config):
        raise BadRequest(
            "This server does not answer to that host name; "
            "set base_url, or add the name to allowed_hosts under [serve]."
        )


def _check_upload() -> None:
    _check_origin(may_be_hidden=False)
    if request.mimetype in _FORM_TYPES:
        raise UnsupportedMediaType("Set Content-Type to the body's own, such as application/json.")
    _limit_body(routes.MAX_UPLOAD_BYTES)


def _read_form() -> None:
    _check_origin(may_be_hidden=True)
    _limit_body(routes.MAX_FORM_BYTES)
    g.note = request.form.get("note")  # so that it is not lost if the form is refused


def _check_form() -> None:
    _read_form()
    # A tab that was opened under another session may sign in, which only redirects, or out.
    if g.admitted and request.endpoint in ("login.sign_in", "login.sign_out"):
        return
    offered = request.form.get("token", "").encode()
    if g.signed_in and g.note is not None and credentials.is_token(offered):
        return  # the login form, sent on to the button that it interrupted
    if credentials.same(request.form.get("csrf", "").encode(), g.csrf.encode()):
        return
    if credentials.cookie_options()["secure"] and CSRF_COOKIE not in request.cookies:
        where = backend().config.base_url
        raise Forbidden(f"This form needs cookies, which travel only over https. Open {where}")
    raise Forbidden("This form is out of date, or cookies are off. Reload it and try again.")


def _check_origin(*, may_be_hidden: bool) -> None:
    """Over plain HTTP a browser sends only Origin, and a page without referrers hides that."""
    if site := request.headers.get("Sec-Fetch-Site"):
        is_own = site in ("same-origin", "none")
    else:
        public = "/".join(backend().config.base_url.lower().split("/")[:3])
        own = (None, public, f"http://{request.host}", f"https://{request.host}")
        is_own = request.origin in own or (may_be_hidden and request.origin == "null")
    if not is_own:
        raise Forbidden("This request came from another site.")


def _limit_body(most: int) -> None:
    request.max_content_length = most
    if (request.content_length or 0) > most:
        raise RequestEntityTooLarge(f"The body may have at most {most:,} bytes; send less at once.")


@blueprint.after_app_request
def _protect(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    seed = g.get("csrf_seed")
    if seed and response.mimetype == "text/html" and seed != request.cookies.get(CSRF_COOKIE):
        response.set_cookie(CSRF_COOKIE, seed, **credentials.cookie_options())
    return response
