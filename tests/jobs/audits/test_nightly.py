import json
import random

import pytest
from msgspec.structs import replace

from monitor.config.audits import AuditsConfig, SchemaConfig
from monitor.config.settings import AgentConfig, Config
from monitor.jobs.audits import replay
from monitor.jobs.audits.nightly import nightly
from monitor.jobs.canary.weekly import weekly
from monitor.model.findings import Coverage, Seen
from monitor.model.records import (
    Contract,
    Hit,
    Recall,
    Search,
    ToolCall,
    ToolDefinition,
    Tools,
    Trace,
)
from monitor.store import Store
from monitor.store.audits import findings
from tests.builders import day, run, varied

TOPICS = [
    "refund policy",
    "shipping times",
    "office hours",
    "price list",
    "tax rates",
    "visa rules",
]


def recalls(on, queries=TOPICS[:3], memory="m1", session="s", **fields):
    common = {"agent_name": "bot", "session_id": session, "top_memory_id": memory, **fields}
    return [Recall(ts=day(on + i / 1000), query=q, **common) for i, q in enumerate(queries)]


def searches(on, queries=TOPICS, *, stuck=True, relevant=True, session="s"):
    def hits(query):
        page, title = "same" if stuck else query.encode().hex(), query if relevant else "zzz"
        return tuple(Hit(f"https://example.com/{page}/{n}", title) for n in range(3))

    common = {"agent_name": "bot", "session_id": session, "engine": "web"}
    return [
        Search(ts=day(on + i / 1000), query=q, hits=hits(q), **common)
        for i, q in enumerate(queries)
    ]


def schema(*required, **fields):
    properties = {name: {"type": kind} for name, kind in fields.items()}
    return {"type": "object", "properties": properties, "required": list(required)}


def listing(on, server=None, **inputs):
    tools = tuple(ToolDefinition(name, input_schema) for name, input_schema in inputs.items())
    return Tools(agent_name="bot", ts=day(on), server=server, tools=tools)


def contract(on, agreed, tool="book"):
    return Contract(agent_name="bot", ts=day(on), tool=tool, kind="action", schema=agreed)


def calling(on, *calls, **fields):
    return run(on, trajectory=Trace(tool_calls=calls), **fields)


def booked(on, tool="book", **args):
    return calling(on, ToolCall(tool, "success", args=args))


def audit(store, on, config=None):
    audited = nightly(store, config or Config(), day(on))
    assert audited.failures == ()
    return {(each.kind, each.subject): each for each in audited.findings}


def closed(store):
    with store.read() as tx:
        return {
            f.subject: f.closed_because for f in findings.find(tx, findings.Filter(status="closed"))
        }


def test_a_finding_that_an_audit_in_the_future_closed_is_open_again_until_its_time(store):
    store.add(recalls(0))
    nights = ((1, 1), (365, 1), (2, 2), (15, 15), (2, 16))
    still_open = [nightly(store, Config(), day(on), now=day(now)).findings for on, now in nights]
    assert list(map(len, still_open)) == [1, 0, 1, 0, 0]


class TestMemoryAndSearch:
    def test_one_memory_is_one_finding_however_many_sessions_show_it(self, store):
        store.add([each for n in range(5) for each in recalls(n / 10, session=f"s{n}")])
        (finding,) = audit(store, 1).values()
        assert (finding.kind, finding.subject, finding.count) == ("anchoring", "m1", 5)
        assert (finding.first_seen, finding.last_seen) == (day(0.002), day(0.402))
        assert [example.session_id for example in finding.examples] == ["s4", "s3", "s2"]

    @pytest.mark.parametrize("apart", ["session", "tenant_id", "pipeline"])
    def test_sessions_tenants_and_pipelines_have_rings_of_their_own(self, store, apart):
        store.add([recalls(0, [topic], **{apart: topic})[0] for topic in TOPICS])
        assert audit(store, 1) == {}

    def test_a_collapse_says_what_the_breaker_would_have_saved(self, store):
        store.add(searches(0))
        (finding,) = audit(store, 1).values()
        assert (finding.kind, finding.count, finding.saved) == ("search-collapse", 5, 2)
        assert "would have saved 2 calls" in finding.message

    def test_irrelevant_answers_are_a_finding_only_as_a_pattern(self, store):
        store.add(searches(0, TOPICS[:2], stuck=False, relevant=False))
        assert audit(store, 1) == {}
        store.add(searches(1, TOPICS[2:3], stuck=False, relevant=False, session="t"))
        assert list(audit(store, 2)) == [("search-irrelevant", "web")]
        store.add(searches(0.5, [f"topic{n}" for n in range(40)], stuck=False, session="late"))
        assert audit(store, 2) == {}

    def test_events_are_found_in_tool_calls_across_the_runs_of_a_session(self, store):
        hits = json.dumps({"results": [{"url": f"https://example.com/{n}"} for n in range(3)]})
        for n, topic in enumerate(TOPICS[:3]):
            recall = ToolCall("recall", args={"query": topic}, result_summary='[{"id": "m7"}]')
            search = ToolCall("web_search", args={"query": topic}, result_summary=hits)
            store.add(calling(n / 10, recall, search, session_id="chat"))
        assert audit(store, 1).keys() >= {("anchoring", "m7"), ("search-collapse", "web_search")}

    def test_a_run_that_replaces_itself_takes_its_old_events_along(self, store):
        def form(memories):
            calls = (
                ToolCall("recall", args={"query": topic}, result_summary=f'[{{"id": "{memory}"}}]')
                for topic, memory in zip(TOPICS, memories, strict=False)
            )
            return calling(0, *calls, id="r")

        store.add(form("aaa"))
        assert list(audit(store, 1)) == [("anchoring", "a")]
        store.add(form("abcd"))
        store.add(form("aaa"))
        assert (audit(store, 1), closed(store)) == ({}, {"a": "cause-gone"})

    def test_a_repeat_long_after_a_dominance_does_not_alert(self, store):
        store.add([*recalls(0), *recalls(90, ["same", "same"], session="t")])
        assert not audit(store, 91)["anchoring", "m1"].alerts

    def test_a_finding_closes_when_it_has_not_recurred_and_opens_when_it_does(self, store):
        store.add(recalls(0))
        assert [len(audit(store, on)) for on in (1, 14, 15)] == [1, 1, 0]
        assert closed(store) == {"m1": "not-recurred"}
        store.add(recalls(20, session="t"))
        assert audit(store, 21)["anchoring", "m1"].count == 2


