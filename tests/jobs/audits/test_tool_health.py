"""The audits that go by the day, on simulated runs, night by night as a schedule would."""

import random

import pytest
from msgspec.structs import replace

from monitor.config.settings import AgentConfig, Config
from monitor.jobs.audits import daily as daily_job
from monitor.jobs.audits.nightly import audit, nightly
from monitor.jobs.canary.baselines import accept
from monitor.jobs.canary.weekly import weekly
from monitor.jobs.retention.prune import prune
from monitor.model.records import ToolCall, ToolDefinition, Tools, Trace
from monitor.model.rules import Rule
from monitor.privacy.redact import PrivacyConfig
from monitor.store import Store
from monitor.store.alerts import incidents
from monitor.store.audits import daily
from monitor.store.runs import recounts
from tests.builders import day, run, runs
from tests.parts import shared
from tests.stored import all_findings

CONFIG = Config()
WELL = {"outcome": "success", "args": {"id": 7, "lang": "de"}, "duration_ms": 120}
HARMS = {
    "tool-failing": {"outcome": "error", "result_summary": None, "error_message": "503 upstream"},
    "tool-empty": {"result_summary": '{"orders": []}'},
    "tool-replies-changed": {"result_summary": "Bitte melden Sie sich an (Vorgang 81)."},
    "argument-lost": {"args": {"id": 7}},
    "tool-slow": {"duration_ms": 4000},
}


@pytest.fixture
def db():
    """For what does not depend on the kind of database."""
    with Store("db.db") as store:
        yield store


def calling(start, end, harm=None, *, a_day=12, share=1, **fields):
    rng = random.Random(start)

    def call():
        harmed = HARMS[harm] if harm and rng.random() < share else {}
        return ToolCall("orders", **{**WELL, "result_summary": '{"orders": [1]}', **harmed})

    made = runs(round(a_day * (end - start)), start, end, **fields)
    return [replace(each, trajectory=Trace(1, 2, (call(),))) for each in made]


def night(store, on, config=CONFIG):
    audited = nightly(store, config, day(on + 2 / 24))
    assert not audited.failures
    return audited.findings


def all_incidents(store, kind="finding"):
    with store.read() as tx:
        return [each for each in incidents.find(tx, incidents.Filter()) if each.kind == kind]


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("tool-failing", "`orders` fails in 100% of its calls (before: 0%), since Tue 13 Jan 2026. "
         "Commonest error: `503 upstream`."),
        ("tool-empty", 'returns nothing in 100% of its successful calls (before: 0%)'),
        ("tool-replies-changed", "Commonest reply: `Bitte melden Sie sich an (Vorgang 81).`"),
        ("argument-lost", "`orders` is passed `lang` in 0% of its calls (before: 100%)"),
        ("tool-slow", "`orders` takes 4 s in the median (before: 120 ms)"),
    ],
)  # fmt: skip
def test_each_symptom_is_found_the_next_morning_and_closes_on_evidence(db, kind, words):
    harmed = calling(8, 10, kind)
    db.add(calling(0, 8) + harmed + calling(10, 11))
    assert night(db, 8) == ()
    (finding,) = night(db, 9)
    assert (finding.kind, finding.first_seen) == (kind, harmed[0].started_at)
    assert words in finding.message
    assert [each.run_id for each in finding.examples] == [each.id for each in harmed[12:9:-1]]
    assert len(all_incidents(db)) == (kind != "tool-slow")
    assert len(night(db, 10)) == 1
    assert night(db, 11) == ()
    assert {each.ending for each in all_incidents(db)} <= {"recovered"}


@pytest.mark.parametrize(
    "kind", ["tool-failing", "tool-empty", "tool-replies-changed", "argument-lost"]
)
def test_no_content_need_be_stored(kind):
    config = Config(privacy=PrivacyConfig(store_content=False))
    with Store("private.db", config) as store:
        store.add(calling(0, 2) + calling(2, 3, kind))
        (finding,) = night(store, 3, config)
    assert finding.kind == kind
    assert not {"upstream", "Bitte", 'orders":'} & set(repr(finding).replace("`", " ").split())


