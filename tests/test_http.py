import logging
import time
from email.utils import formatdate

import pytest

from monitor import http
from tests.servers import DRIP, HOST, WebServer


def get(server, seconds=10, **options):
    return http.request("GET", server.url("/hunter2"), name="my.url", seconds=seconds, **options)


def test_a_reply_comes_back_whatever_its_status_and_its_url_is_not_logged(web_server, caplog):
    caplog.set_level(logging.INFO)
    web_server.status = 404
    reply = get(web_server)
    assert (reply.ok, reply.status_line, reply.body) == (False, "404 Not Found", b"/hunter2")
    assert "hunter2" not in caplog.text


@pytest.mark.parametrize("tls", [False, True])
@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\nX-Slow: ", b"HTTP/1.0 200 OK\r\n\r\n"])
def test_a_server_that_drips_meets_the_deadline(serve, authority, monkeypatch, tls, start):
    monkeypatch.setenv("SSL_CERT_FILE", authority.file)
    server = serve(WebServer(authority.context_for(HOST) if tls else None))
    server.status, server.drips_after = DRIP, start
    with pytest.raises(http.NoReply, match=r"my\.url: it did not answer in time"):
        get(server, seconds=0.3)


def test_retry_after_is_a_number_or_a_date():
    def asked(text):
        return http.Reply(429, {"Retry-After": text}, b"").retry_after

    assert [asked(text) for text in ("120", "", "-1", "nan", "soon")] == [120, *[None] * 4]
    assert 3500 < asked(formatdate(time.time() + 3600, usegmt=True)) <= 3600


def test_a_body_past_the_limit_is_refused(web_server):
    assert get(web_server, max_bytes=8).body == b"/hunter2"
    with pytest.raises(http.NoReply, match="more than 7 bytes"):
        get(web_server, max_bytes=7)
