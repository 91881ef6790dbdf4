"""The schedule and its mail, against a real SMTP server."""

import json
import signal
import subprocess
from datetime import timedelta
from pathlib import Path
from threading import Event

import pytest

from monitor.jobs.canary import agent_report
from monitor.jobs.schedule import runner
from tests.builders import day, run, varied, write_lines
from tests.parts import DRIFTLINE, shared
from tests.servers import HANG, TEAM, MailServer

DRIFT = [*varied(80, 0, 14), *varied(40, 14, 21, broken="read"), *varied(40, 21, 28)]


def monday(week, **later):
    return (day(7 * week) + timedelta(hours=8) + timedelta(**later)).isoformat()


def kinds(mails):
    return [mail.subject.split()[0].rstrip(":") for mail in mails]


@pytest.fixture
def tick(driftline, mail_server):
    """Gives the mails that a tick led to."""
    Path("driftline.toml").write_text(mail_server.toml())

    def tick(week, code=0, **later):
        before = len(mail_server.mails)
        done = driftline("tick", "--as-of", monday(week, **later))
        assert done.code == code, done.err
        return mail_server.mails[before:]

    return tick


@pytest.fixture
def drifting(driftline):
    driftline("ingest", write_lines("runs.jsonl", DRIFT))


def configure(text):
    with Path("driftline.toml").open("a") as file:
        file.write(text)


def test_a_new_store_starts_with_the_latest_slot_of_each_job(driftline, drifting):
    jobs = driftline("tick", "--as-of", monday(3, days=2), "--json").json["jobs"]
    assert [(job["job"], job["asOf"][:13]) for job in jobs] == [
        ("weekly", "2026-01-26T00"),
        ("nightly", "2026-01-28T02"),
    ]
    assert driftline("tick", "--as-of", monday(3, days=2)).out == ""


def test_an_incidents_mails_tell_the_story_in_one_thread(tick, drifting):
    assert kinds(tick(2)) == ["Weekly"]
    alert, _ = tick(3)
    resolution, _ = tick(4)
    assert alert.subject == "Tool trouble in bot: read is failing"
    assert resolution.message["In-Reply-To"] == alert.message["Message-ID"]


def test_missed_slots_are_judged_in_order_and_only_news_is_sent(driftline, tick, drifting):
    tick(1)
    assert kinds(tick(4)) == ["Weekly"]
    reports = driftline("reports", "list", "--json").json["reports"]
    assert [report["status"] for report in reports] == ["ok", "drift", "ok", "ok"]


def test_late_runs_are_judged_again_and_only_a_changed_status_is_mailed(driftline, tick):
    driftline("ingest", write_lines("runs.jsonl", varied(80, 0, 14)))
    tick(2)
    driftline("ingest", write_lines("late.jsonl", varied(3, 8, 9)))
    assert tick(2, hours=1) == []
    assert driftline("reports", "show", "bot", "--json").json["runs"] == 43
    driftline("ingest", write_lines("later.jsonl", varied(60, 10, 14, broken="read")))
    assert kinds(tick(2, hours=2)) == ["Drift"]
    assert driftline("tick", "--as-of", monday(2, hours=3), "--json").json["jobs"] == []


def test_mail_waits_while_the_server_is_down_and_is_tried_with_back_off(
    driftline, tick, drifting, mail_server
):
    mail_server.stop()
    for minutes in (0, 1, 3, 7, 15, 31, 63, 123):
        tick(3, minutes=minutes)
    waiting = driftline("status", "--json").json["outbox"]
    assert [(each["tries"], each["nextTryAt"][11:16]) for each in waiting] == [(8, "11:03")] * 2
    assert "2 messages not sent yet" in driftline("status").out
    mail_server.start()
    assert tick(3, minutes=182) == []
    assert kinds(tick(3, minutes=183)) == ["Tool", "Weekly"]
    assert driftline("status", "--json").json["outbox"] == []


def test_a_refused_recipient_holds_up_no_other_and_gets_the_same_message_later(
    tick, drifting, mail_server
):
    Path("driftline.toml").write_text(mail_server.toml(to=["gone@example.com", TEAM]))
    mail_server.replies["gone@example.com"] = "451 Try later"
    first = tick(3)
    del mail_server.replies["gone@example.com"]
    second = tick(3, hours=1)
    assert [mail.recipients for mail in first + second] == [[TEAM]] * 2 + [["gone@example.com"]] * 2
    assert [m.message["Message-ID"] for m in first] == [m.message["Message-ID"] for m in second]


