"""What becomes of a message between its incident and the server, on real servers."""

from datetime import timedelta
from pathlib import Path

import pytest
from apprise.plugins import pagerduty
from msgspec.structs import replace

from monitor.config.settings import AgentConfig, Config
from monitor.jobs.alerts import incidents as job
from monitor.jobs.alerts.deliver import deliver
from monitor.jobs.alerts.enqueue import announce_digest, announce_incidents
from monitor.jobs.canary.weekly import weekly
from monitor.jobs.status.health import unsent
from monitor.model.incidents import Incident
from monitor.notify.apprise import Apprise
from monitor.notify.slack import Slack
from monitor.notify.webhook import Webhook
from monitor.store import Store
from monitor.store.alerts import incidents
from tests.builders import day, run
from tests.servers import TEAM, MailServer

MINUTE = timedelta(minutes=1)


class Team:
    """Opens and closes incidents, and gets the mail."""

    def __init__(self, store, server):
        self.store, self.server, self.config = store, server, Config(email=server.settings())

    def opens(self, *agents, cause=""):
        self.store.add(run(agent=agent) for agent in agents)
        fields = {"kind": "finding", "title": "it fails", "message": "", "cause": cause}
        with self.store.write() as tx:
            for name in agents:
                made = Incident(id=name, agent_name=name, subject=name, opened_at=day(0), **fields)
                incidents.add(tx, made)

    def closes(self, agent, ending="recovered"):
        with self.store.write() as tx:
            job._close(tx, incidents.get(tx, agent), ending, day(0))

    def silences(self, agent, until):
        with self.store.write() as tx:
            job.silence(tx, agent, day(0), until)

    def gets(self, now):
        """The subjects of the mails that a round sends."""
        before = len(self.server.mails)
        announce_incidents(self.store, self.config, now)
        deliver(self.store, self.config, now)
        return [mail.subject for mail in self.server.mails[before:]]

    def unsent(self):
        with self.store.read() as tx:
            return unsent(tx, self.config)


@pytest.fixture
def team(serve, authority):
    with Store("driftline.db") as store:
        yield Team(store, serve(MailServer(authority)))


@pytest.mark.parametrize("where", [TEAM, "DATA"])
def test_what_is_refused_for_good_is_kept_and_shown_until_someone_asks(team, command, where):
    Path("driftline.toml").write_text(team.server.toml())
    team.server.replies[where] = ["550 No such user"]
    team.opens("a")
    assert team.gets(day(0)) == []
    team.closes("a")
    assert team.gets(day(40)) == []
    alert, note = command("status", "--json").json["outbox"]
    assert (alert["refused"], alert["tries"], "550 No such" in alert["error"]) == (True, 1, True)
    assert "waits for its alert" in note["error"]
    assert "driftline notify retry" in command("status").out
    assert command("notify", "retry", TEAM).out == "Sent 2 messages.\n"
    assert team.server.mails[1].subject.startswith("Resolved") and team.unsent() == []


def test_dropping_a_refused_alert_drops_its_resolution_and_nothing_else(team, command):
    team.server.replies["DATA"] = ["554 Spam", "451 Busy"]
    for agent in "ab":
        team.opens(agent)
        team.gets(day(0))
    team.closes("a")
    team.gets(day(0))
    assert command("notify", "drop").out == "Dropped 1 message.\n"
    assert ["451 Busy" in each.error for each in team.unsent()] == [True]


def test_a_channel_gets_nothing_for_as_long_as_its_server_asks(team, web_server):
    team.config = Config(slack=Slack(url=web_server.url()))
    web_server.statuses, web_server.headers = [429], {"Retry-After": "7200"}
    for agent in "ab":
        team.opens(agent)
        announce_incidents(team.store, team.config, day(0))
    team.gets(day(0))
    team.opens("c")
    for minutes in (1, 119):
        team.gets(day(0) + minutes * MINUTE)
    assert len(web_server.requests) == 1
    assert ["429" in each.error for each in team.unsent()] == [True] * 3
    team.gets(day(0) + 120 * MINUTE)
    assert (len(web_server.requests), team.unsent()) == (4, [])


def test_each_channel_gets_only_its_kinds_of_message(team, web_server):
    team.config = Config(
        email=team.server.settings(kinds=("digest",)),
        webhook=Webhook(url=web_server.url(), kinds=("alert",)),
        agents={"a": AgentConfig(to=("owner@example.com",))},
    )
    team.opens("a")
    announce_digest(team.store, team.config, weekly(team.store, team.config, day(7)), day(7))
    subjects = team.gets(day(7))
    team.closes("a")
    assert team.gets(day(8)) == team.unsent() == []
    assert [subject.split()[0] for subject in subjects] == ["Weekly"] * 2
    assert [request.json["kind"] for request in web_server.requests] == ["alert"]