def test_an_outage_that_began_with_a_version_is_found_on_the_agents_second_day(store):
    listed = [Tools(agent_name="bot", ts=day(on), tools=(ToolDefinition("orders", schema),))
              for on, schema in ((0, {}), (1.01, {"type": "object"}))]  # fmt: skip
    store.add(calling(0, 1, model="m1") + calling(1, 2, "tool-failing", version="v2", model="m2"))
    store.add(listed)
    (finding,) = (each for each in night(store, 2) if each.tool)
    assert finding.coincided == (
        "prompt version `v2` first ran on Tue 6 Jan 2026",
        "model `m2` first ran on Tue 6 Jan 2026",
        "`orders` changed its schema on Tue 6 Jan 2026",
    )


def test_a_rare_tool_is_seen_in_a_busy_agent(db):
    rare = calling(0, 24, a_day=0.5) + calling(24, 34, "tool-failing", a_day=0.5)
    db.add(runs(1000, 0, 34) + rare)
    assert [each.subject for each in night(db, 34)] == ["orders"]


@pytest.mark.parametrize(
    ("usual", "now", "found"), [(0.01, 0.1, True), (0.2, 0.5, True), (0.2, 0.33, False)]
)
def test_a_busy_tool_needs_only_a_rise_that_triples_the_odds(db, usual, now, found):
    db.add(calling(0, 3, "tool-failing", a_day=300, share=usual))
    db.add(calling(3, 4, "tool-failing", a_day=300, share=now))
    assert [each.kind for each in night(db, 4)] == ["tool-failing"] * found


def test_one_session_that_retries_is_one_witness(db):
    db.add(calling(0, 7) + calling(7, 8, "tool-failing", a_day=200, session_id="stuck"))
    db.add(calling(7, 8, a_day=5))
    assert night(db, 8) == ()


def test_an_outage_of_one_day_is_reported_with_its_day(db):
    db.add(calling(0, 8) + calling(8, 9, "tool-failing") + calling(9, 14))
    assert night(db, 14) == ()
    (finding,) = all_findings(db)
    assert "failed in 100% of its calls (before: 0%), on Tue 13 Jan 2026." in finding.message


def test_a_long_outage_never_becomes_normal_and_a_second_one_is_a_new_incident(db):
    db.add(calling(0, 7, a_day=5) + calling(7, 70, "tool-failing", a_day=5) + calling(70, 73))
    db.add(calling(73, 74, "tool-failing"))
    assert [len(night(db, on)) for on in (9, 40, 70, 73, 74)] == [1, 1, 1, 0, 1]
    assert len(all_incidents(db)) == 2


def test_a_long_outage_keeps_its_onset_and_figures_also_after_a_prune(db):
    harmed = calling(7, 60, "tool-failing", a_day=3)
    db.add(calling(0, 7) + harmed)
    night(db, 9), night(db, 58)
    (finding,) = night(db, 59)
    assert (finding.first_seen, finding.count) == (harmed[0].started_at, 3 * 52)
    weekly(db, CONFIG, day(49)), weekly(db, CONFIG, day(56))
    assert prune(db, CONFIG, day(35), day(59.5)).runs
    assert [each.first_seen for each in night(db, 60)] == [day(7)]


def test_an_outage_that_only_eases_does_not_expire(db):
    eased = calling(8, 52, "tool-failing", a_day=4) + calling(8, 52, a_day=7)
    db.add(calling(0, 7) + calling(7, 8, "tool-failing") + eased)
    assert [len(night(db, on)) for on in (8, 52)] == [1, 1]


def test_a_tool_that_is_given_up_on_has_not_recovered(db):
    db.add(calling(0, 7) + calling(7, 8, "tool-failing") + runs(60, 8, 60))
    assert [len(night(db, on)) for on in (8, 40, 60)] == [1, 1, 0]
    assert [each.ending for each in all_incidents(db)] == ["expired"]


def test_an_argument_that_left_with_a_version_is_shown_without_an_alert_and_for_a_while(db):
    db.add(calling(0, 7) + calling(7, 25, "argument-lost", version="v2"))
    assert [(each.subject, each.alerts) for each in night(db, 8)] == [("orders.lang", False)]
    assert (night(db, 25), all_incidents(db)) == ((), [])


