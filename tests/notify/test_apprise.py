"""Apprise itself, sending to a server on loopback."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from monitor.model.messages import Item
from monitor.notify.apprise import Apprise
from tests.notify.samples import message
from tests.servers import DRIP


def address(server):
    return server.url("/hunter2").replace("http", "json")


def test_each_named_service_is_checked_and_tried_by_itself(command, web_server):
    Path("driftline.toml").write_text(
        f"[apprise.chat]\nurl = '{address(web_server)}'\n[apprise.typo]\nurl = 'nothing://hunter2'"
    )
    checked, tried = command("doctor", "--json"), command("notify", "test", "--json")
    statuses = {check["name"]: check["status"] for check in checked.json["checks"]}
    assert (statuses["apprise.chat"], statuses["apprise.typo"]) == ("ok", "failed")
    assert [each["sent"] for each in tried.json["deliveries"]] == [True, False]
    assert [each.json["title"] for each in web_server.requests] == ["Test message from driftline"]
    assert "hunter2" not in checked.out + checked.err + tried.out + tried.err


def test_text_from_logs_neither_mentions_nor_links(web_server):
    text = "@everyone <@1> <at>ann</at> [a](b) https://x.example"
    items = (Item(text, text, "https://d.example/1"),) * 12
    assert Apprise(address(web_server)).send(message(subject=text, items=items), [""]) == {}
    sent = web_server.requests[0].json
    assert (sent["type"], sent["message"].count("https://d.example/1")) == ("failure", 10)
    assert "and 2 more" in sent["message"]
    assert not re.search(r"@\w|<[@a]|\]\(|://x", sent["title"] + sent["message"])


@pytest.mark.parametrize(("status", "permanent"), [(404, True), (429, False), (503, False)])
def test_a_refusal_has_its_status_but_not_the_url(web_server, status, permanent):
    web_server.status = status
    refusal = Apprise(address(web_server)).send(message(), [""])[""]
    assert f"answered {status}" in refusal.error and "hunter2" not in refusal.error
    assert (refusal.permanent, len(web_server.requests)) == (permanent, 1)


def test_a_server_that_drips_holds_up_neither_the_send_nor_the_exit(web_server):
    web_server.status = DRIP
    Path("driftline.toml").write_text(f"[apprise.chat]\nurl = '{address(web_server)}'")
    script = (
        "from monitor.notify import channel; channel.URL_SECONDS = 0.5\n"
        "from monitor.jobs.cli import run; run(['notify', 'test'])"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert b"did not answer in time" in done.stderr
