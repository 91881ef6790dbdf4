"""The early look, and how the night and the week share one incident."""

from datetime import timedelta
from pathlib import Path

import pytest

from monitor.config.settings import CanaryConfig
from monitor.model.records import ToolCall, Trace
from tests.builders import day, run, varied, write_lines
from tests.parts import shared

SWAPPED = {"tools": "browse fetch write"}


@pytest.fixture
def morning(command, mail_server):
    """Ticks on a day, and gives the subjects of the mails but for the digest."""
    Path("driftline.toml").write_text(mail_server.toml())

    def tick(on):
        before = len(mail_server.mails)
        assert command("tick", "--as-of", day(on) + timedelta(hours=9)).code == 0
        return [m.subject for m in mail_server.mails[before:] if not m.subject.startswith("Weekly")]

    return tick


def ingest(command, *groups):
    command("ingest", write_lines("runs.jsonl", [each for group in groups for each in group]))


def incidents(command):
    return command("incidents", "list", "--all", "--json").json["incidents"]


def test_drift_is_told_within_days_and_the_weekly_report_follows_the_incident(command, morning):
    ingest(command, varied(320, 0, 16), varied(100, 16, 21, **SWAPPED), varied(140, 21, 28))
    assert morning(14) == morning(16) == []
    (subject,) = morning(18)
    assert subject.startswith("Drift in bot")
    (early,) = command("reports", "list", "--early", "--json").json["reports"]
    assert (early["early"], incidents(command)[0]["reportId"]) == (True, early["id"])
    assert command("reports", "show", early["id"]).code == 0

    assert morning(19) == morning(21) == []
    weekly = command("reports", "list", "--json").json["reports"]
    assert [(each["status"], each["early"]) for each in weekly] == [("drift", False), ("ok", False)]
    assert [each["reportId"] for each in incidents(command)] == [weekly[0]["id"]]
    assert morning(28) == ["Resolved: bot recovered"]


def test_accepting_early_drift_makes_the_new_runs_the_baseline(command, morning):
    ingest(command, varied(320, 0, 16), varied(240, 16, 28, **SWAPPED))
    assert len(morning(14) + morning(18)) == 1
    assert command("baseline", "accept", "bot").code == 0
    morning(19), morning(21), morning(28)
    assert [each["ending"] for each in incidents(command)] == ["accepted"]


def test_the_early_look_can_be_turned_off(command, morning):
    with Path("driftline.toml").open("a") as config:
        config.write("[canary]\nearly_warning = false")
    ingest(command, varied(320, 0, 16), varied(40, 16, 18, **SWAPPED))
    assert morning(18) == []


@pytest.mark.parametrize("settings", [{}, {"early_warning": False}, {"window_days": 2}])
def test_a_weeks_verdicts_together_have_the_configured_false_alarm_rate(settings):
    canary = CanaryConfig(false_alarm_rate=0.01, **settings)
    assert canary.weekly_rate + 7 * canary.nightly_rate == pytest.approx(0.01)
    assert (canary.nightly_rate > 0) == (not settings)


def test_an_outage_that_is_over_by_monday_is_still_one_incident(command, morning):
    ingest(command, varied(300, 0, 15), varied(60, 15, 18, broken="read"), varied(60, 18, 21))
    told = [subject for on in (14, 16, 18, 19, 21) for subject in morning(on)]
    assert [each.partition(":")[0] for each in told] == ["Tool trouble in bot", "Resolved"]
    report = command("reports", "show", "bot", "--json").json
    assert report["status"] == "drift"
    assert [each["reportId"] for each in incidents(command)] == [report["id"]]


def test_drift_that_a_broken_tool_explains_is_not_judged_again_each_night(command, morning):
    ingest(command, varied(320, 0, 16), varied(100, 16, 21, broken="read"))
    assert len(morning(14) + morning(18) + morning(19) + morning(20)) == 1
    assert len(command("reports", "list", "--early", "--json").json["reports"]) == 1


def test_a_tool_that_five_agents_share_is_one_message(command, morning):
    for name, a_day in zip("abcde", (20, 20, 20, 20, 3), strict=True):
        ingest(command, varied(7 * a_day, 0, 7, agent=name))
        ingest(command, varied(4 * a_day, 7, 11, broken="read", agent=name))
    assert morning(8) + morning(11) == ["Tool trouble in 4 agents: read is failing"]
    assert len(incidents(command)) == 5


def test_backfill_shows_what_the_nights_would_have_found_and_tells_no_one(command, morning):
    ingest(command, varied(200, 0, 10), varied(20, 10, 11, broken="read"), varied(100, 11, 16))
    ingest(command, varied(100, 16, 21, **SWAPPED), varied(480, 0, 24, agent="steady"))
    nights = command("backfill", "--json").json["nights"]
    assert [(each["kind"], each["agentName"]) for each in nights] == [
        ("tool-failing", "bot"),
        ("drift", "bot"),
        ("quiet", "bot"),
    ]
    assert [each["at"][:10] for each in nights][::2] == ["2026-01-16", "2026-01-27"]
    assert incidents(command) == []
    # The same nights can still be lived through.
    assert morning(11) == ["Tool trouble in bot: read is failing"]


def test_backfill_dates_a_silence_as_the_scheduled_night_does(command, morning):
    ingest(command, varied(420, 0, 8.82), varied(10, 0, 11, agent="other"))
    (found,) = command("backfill", "--json").json["nights"]
    assert (found["kind"], found["at"][:10]) == ("quiet", "2026-01-14")
    assert morning(9) == ["bot went quiet"]


def test_backfill_does_not_date_a_pattern_by_its_first_instance(command):
    def search(on):
        call = ToolCall("web_search", "success", args={"q": f"otters {on}"}, result_summary="[]")
        return run(on + 0.5, trajectory=Trace(1, 2, (call,)))

    ingest(command, map(search, range(10)))
    (found,) = command("backfill", "--json").json["nights"]
    assert (found["kind"], found["at"][:10]) == ("search-empty", "2026-01-15")


def test_eight_weeks_of_real_runs_day_by_day_tell_of_the_broken_tool_once(command, morning):
    command("ingest", shared("data/history.jsonl"))
    told = [(on, subject) for on in range(26, 57) for subject in morning(on)]
    (opened, alert), (_, note) = (each for each in told if "airline" in each[1])
    assert (opened <= 44, "get_reservation_details" in alert) == (True, True)
    assert note.startswith("Resolved")
    assert not [each for each in told if "linear" in each[1] or "files" in each[1]]


def test_a_probe_gets_no_early_look(command, morning):
    probe = {"agent": "bot.probe"}
    ingest(command, varied(320, 0, 16, **probe), varied(40, 16, 18, **SWAPPED, **probe))
    assert morning(18) == []
