"""The life of an incident, and what is said about it."""

import pytest

from monitor.config.settings import AgentConfig, CanaryConfig, Config
from monitor.errors import InputError
from monitor.jobs.alerts import incidents as job
from monitor.jobs.alerts.enqueue import announce_incidents
from monitor.jobs.alerts.night_incidents import follow_silences
from monitor.jobs.audits.nightly import nightly
from monitor.jobs.canary import baselines
from monitor.jobs.canary.early import look_early
from monitor.jobs.canary.undo import undo_acceptance
from monitor.jobs.canary.weekly import backfill, weekly
from monitor.model.days import Standing
from monitor.model.records import Recall
from monitor.model.versions import Acceptance
from monitor.notify import audience
from monitor.notify.email import Email
from monitor.reports import mail
from monitor.store.alerts import incidents, outbox
from monitor.store.canary import baselines as stored_baselines
from monitor.store.canary import reports
from monitor.store.schedule import slots
from tests.builders import day, run, runs, varied
from tests.stored import all_incidents

TEAM = "team@example.com"
EMAIL = Email(host="127.0.0.1", sender="driftline@example.com", to=(TEAM,))
CONFIG = Config(email=EMAIL)


class Inbox:
    """Reads the outbox, in place of delivering it."""

    def __init__(self, store):
        self.store, self.read = store, set()

    def new(self, kinds=("alert", "resolved")):
        with self.store.read() as tx:
            waiting = outbox.waiting(tx)
            fresh = [
                (each.recipient, outbox.message(tx, each.message_id))
                for each in waiting
                if each.id not in self.read
            ]
        self.read |= {each.id for each in waiting}
        return [(to, message) for to, message in fresh if message.content.kind in kinds]

    def after(self, on, config=CONFIG, **options):
        """The kinds of message, digests apart, that judging a window leads to."""
        weekly(self.store, config, day(on), notify_at=day(on), **options)
        return [message.content.kind for _, message in self.new()]


@pytest.fixture
def inbox(store):
    return Inbox(store)


def weeks(story, **fields):
    """A letter a week: `.` steady, `D` a broken tool, `q` quiet, `f` few runs, `n` no traces."""
    made = {
        ".": lambda start: varied(40, start, start + 7, **fields),
        "D": lambda start: varied(40, start, start + 7, broken="read", **fields),
        "q": lambda start: [],
        "f": lambda start: varied(2, start, start + 7, **fields),
        "F": lambda start: varied(4, start, start + 7, **fields),
        "n": lambda start: runs(20, start, start + 7, None, **fields),
    }
    return [each for number, letter in enumerate(story) for each in made[letter](7 * number)]


def listed(store):
    found = all_incidents(store)
    return [(each.kind, each.ending) for each in sorted(found, key=lambda each: each.opened_at)]


@pytest.mark.parametrize(
    ("story", "told", "left"),
    [
        (".DD.D", "-A-RA", [("drift", "recovered"), ("drift", None)]),
        (".DfF.", "-A--R", [("drift", "recovered")]),
        ("..qq.", "--A-R", [("quiet", "recovered")]),
        (".q.q", "----", []),
        ("..nnn.", "--A--R", [("traces-stopped", "recovered")]),
        ("nnnn", "--A-", [("no-verdict", None)]),
        (".ffff", "---A-", [("no-verdict", None)]),
    ],
)
def test_one_alert_when_it_opens_and_one_note_when_it_is_over(store, inbox, story, told, left):
    store.add(weeks(story))
    sent = [inbox.after(7 * week) + inbox.after(7 * week) for week in range(1, len(story) + 1)]
    assert "".join("".join(kind[0].upper() for kind in kinds) or "-" for kinds in sent) == told
    assert listed(store) == left


def test_backfill_moves_nothing_and_the_next_weekly_announces_what_is_still_there(store, inbox):
    store.add(weeks(".D.D"))
    list(backfill(store, CONFIG, day(28)))
    assert (listed(store), inbox.new(("alert", "digest"))) == ([], [])
    assert inbox.after(28) == ["alert"]


