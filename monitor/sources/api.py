"""Calls a platform's JSON API, and turns each way that can fail into one line without a secret."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import msgspec

from monitor.sources.protocol import PassingError, UnreachableError, public_url, without_secrets
from monitor.text.encoding import parse_json

SECONDS = 30.0  # for one request, in all
_RATE_LIMIT_WAIT = 4.0  # seconds, if a 429 names none; three outlast LangSmith's window of 10

T = TypeVar("T")
Row = dict[str, Any]


class RefusedError(UnreachableError):
    """The platform will not answer the request as it is."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def from_environment(*names: str) -> str:
    """Return the first of these variables that is set."""
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), "")


class Api:
    """`keys` names the settings that authorise; `secrets` are their values."""

    def __init__(
        self,
        platform: str,
        url: str,
        keys: str,
        secrets: Sequence[str],
        headers: Mapping[str, str] | None = None,
        auth: tuple[str, str] | None = None,
    ) -> None:
        self._url, self._keys = url.strip().rstrip("/"), keys
        self._secrets = [secret for secret in secrets if secret]
        self._headers = {name: value for name, value in (headers or {}).items() if value}
        self._auth = auth
        self.url = public_url(self._url)
        self.name = f"{platform} at {self.url}"
        self.requests = 0

    def call(
        self,
        path: str,
        shape: type[T],
        *,
        query: Row | None = None,
        body: Row | None = None,
        missing: str = "",
    ) -> T:
        """GET a path, or POST a body to it. `missing` says what a 404 means, if not a wrong URL."""
        from monitor import http  # slow to import

        if not self._url.lower().startswith(("http://", "https://")):
            raise UnreachableError(f"{self.name}: the URL must start with http:// or https://")
        if not all(secret.isascii() and secret.isprintable() for secret in self._secrets):
            raise UnreachableError(f"{self.name}: a key has odd characters; check {self._keys}")
        self.requests += 1
        try:
            reply = http.request(
                "GET" if body is None else "POST",
                self._url + path,
                name=self.name,
                seconds=SECONDS,
                params=query and _stated(query),
                json=body and _stated(body),
                headers=self._headers,
                auth=self._auth,
            )
        except http.NoReply as error:
            raise PassingError(without_secrets(str(error), self._secrets)) from None
        answered = f"{self.name} answered {reply.status_line}"
        if reply.status in (408, 429) or reply.status >= 500:
            wait = reply.retry_after
            if wait is None:
                wait = _RATE_LIMIT_WAIT if reply.status == 429 else 0
            raise PassingError(f"{answered}; if that lasts, check its status and your plan", wait)
        text = reply.body.decode(errors="replace")
        if not reply.ok:
            raise RefusedError(
                f"{answered}; {self._cure(reply.status, missing, text)}", reply.status
            )
        try:
            return msgspec.convert(parse_json(text), shape)
        except (ValueError, RecursionError):
            raise UnreachableError(
                f"{self.name} did not answer as its API does; check the URL and its version"
            ) from None

    def _cure(self, status: int, missing: str, text: str) -> str:
        if status < 400:
            return "redirects are not followed, so set the URL to the final address"
        if status in (401, 403):
            return f"check {self._keys}, and that the URL is that of their region"
        if status in (404, 405):
            return missing or "check the URL, and the server's version"
        return f"it says: {without_secrets(text, self._secrets)}"


def _stated(values: Row) -> Row:
    """Leave out what is `None`, and write times in ISO 8601."""
    stated: Row = msgspec.to_builtins({k: v for k, v in values.items() if v is not None})
    return stated
