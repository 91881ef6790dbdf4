"""What every channel is, and what those that call a URL share."""

import re
from collections.abc import Iterator, Sequence
from http.client import responses
from typing import Any, Literal
from urllib.parse import urlsplit

from msgspec import Struct

from monitor.model.messages import Message
from monitor.model.records import Value

HOST = re.compile(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]+")
URL_SECONDS = 30.0
_MAY_PASS = (401, 407, 408, 409, 423, 425, 429)  # a login can be mended; the rest say "not now"

Kinds = tuple[Literal["alert", "resolved", "digest"], ...]
ALL_KINDS: Kinds = ("alert", "resolved", "digest")
Probed = tuple[Literal["ok", "warning"], str]


class Refusal(Value, frozen=True):
    """Why a message did not arrive."""

    error: str  # one line with cause and cure, and no secret
    channel_down: bool = False  # so other messages need not try it now
    permanent: bool = False  # the server will never take this message for this recipient
    retry_after: float | None = None  # the seconds for which the server wants no message


class Channel(Struct, frozen=True):
    """A way to reach people. Its fields are its settings: one table of the config file.

    Every command reads the config, so a channel imports a slow library only when it sends.
    """

    @property
    def is_on(self) -> bool:
        raise NotImplementedError

    @property
    def kinds(self) -> Kinds:
        """The messages that it takes. A channel that takes any makes this a setting."""
        return ()

    @property
    def team(self) -> Sequence[str]:
        """Who hears of every agent. Where the address is a secret URL, the recipient is empty."""
        return [""]

    @property
    def is_pager(self) -> bool:
        """Whether an alert stays open there until the first note that follows it."""
        return False

    def problems(self) -> Iterator[str]:
        """Yield the mistakes in the settings, without repeating a value."""
        raise NotImplementedError

    def probe(self) -> Probed:
        """Check as much as sending nothing allows, for `doctor`. A failure raises `JobError`."""
        raise NotImplementedError

    def send(self, message: Message, recipients: Sequence[str]) -> dict[str, Refusal]:
        """Try once, and return those who did not get the message. The outbox retries."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"{type(self).__name__}(…)"  # the settings hold secrets


class UrlChannel(Channel, frozen=True):
    """A channel that makes requests to one secret URL."""

    url: str = ""

    @property
    def is_on(self) -> bool:
        return bool(self.url)

    @property
    def _key(self) -> str:
        return f"{type(self).__name__.lower()}.url"

    def problems(self) -> Iterator[str]:
        if self.url and not is_web_address(self.url.strip()):
            yield f"{self._key} must be an address that starts with http:// or https://"

    def probe(self) -> Probed:
        parts = urlsplit(self.url.strip())
        if parts.scheme == "http" and parts.hostname not in ("localhost", "127.0.0.1", "::1"):
            return "warning", f"{self._key} is not encrypted; use https://"
        return "ok", f"{self._key} is well formed (not called)"

    def call(self, method: str, **options: Any) -> dict[str, Refusal]:
        """Request the URL, and return as `send` does. Anything but a 2xx is a refusal."""
        from monitor import http

        try:
            reply = http.request(
                method, self.url, name=self._key, seconds=URL_SECONDS, max_bytes=0, **options
            )
        except http.NoReply as error:
            return {"": Refusal(str(error), channel_down=True)}
        return {} if reply.ok else {"": refusal_for(self._key, reply.status, reply.retry_after)}


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_server = bool(HOST.fullmatch(parts.hostname or "")) and parts.port != 0
    except ValueError:
        return False
    return has_server and parts.scheme in ("http", "https") and url.isprintable() and " " not in url


def refusal_for(key: str, status: int, retry_after: float | None = None) -> Refusal:
    """Read the HTTP status with which the URL under `key` did not take a message."""
    answer = f"{status} {responses.get(status, '')}".strip()
    return Refusal(
        f"{key} answered {answer}; {_cure(status)}",
        channel_down=status in (401, 429) or bool(retry_after),
        permanent=400 <= status < 500 and status not in _MAY_PASS and not retry_after,
        retry_after=retry_after,
    )


def _cure(status: int) -> str:
    if 300 <= status < 400:
        return "redirects are not followed, so set it to the final address"
    if status in (401, 403, 404, 410):
        return "check that the URL and any secret are right, and have not been revoked"
    if status == 429 or status >= 500:
        return "if that lasts, check the receiving service"
    return "check that it is the right kind of URL, and see the receiver's log"