def test_a_silence_recalls_an_unsent_alert_but_not_its_other_incidents(team):
    team.server.replies["DATA"] = ["451 Busy"]
    team.opens("first", "second")
    team.gets(day(0))
    team.silences("first", day(7))
    (subject,) = team.gets(day(1))
    assert "second" in subject and "first" not in team.server.mails[0].text
    (subject,) = team.gets(day(7))
    assert "first" in subject and team.gets(day(8)) == []


def test_an_incident_that_ends_before_its_recalled_alert_goes_is_never_told(team):
    team.server.replies["DATA"] = ["451 Busy"]
    team.opens("a")
    team.gets(day(0))
    team.silences("a", day(7))
    team.closes("a")
    assert team.gets(day(1)) == team.gets(day(8)) == team.unsent() == []


def test_a_recovery_during_a_silence_is_told(team):
    team.opens("a")
    team.gets(day(0))
    team.silences("a", day(7))
    team.closes("a")
    assert [subject[:8] for subject in team.gets(day(1))] == ["Resolved"]


def test_a_resolution_goes_to_the_address_that_replaced_the_alerts(team):
    team.opens("a")
    team.gets(day(0))
    team.config = Config(email=team.server.settings(to=("new@example.com",)))
    team.closes("a")
    team.gets(day(1))
    assert [mail.recipients for mail in team.server.mails] == [[TEAM], ["new@example.com"]]
    assert team.unsent() == []


def test_mail_for_someone_who_left_the_config_says_so(team):
    team.opens("a")
    team.gets(day(0))
    team.config = Config()
    team.closes("a")
    team.gets(day(1))
    assert [each.error for each in team.unsent()] == [
        f"{TEAM} is no longer in the config; put it back, or this is dropped after 2026-01-09 00:00"
    ]


def test_one_fault_is_one_alert_and_one_resolution_whenever_it_strikes_each_agent(team):
    owners = {"late": AgentConfig(to=("owner@example.com",))}
    team.config = Config(email=team.server.settings(), agents=owners)
    team.opens("a", "b", cause="search")
    team.gets(day(0))
    team.opens("late", cause="search")
    team.gets(day(1))
    assert [mail.recipients for mail in team.server.mails] == [[TEAM], ["owner@example.com"]]
    team.closes("a")
    team.closes("b")
    assert team.gets(day(2)) == []
    team.closes("late")
    assert [subject.split()[1] for subject in team.gets(day(3))] == ["3", "late"]
    assert team.gets(day(4)) == []


@pytest.fixture
def pages(team, web_server, monkeypatch):
    """Adds PagerDuty to the team's channels. Gives its events, with the pages numbered."""
    for region in pagerduty.PAGERDUTY_API_LOOKUP:
        monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, region, web_server.url())
    pager = {"pager": Apprise("pagerduty://integration@key")}
    team.config = Config(email=team.server.settings(), apprise=pager)

    def events():
        sent = [each.json for each in web_server.requests]
        keys = [each["dedup_key"] for each in sent]
        return [f"{each['event_action']} {keys.index(each['dedup_key'])}" for each in sent]

    return events


@pytest.mark.parametrize(("ending", "mails"), [("recovered", 1), ("retired", 0)])
def test_a_page_is_resolved_when_the_last_of_its_incidents_ends(team, pages, ending, mails):
    team.opens("a", "b")
    team.gets(day(0))
    team.closes("a")
    assert (len(team.gets(day(1))), pages()) == (1, ["trigger 0"])
    team.closes("b", ending)
    assert (len(team.gets(day(2)) + team.gets(day(3))), pages()) == (
        mails,
        ["trigger 0", "resolve 0"],
    )


def test_trouble_that_is_back_already_leaves_no_second_page_open(team, pages):
    team.opens("a")
    team.gets(day(0))
    team.closes("a")
    with team.store.write() as tx:
        incidents.add(tx, replace(incidents.get(tx, "a"), id="again", status="open", ending=None))
    assert len(team.gets(day(1))) == 1
    assert pages() == ["trigger 0", "resolve 0", "trigger 2"]


def test_chat_counts_every_incident_that_it_has_no_room_for(team, web_server):
    team.config = Config(apprise={"chat": Apprise(web_server.url().replace("http", "json"))})
    team.opens(*(f"bot-{n}" for n in range(40)))
    team.gets(day(0))
    assert "and 30 more" in web_server.requests[0].json["message"]
