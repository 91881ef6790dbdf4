"""Messages as mail. No text from a log can add a header."""

from collections.abc import Sequence
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime
from urllib.parse import quote

import ada_url

from monitor.config.channels import split_mailbox
from monitor.config.settings import Config
from monitor.errors import ConfigError
from monitor.model.messages import Message
from monitor.notify import smtp
from monitor.notify.refusal import Refusal
from monitor.text.encoding import escape_surrogates
from monitor.text.wording import ellipsized, one_line

# Refolding would turn a long message id into encoded words, and break the thread.
_POLICY = SMTP.clone(cte_type="7bit", refold_source="none")
_MOST_SUBJECT = 250
_MOST_REFERENCES = 20


def is_on(config: Config) -> bool:
    return bool(config.email.host)


def team(config: Config) -> Sequence[str]:
    return config.email.to


def send(config: Config, message: Message, recipients: Sequence[str]) -> dict[str, Refusal]:
    settings = config.email
    if problem := address_problem(settings.sender):
        return dict.fromkeys(recipients, Refusal(problem, channel_down=True))
    refusals = {each: Refusal(why) for each in recipients if (why := address_problem(each))}
    addresses = {each: _mailbox(each).addr_spec for each in recipients if each not in refusals}
    if addresses:
        mail = compose(message, settings.sender, list(addresses)).as_bytes()
        sender = _mailbox(settings.sender).addr_spec
        refused = smtp.transmit(settings, sender, list(dict.fromkeys(addresses.values())), mail)
        refusals |= {each: refused[to] for each, to in addresses.items() if to in refused}
    return refusals


def compose(message: Message, sender: str, recipients: Sequence[str]) -> EmailMessage:
    """The mail as it is sent, in plain text and HTML."""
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


def _mailbox(text: str) -> Address:
    name, address = split_mailbox(text) or ("", "")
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
    """Not in the sender's domain, which may be corrected between two tries."""
    return f"<{quote(id, safe='')}@driftline.invalid>"
