"""Answers a request that failed: a page for a person, JSON for a program."""

import logging
from collections.abc import Callable
from contextlib import suppress

import msgspec
from flask import Response, g, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import BadRequest, HTTPException, InternalServerError, ServiceUnavailable

from monitor.errors import InputError, StoreError

from . import otlp_replies
from .routes import asked_by_a_program

log = logging.getLogger("driftline")

Answer = HTTPException | ResponseReturnValue


def answer(error: Exception, as_page: Callable[[HTTPException], Answer]) -> Answer:
    failure = _as_http(error)
    if failure.code is None or failure.code < 400:
        return failure
    if request.path.startswith("/v1/"):
        return otlp_replies.failure(failure)
    if asked_by_a_program():
        body, kind = msgspec.json.encode({"error": failure.description}), "application/json"
    else:
        # An error page may show things from the store, so a stranger gets none.
        if g.get("admitted"):
            with suppress(StoreError):
                return as_page(failure)
        body, kind = f"{failure.description}\n".encode(), "text/plain"
    return Response(body, failure.code, failure.get_headers(), mimetype=kind)


def _as_http(error: Exception) -> HTTPException:
    """What went wrong inside is for the log alone."""
    match error:
        case HTTPException():
            return error
        case InputError():
            return BadRequest(str(error))
        case StoreError():
            log.error("%s", error)
            return ServiceUnavailable(
                "The store is busy or does not answer; the server's log says why.", retry_after=5
            )
    log.error("%s %s failed", request.method, request.path, exc_info=error)
    return InternalServerError("This is a fault in driftline; the server's log has the details.")