def test_an_old_window_or_another_method_moves_nothing(store, inbox):
    store.add(weeks(".D.."))
    inbox.after(21)
    weekly(store, CONFIG, day(14), notify_at=day(30))
    weekly(store, CONFIG, day(28), notify_at=day(30), method="rule")
    assert (listed(store), inbox.new(("alert", "digest"))) == ([], [])


def test_an_evolution_closes_it_as_superseded(store, inbox):
    store.add([*weeks(".D"), *varied(40, 14, 21, version="v2", broken="read")])
    assert [inbox.after(14), inbox.after(21)] == [["alert"], ["resolved"]]
    assert listed(store) == [("drift", "superseded")]


def test_an_accepted_change_stays_closed_when_its_window_is_judged_again(store, inbox):
    store.add(weeks(".DD"))
    inbox.after(14)
    baselines.accept(store, "bot", day(15))
    assert [inbox.after(14), inbox.after(21)] == [["resolved"], []]
    assert listed(store) == [("drift", "accepted")]


def test_undoing_an_acceptance_brings_back_the_baseline_the_incident_and_the_drift(store, inbox):
    store.add(weeks(".DDD"))
    inbox.after(14)
    for _ in range(2):  # as by a double click, or a command that is run again
        baselines.accept(store, "bot", day(15))
    assert inbox.after(21) == ["resolved"]
    undo_acceptance(store, CONFIG, "bot", day(22))
    with store.read() as tx:
        between = reports.newest(tx, reports.Filter())
    assert (between.status, between.baseline.kind) == ("drift", "first")
    assert (listed(store), inbox.after(28)) == ([("drift", None)], ["alert"])
    with store.write() as tx:
        stored_baselines.accept(
            tx, "bot", "v1", Acceptance(day(28), day(28), day(28), is_recount=True)
        )
    with pytest.raises(InputError, match="no such accepted change"):
        undo_acceptance(store, CONFIG, "bot", day(29))


def test_undoing_an_acceptance_brings_back_the_incident_of_a_failing_tool(store):
    store.add(weeks(".DD"))

    def open_after_night(on):
        nightly(store, CONFIG, day(on))
        return [kind for kind, ending in listed(store) if ending is None]

    assert open_after_night(14) == ["finding"]
    weekly(store, CONFIG, day(14))
    baselines.accept(store, "bot", day(14.5))
    assert open_after_night(16) == []
    undo_acceptance(store, CONFIG, "bot", day(16.5))
    assert open_after_night(17) == ["finding"]


def test_a_lifted_silence_is_not_handed_on_to_a_recurrence(store, inbox):
    store.add(weeks(".D.D.D"))
    inbox.after(14)
    with store.write() as tx:
        job.silence(tx, "bot", day(15), day(99))
    assert "alert" not in inbox.after(21) + inbox.after(28)
    with store.write() as tx:
        (recurrence,) = incidents.find(tx, incidents.Filter(status="open"))
        job.unsilence(tx, recurrence.id, day(29))
    inbox.after(35)
    assert inbox.after(42) == ["alert"]


def test_provisional_drift_alerts_only_in_a_second_window_running(store, inbox):
    store.add([*runs(3), *runs(6, 7, 21, "browse browse browse")])
    assert [inbox.after(on) for on in (7, 14, 14.5, 21)] == [[], [], [], ["alert"]]


def test_with_long_windows_it_is_the_second_weekly_report_that_alerts(store, inbox):
    store.add([*runs(4, 0, 28), *runs(8, 28, 70, "browse browse browse")])
    config = Config(email=EMAIL, canary=CanaryConfig(window_days=28))
    assert [inbox.after(on, config) for on in (56, 63)] == [[], ["alert"]]


def test_a_trial_run_after_a_quiet_saturday_neither_hides_drift_nor_ends_it(store, inbox):
    store.add(
        [*varied(40), *(each for on in (7, 14) for each in varied(40, on, on + 5, broken="read"))]
    )
    store.add([run(13.5, version="trial"), run(20.5, version="trial")])
    assert [inbox.after(14), inbox.after(21)] == [["alert"], []]


def succeeding(shares):
    """Weeks of forty like runs, of which these shares succeed."""
    return [
        run(7 * week + n / 6, success=n % 10 < 10 * share)
        for week, share in enumerate(shares)
        for n in range(40)
    ]


