"""Puts the web application together."""

import time
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask, Response, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from monitor.store import deadlines

from . import api, errors, login, metrics, pages, receiver, safety
from .backend import Backend

# Someone is waiting for the answer: an OTLP exporter, by default, for 10 s.
DEADLINES = {"lock": 6.0, "reach": 3.0, "answer": 30.0}
# Just after the store has failed a request, those that queued behind it do not wait as long again.
_HURRIED_FOR, _HURRIED_LOCK = 1.0, 0.1


def create_app(backend: Backend) -> Flask:
    app = _App(backend)
    for module in (safety, login, api, metrics, receiver, pages):
        app.register_blueprint(module.blueprint)
    return app


class _App(Flask):
    def __init__(self, backend: Backend) -> None:
        super().__init__(__name__, static_folder=None)
        self.extensions["driftline"] = backend
        # As WSGI spells a path: its bytes, read as Latin-1.
        path = unquote_to_bytes(urlsplit(backend.config.base_url).path)
        self._prefix = path.decode("latin-1").rstrip("/")
        self._hurried_until = 0.0

    def wsgi_app(self, environ: WSGIEnvironment, start_response: StartResponse) -> Any:
        """Live under the path of `base_url`, whether or not the proxy has stripped it."""
        if self._prefix:
            environ["SCRIPT_NAME"] = self._prefix
            if f"{environ['PATH_INFO']}/".startswith(f"{self._prefix}/"):
                environ["PATH_INFO"] = environ["PATH_INFO"].removeprefix(self._prefix)
        # A static host adds a slash at the end, and people copy it.
        environ["PATH_INFO"] = environ["PATH_INFO"].rstrip("/") or "/"
        hurry = {"lock": _HURRIED_LOCK} if time.monotonic() < self._hurried_until else {}
        with deadlines.changed(**DEADLINES | hurry):
            return super().wsgi_app(environ, start_response)

    def process_response(self, response: Response) -> Response:
        if response.status_code == 503:
            self._hurried_until = time.monotonic() + _HURRIED_FOR
        elif request.method == "POST" and response.status_code == 200:
            self._hurried_until = 0.0
        return super().process_response(response)

    def handle_user_exception(self, e: Exception) -> HTTPException | ResponseReturnValue:
        """Flask picks a handler by the kind of error; here it depends on who is asking."""
        return errors.answer(e, as_page=self.handle_http_exception)