def test_a_tool_that_says_something_new_each_day_is_not_broken(db):
    def news(each):
        text = "abcdefghijklmnop"[(each.started_at - day(0)).days] * 9
        return replace(
            each, trajectory=Trace(1, 2, (ToolCall("news", "success", result_summary=text),))
        )

    db.add(map(news, runs(60, 0, 2) + runs(400, 2, 14)))
    night(db, 14)
    assert all_findings(db) == []


def test_accepting_a_change_makes_it_the_normal(driftline, store):
    store.add(calling(0, 10) + calling(10, 21, "tool-replies-changed"))
    night(store, 12)
    driftline("weekly", "--as-of", day(14))
    assert "this is normal too: `orders` " in driftline("baseline", "accept", "bot").out
    assert night(store, 15) == night(store, 21) == ()
    assert [each.ending for each in all_incidents(store)] == ["accepted"]


def test_an_outage_that_begins_on_the_day_of_an_acceptance_is_not_accepted(db):
    db.add(calling(0, 14.5) + calling(14.5, 16, "tool-failing", a_day=24))
    weekly(db, CONFIG, day(14))
    accept(db, "bot", day(14.4))
    assert [each.kind for each in night(db, 16)] == ["tool-failing"]


@pytest.mark.parametrize("now", [16.9, 17.4])
def test_accepting_a_tools_change_of_this_week_starts_the_baseline_there(db, now):
    changed = calling(16, 20, "tool-replies-changed")
    db.add(calling(0, 16) + changed)
    weekly(db, CONFIG, day(14))
    assert nightly(db, CONFIG, day(now)).findings
    assert accept(db, "bot", day(now)).acceptance.since == changed[0].started_at
    assert night(db, 20) == ()


@pytest.mark.parametrize(
    ("kind", "began", "alerts"),
    [
        ("tool-replies-changed", 7, []),
        ("argument-lost", 20, [False]),
        ("argument-lost", 25, [True]),
        ("tool-failing", 7, [True]),
    ],
)
def test_of_what_tools_did_before_an_upgrade_only_a_lasting_outage_alerts(db, kind, began, alerts):
    db.add(calling(0, began, a_day=6) + calling(began, 27, kind, a_day=6))
    with db.write() as tx:
        recounts.save(tx, recounts.Recount("bot", day(24.9), "done"))
    assert [each.alerts for each in night(db, 27)] == alerts
    assert len(all_incidents(db)) == sum(alerts)


def test_agents_that_share_a_broken_tool_name_each_other_and_share_a_cause(db):
    for agent, a_day in (("a", 12), ("b", 2)):
        own = {"agent": agent, "a_day": a_day}
        db.add(calling(0, 7, **own) + calling(7, 10, "tool-failing", **own))
    assert len(night(db, 8)) == 1
    found = {each.agent_name: each.coincided for each in night(db, 10)}
    assert found["a"] == ("the tool has the same trouble in `b`",)
    first, second = all_incidents(db)
    assert first.cause == second.cause != ""


def test_a_shared_cause_outlasts_the_agent_that_it_struck_first(db):
    for agent, start in (("a", 3), ("b", 4), ("c", 6)):
        db.add(calling(0, start, agent=agent) + calling(start + 3, 10, agent=agent))
        db.add(calling(start, start + 3, "tool-failing", agent=agent))
    for on in (4, 5, 6, 7):
        night(db, on)
    assert len(all_incidents(db)) == 3
    assert len({each.cause for each in all_incidents(db)}) == 1


def test_an_older_finding_on_a_tool_does_not_hide_its_outage(db):
    db.add(calling(0, 4) + calling(4, 11, "argument-lost"))
    assert [each.kind for each in night(db, 5)] == ["argument-lost"]
    db.add(calling(10, 11, "tool-failing", a_day=24))
    night(db, 11)
    assert {each.title for each in all_incidents(db) if each.status == "open"} == {
        "orders is no longer passed lang",
        "orders is failing",
    }


def test_an_incident_that_is_over_says_what_its_finding_does(db):
    db.add(calling(0, 4) + calling(4, 5, "tool-failing") + calling(5, 6))
    night(db, 5), night(db, 6)
    (incident,) = all_incidents(db)
    assert "failed in 100% of its calls (before: 0%), on Fri 9 Jan 2026." in incident.message


