"""Most of these live through the same weeks twice, with a prune and without, and compare."""

import os
from dataclasses import dataclass
from pathlib import Path

import pytest
import sqlalchemy as sa
from msgspec.structs import replace

from monitor.config.settings import AgentConfig, CanaryConfig, Config
from monitor.errors import InputError
from monitor.jobs.audits.nightly import nightly
from monitor.jobs.canary import baselines
from monitor.jobs.canary.compare import TooFewRunsError, compare
from monitor.jobs.canary.weekly import backfill, weekly
from monitor.jobs.retention.prune import check_cut, prune
from monitor.model.findings import Seen
from monitor.model.messages import Content, Message
from monitor.model.records import (
    Contract,
    Hit,
    PromptVersion,
    Recall,
    Search,
    ToolCall,
    ToolDefinition,
    Tools,
    Trace,
)
from monitor.store import Store
from monitor.store.alerts import outbox
from monitor.store.canary import reports
from monitor.store.db import schema
from monitor.store.retention import pruning
from monitor.store.runs import agents
from monitor.store.runs import runs as stored_runs
from monitor.store.schedule import job_runs
from tests.builders import day, run, runs, varied, write_lines
from tests.spans import batch, root, tool
from tests.stored import all_findings

RULE = Config(canary=CanaryConfig(method="rule"))
CUT, NOW = day(42), day(70.5)


@dataclass
class Twins:
    pruned: Store
    whole: Store
    config: Config = RULE

    def add(self, *groups):
        self.same(lambda store: store.add([each for group in groups for each in group]))

    def same(self, act):
        outcome = act(self.pruned)
        assert outcome == act(self.whole)
        return outcome

    def judge(self, on):
        judged = self.same(lambda store: weekly(store, self.config, day(on), agent="bot"))
        assert not judged.failures
        return judged.reports[0]

    def audit(self, on):
        def audit(store):
            done = nightly(store, self.config, day(on))
            # A prune tallies the calls that it drops, so fewer are new afterwards.
            return replace(done, audited=replace(done.audited, tools=Seen()))

        audited = self.same(audit)
        assert not audited.failures
        return self.same(all_findings)

    def prune(self):
        planned = prune(self.pruned, self.config, CUT, NOW, dry_run=True)
        done = prune(self.pruned, self.config, CUT, NOW)
        assert (planned.runs, planned.events) == (done.runs, done.events)
        return done


@pytest.fixture
def twins(store):
    with Store("whole.db") as whole:
        yield Twins(store, whole)


def rows(store, table):
    with store.read() as tx:
        return tx.scalar(sa.select(sa.func.count()).select_from(table))


def recalls(start, end, number, session="s"):
    times = [day(start + (end - start) * i / number) for i in range(number)]
    return [
        Recall(agent_name="bot", session_id=session, ts=ts, query=f"about {ts}", top_memory_id="m")
        for ts in times
    ]


def listing(on, *required):
    shape = {"type": "object", "required": list(required)}
    return Tools(agent_name="bot", ts=day(on), tools=(ToolDefinition("search", shape),))


def calling(on, **args):
    return run(on, trajectory=Trace(1, 2, (ToolCall("search", "success", args=args),)))


def test_old_runs_go_and_a_baseline_that_no_job_had_frozen_still_serves(twins):
    twins.add(varied(350, 0, 70), runs(6, 0, 42, path=None))
    done = twins.prune()
    assert (done.runs, done.kept_runs) == (175 + 6, 35)
    assert twins.judge(70).baseline.start < day(1)


def test_once_the_newest_windows_are_judged_nothing_older_is_needed(twins):
    twins.add(varied(350, 0, 70), varied(35, 70, 77))
    twins.judge(63), twins.judge(70)
    assert (twins.prune().kept_runs, rows(twins.pruned, schema.experiments)) == (0, 175)
    assert twins.judge(77).evaluated == 35