class TestSchemas:
    def test_a_narrowed_input_is_found_by_field_and_closes_when_it_is_taken_back(self, store):
        old, new = schema(seats="number"), schema("date", seats="integer", date="string")
        store.add([listing(0, book=old), listing(1, book=new), listing(2, book=old)])
        assert audit(store, 1) == {}
        assert audit(store, 2).keys() == {
            ("input-narrowed", f"book.{f}") for f in ("seats", "date")
        }
        assert (audit(store, 3), set(closed(store).values())) == ({}, {"cause-gone"})

    def test_a_new_optional_parameter_and_a_new_tool_are_no_break(self, store):
        wider = schema(seats="integer", cabin="string")
        store.add([listing(0, book=schema(seats="integer")), listing(1, book=wider, pay=schema())])
        assert audit(store, 2) == {}

    def test_an_output_that_no_longer_fits_is_found(self, store):
        for on, kind in enumerate(("integer", "string")):
            tool = ToolDefinition("book", schema(), schema(price=kind))
            store.add(Tools(agent_name="bot", ts=day(on), tools=(tool,)))
        assert list(audit(store, 2)) == [("output-changed", "book.price")]

    def test_unnamed_listings_that_share_hardly_a_tool_are_of_different_servers(self, store):
        shop = {"find": schema("sku", sku="string"), "book": schema(), "pay": schema()}
        wiki = {"find": schema("title", title="string"), "read": schema(), "edit": schema()}
        store.add([listing(0, **shop), listing(1, **wiki)])
        del shop["pay"]
        store.add([listing(2, **shop), listing(2.5, **wiki)])
        assert [list(audit(store, on)) for on in (2, 3)] == [[], [("tool-removed", "pay")]]

    def test_a_removed_tool_is_found_until_some_server_offers_it(self, store):
        store.add([listing(0, "a", book=schema(), pay=schema()), listing(1, "a", pay=schema())])
        store.add(
            [listing(0.5, "b", other=schema()), listing(2, "b", other=schema(), book=schema())]
        )
        assert [list(audit(store, on)) for on in (2, 3)] == [[("tool-removed", "book")], []]

    @pytest.mark.parametrize(
        ("policy", "alerts"), [("reject", [True]), ("warn", [False]), ("off", [])]
    )
    def test_a_contract_is_checked_against_the_newest_tools_by_the_policy(
        self, store, policy, alerts
    ):
        store.add([contract(0, schema(seats="number")), listing(1, book=schema(seats="integer"))])
        config = Config(audits=AuditsConfig(schema=SchemaConfig(policy)))
        assert [each.alerts for each in audit(store, 90, config).values()] == alerts
        store.add(contract(91, schema(seats="integer")))
        assert audit(store, 92, config) == {}

    def test_arguments_are_held_to_the_schema_of_their_time_even_if_it_comes_late(self, store):
        store.add(
            [
                listing(0, book=schema(seats="string")),
                booked(0.5, seats="2"),
                booked(2.5, seats="2"),
            ]
        )
        assert audit(store, 3) == {}
        store.add(listing(2, book=schema(seats="integer")))
        assert audit(store, 4)["invalid-arguments", "book.seats"].first_seen == day(2.5)

    @pytest.mark.parametrize(
        "between", [{}, {"book": {"type": "banana"}}], ids=["gone", "malformed"]
    )
    def test_a_listing_in_between_neither_hides_a_break_nor_mends_it(self, store, between):
        old, new = schema(to="string"), schema("to", to="string")
        for on, tools in enumerate([{"book": old}, between, {"book": new}, between, {"book": new}]):
            store.add(listing(on, pay=schema(), **tools))
        assert list(audit(store, 5)) == [("input-narrowed", "book.to")]

    def test_a_name_that_two_servers_offer_may_fit_either(self, store):
        store.add([listing(0, "a", book=schema("to")), listing(0.1, "b", book=schema("title"))])
        store.add(
            [
                booked(0.5, to=1),
                contract(0, schema("to"), "mcp__a__book"),
                contract(0, schema("to")),
            ]
        )
        assert audit(store, 1) == {}

    def test_a_listing_just_after_a_runs_start_counts_for_it(self, store):
        store.add(
            [listing(0, book=schema("old")), booked(0.5, new=1), listing(0.50001, book=schema())]
        )
        assert audit(store, 1) == {}

    def test_an_mcp_call_is_matched_to_its_servers_tool(self, store):
        store.add([listing(0, "air", book=schema("to")), booked(0.5, "mcp__air__book")])
        assert list(audit(store, 1)) == [("invalid-arguments", "mcp__air__book.to")]

    def test_odd_schemas_and_results_are_findings_or_counted_and_stop_nothing(self, store):
        odd = ToolCall("web_search", args=[1], result_summary="\0<html>")
        store.add([listing(0, book={"type": "banana"}, pay=7), contract(0, "nonsense", "refund")])
        store.add([booked(0.5, seats=1), calling(0.6, odd), *recalls(0.7)])
        audited = nightly(store, Config(), day(1))
        assert audited.audited == Coverage(Seen(3), Seen(0, skipped=1), Seen(2, skipped=2), Seen(2))
        assert sorted(each.subject for each in audited.findings) == ["book", "m1", "pay", "refund"]

    def test_a_schema_change_is_a_suspect_in_that_weeks_drift(self, store):
        store.add([*varied(60), *varied(60, 7, 14, broken="read")])
        store.add([listing(0, read=schema()), listing(7.1, read=schema(page="integer"))])
        (report,) = weekly(store, Config(), day(14)).reports
        assert "`read` changed its schema on 2026-01-12" in report.message