def test_a_resolution_does_not_overtake_its_alert(tick, drifting, mail_server):
    mail_server.replies["DATA"] = ["451 Busy", "451 Busy", "451 Busy"]
    tick(3)
    assert kinds(tick(4)) == ["Weekly", "Weekly"]
    assert kinds(tick(4, hours=1)) == ["Tool", "Resolved"]


def test_a_broken_channel_holds_up_no_other(
    driftline, tick, drifting, serve, authority, web_server
):
    impostor = serve(MailServer(authority, "starttls", name="elsewhere.example.com"))
    Path("driftline.toml").write_text(f"{impostor.toml()}[webhook]\nurl = '{web_server.url()}'")
    tick(3)
    assert (impostor.mails, [r.json["kind"] for r in web_server.requests]) == (
        [],
        ["alert", "digest"],
    )
    assert "certificate" in driftline("status").out


def test_a_recipient_who_left_the_config_is_given_up_on_after_days(
    driftline, tick, drifting, mail_server
):
    mail_server.replies[TEAM] = "550 No such user"
    tick(3)
    Path("driftline.toml").write_text(mail_server.toml(to=["new@example.com"]))
    waiting = []
    for days in (1, 4):
        tick(3, days=days)
        waiting.append(len(driftline("status", "--json").json["outbox"]))
    assert waiting == [2, 0]


def test_a_command_without_the_config_loses_no_mail(driftline, tick, drifting, mail_server):
    mail_server.replies["DATA"] = ["451 Busy"] * 2
    tick(3)
    Path("empty.toml").touch()
    driftline("--config", "empty.toml", "nightly", "--as-of", monday(3))
    assert kinds(tick(3, hours=1)) == ["Tool", "Weekly"]


def test_a_mistyped_year_does_not_stop_the_monitor(driftline, tick, drifting):
    assert "in the future" in driftline("tick", "--as-of", "2999-02-01").err
    driftline("weekly", "--as-of", "2999-02-01", "--agent", "bot", "--no-notify")
    assert kinds(tick(3)) == ["Tool", "Weekly"]


def test_late_runs_alert_also_after_a_weekly_by_hand(driftline, tick):
    driftline("ingest", write_lines("runs.jsonl", varied(80, 0, 14)))
    tick(2)
    driftline("weekly", "--as-of", monday(2, hours=1), "--no-notify")
    driftline("ingest", write_lines("late.jsonl", varied(60, 10, 14, broken="read")))
    assert kinds(tick(2, hours=2)) == ["Drift"]


def test_a_new_run_among_known_ones_is_not_taken_for_late(driftline, tick):
    twins = [run(1, id="twin", task=task) for task in "ab"]
    driftline("ingest", write_lines("runs.jsonl", [*DRIFT[:80], *twins]))
    tick(2)
    driftline("ingest", write_lines("runs.jsonl", [*DRIFT[:80], *twins, run(14.2)]))
    assert driftline("tick", "--as-of", monday(2, hours=1), "--json").json["jobs"] == []


def test_a_digest_that_could_not_be_written_is_written_by_the_next_tick(tick, drifting):
    Path("reports").touch()
    tick(2, code=3)
    Path("reports").unlink()
    assert kinds(tick(2, hours=1)) == ["Resolved"]
    assert Path("reports/digest-2026-01-19.html").exists()


def test_an_agent_whose_judging_failed_is_judged_by_the_next_tick(
    driftline, tick, drifting, monkeypatch
):
    configure("[canary]\nearly_warning = false")
    with monkeypatch.context() as broken:
        broken.setattr(agent_report, "with_verdict", None)
        tick(3, code=3)
    assert kinds(tick(3, hours=1)) == ["Resolved"]
    assert driftline("reports", "show", "bot", "--json").json["status"] == "drift"


def test_a_source_that_has_gone_is_a_failure_but_one_that_is_yet_to_come_is_not(tick):
    configure("[[sources]]\npath = 'logs/*.jsonl'")
    tick(1)
    log = write_lines("logs/runs.jsonl", DRIFT[:9])
    tick(1, hours=1)
    log.unlink()
    (alert,) = tick(1, code=3, hours=2)
    assert "no longer matches any file" in alert.text


