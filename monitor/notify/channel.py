"""What every channel is, and what those that call a URL share."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal
from urllib.parse import urlsplit

from msgspec import Struct

from monitor.model.messages import Message
from monitor.model.records import Value

HOST = re.compile(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]+")
URL_SECONDS = 30.0

Probed = tuple[Literal["ok", "warning"], str]


class Refusal(Value, frozen=True):
    """Why a message did not arrive."""

    error: str  # one line with cause and cure, and no secret
    channel_down: bool = False  # so other messages need not try it now


class Channel(Struct, frozen=True):
    """A way to reach people. Its fields are its settings: one table of the config file.

    Every command reads the config, so a channel imports a slow library only when it sends.
    """

    @property
    def is_on(self) -> bool:
        raise NotImplementedError

    @property
    def team(self) -> Sequence[str]:
        """Who hears of every agent. Where the address is a secret URL, the recipient is empty."""
        return [""]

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
        answer = f"{self._key} answered {reply.status_line}; {_cure(reply.status)}"
        return {} if reply.ok else {"": Refusal(answer, channel_down=reply.status == 401)}


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_server = bool(HOST.fullmatch(parts.hostname or "")) and parts.port != 0
    except ValueError:
        return False
    return has_server and parts.scheme in ("http", "https") and url.isprintable() and " " not in url


def _cure(status: int) -> str:
    if 300 <= status < 400:
        return "redirects are not followed, so set it to the final address"
    if status in (401, 403, 404, 410):
        return "check that the URL and any secret are right, and have not been revoked"
    if status == 429 or status >= 500:
        return "if that lasts, check the receiving service"
    return "check that it is the right kind of URL, and see the receiver's log"