def test_a_baseline_that_still_grows_keeps_its_runs(twins):
    twins.add(runs(20, 0, 70), runs(3, 70, 77))
    assert twins.prune().runs == 0
    assert twins.judge(77).baseline.profile.runs == 20


def test_an_accepted_baseline_that_still_grows_keeps_its_runs(twins):
    twins.add(runs(70, 0, 14), runs(20, 14, 70, "browse"), runs(3, 70, 77, "browse"))
    twins.judge(28)
    twins.same(lambda store: baselines.accept(store, "bot", day(28), since=day(14)))
    assert twins.prune().runs == 70
    assert twins.judge(77).baseline.profile.runs == 20


def test_the_version_first_seen_last_is_still_the_active_one(twins):
    untraced = {"path": None, "version": "a-later"}
    twins.add(runs(9, 0, 9, None), runs(9, 9, 18, **untraced))
    twins.add([run(76.1, **untraced), run(76.2, None)])
    assert twins.prune().runs == 18
    assert twins.judge(77).prompt_version == "a-later"


@pytest.mark.parametrize(("pause", "active"), [(0, "v1"), (3, "v2")])
def test_an_activation_holds_or_has_lapsed_as_before(twins, pause, active):
    activation = PromptVersion(agent_name="bot", version="v1", created_at=day(0), active=True)
    own = runs(20, 0, 10, None) + runs(140, 10 + pause, 77, None)
    twins.add([activation], own, runs(150, 1, 77, None, version="v2"))
    assert twins.prune().runs > 150
    assert twins.judge(77).prompt_version == active


def test_an_agent_with_no_run_left_keeps_its_last_run_and_that_it_had_traces(twins):
    twins.add(runs(80, 0, 14))
    assert twins.prune().runs == 80
    assert twins.judge(70).last_run_at > day(13)
    twins.add(runs(5, 70, 77, None))
    assert twins.judge(77).reason == "traces-stopped"


def test_a_version_whose_runs_are_gone_says_so_when_compared(twins):
    twins.add(varied(100, 0, 14, version="v0"), varied(140, 14, 66))
    twins.prune()
    with twins.pruned.read() as tx, pytest.raises(TooFewRunsError, match="were pruned"):
        compare(tx, twins.config, "bot", "v0", "v1", day(77))


def test_a_new_version_is_still_compared_with_the_one_before(twins):
    twins.config = Config()
    twins.add(
        varied(100, 0, 14, version="v0"), varied(140, 14, 66), varied(30, 66, 77, version="v2")
    )
    assert twins.prune().runs == 100
    assert twins.judge(77).evolution.evidence.baseline_runs == 140


def test_lasting_drift_keeps_its_onset_and_its_suspect(twins):
    twins.config = Config()
    twins.add(varied(150, 0, 30), varied(235, 30, 77, broken="search"))
    twins.add([listing(1), listing(2), listing(3), listing(30, "q"), listing(35, "q")])
    twins.audit(70)
    for end in range(35, 71, 7):
        twins.judge(end)
    assert twins.prune().events == 2
    evidence = twins.judge(77).evidence
    assert evidence.onset.at < CUT
    assert "schema" in {each.kind for each in evidence.suspects}


def test_a_late_event_in_a_long_session_is_audited_from_the_state_at_the_cut(twins, monkeypatch):
    monkeypatch.setattr("monitor.jobs.audits.replay._PIECE", 50)
    twins.add(recalls(0.1, 70, 300), recalls(1, 2, 10, "over"), recalls(40, 44, 12, "straddles"))
    (before,) = twins.audit(70)
    assert twins.prune().events == 180 + 10
    twins.add(recalls(42, 42.1, 3), recalls(45, 46, 9, "straddles"))
    (after,) = twins.audit(71)
    assert after.count > before.count


