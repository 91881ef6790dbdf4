"""The settings of the channels. A channel without its host or URL is off."""

import base64
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct, field

_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_ATOM = r"[\w!#$%&'*+/=?^`{|}~-]+"
_ADDRESS = rf"{_ATOM}(?:\.{_ATOM})*@[\w-]+(?:\.[\w-]+)*"
_MAILBOX = re.compile(rf'(?:"([^"]*)" *|([^"<>,;]*))<({_ADDRESS})>|({_ADDRESS})')
_HOST = re.compile(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]+")


class _WithSecrets(Struct, frozen=True):
    def __repr__(self) -> str:
        return f"{type(self).__name__}(…)"


class EmailConfig(_WithSecrets, frozen=True):
    host: str = ""
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None  # by default, the usual one
    security: Literal["starttls", "tls", "none"] | None = None  # by default, "tls" only on port 465
    username: str = ""  # by default the `from` address, if there is a password
    password: str = ""
    ca_file: str = ""
    timeout_seconds: Annotated[float, Meta(ge=0.1, le=600)] = 30
    sender: str = field(default="", name="from")
    to: tuple[str, ...] = ()

    @property
    def security_in_use(self) -> str:
        return self.security or ("tls" if self.port == _PORTS["tls"] else "starttls")

    @property
    def port_in_use(self) -> int:
        return self.port or _PORTS[self.security_in_use]


class SlackConfig(_WithSecrets, frozen=True):
    url: str = ""


class WebhookConfig(_WithSecrets, frozen=True):
    url: str = ""
    secret: str = ""

    @property
    def key(self) -> bytes:
        """`whsec_` marks a key in base64, as Standard Webhooks writes them."""
        if self.secret.startswith("whsec_"):
            encoded = self.secret.removeprefix("whsec_").rstrip("=")
            return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
        return self.secret.encode(errors="surrogateescape")


class HeartbeatConfig(_WithSecrets, frozen=True):
    url: str = ""


def split_mailbox(text: str) -> tuple[str, str] | None:
    """The name and address in `Name <address>` or a bare address; None if it is neither."""
    text = text.strip()
    found = len(text) <= 254 and text.isprintable() and _MAILBOX.fullmatch(text)
    if not found or "=?" in text:  # a mail parser would decode what follows
        return None
    return (found[1] or found[2] or "").strip(), found[3] or found[4]


def email_problems(email: EmailConfig, owners: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """`owners` has each agent's addresses. Like `url_problems`, it never repeats a value."""
    lists = {"email.to": email.to} | {f"agents.{name}.to": to for name, to in owners.items()}
    addresses = {f"{key}[{i}]": each for key, to in lists.items() for i, each in enumerate(to)}
    for key, address in (
        ({"email.from": email.sender} if email.sender else {}) | addresses
    ).items():
        if not split_mailbox(address):
            yield f'{key} is not one mail address; write it like "team@example.com"'
    if not email.host:
        for key in filter(lists.get, lists):
            yield f"{key} names recipients, but email.host is not set; name your mail server there"
        return
    if not _HOST.fullmatch(email.host):
        yield 'email.host must be a bare name like "smtp.example.com"; the port goes in email.port'
    if not email.sender:
        yield "email.from is missing; set it to the address that mail should come from"


def url_problems(
    slack: SlackConfig, webhook: WebhookConfig, heartbeat: HeartbeatConfig
) -> Iterator[str]:
    for name, url in {
        "slack": slack.url,
        "webhook": webhook.url,
        "heartbeat": heartbeat.url,
    }.items():
        if url and not _is_web_address(url.strip()):
            yield f"{name}.url must be an address that starts with http:// or https://"
    try:
        usable = bool(webhook.key)
    except ValueError:
        usable = False
    if webhook.secret and not usable:
        yield "webhook.secret starts with whsec_, but no base64 follows; copy it again, whole"


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_server = bool(_HOST.fullmatch(parts.hostname or "")) and parts.port != 0
    except ValueError:
        return False
    return has_server and parts.scheme in ("http", "https") and url.isprintable() and " " not in url
