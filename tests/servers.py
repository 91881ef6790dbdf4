"""Real mail and HTTP servers on 127.0.0.1. `conftest.py` offers their fixtures to every test."""

import asyncio
import email
import email.policy
import json
import socket
import ssl
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from email.message import EmailMessage, Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme
from aiosmtpd.smtp import SMTP, AuthResult

from monitor.notify.email import Email

HOST = "127.0.0.1"
SENDER = "driftline@example.com"
TEAM = "team@example.com"
HANG, HANG_UP, DRIP = "hang", "hang up", "drip"  # in place of a reply


class Authority:
    def __init__(self, folder):
        self._ca = trustme.CA()
        self.file = str(folder / "ca.pem")
        self._ca.cert_pem.write_to_path(self.file)

    def context_for(self, name):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self._ca.issue_cert(name).configure_cert(context)
        return context


@dataclass
class Mail:
    sender: str
    recipients: list[str]
    raw: bytes
    message: EmailMessage

    @property
    def subject(self):
        return str(self.message["Subject"])

    @property
    def text(self):
        return self.message.get_body(["plain"]).get_content().replace("\r\n", "\n")

    @property
    def html(self):
        return self.message.get_body(["html"]).get_content().replace("\r\n", "\n")


class MailServer:
    """Keeps what it accepts in `mails`.

    `replies` scripts it: a key is a recipient's address, "MAIL", "DATA" or "QUIT"; its value is a
    reply such as "550 No such user", given every time, or a list of them, each given once.
    `on_mail(mail)` runs when a mail has been kept, before the client hears so.
    """

    def __init__(self, authority, security="none", password="", name=HOST, without_methods=()):
        self.security, self.password = security, password
        self.mails, self.logins, self.replies = [], [], {}
        self.on_mail = lambda mail: None
        self.port = 0
        self._ca_file = authority.file
        self._tls = None if security == "none" else authority.context_for(name)
        self._without_methods = without_methods
        self._thread = None

    def settings(self, **changes):
        return Email(**self._keys() | changes)

    def toml(self, **changes):
        """The [email] table of a config file."""
        keys = self._keys() | changes
        keys["from"] = keys.pop("sender")
        return "[email]\n" + "".join(f"{key} = {json.dumps(keys[key])}\n" for key in keys)

    def _keys(self):
        where = {"host": HOST, "port": self.port, "security": self.security}
        who = {"password": self.password, "sender": SENDER, "to": (TEAM,)}
        return where | who | {"ca_file": self._ca_file, "timeout_seconds": 10}

    def start(self):
        """After `stop`, on the same port."""
        listener = socket.create_server((HOST, self.port))
        self.port = listener.getsockname()[1]
        ready = threading.Event()
        self._thread = threading.Thread(
            target=asyncio.run, args=[self._serve(listener, ready)], daemon=True
        )
        self._thread.start()
        assert ready.wait(10)

    def stop(self):
        if self._thread:
            self._loop.call_soon_threadsafe(self._stopping.set)
            self._thread.join()
            self._thread = None

    async def _serve(self, listener, ready):
        self._loop, self._stopping = asyncio.get_running_loop(), asyncio.Event()
        tls = self._tls if self.security == "tls" else None
        server = await self._loop.create_server(self._protocol, sock=listener, ssl=tls)
        ready.set()
        await self._stopping.wait()
        server.close()

    def _protocol(self):
        starttls = self.security == "starttls"
        return SMTP(
            self,
            hostname="mail.test",
            tls_context=self._tls if starttls else None,
            require_starttls=starttls,
            authenticator=self._authenticate,
            auth_require_tls=starttls,  # aiosmtpd does not notice implicit TLS
            auth_exclude_mechanism=self._without_methods,
        )

    def _authenticate(self, server, session, envelope, method, given):
        self.logins.append(given.login.decode())
        return AuthResult(success=given.password == self.password.encode(), handled=False)

    async def _scripted(self, key, server):
        reply = self.replies.get(key)
        if isinstance(reply, list):
            reply = reply.pop(0) if reply else None
        if reply == HANG:
            await self._stopping.wait()
        while reply == DRIP and server.transport and not self._stopping.is_set():
            await server.push("250-wait")
            await asyncio.sleep(0.02)
        if reply in (HANG, HANG_UP):
            server.transport.abort()
        return reply

    async def handle_MAIL(self, server, session, envelope, address, options):
        if self.password and not session.authenticated:
            return "530 5.7.0 Authentication required"
        if reply := await self._scripted("MAIL", server):
            return reply
        envelope.mail_from = address
        return "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if reply := await self._scripted(address, server):
            return reply
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if reply := await self._scripted("DATA", server):
            return reply
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        mail = Mail(envelope.mail_from, list(envelope.rcpt_tos), envelope.content, message)
        self.mails.append(mail)
        self.on_mail(mail)
        return "250 OK"

    async def handle_QUIT(self, server, session, envelope):
        return await self._scripted("QUIT", server) or "221 Bye"


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class WebServer:
    """Keeps every request in `requests`. Answers with each of `statuses` once, then `status`."""

    def __init__(self, tls=None):
        self.requests, self.statuses, self.status = [], [], 200
        self.headers = {}
        self.drips_after = b"HTTP/1.0 200 OK\r\nX-Slow: "
        self.on_request = lambda request: None
        self.port = 0
        self._tls = tls
        self._server = None

    def url(self, path="/"):
        return f"{'https' if self._tls else 'http'}://{HOST}:{self.port}{path}"

    def start(self):
        """After `stop`, on the same port."""
        self._server = server = ThreadingHTTPServer((HOST, self.port), _Handler)
        server.owner, server.stopping = self, threading.Event()
        if self._tls:
            server.socket = self._tls.wrap_socket(server.socket, server_side=True)
        self.port = server.server_port
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        if self._server:
            self._server.stopping.set()
            self._server.shutdown()
            self._server.server_close()
            self._server = None


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        owner = self.server.owner
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body)
        owner.requests.append(request)
        owner.on_request(request)
        status = owner.statuses.pop(0) if owner.statuses else owner.status
        if status == HANG:
            self.server.stopping.wait()
        elif status == DRIP:
            with suppress(OSError):
                self.wfile.write(owner.drips_after)
                while not self.server.stopping.wait(0.02):
                    self.wfile.write(b"x")
        elif status != HANG_UP:
            # Like many real servers, it repeats the path, which may be a secret.
            with suppress(ConnectionError):
                self.send_response(status, self.path)
                self.send_header("Location", owner.url("/moved"))
                for header in owner.headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(self.path.encode())

    do_GET = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def serve(monkeypatch):
    """Starts a server, and stops it after the test."""
    monkeypatch.setenv("no_proxy", HOST)
    with ExitStack() as stack:

        def start(server):
            server.start()
            stack.callback(server.stop)
            return server

        yield start


@pytest.fixture
def mail_server(serve, authority):
    """With STARTTLS and a login. For another kind: `serve(MailServer(authority, "tls"))`."""
    return serve(MailServer(authority, "starttls", "correct-horse"))


@pytest.fixture
def web_server(serve):
    return serve(WebServer())
