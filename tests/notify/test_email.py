import base64
import email
import email.policy
import socket

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from monitor import notify
from monitor.config.settings import Config
from monitor.notify.email import Email, compose
from tests.notify.samples import message
from tests.servers import DRIP, HANG, HANG_UP, HOST, SENDER, TEAM, MailServer

OWNER = "owner@example.com"


def send(server, recipients=(TEAM,), sent=None, **changes):
    config = Config(email=server.settings(**changes))
    return notify.send(config, "email", sent or message(), recipients)


@pytest.mark.parametrize("security", ["none", "starttls", "tls"])
def test_one_mail_reaches_everyone_as_text_and_html(serve, authority, security):
    server = serve(MailServer(authority, security, "secret"))
    assert send(server, [TEAM, f"Zoë <{OWNER}>", OWNER]) == {}
    (mail,) = server.mails
    content = message().content
    assert (mail.sender, mail.recipients, server.logins) == (SENDER, [TEAM, OWNER], [SENDER])
    assert (mail.subject, mail.text, mail.html) == (content.subject, content.text, content.html)
    assert mail.message["Date"].datetime == message().created_at
    assert mail.message["Auto-Submitted"] == "auto-generated"


@pytest.mark.parametrize("without", ["PLAIN", "LOGIN"])
def test_a_password_need_not_be_ascii(serve, authority, without):
    server = serve(MailServer(authority, "starttls", "pässwörd密", without_methods=[without]))
    assert send(server, username="jörg") == {}
    assert (server.logins, len(server.mails)) == (["jörg"], 1)


@pytest.mark.parametrize(
    ("given", "used"),
    [
        ({}, ("starttls", 587)),
        ({"port": 465}, ("tls", 465)),
        ({"security": "tls"}, ("tls", 465)),
        ({"security": "none"}, ("none", 25)),
    ],
)
def test_port_and_security_follow_each_other(given, used):
    settings = Email(**given)
    assert (settings.security_in_use, settings.port_in_use) == used


def test_a_server_that_was_down_gets_the_mail_later(mail_server):
    mail_server.stop()
    refusal = send(mail_server)[TEAM]
    assert refusal.channel_down and "connection refused; check email.host" in refusal.error
    mail_server.start()
    assert send(mail_server) == {} and len(mail_server.mails) == 1


@pytest.mark.parametrize("reply", ["450 Mailbox busy", "550 No such user"])
def test_a_refused_recipient_holds_up_no_other(mail_server, reply):
    mail_server.replies[OWNER] = reply
    refusals = send(mail_server, [OWNER, TEAM])
    assert list(refusals) == [OWNER] and not refusals[OWNER].channel_down
    assert reply in refusals[OWNER].error and refusals[OWNER].permanent == (reply[0] == "5")
    assert send(mail_server, [OWNER]) == refusals
    assert [mail.recipients for mail in mail_server.mails] == [[TEAM]]


@pytest.mark.parametrize(
    "bad", ["jörg@example.com", "a@example.com\r\nRCPT TO:<b@example.com>", ""]
)
def test_an_unencodable_address_holds_up_no_other(mail_server, bad):
    refusals = send(mail_server, [bad, "team@straße.example"])
    assert list(refusals) == [bad] and refusals[bad].error.isprintable()
    assert mail_server.mails[0].recipients == ["team@xn--strae-oqa.example"]


@pytest.mark.parametrize("reply", ["451 Try later", "554 Looks like spam", HANG_UP])
def test_a_refused_message_fails_for_everyone_but_leaves_the_channel_up(mail_server, reply):
    mail_server.replies["DATA"] = [reply]
    refusals = send(mail_server, [TEAM, OWNER])
    assert [refusal.channel_down for refusal in refusals.values()] == [False, False]
    assert ("hung up" if reply == HANG_UP else reply) in refusals[TEAM].error
    assert send(mail_server) == {} and len(mail_server.mails) == 1


@pytest.mark.parametrize("reply", ["421 Going down", HANG_UP])
def test_a_failed_quit_is_no_failure(mail_server, reply):
    mail_server.replies["QUIT"] = reply
    assert send(mail_server) == {} and len(mail_server.mails) == 1


@pytest.mark.parametrize("security", ["starttls", "tls"])
@pytest.mark.parametrize(("name", "changes"), [("other.example", {}), (HOST, {"ca_file": ""})])
def test_a_wrong_certificate_gets_no_password(serve, authority, security, name, changes):
    server = serve(MailServer(authority, security, "secret", name))
    refusal = send(server, **changes)[TEAM]
    assert refusal.channel_down and "certificate is not trusted" in refusal.error
    assert server.logins == server.mails == []


