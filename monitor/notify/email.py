"""Messages as mail. No text from a log can add a header."""

import re
from collections.abc import Iterator, Sequence
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime
from typing import Annotated, Literal
from urllib.parse import quote

import ada_url
from msgspec import Meta, field

from monitor.errors import ConfigError
from monitor.model.messages import Message
from monitor.notify import smtp
from monitor.notify.channel import ALL_KINDS, HOST, Channel, Kinds, Probed, Refusal
from monitor.text.encoding import escape_surrogates
from monitor.text.wording import ellipsized, one_line

# Refolding would turn a long message id into encoded words, and break the thread.
_POLICY = SMTP.clone(cte_type="7bit", refold_source="none")
_MOST_SUBJECT = 250
_MOST_REFERENCES = 20
_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_ATOM = r"[\w!#$%&'*+/=?^`{|}~-]+"
_ADDRESS = rf"{_ATOM}(?:\.{_ATOM})*@[\w-]+(?:\.[\w-]+)*"
_MAILBOX = re.compile(rf'(?:"([^"]*)" *|([^"<>,;]*))<({_ADDRESS})>|({_ADDRESS})')


class Email(Channel, frozen=True):
    host: str = ""
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None  # by default, the usual one
    security: Literal["starttls", "tls", "none"] | None = None  # by default, "tls" only on port 465
    username: str = ""  # by default the `from` address, if there is a password
    password: str = ""
    ca_file: str = ""
    timeout_seconds: Annotated[float, Meta(ge=0.1, le=600)] = 30
    sender: str = field(default="", name="from")
    to: tuple[str, ...] = ()
    kinds: Kinds = ALL_KINDS

    @property
    def is_on(self) -> bool:
        return bool(self.host)

    @property
    def team(self) -> Sequence[str]:
        return self.to

    @property
    def security_in_use(self) -> str:
        return self.security or ("tls" if self.port == _PORTS["tls"] else "starttls")

    @property
    def port_in_use(self) -> int:
        return self.port or _PORTS[self.security_in_use]

    @property
    def username_in_use(self) -> str:
        return self.username or _split_mailbox(self.sender)[1]

    def problems(self) -> Iterator[str]:
        if self.sender and not _split_mailbox(self.sender)[1]:
            yield 'email.from is not one mail address; write it like "team@example.com"'
        yield from self.recipient_problems("email.to", self.to)
        if self.host and not HOST.fullmatch(self.host):
            example = '"smtp.example.com"'
            yield f"email.host must be a bare name like {example}; the port goes in email.port"
        if self.host and not self.sender:
            yield "email.from is missing; set it to the address that mail should come from"

    def recipient_problems(self, key: str, addresses: Sequence[str]) -> Iterator[str]:
        for i, address in enumerate(addresses):
            if not _split_mailbox(address)[1]:
                yield f'{key}[{i}] is not one mail address; write it like "team@example.com"'
        if addresses and not self.host:
            yield f"{key} names recipients, but email.host is not set; name your mail server there"

    def probe(self) -> Probed:
        with smtp.session(self):
            done = f"{'logged in' if self.password else 'connected'} to {self.host}"
        done += f":{self.port_in_use} (security: {self.security_in_use})"
        if self.password and self.security_in_use == "none":
            cure = 'set email.security = "starttls"'
            return "warning", f"{done}, with the password unencrypted; {cure}"
        return "ok", done

    def send(self, message: Message, recipients: Sequence[str]) -> dict[str, Refusal]:
        if problem := address_problem(self.sender):
            return dict.fromkeys(recipients, Refusal(problem, channel_down=True))
        refusals = {
            each: Refusal(why, permanent=True)
            for each in recipients
            if (why := address_problem(each))
        }
        addresses = {each: _mailbox(each).addr_spec for each in recipients if each not in refusals}
        if addresses:
            mail = compose(message, self.sender, list(addresses)).as_bytes()
            sender = _mailbox(self.sender).addr_spec
            refused = smtp.transmit(self, sender, list(dict.fromkeys(addresses.values())), mail)
            refusals |= {each: refused[to] for each, to in addresses.items() if to in refused}
        return refusals


def compose(message: Message, sender: str, recipients: Sequence[str]) -> EmailMessage:
    """Build the mail as it is sent, in plain text and HTML."""
    content = message.content
    mail = EmailMessage(_POLICY)
    mail["From"] = _mailbox(sender)
    mail["To"] = [_mailbox(recipient) for recipient in recipients]
    subject = _subject(content.subject)
    # Folding may move a whole subject to a line of its own, and readers then show a leading space.
    (mail.set_raw if subject.isascii() else mail.add_header)("Subject", subject)
    mail["Date"] = format_datetime(message.created_at)
    mail.set_raw("Message-ID", _message_id(message.id))
    if thread := [_message_id(earlier) for earlier in message.follows]:
        del thread[1 : 1 - _MOST_REFERENCES]
        mail.set_raw("In-Reply-To", thread[-1])
        mail.set_raw("References", "\n ".join(thread))
    mail["Auto-Submitted"] = "auto-generated"
    mail["X-Auto-Response-Suppress"] = "All"  # the same, for Exchange
    # Quoted-printable keeps every line short, and is hardly longer than the text.
    mail.set_content(escape_surrogates(content.text), cte="quoted-printable")
    mail.add_alternative(escape_surrogates(content.html), subtype="html", cte="quoted-printable")
    return mail


def address_problem(text: str) -> str | None:
    try:
        _mailbox(text)
    except ConfigError as error:
        return str(error)
    return None


def _split_mailbox(text: str) -> tuple[str, str]:
    """Split `Name <address>`, or a bare address, in two. Both are empty if it is neither."""
    text = text.strip()
    found = len(text) <= 254 and text.isprintable() and _MAILBOX.fullmatch(text)
    if not found or "=?" in text:  # a mail parser would decode what follows
        return "", ""
    return (found[1] or found[2] or "").strip(), found[3] or found[4]


def _mailbox(text: str) -> Address:
    name, address = _split_mailbox(text)
    user, _, domain = address.partition("@")
    if not domain.isascii():
        domain = ada_url.idna.encode(domain).decode()
    if not (user.isascii() and domain):
        raise ConfigError(
            f"{one_line(text)} is not an address that every mail server takes; "
            "use one like team@example.com, with only ASCII before the @"
        )
    return Address(name, user, domain)


def _subject(text: str) -> str:
    # The mail library decodes "=?…?=" in what it is given, even to a line break.
    text = one_line(text).replace("=?", "= ?").strip()
    return ellipsized(text, _MOST_SUBJECT)


def _message_id(id: str) -> str:
    """Format an id, but not in the sender's domain, which may be corrected between two tries."""
    return f"<{quote(id, safe='')}@driftline.invalid>"
