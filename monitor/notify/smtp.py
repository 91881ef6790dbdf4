"""The talk with the mail server, and its failures in plain words."""

from __future__ import annotations

import base64
import smtplib
import socket
import ssl
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING

from monitor.errors import JobError
from monitor.network import deadline, describe_failure, was_caused_by
from monitor.notify.channel import Refusal
from monitor.text.wording import one_line

if TYPE_CHECKING:
    from monitor.notify.email import Email

_MOST_REPLY = 200
_QUIT_SECONDS = 2


def transmit(
    settings: Email, sender: str, recipients: Sequence[str], mail: bytes
) -> dict[str, Refusal]:
    """Send in one transaction, and return those who did not get the mail."""
    refused: dict[str, Refusal] = {}
    is_over = False
    try:
        with session(settings) as server:
            code, reply = server.mail(sender)
            if code != 250:
                cure = "set email.password" if code == 530 else "check email.from"
                raise JobError(_refused(settings, "the sender", code, reply, cure))
            for recipient in recipients:
                code, reply = server.rcpt(recipient)
                if code not in (250, 251):
                    cure = "check the address, and that this login may send to it"
                    refused[recipient] = _refusal(settings, recipient, code, reply, cure)
            if len(refused) < len(recipients):
                code, reply = server.data(mail)
                if code != 250:
                    raise smtplib.SMTPDataError(code, reply)
            is_over = True  # what the server has accepted stays so, however the session ends
    except JobError as error:
        others = Refusal(str(error), channel_down=True)
    except smtplib.SMTPResponseException as error:
        cure = "ask whoever runs the server"
        others = _refusal(settings, "the message", error.smtp_code, error.smtp_error, cure)
    except OSError as error:
        # A server that hangs up on one message may still take the next.
        cause = f"lost {_name(settings)} while sending: {describe_failure(error)}"
        timed_out = was_caused_by(error, TimeoutError)
        others = Refusal(f"{cause}; if that lasts, check the server", timed_out)
    return refused if is_over else dict.fromkeys(recipients, others) | refused


@contextmanager
def session(settings: Email) -> Iterator[smtplib.SMTP]:
    """Connect and log in. Raises `JobError` if no mail can go through this server."""
    seconds = 2 * settings.timeout_seconds
    try:
        with deadline(seconds) as watch:
            with _plain_errors(settings):
                server = _Client(settings, watch)
            with closing(server):
                with _plain_errors(settings):
                    _greet(server, settings)
                try:
                    yield server
                finally:
                    _quit(server)
    except TimeoutError:
        raise JobError(
            f"{_name(settings)} did not answer in time ({seconds:g} s in all); "
            "if that lasts, check the server, or raise email.timeout_seconds"
        ) from None


class _Client(smtplib.SMTP):
    def __init__(self, settings: Email, watch: Callable[[socket.socket], None]) -> None:
        self._tls = _trust(settings) if settings.security_in_use == "tls" else None
        self._watch = watch
        super().__init__(settings.host, settings.port_in_use, timeout=settings.timeout_seconds)

    def _get_socket(self, host: str, port: int, timeout: float) -> socket.socket:
        plain = socket.create_connection((host, port), timeout)
        self._watch(plain)
        return self._tls.wrap_socket(plain, server_hostname=host) if self._tls else plain


def _quit(server: smtplib.SMTP) -> None:
    with suppress(OSError):
        if server.sock:
            server.sock.settimeout(min(server.timeout, _QUIT_SECONDS))
            server.quit()


def _trust(settings: Email) -> ssl.SSLContext:
    """Load the authorities to trust. Left to itself, smtplib checks no certificate."""
    try:
        return ssl.create_default_context(cafile=settings.ca_file or None)
    except OSError as error:
        cause = "it holds no certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise JobError(
            f"cannot read email.ca_file {settings.ca_file}: {cause}; name a PEM file there"
        ) from None


def _greet(server: smtplib.SMTP, settings: Email) -> None:
    server.ehlo_or_helo_if_needed()
    if settings.security_in_use == "starttls":
        if not server.has_extn("starttls"):
            raise JobError(
                f"{_name(settings)} does not offer STARTTLS, so nothing was sent; check "
                'email.port, or set email.security = "none" for a relay that you trust'
            )
        server.starttls(context=_trust(settings))
        server.ehlo_or_helo_if_needed()
    if settings.password:
        _log_in(server, settings)


def _log_in(server: smtplib.SMTP, settings: Email) -> None:
    """Log in. smtplib's own way takes only ASCII, and tries a wrong password on every method."""
    methods = server.esmtp_features.get("auth", "").upper().split()
    plain, user, password = _credentials(settings)
    if "PLAIN" in methods:
        code, _ = server.docmd("AUTH", f"PLAIN {plain}")
    elif "LOGIN" in methods:
        code, _ = server.docmd("AUTH", "LOGIN")
        for answer in (user, password):
            if code == 334:
                code, _ = server.docmd(answer)
    else:
        raise JobError(
            f"{_name(settings)} offers no login by PLAIN or LOGIN; "
            "check email.security and email.port, or remove email.password"
        )
    if code != 235:  # its words are left out, as they may quote the password
        cure = _cure(code, "check email.username and email.password")
        raise JobError(f"{_name(settings)} refused the login ({code}); {cure}")


def _credentials(settings: Email) -> list[str]:
    """Encode the user and password as they are sent: together, then each by itself."""
    user = settings.username_in_use
    return [
        base64.b64encode(text.encode(errors="surrogateescape")).decode()
        for text in (f"\0{user}\0{settings.password}", user, settings.password)
    ]


@contextmanager
def _plain_errors(settings: Email) -> Iterator[None]:
    cure = "check email.host, email.port and email.security, and that the server is running"
    try:
        yield
    except smtplib.SMTPResponseException as error:
        code, reply = error.smtp_code, error.smtp_error
        raise JobError(_refused(settings, "the connection", code, reply, cure)) from None
    except (OSError, UnicodeError) as error:
        if isinstance(error, ssl.SSLCertVerificationError):
            cure = "check email.host, or name your own authority's certificate in email.ca_file"
        raise JobError(
            f"cannot reach {_name(settings)}: {describe_failure(error)}; {cure}"
        ) from None


def _refusal(settings: Email, what: str, code: int, reply: bytes | str, cure: str) -> Refusal:
    # 530 asks for a login. 552 for a recipient is an old way to say "too many at once".
    may_pass = code == 530 or (code == 552 and what != "the message")
    error = _refused(settings, what, code, reply, cure)
    return Refusal(error, channel_down=code == 421, permanent=code >= 500 and not may_pass)


def _refused(settings: Email, what: str, code: int, reply: bytes | str, cure: str) -> str:
    words = reply.decode(errors="replace") if isinstance(reply, bytes) else reply
    if settings.password:
        for secret in (*_credentials(settings), settings.password):
            words = words.replace(secret, "…")
    answer = one_line(" ".join([str(code), *words.split()]))[:_MOST_REPLY]
    return f"{_name(settings)} refused {what} ({answer}); {_cure(code, cure)}"


def _cure(code: int, cure: str) -> str:
    return f"that may pass; if it lasts, {cure}" if 400 <= code < 500 else cure


def _name(settings: Email) -> str:
    return f"the mail server {settings.host}:{settings.port_in_use}"