def test_starttls_never_falls_back_to_plain(serve, authority):
    server = serve(MailServer(authority, "none", "secret"))
    assert "does not offer STARTTLS" in send(server, security="starttls")[TEAM].error
    assert server.logins == server.mails == []


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"password": "hunter2"}, "refused the login (535); check email.username"),
        ({"password": ""}, "set email.password"),
        ({"security": "tls"}, "TLS could not be set up"),
        ({"security": "none"}, "offers no login"),
        ({"ca_file": "missing.pem"}, "cannot read email.ca_file missing.pem"),
        ({"host": ""}, "[email] is not set up"),
    ],
)
def test_a_wrong_setting_is_named(mail_server, changes, words):
    refusal = send(mail_server, **changes)[TEAM]
    assert refusal.channel_down and words in refusal.error and not refusal.permanent
    assert "hunter2" not in refusal.error and not mail_server.mails


def test_a_password_that_the_server_repeats_is_not_shown(mail_server):
    password = mail_server.password
    encoded = base64.b64encode(f"\0{SENDER}\0{password}".encode()).decode()
    mail_server.replies["DATA"] = f"554-You said {password}\r\n554 and \x1b{encoded}"
    assert r"(554 You said … and \x1b…)" in send(mail_server)[TEAM].error


def test_a_server_that_never_greets_times_out(mail_server):
    with socket.create_server((HOST, 0)) as silent:
        refusal = send(mail_server, port=silent.getsockname()[1], timeout_seconds=0.1)[TEAM]
    assert refusal.channel_down and "did not answer in time" in refusal.error


def test_a_mail_that_was_accepted_is_sent_though_the_goodbye_meets_the_deadline(mail_server):
    mail_server.replies["QUIT"] = DRIP
    assert send(mail_server, timeout_seconds=1) == {} and len(mail_server.mails) == 1


@pytest.mark.parametrize(("security", "reply"), [("none", HANG), ("starttls", DRIP), ("tls", DRIP)])
def test_a_server_that_hangs_or_drips_midway_times_out(serve, authority, security, reply):
    server = serve(MailServer(authority, security))
    server.replies["DATA"] = reply
    refusal = send(server, timeout_seconds=0.5)[TEAM]
    assert refusal.channel_down and "did not answer in time" in refusal.error


def test_a_message_keeps_its_id_and_its_thread(mail_server):
    first, second = "a" * 80, "b" * 80
    send(mail_server, sent=message(first))
    send(mail_server, sent=message(first), sender="other@example.org")
    send(mail_server, sent=message(second, (first,)))
    send(mail_server, sent=message("c", (first, second)))
    ids = [mail.message["Message-ID"] for mail in mail_server.mails]
    last = mail_server.mails[-1]
    assert ids[0] == ids[1] != ids[2]
    assert last.message["In-Reply-To"] == ids[2]
    assert f"References: {ids[0]}\r\n {ids[2]}\r\n".encode() in last.raw


def test_a_long_thread_keeps_its_first_and_newest_mails():
    mail = compose(message(follows=tuple(map(str, range(500)))), SENDER, [TEAM])
    kept = [id[1:].partition("@")[0] for id in mail["References"].split()]
    assert kept == ["0", *map(str, range(481, 500))]


PIECES = ["=?utf-8?q?", "=0A", "?=", "=", "?", "\r", "\n", "\u2028", "\x85", "\0", "\ud800", " "]
PIECES += ["Bcc: x@example.com", "é", "密" * 40, "x" * 1200, "\n.\n", "\xa0"]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
@example("x =?utf-8?q?=0ABcc:_x@example.com?=")
@example("=?utf-8?b?DQpCY2M6IHhAZXhhbXBsZS5jb20=?=")
def test_text_from_logs_adds_no_header_and_no_long_line(text):
    raw = compose(message(subject=text, text=text, html=text), SENDER, [TEAM]).as_bytes()
    mail = email.message_from_bytes(raw, policy=email.policy.default)
    assert mail.keys() == compose(message(), SENDER, [TEAM]).keys()
    assert len(mail["Subject"].splitlines()) <= 1 and len(list(mail.iter_parts())) == 2
    assert raw.isascii() and max(map(len, raw.split(b"\r\n"))) <= 998