def test_a_second_run_of_a_night_has_nothing_new_and_the_same_findings(store):
    given = [*recalls(0), *searches(0), booked(0, seats=1), listing(0, book=schema("to"))]
    store.add(given)
    first = nightly(store, Config(), day(1))
    store.add(given)
    second = nightly(store, Config(), day(1))
    assert (len(first.findings), second.findings, second.audited) == (3, first.findings, Coverage())
    store.add([*given, *recalls(0.5, ["one more"], session="t")])
    assert nightly(store, Config(), day(1)).audited == Coverage(anchoring=Seen(1))


def test_a_long_session_is_not_replayed_from_its_start_each_night(store, monkeypatch):
    store.add(recalls(0, [f"topic{n}" for n in range(300)]))
    audit(store, 1)
    store.add(recalls(1))
    real, replayed = replay.memory.replay, []
    monkeypatch.setattr(
        replay.memory, "replay", lambda facts, *rest: real(replayed.extend(facts) or facts, *rest)
    )
    audit(store, 2)
    assert len(replayed) == 3


@pytest.mark.parametrize("seed", range(3))
def test_night_by_night_with_late_events_equals_once_at_the_end(store, seed, monkeypatch):
    monkeypatch.setattr(replay, "_PIECE", 7)
    monkeypatch.setitem(
        replay._REPLAYERS, "recalls", replay._REPLAYERS["recalls"]._replace(state_from=4)
    )
    rng = random.Random(seed)
    given = [contract(0, schema(seats="integer"))]
    for n in range(12):
        on, session = rng.randrange(6) + 0.998, rng.choice("abc")  # each crosses a midnight
        given += recalls(on + n / 10**5, rng.sample(TOPICS, 4), rng.choice(["m1", "m2"]), session)
        given += searches(on + n / 10**5, stuck=n % 2, relevant=n % 3, session=session)
        given += [booked(rng.uniform(0, 6), seats=rng.choice([1, "1"])) for _ in range(2)]
        offered = rng.sample(["book", "pay"], rng.randint(1, 2))
        inputs = {tool: schema(seats=rng.choice(["string", "integer"])) for tool in offered}
        given.append(listing(rng.uniform(0, 6), **inputs))
    nights = {}
    for record in given:
        happened = (getattr(record, "ts", None) or record.started_at) - day(0)
        nights.setdefault(happened.days + 1 + rng.choice([-1, 0, 0, 0, 3]), []).append(record)
    for night in range(11):
        store.add(nights.get(night, []))
        stepwise = audit(store, night)
    with Store("once.db") as other:
        other.add(given)
        assert audit(other, 10) == stepwise
    assert len({kind for kind, _ in stepwise}) >= 4


def test_a_disabled_agent_is_not_audited(store):
    store.add([replace(each, agent_name="off") for each in recalls(0)])
    assert audit(store, 1, Config(agents={"off": AgentConfig(enabled=False)})) == {}
