import base64
import hmac
import re
import time

import pytest

from monitor import notify
from monitor.config.settings import Config
from monitor.model.messages import Item
from monitor.notify.email import Email
from monitor.notify.heartbeat import Heartbeat, beat
from monitor.notify.slack import Slack
from monitor.notify.webhook import Webhook
from tests.notify.samples import message
from tests.parts import ROOT
from tests.servers import DRIP, HANG, HANG_UP, HOST, TEAM, WebServer

PATH = "/hooks/hunter2?token=hunter2"
both = pytest.mark.parametrize("channel", ["slack", "webhook"])


def send(url, channel, secret="", **content):
    config = Config(slack=Slack(url=url), webhook=Webhook(url=url, secret=secret))
    refusal = notify.send(config, channel, message(**content), [""]).get("")
    assert "hunter2" not in repr(refusal)
    return refusal


def slack_payload(server, **content):
    assert send(server.url(), "slack", **content) is None
    payload = server.requests[-1].json
    return payload, [block["text"]["text"] for block in payload["blocks"]]


def test_the_team_is_every_configured_recipient_and_no_url():
    config = Config(email=Email(host=HOST, to=(TEAM, TEAM)), slack=Slack(url="http://x"))
    assert notify.audience(config) == {("email", TEAM): None, ("slack", ""): None}
    assert notify.audience(Config()) == {}


@both
def test_a_server_that_was_down_gets_the_message_later(web_server, channel):
    web_server.stop()
    refusal = send(web_server.url(PATH), channel)
    assert refusal.channel_down and f"{channel}.url: connection refused" in refusal.error
    web_server.start()
    web_server.status = 204
    assert send(web_server.url(PATH), channel) is None
    (request,) = web_server.requests
    assert (request.method, request.path) == ("POST", PATH)
    assert request.headers["Content-Type"] == "application/json"


@both
@pytest.mark.parametrize("status", [302, 307, 400, 401, 404, 429, 503])
def test_only_2xx_is_success_and_no_redirect_is_followed(web_server, channel, status):
    web_server.statuses = [status]
    refusal = send(web_server.url(PATH), channel)
    assert f"answered {status}" in refusal.error and refusal.channel_down == (status in (401, 429))
    assert (refusal.permanent, len(web_server.requests)) == (status in (400, 404), 1)


@pytest.mark.parametrize(
    ("status", "words"), [(HANG, "answer in time"), (DRIP, "answer in time"), (HANG_UP, "hung up")]
)
def test_a_server_that_does_not_answer_is_down(web_server, monkeypatch, status, words):
    monkeypatch.setattr("monitor.notify.channel.URL_SECONDS", 0.5)
    web_server.status = status
    refusal = send(web_server.url(PATH), "webhook")
    assert refusal.channel_down and words in refusal.error


def test_the_certificate_and_its_name_are_checked(serve, authority, monkeypatch):
    right, wrong = (serve(WebServer(authority.context_for(name))) for name in (HOST, "x.example"))
    assert "certificate is not trusted" in send(right.url(PATH), "webhook").error
    monkeypatch.setenv("SSL_CERT_FILE", authority.file)
    assert "certificate is not trusted" in send(wrong.url(PATH), "webhook").error
    assert send(right.url(PATH), "webhook") is None
    assert (len(right.requests), len(wrong.requests)) == (1, 0)


def test_a_url_may_hold_a_login_and_any_letter(web_server):
    assert send(web_server.url("/é%20x\n").replace("//", "//me:p%40ss@"), "webhook") is None
    (request,) = web_server.requests
    assert request.path == "/%C3%A9%20x"
    assert request.headers["Authorization"] == f"Basic {base64.b64encode(b'me:p@ss').decode()}"


def test_the_webhook_has_the_message_and_its_data(web_server):
    send(web_server.url(), "webhook", subject="S\ud800", text="T", data={"id": 7, "agents": ["a"]})
    (request,) = web_server.requests
    assert request.json == {
        "id": "m1",
        "kind": "alert",
        "createdAt": "2026-01-05T08:00:00Z",
        "subject": "S\ud800",
        "text": "T",
        "agents": ["a"],
    }
    assert "webhook-signature" not in request.headers


@pytest.mark.parametrize(
    ("secret", "key"), [("whsec_AAEC/w==", b"\0\1\2\xff"), ("plain", b"plain")]
)
def test_each_try_is_signed_with_the_time_of_sending(web_server, secret, key):
    before = int(time.time())
    send(web_server.url(), "webhook", secret)
    (request,) = web_server.requests
    timestamp = int(request.headers["webhook-timestamp"])
    digest = hmac.digest(key, b"m1.%d.%s" % (timestamp, request.body), "sha256")
    assert request.headers["webhook-id"] == "m1" and before <= timestamp <= time.time()
    assert request.headers["webhook-signature"] == f"v1,{base64.b64encode(digest).decode()}"


@pytest.mark.parametrize("secret", ["whsec_AAEC/w==", "plain"])
def test_the_docs_verify_a_signature(web_server, secret):
    example = {}
    exec(re.search(r"(?s)```python\n(.*?)```", (ROOT / "docs/alerts.md").read_text())[1], example)
    send(web_server.url(), "webhook", secret)
    (request,) = web_server.requests
    assert example["is_from_driftline"](secret, request.headers, request.body)
    assert not example["is_from_driftline"](secret, request.headers, request.body + b" ")


def test_slack_shows_the_subject_and_links_each_item(web_server):
    items = (Item("bot.v2", "`search` fails", "https://d.example/a b?x=1&y=|>"), Item("b", ""))
    payload, texts = slack_payload(web_server, subject="Drift", items=items)
    assert payload["text"] == "Drift"
    assert texts == [
        "*Drift*",
        "*<https://d.example/a%20b?x=1&amp;y=%7C%3E|bot.v2>*\n`search` fails",
        "*b*",
    ]


def test_text_from_logs_neither_mentions_nor_links_in_slack(web_server):
    text = "<!channel> @here <@U123> <http://x.example|click> https://x.example www.x.example"
    payload, texts = slack_payload(web_server, subject=text, items=(Item(text, text),))
    assert not re.search("[<>]|@here|://", "".join([payload["text"], *texts]))
    assert "x.example" not in payload["text"]
    assert all(block["text"]["verbatim"] for block in payload["blocks"])
    assert payload["unfurl_links"] is payload["unfurl_media"] is False


@pytest.mark.parametrize("text", ["x", "&" * 5000])
def test_slack_gets_no_more_than_it_takes(web_server, text):
    items = (Item(text, text, "https://d.example/" + "x" * 900),) * 500
    _, texts = slack_payload(web_server, subject=text, items=items)
    assert len(texts) <= 50 and max(map(len, texts)) <= 3000 and sum(map(len, texts)) < 12_000
    assert texts[-1].startswith(f"and {500 - len(texts[1:-1])} more")
    assert not re.search("&(?!amp;)", "".join(texts))


def test_the_heartbeat_is_a_get_that_reports_its_failure(web_server):
    web_server.statuses = [200, 404]
    settings = Heartbeat(url=web_server.url(PATH))
    assert beat(Heartbeat()) is beat(settings) is None
    assert [(request.method, request.path) for request in web_server.requests] == [("GET", PATH)]
    assert beat(settings).startswith("heartbeat.url answered 404 Not Found; check")