def test_a_large_fall_in_success_is_an_incident_until_success_has_risen(store, inbox):
    store.add(succeeding([1, 0.6, 0.7, 1]))
    weekly(store, CONFIG, day(14), notify_at=day(14))
    ((_, alert),) = inbox.new()
    assert "The success rate fell to 60% (baseline 100%)" in alert.content.text
    assert [inbox.after(21), inbox.after(28)] == [[], ["resolved"]]
    assert listed(store) == [("fall", "recovered")]


def test_a_fall_can_be_accepted_and_taken_back(store, inbox):
    store.add(succeeding([1, 0.2, 0.2]))
    inbox.after(14)
    baselines.accept(store, "bot", day(14))
    inbox.after(21)
    assert listed(store) == [("fall", "accepted")]
    undo_acceptance(store, CONFIG, "bot", day(21))
    assert listed(store) == [("fall", None)]


def test_a_fall_that_comes_with_drift_is_one_incident(store, inbox):
    store.add([*varied(40, success=True), *varied(40, 7, 14, broken="read", success=False)])
    assert (inbox.after(14), listed(store)) == (["alert"], [("drift", None)])


def test_a_week_that_hardly_uses_the_broken_tool_is_no_recovery(store, inbox):
    def week(number, *paths):
        return [run(7 * number + i / 2, path) for i, path in enumerate(paths)]

    usual, failing = ("search read", "search", "search read"), "search read!"
    store.add([each for n in range(4) for each in week(n, *usual * 3, failing)])
    store.add(week(4, *["search read! read!"] * 5, "search", "search"))
    store.add(week(5, failing, "search read", "search", "search"))
    store.add(week(6, *usual * 4))
    assert inbox.after(35) == ["alert"]
    assert (inbox.after(42), listed(store)) == ([], [("drift", None)])
    with store.read() as tx:
        assert reports.newest(tx, reports.Filter("bot")).status == "ok"
    assert inbox.after(49) == ["resolved"]


def test_a_note_on_early_drift_says_how_the_agent_is_now(store, inbox):
    store.add([*varied(320, 0, 16), *varied(40, 16, 18, tools="browse"), *varied(60, 18, 21)])
    inbox.after(14)
    (early,) = look_early(store, CONFIG, day(18), day(18), [])
    announce_incidents(store, CONFIG, day(18))
    with store.write() as tx:
        (incident,) = incidents.find(tx, incidents.Filter())
        job._close(tx, incident, "recovered", day(21))
    announce_incidents(store, CONFIG, day(21))
    (_, alert), (_, note) = inbox.new()
    assert early.id in str(alert.content.data["reports"])
    assert early.message not in note.content.text


def test_a_silence_that_the_night_found_is_not_told_by_last_weeks_report(store, inbox):
    store.add(weeks(".f"))
    inbox.after(14)
    silent = Standing(as_of=day(16), last_run_at=day(13), is_silent=True)
    with store.write() as tx:
        follow_silences(tx, CONFIG, {"bot": silent})
    announce_incidents(store, CONFIG, day(16))
    ((_, alert),) = inbox.new()
    assert "no run since" in alert.content.text and "Too few" not in alert.content.text


def test_a_recovery_that_is_over_already_is_not_told(store, inbox):
    store.add(weeks(".D.D"))
    inbox.after(14)
    weekly(store, CONFIG, day(21))
    assert inbox.after(28) == ["alert"]


def test_agents_that_drift_together_share_a_message_and_owners_get_their_part(store, inbox):
    store.add(
        [*weeks(".D", agent="alpha"), *weeks(".D", agent="beta"), *weeks("..", agent="gamma")]
    )
    owners = {name: AgentConfig(to=(f"{name}@example.com",)) for name in ("alpha", "gamma")}
    weekly(store, Config(email=EMAIL, agents=owners), day(14), notify_at=day(14))
    about = {
        (to.partition("@")[0], message.content.kind): [
            name for name in ("alpha", "beta", "gamma") if name in message.content.text
        ]
        for to, message in inbox.new(("alert", "digest"))
    }
    assert about.pop(("team", "alert")) == ["alpha", "beta"]
    assert about.pop(("team", "digest")) == ["alpha", "beta", "gamma"]
    assert about.keys() == {("alpha", "alert"), ("alpha", "digest"), ("gamma", "digest")}
    assert about["gamma", "digest"] == ["gamma"]