def test_a_process_killed_between_record_and_send_loses_nothing(tick, drifting, mail_server):
    sending, replies = Event(), mail_server.replies

    class Watched(dict):
        def get(self, key):
            sending.set()
            return HANG

    mail_server.replies = Watched()
    with subprocess.Popen([DRIFTLINE, "tick", "--as-of", monday(3)]) as process:
        assert sending.wait(60)
        assert tick(3) == []  # the other process has the turn
        process.kill()
    mail_server.replies = replies
    assert kinds(tick(3) or tick(3)) == ["Tool", "Weekly"]


def test_two_processes_at_once_do_each_slot_once(driftline, tick, drifting, mail_server):
    command = [DRIFTLINE, "tick", "--as-of", monday(3), "--json"]
    both = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    jobs = [job["job"] for each in both for job in json.loads(each.communicate()[0])["jobs"]]
    assert (jobs, kinds(mail_server.mails)) == (["nightly", "weekly"], ["Tool", "Weekly"])


def test_a_failed_job_alerts_once_gets_no_heartbeat_and_is_tried_again(
    tick, drifting, web_server, monkeypatch
):
    configure(f"[heartbeat]\nurl = '{web_server.url()}'")
    tick(1, days=6)
    web_server.requests.clear()
    with monkeypatch.context() as broken:
        broken.setattr(runner, "weekly", None)
        (alert,) = tick(2, code=3) + tick(2, code=3, minutes=5)
    assert ("weekly job failed" in alert.subject, web_server.requests) == (True, [])
    assert (sorted(kinds(tick(2, minutes=10))), len(web_server.requests)) == (
        ["Resolved", "Weekly"],
        1,
    )


def test_weekly_by_hand_notifies_unless_told_not_to(driftline, tick, drifting, mail_server):
    driftline("weekly", "--as-of", "2026-01-26", "--no-notify")
    assert mail_server.mails == []
    driftline("weekly", "--as-of", "2026-01-26")
    assert (kinds(mail_server.mails), tick(3)) == (["Drift", "Weekly"], [])


def test_an_incident_is_listed_acknowledged_and_silenced(driftline, tick, drifting):
    tick(3)
    (incident,) = driftline("incidents", "list", "--json").json["incidents"]
    assert "acknowledged" in driftline("incidents", "ack", incident["id"], "--note", "mine").out
    assert "silenced until" in driftline("incidents", "silence", "bot", "--for", "2w").out
    (incident,) = driftline("incidents", "list", "--json").json["incidents"]
    assert [note["text"] for note in incident["notes"]] == ["mine", ""]
    assert driftline("incidents", "ack", "nobody").code == 2


def test_a_silence_that_is_already_over_is_pointed_out(driftline, tick, drifting):
    tick(3)
    assert "in the past" in driftline("incidents", "silence", "bot", "--until", "2020-01-01").err


def test_the_scheduler_runs_what_is_due_and_stops_on_sigterm(driftline):
    write_lines("logs/runs.jsonl", varied(5))
    Path("driftline.toml").write_text("[[sources]]\npath = 'logs'")
    command = [DRIFTLINE, "--log-format", "json", "scheduler"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        log = map(json.loads, process.stderr)
        done = next(line for line in log if line.get("job") == "weekly")
        process.send_signal(signal.SIGTERM)
        assert (done["event"], [*log][-1]["event"], process.wait()) == (
            "job done",
            "scheduler stopped",
            0,
        )
    assert driftline("status", "--json").json["agents"][0]["agentName"] == "bot"


def test_eight_weeks_of_real_runs_send_just_what_is_news(driftline, tick):
    driftline("ingest", shared("data/history.jsonl"))
    subjects = [mail.subject for week in range(1, 9) for _ in range(2) for mail in tick(week)]
    news = [subject for subject in subjects if not subject.startswith("Weekly digest")]
    assert len(subjects) - len(news) == 8
    assert sorted(subject.partition(":")[0] for subject in news) == [
        "Drift in office",
        "Resolved",
        "Tool trouble in airline",
        "github went quiet",
        "legacy cannot be judged",
    ]
    assert "airline" in news[-1]