def test_the_commonest_error_is_not_the_last_one_that_differs_only_in_a_number(db):
    errors = ["timeout", "timeout", *["HTTP 503"] * 9, "HTTP 404"]
    calls = [ToolCall("orders", "error", error_message=text) for text in errors]
    db.add(calling(0, 4))
    db.add([run(4 + n / 12, trajectory=Trace(1, 2, (call,))) for n, call in enumerate(calls)])
    assert night(db, 5)[0].message.endswith("Commonest error: `HTTP 503`.")


def test_a_mean_over_sessions_is_not_passed_off_as_a_share_of_all_calls(db):
    db.add(runs(60, 0, 4, "orders") + runs(15, 4, 5, "orders") + runs(15, 4, 5, "orders! " * 5))
    assert "in 50% of its calls in the average session (before: 0%)" in night(db, 5)[0].message


def story():
    return [
        *calling(0, 20, a_day=6),
        *calling(20, 23, "tool-empty", a_day=6),
        *calling(23, 36, a_day=6),
        *calling(36, 45, "tool-failing", a_day=6, share=0.7),
        *runs(5, 38, 44, "drop"),
    ]


def test_night_by_night_with_late_runs_and_a_prune_equals_once_at_the_end(store):
    config = Config(agents={"bot": AgentConfig(rules=(Rule(never="drop"),))})
    waiting, rng = story(), random.Random(1)
    with Store("once.db") as once:
        once.add(waiting)
        expected = night(once, 45, config)
    assert {each.kind for each in expected} == {"tool-failing", "rule-broken"}
    for on in range(3, 46, 3):
        arrived = [each for each in waiting if each.started_at < day(on + 4 * rng.random() - 3)]
        arrived = waiting if on == 45 else arrived
        store.add(arrived)
        waiting = [each for each in waiting if each not in arrived]
        found = night(store, on, config)
        if on == 39:
            weekly(store, config, day(28)), weekly(store, config, day(35))
            assert prune(store, config, day(21), day(on + 0.5)).runs
    assert found == expected


def test_an_audit_that_another_host_overtakes_loses_no_late_run(store):
    store.add(calling(0, 7))
    with store.write() as tx:
        slow = daily.begin(tx, "bot")
    store.add(calling(7, 8, "tool-failing"))
    daily_job.audit_days(store, CONFIG, "bot", day(9))
    with store.write() as tx:
        assert not daily.finish(tx, slow, day(0), [])
    assert len(night(store, 9)) == 1


def test_a_broken_rule_names_its_runs_and_goes_with_the_rule(store):
    config = Config(agents={"bot": AgentConfig(rules=(Rule(call="refund", after="verify"),))})
    broken = [run(1.5, "refund"), run(2.5, "refund verify")]
    chat = [run(1.99, "verify", session_id="s"), run(2.2, "refund", session_id="s")]
    store.add([run(1, "verify refund"), *broken, *chat])
    assert night(store, 2) == ()
    night(store, 2, config)
    (finding,) = night(store, 3, config)
    assert finding.message.startswith(
        "The rule `call refund only after verify` was broken in 2 runs; the newest called `refund`"
    )
    assert all_incidents(store)[0].title == 'it broke the rule "call refund only after verify"'
    assert [each.run_id for each in finding.examples] == [each.id for each in broken[::-1]]
    assert night(store, 4) == ()
    assert [each.ending for each in all_incidents(store)] == ["retired"]


def test_a_check_that_has_been_pruned_does_not_turn_into_a_broken_rule(db):
    rules = (Rule(call="refund", after="verify"), Rule(never="drop"))
    before, after = (Config(agents={"bot": AgentConfig(rules=rules[:n])}) for n in (1, 2))
    chat = [run(13.99, "verify", session_id="s"), run(14.01, "refund", session_id="s")]
    db.add([*runs(140, 0, 28), *chat, run(14.5, "refund")])
    assert [each.count for each in night(db, 28, before)] == [1]
    weekly(db, before, day(21)), weekly(db, before, day(28))
    assert prune(db, before, day(14), day(28.4)).runs
    assert [each.count for each in night(db, 28.3, after)] == [1]


def office_hours(days):
    return [each for on in days if on % 7 < 5 for each in runs(16, on + 9 / 24, on + 17 / 24)]


def quiet_nights(store, nights):
    """The nights after which a `quiet` incident is open."""
    found = []
    for on in nights:
        night(store, on)
        found += [on for each in all_incidents(store, "quiet") if each.status == "open"]
    return found