def test_each_digest_reminds_until_it_is_silenced_and_again_when_that_expires(store, inbox):
    store.add(weeks(".DDDD"))

    def reminded(on):
        weekly(store, CONFIG, day(on), notify_at=day(on))
        ((_, digest),) = inbox.new(("digest",))
        return len(digest.content.data["incidents"])

    assert [reminded(14), reminded(21)] == [1, 1]
    with store.write() as tx:
        job.silence(tx, "bot", day(22), day(30))
    assert [reminded(28), reminded(35)] == [0, 1]


def test_a_silence_outlasts_a_recovery_and_then_expires(store, inbox):
    store.add(weeks(".D.DD"))
    inbox.after(14)
    with store.write() as tx:
        job.silence(tx, "bot", day(15), day(30))
    assert [inbox.after(on) for on in (21, 28, 35)] == [[], [], ["alert"]]


def test_a_disabled_agents_incident_is_retired_without_a_word(store, inbox):
    store.add(weeks(".DD"))
    inbox.after(14)
    assert inbox.after(21, Config(email=EMAIL, agents={"bot": AgentConfig(enabled=False)})) == []
    assert listed(store) == [("drift", "retired")]


def test_a_window_in_the_future_retires_no_incident(store, inbox):
    store.add(weeks(".D"))
    inbox.after(14)
    inbox.after(365, now=day(15))
    assert listed(store) == [("drift", None)]


def test_a_new_finding_alerts_once_and_ends_when_it_stops(store, inbox):
    same = {"agent_name": "bot", "session_id": "s", "top_memory_id": "m", "ts": day(0)}
    store.add([Recall(query=query, **same) for query in ("refunds", "shipping", "prices")])
    told = []
    for on in (1, 2, 15, 16):
        nightly(store, CONFIG, day(on))
        announce_incidents(store, CONFIG, day(on))
        told.append([message.content.kind for _, message in inbox.new()])
    assert (told, listed(store)) == ([["alert"], [], ["resolved"], []], [("finding", "expired")])


def test_a_report_and_its_incident_are_recorded_together_or_not_at_all(store, monkeypatch):
    store.add(weeks(".D"))
    monkeypatch.setattr(incidents, "add", None)
    with pytest.raises(TypeError):
        weekly(store, CONFIG, day(14), notify_at=day(14))
    with store.read() as tx:
        assert (reports.find(tx, reports.Filter()), listed(store)) == ([], [])


@pytest.mark.parametrize("broken", ["alert", "digest"])
def test_a_message_that_cannot_be_rendered_costs_no_report_and_is_sent_later(
    store, inbox, monkeypatch, broken
):
    store.add(weeks(".D"))
    slot = slots.Slot("weekly", day(14), day(14))
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(mail, broken, None)
        inbox.after(14, slot=slot)
    with store.read() as tx:
        assert len(reports.find(tx, reports.Filter())) == 1
        assert (listed(store), slots.newest(tx, "weekly")) == ([("drift", None)], None)
    weekly(store, CONFIG, day(14), notify_at=day(14), slot=slot)
    assert [each.content.kind for _, each in inbox.new(("alert", "digest"))] == ["alert", "digest"]


def test_an_alert_goes_without_evidence_that_cannot_be_rendered(store, inbox, monkeypatch):
    store.add(weeks(".D"))
    monkeypatch.setattr(
        "monitor.reports.mail.alerts.weeks_of", lambda case, _: case.report and 1 / 0
    )
    assert inbox.after(14) == ["alert"]


def test_an_address_is_one_reader_however_it_is_capitalised():
    owners = {
        "a": AgentConfig(to=("Ops@example.com", TEAM.upper())),
        "b": AgentConfig(to=("ops@example.com",)),
    }
    found = audience(Config(email=EMAIL, agents=owners))
    assert found == {("email", TEAM): None, ("email", "Ops@example.com"): {"a", "b"}}