def test_a_session_that_resumes_does_not_lose_what_was_noticed_in_it(twins):
    def searches(*days):
        hits = (Hit("https://example.com/", "weather"),)
        asked = {"agent_name": "bot", "session_id": "s", "engine": "web", "hits": hits}
        return [Search(ts=day(on), query=f"invoices {on}", **asked) for on in days]

    twins.add(searches(1, 2, 3, 4, 5))
    twins.audit(70)
    assert twins.prune().events == 5
    twins.add(searches(70.1, 70.2, 70.3))
    assert [each.count for each in twins.audit(71)] == [8]


def test_listings_and_contracts_still_apply(twins):
    sent = {"type": "object", "required": ["q"]}
    contract = Contract(agent_name="bot", ts=day(1), tool="search", kind="action", schema=sent)
    twins.add([contract, listing(1), listing(5, "q"), listing(9, "q"), calling(10)])
    twins.add([listing(60, "q", "page")])
    twins.audit(70)
    assert twins.prune().events == 3
    twins.add([calling(50), listing(55, "q", "lang")])
    kinds = {each.kind for each in twins.audit(71)}
    assert kinds == {"input-narrowed", "invalid-arguments", "contract-mismatch"}


def test_what_waits_for_an_audit_stays_until_it_has_had_it(twins):
    twins.add(runs(80, 0, 14), [listing(1, "q"), calling(20)], recalls(20, 21, 10))
    done = twins.prune()
    assert (done.runs, done.kept_runs, done.events, done.unaudited) == (80, 1, 0, ("bot",))
    assert len(twins.audit(70)) == 2
    done = twins.prune()
    assert (done.runs, done.events, done.unaudited) == (1, 11, ())
    twins.audit(71)


def test_a_disabled_agent_does_not_wait_for_an_audit(store):
    store.add(recalls(1, 2, 10))
    assert prune(store, Config(agents={"bot": AgentConfig(enabled=False)}), CUT, NOW).events == 10
    assert rows(store, schema.streams) == 0
    with store.read() as tx:
        assert agents.names(tx) == ["bot"]


def test_a_prune_that_is_stopped_at_any_write_can_be_run_again(monkeypatch):
    monkeypatch.setattr(pruning, "BATCH", 100)
    with Store("pruned.db") as store, Store("whole.db") as whole:
        twins = Twins(store, whole)
        twins.add(runs(385, 0, 77), recalls(0.1, 70, 300))
        twins.audit(70)
        write, stops = store.write, 0
        while True:
            allowed = iter(range(stops))
            store.write = lambda left=allowed: (next(left), write())[1]
            try:
                prune(store, RULE, CUT, NOW)
                break
            except (StopIteration, RuntimeError):
                stops += 1
        store.write = write
        assert stops > 3
        assert (rows(store, schema.pruned_runs), rows(store, schema.events)) == (175, 120)
        twins.add(recalls(43, 44, 3))
        twins.judge(77), twins.audit(71)


def test_a_pruned_window_keeps_and_returns_its_report(store):
    store.add(runs(200, 0, 20) + runs(200, 20, 70, "browse"))
    before = list(backfill(store, RULE, NOW))
    prune(store, RULE, CUT, NOW)
    assert list(backfill(store, RULE, NOW)) == before
    assert weekly(store, RULE, day(35)) == before[4]
    with pytest.raises(InputError, match="have been pruned"):
        weekly(store, RULE, day(36))
    with store.read() as tx:
        assert len(reports.find(tx, reports.Filter())) == 10


def test_a_window_that_is_made_longer_afterwards_is_still_judged(store):
    store.add(runs(400, 0, 77))
    prune(store, RULE, CUT, NOW)
    longer = Config(canary=CanaryConfig(method="rule", window_days=60))
    assert [each.status for each in weekly(store, longer, day(77)).reports] == ["ok"]


def test_a_cut_into_the_newest_windows_is_refused(store):
    check_cut(store, RULE, day(56.9), NOW)
    with pytest.raises(InputError, match=r"too recent.*--before 2026-03-02"):
        check_cut(store, RULE, day(57), NOW)
    slow = Config(agents={"slow": AgentConfig(canary=CanaryConfig(window_days=28))})
    with pytest.raises(InputError, match="too recent"):
        check_cut(store, slow, CUT, NOW)