def test_a_weekday_agent_that_stops_is_told_of_the_next_morning_but_its_weekend_is_not(db):
    db.add(office_hours([*range(15), *range(17, 20)]))
    assert quiet_nights(db, range(5, 19)) == [16, 17]


def test_an_agent_with_no_rhythm_is_left_to_the_weekly_report(db):
    rng = random.Random(3)
    db.add([run(rng.uniform(0, 28)) for _ in range(20)])
    assert quiet_nights(db, range(26, 34)) == []


def test_an_audit_under_a_fast_clock_does_not_make_later_runs_look_late(db):
    db.add(runs(240, 0, 10))
    night(db, 375)
    db.add(runs(48, 10, 12))
    assert quiet_nights(db, (12, 13)) == [13]


@pytest.mark.parametrize("is_backfilled", [False, True])
def test_an_export_that_is_some_days_old_is_no_silence(db, is_backfilled):
    db.add(runs(240, 0, 10))
    if is_backfilled:
        audit(db, CONFIG, day(10), day(13), is_rehearsal=True)
    assert quiet_nights(db, (13, 14)) == []


def test_logs_that_always_come_late_pass_for_a_silence_only_once(db):
    db.add(runs(240, 0, 10))
    for on in range(11, 16):
        night(db, on)
        db.add(runs(24, on - 1, on))  # yesterday's export comes after the audit
    assert len(all_incidents(db, "quiet")) == 1


def searching(on, result, queries):
    calls = (
        ToolCall("web_search", "success", args={"q": q}, result_summary=result) for q in queries
    )
    return run(on, trajectory=Trace(1, 2, tuple(calls)))


def test_a_search_that_finds_nothing_for_many_queries_is_a_finding_until_it_finds_again(store):
    store.add([searching(0, "[]", ["the same"] * 30)])
    assert night(store, 1) == ()
    store.add([searching(1.5, "No results found.", "abcdefghijkl")])
    assert [each.kind for each in night(store, 2)] == ["search-empty"]
    assert all_incidents(store)[0].title == "web_search finds nothing"
    hits = '[{"url": "https://example.com/", "title": "otters"}]'
    store.add([searching(2.5, hits, ["otters"] * 20)])
    assert night(store, 3) == ()


def test_a_search_that_stops_finding_is_one_incident_with_both_figures(db):
    hits = '[{"url": "https://example.com/", "title": "otters"}]'
    for n in range(7 * 12):
        db.add([searching(n / 12, "[]" if 48 <= n < 69 else hits, [f"otters {n}", f"otters {-n}"])])
    assert {each.kind for each in night(db, 5)} == {"search-empty", "tool-empty"}
    assert "(before: 0%)" in all_incidents(db)[0].message
    night(db, 6), night(db, 7)
    assert [each.ending for each in all_incidents(db)] == ["recovered"]


@pytest.mark.parametrize("strict", [False, True])
def test_a_parameter_that_has_left_the_schema_and_is_still_sent_is_one_finding(db, strict):
    def offering(on, *names):
        schema = {"properties": {name: {} for name in names}, "additionalProperties": not strict}
        return Tools(agent_name="bot", ts=day(on), tools=(ToolDefinition("orders", schema),))

    db.add([offering(0, "id", "lang"), offering(1, "id"), offering(2, "id", "lang")])
    db.add(calling(0, 3, a_day=2))
    (finding,) = night(db, 3)
    kind = "invalid-arguments" if strict else "parameter-removed"
    assert (finding.kind, finding.subject, finding.count) == (kind, "orders.lang", 2)


@pytest.mark.parametrize(
    ("name", "as_of", "kind"),
    [
        ("outage-under-edits", "2026-11-04T02:00", "tool-failing"),
        ("search-always-empty", "2026-03-06", "search-empty"),
        ("parameter-removed", "2026-03-06", "parameter-removed"),
    ],
)
def test_the_shared_stories_end_in_a_finding(command, name, as_of, kind):
    command("ingest", shared(f"data/stories/{name}.jsonl"))
    found = command("nightly", "--as-of", as_of, "--json").json["findings"]
    assert [(each["kind"], each["alerts"]) for each in found] == [(kind, True)]
