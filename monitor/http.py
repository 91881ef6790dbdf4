"""Outgoing HTTP, with a total deadline. No error or log line repeats a URL, which may be secret."""

import logging
import os
import re
import ssl
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from typing import Any, NamedTuple

import httpx

from monitor import network
from monitor.errors import JobError

logging.getLogger("httpx").setLevel(logging.WARNING)  # it logs every URL


class NoReply(JobError):
    """A request got no complete reply."""


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]  # names in any case
    body: bytes

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def status_line(self) -> str:
        """Such as "404 Not Found", in the standard's words: the server's may repeat the URL."""
        return f"{self.status} {httpx.codes.get_reason_phrase(self.status)}".strip()

    @property
    def retry_after(self) -> float | None:
        """The seconds that the server asks to wait, if it does. It may give a number or a date."""
        text = self.headers.get("Retry-After", "").strip()
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
            return float(text)
        try:
            return max(0, mktime_tz(date) - time.time()) if (date := parsedate_tz(text)) else None
        except (ValueError, OverflowError):
            return None


def request(
    method: str, url: str, *, name: str, seconds: float, max_bytes: int = 2**28, **options: Any
) -> Reply:
    """Make one request and return its reply, whatever the status. Follows no redirect.

    Raises `NoReply`, which calls the URL `name`, if the server cannot be reached, takes more than
    `seconds` in all, or sends more than `max_bytes`. With `max_bytes=0` the body is not read.
    `options` are httpx's: `params`, `headers`, `json`, `content`, `auth`.
    """
    trust = _trust(os.environ.get("SSL_CERT_FILE"))
    try:
        with (
            network.deadline(seconds) as watch,
            httpx.Client(verify=trust, timeout=seconds, headers={"User-Agent": "driftline"}) as web,
        ):

            def trace(event: str, info: dict[str, Any]) -> None:
                if event.endswith("connect_tcp.complete"):
                    watch(info["return_value"].get_extra_info("socket"))

            with web.stream(method, url.strip(), extensions={"trace": trace}, **options) as reply:
                body = bytearray()
                for chunk in reply.iter_bytes() if max_bytes else ():
                    body += chunk
                    if len(body) > max_bytes:
                        raise NoReply(f"{name} answered with more than {max_bytes:,} bytes")
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError) as error:
        cure = "check the URL, and that this machine can reach it"
        if network.was_caused_by(error, ssl.SSLCertVerificationError):
            cure = "check the URL, or name your own authority's certificate in SSL_CERT_FILE"
        cause = network.describe_failure(error)
        raise NoReply(f"cannot reach the server of {name}: {cause}; {cure}") from None
    return Reply(reply.status_code, reply.headers, bytes(body))


@cache
def _trust(_cert_file: str | None) -> ssl.SSLContext:
    """Load the system's authorities, once for each SSL_CERT_FILE. httpx would use its own."""
    return ssl.create_default_context()