def test_waiting_messages_and_each_jobs_newest_records_stay(store):
    content = Content(kind="test", subject="s", text="", html="", data={})
    with store.write() as tx:
        for name, on in (("sent", 1), ("waits", 1), ("recent", 60)):
            outbox.post(tx, Message(name, day(on), content), [("slack", "")])
        for delivery in outbox.waiting(tx):
            if delivery.message_id != "waits":
                outbox.settle(tx, delivery, "sent")
        for on, failed in ((1, False), (2, False), (3, True)):
            job = job_runs.start(tx, "weekly", day(on), day(on))
            job_runs.finish(tx, job, day(on), "", (), failed=failed)
    done = prune(store, RULE, CUT, NOW)
    assert (done.messages, done.job_runs, rows(store, schema.outbox)) == (1, 1, 2)


def dated(path, on):
    os.utime(path, (day(on).timestamp(),) * 2)
    return path


def test_nothing_that_was_pruned_comes_back_from_its_file(driftline, store):
    def chat(text):
        messages = [{"role": "user", "content": text}, {"role": "assistant", "content": "ok"}]
        offered = {"type": "function", "function": {"name": "search", "parameters": {}}}
        return {"messages": messages, "tools": [offered]}

    def untimed(span):
        return {key: value for key, value in span.items() if "Time" not in key}

    stray = {**root(trace=3), "name": "GET /health", "attributes": []}
    spans = [root(), tool(1, "search"), untimed(root(trace=2)), stray]
    files = [
        write_lines("native.jsonl", [*runs(80, 0, 7), *recalls(1, 2, 5), "{broken"]),
        write_lines("chat.jsonl", map(chat, map(str, range(40)))),
        write_lines("spans.jsonl", [batch(*spans)]),
    ]
    driftline("ingest", *(dated(file, 3) for file in files), "--agent", "bot")
    driftline("nightly", "--as-of", NOW)
    done = driftline("db", "prune", "--before", CUT, "--as-of", NOW, "--json").json
    assert (done["runs"], done["events"], done["traces"], done["rejected"]) == (122, 5, 1, 1)
    assert rows(store, schema.traces) == 0

    again = driftline("ingest", *(dated(file, 69) for file in files), "--agent", "bot", "--json")
    assert again.json == {"runs": 0, "events": 0, "duplicates": 129, "rejected": 1}
    assert "passed over, as it is from a time that has been pruned (129×)" in again.err
    write_lines("chat.jsonl", [chat("0"), chat("new")])
    assert driftline("ingest", "chat.jsonl", "--agent", "bot", "--json").json["runs"] == 1


def test_tick_applies_the_retention_but_spares_the_newest_windows(driftline, store):
    store.add(runs(70, 0, 70, None))
    assert "prune" not in driftline("tick", "--as-of", day(63.5)).out
    Path("driftline.toml").write_text("[database]\nretention_days = 1")
    assert "dropped 56 runs" in driftline("tick", "--as-of", NOW).out
    assert driftline("tick", "--as-of", day(70.6)).out == ""
    with store.read() as tx:
        assert len(list(stored_runs.export(tx))) == 14


@pytest.mark.parametrize(
    ("flags", "cure"),
    [
        ((), "give --older-than"),
        (("--older-than", "2d"), "too recent"),
        (("--older-than", "2d", "--as-of", "2999-01-01"), "too recent"),
        (("--older-than", "soon"), "write it like"),
        (("--older-than", "90d", "--before", "2026-01-01"), "not both"),
    ],
)
def test_a_bad_cut_is_refused(command, flags, cure):
    command("db", "upgrade")
    done = command("db", "prune", *flags)
    assert (done.code, cure in done.err) == (2, True)
