from datetime import timedelta
from zoneinfo import ZoneInfo

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from monitor.detectors.verdict import judge
from monitor.detectors.verdict.evidence import explain, headline
from monitor.model.evidence import Evidence, ToolPath
from monitor.model.records import TokenUsage, ToolCall, Trace, TurnError
from tests.builders import day, run, runs, trace
from tests.detectors.simulated import Agent, adding, failing, grinding


def evidence_for(before, after, **options):
    return explain(before, after, judge(before, after), **options)


def texts(items):
    return [item.text for item in items]


@pytest.mark.parametrize(
    ("after", "title", "text"),
    [
        (trace("search! read"), "search is failing", "`search` fails in 100% of its calls"),
        (trace("search browse read"), "new tool browse", "new tool `browse` in 100% of runs"),
        (trace("search"), "read is no longer used", "`read` is used in 0% of runs (baseline 100%)"),
        (trace(turns=9), "more turns a run", "median turns a run: 9 (baseline 3)"),
        (trace(errors=1), "more runs hit errors", "100% of runs hit an error outside"),
        (trace(""), "more runs call no tool", "100% of runs call no tool (baseline 0%)"),
        (trace("search" + " read" * 5), "more runs loop on read", "`read` 5 or more times in a"),
        (trace("read search"), "tools are called in another order", "`read` follows `search` in 0"),
    ],
)
@pytest.mark.parametrize("size", [3, 30])
def test_one_cause_is_told_once(after, title, text, size):
    (change,) = evidence_for(runs(size), runs(size, 7, 14, trajectory=after)).changes
    assert change.title == title
    assert text in change.text


@pytest.mark.parametrize(
    ("change", "kind"),
    [(failing("tool0"), "tool-failures"), (grinding, "streak"), (adding("web", 0.5), "new-tool")],
)
def test_the_cause_leads_in_a_varied_agent_with_little_noise(change, kind):
    agents = [Agent(seed) for seed in range(10)]
    found = [evidence_for(a.runs(60), a.runs(60, 7, change=change)).changes for a in agents]
    assert {changes[0].kind for changes in found} == {kind}
    assert sum(map(len, found)) <= 13


def test_an_outage_of_many_tools_is_one_change():
    changes = evidence_for(runs(30, path="a b c d"), runs(30, path="a! b! c! d")).changes
    assert texts(changes) == ["75% of tool calls fail (baseline 0%)"]


def test_a_single_tool_called_more_is_no_loop():
    changes = evidence_for(runs(30, path="shell " * 10), runs(30, path="shell " * 25)).changes
    assert texts(changes) == ["median tool calls a run: 25 (baseline 10)"]


def test_a_tool_that_is_merely_used_more_is_not_said_to_fail():
    before = runs(90, path="plan") + runs(6, path="plan pay!") + runs(4, path="plan pay")
    after = runs(80, path="plan pay!") + runs(20, path="plan pay")
    kinds = {each.kind for each in evidence_for(before, after).changes}
    assert kinds == {"tool-use", "failures"}


def test_a_step_in_long_runs_is_told_as_a_share_of_calls():
    sides = runs(30, path="a b c " * 9 + "a c b"), runs(30, path="a b c " * 5 + "a c b " * 5)
    (change,) = evidence_for(*sides).changes
    assert change.kind == "order"
    assert "of its calls" in change.text


def test_two_causes_are_both_told():
    evidence = evidence_for(runs(30), runs(30, 7, 14, "search! browse read"))
    assert headline(evidence) == (
        "`search` fails in 100% of its calls (baseline 0%). Also: new tool browse."
    )


def test_figures_are_exact_in_a_window_that_was_sampled():
    after = runs(1234, path="search! read") + runs(766)
    (change,) = evidence_for(runs(97) + runs(3, path="search! read"), after).changes
    assert (change.tool, change.before, change.after) == ("search", 0.03, 0.617)
    assert change.text == "`search` fails in 62% of its calls (baseline 3%)"


def test_a_quiet_window_lists_no_changes():
    agent = Agent(1)
    evidence = evidence_for(agent.runs(60, model="old"), agent.runs(40, 7, model="new"))
    assert (evidence.changes, evidence.onset, evidence.suspects) == ((), None, ())
    assert headline(evidence) == "No change of note in 40 runs against 60 baseline runs."


def test_paths_before_and_after():
    evidence = evidence_for(runs(30), runs(10) + runs(30, path="go " * 50))
    usual = ToolPath(("search", "read"), 2, 1, 0.25)
    assert evidence.paths_before == (usual,)
    assert evidence.paths_after == (ToolPath(("go",) * 12, 50, 0, 0.75), usual)


def test_examples_show_the_change_with_messages_and_links():
    calls = ToolCall("search", "error", error_message="503\nbusy"), ToolCall("read", "success")
    broken = runs(15, trajectory=Trace(1, 3, calls), url="https://traces.example/1")
    examples = evidence_for(runs(30), broken + runs(14) + runs(1, path="odd one")).examples
    assert len(examples) == 3
    assert {(each.url, each.errors) for each in examples} == {
        ("https://traces.example/1", ("search: 503 busy",))
    }


def test_examples_come_after_the_onset_and_beside_a_like_request_without_the_change():
    def week(start, checked_until):
        mails = runs(40, start, start + 7, "send", task_type="mail")  # these never checked
        return mails + [
            run(start + n / 6, "check pay" if start + n / 6 < checked_until and n != 1 else "pay",
                task_type="refund")
            for n in range(42)
        ]  # fmt: skip

    baseline, candidates = week(0, 7), week(7, 9)
    by_id = {each.id: each for each in baseline + candidates}
    evidence = evidence_for(baseline, candidates)
    assert len(evidence.examples) == 3
    assert evidence.changes[0].text.startswith("`pay` follows `check` in 11 of 42 runs")
    for example in evidence.examples:
        assert (example.tools, example.started_at >= evidence.onset.at) == (("pay",), True)
        assert [call.tool for call in by_id[example.beside].trace.tool_calls] == ["check", "pay"]


def test_chats_that_repeat_their_first_request_are_no_change_of_tasks():
    def chats(start, path):
        names = [f"chat {start} {n // 4}" for n in range(80)]
        return [
            run(start + n / 12, path, task=name, session_id=name) for n, name in enumerate(names)
        ]

    evidence = evidence_for(chats(0, "search read"), chats(7, "search read!"))
    assert (evidence.drifted, evidence.suspects) == (True, ())


def test_the_most_unusual_runs_come_first():
    odd, failed = run(path="browse click pay"), run(path="search read!")
    unusual = evidence_for(runs(50), [*runs(300), failed, odd]).unusual
    assert [each.id for each in unusual[:2]] == [odd.id, failed.id]
    assert (len(unusual), unusual[0].score, unusual[-1].score) == (200, 1, 0)


class TestOnset:
    def test_a_sharp_change_in_dense_runs_is_dated_to_the_hour(self):
        after = runs(300, 7, 9.5) + runs(400, 9.5, 14, "search! read")
        onset = evidence_for(runs(30), after, zone=ZoneInfo("Asia/Tokyo")).onset
        assert timedelta(0) < onset.at - day(9.5) < timedelta(minutes=15)
        assert (onset.precision, onset.text) == ("hour", "since Wed 14 Jan 2026, about 21:08 JST")

    def test_sparse_runs_give_the_day(self):
        onset = evidence_for(runs(30), runs(9, 7, 10) + runs(12, 10, 14, "search! read")).onset
        assert (onset.precision, onset.text) == ("day", "since Thu 15 Jan 2026")

    def test_a_window_that_is_changed_throughout_has_none(self):
        agents = [Agent(seed) for seed in range(30)]
        found = [evidence_for(a.runs(40), a.runs(40, 7, change=failing("tool0"))) for a in agents]
        assert all(each.drifted for each in found)
        assert sum(each.onset is not None for each in found) <= 1

    def test_earlier_runs_date_a_change_from_before_the_window(self):
        earlier = runs(20, 7, 13) + runs(3, 13, 14, "search! read")
        onset = evidence_for(runs(30), runs(20, 14, 21, "search! read"), earlier=earlier).onset
        assert onset.text == "since Sun 18 Jan 2026"

    def test_a_reported_change_keeps_its_date_and_another_does_not_take_it(self):
        baseline = runs(20) + runs(20, path="search")
        previous = evidence_for(baseline, runs(10, 7, 10) + runs(80, 10, 14, "search"))
        assert previous.onset.text == "since Thu 15 Jan 2026"
        same, opposite, other = (
            evidence_for(baseline, after, previous=previous).onset
            for after in (
                runs(40, 14, 21, "search"),
                runs(40, 14, 21),
                runs(20, 14, 21, "search! read") + runs(20, 14, 21, "search!"),
            )
        )
        assert (same, opposite, other) == (previous.onset, None, None)

    def test_examples_from_several_windows_come_after_the_reported_onset(self):
        previous = evidence_for(runs(30), runs(20, 14, 17) + runs(20, 17, 21, "search! read"))
        span = [run(7 + n / 3, "search! read" if n % 2 else "search read") for n in range(63)]
        span += [run(8, "search! search! read")]
        undated, evidence = (evidence_for(runs(30), span, previous=p) for p in (None, previous))
        assert evidence.onset == previous.onset
        first = [min(e.started_at for e in each.examples) for each in (undated, evidence)]
        assert first[0] < evidence.onset.at <= first[1]


class TestSuspects:
    def test_a_new_model(self):
        after = runs(10, 7, 9, model="m1") + runs(30, 9, 14, "search", model="m2")
        assert headline(evidence_for(runs(30, model="m1"), after)) == (
            "`read` is used in 25% of runs (baseline 100%), since Wed 14 Jan 2026. "
            "Suspect: new model `m2` in 75% of runs (baseline `m1`)."
        )

    def test_a_changed_task_mix(self):
        before = runs(30, task_type="a") + runs(10, task_type="b")
        after = runs(10, path="x", task_type="a") + runs(30, path="x", task_type="b")
        assert texts(evidence_for(before, after).suspects) == [
            "a changed task mix, with `b` in 75% of runs (baseline 25%)"
        ]

    def test_free_text_tasks_and_a_newly_logged_model_are_none(self):
        sides = runs(30), runs(30, path="browse", model="m")
        evidence = evidence_for(*([replace(r, task=r.id) for r in side] for side in sides))
        assert evidence.drifted
        assert evidence.suspects == ()


def test_context_says_what_moved_and_leaves_out_the_unknown():
    def side(tokens, milliseconds):
        trajectory = replace(trace(), token_usage=TokenUsage(tokens, 100))
        metrics = {"qualityScore": 0.9, "durationMs": milliseconds}
        odd = run(metrics={"qualityScore": float("nan")})
        return [*runs(30, trajectory=trajectory, metrics=metrics), odd]

    sides = side(900, 4000), side(2900, 1500)
    evidence = explain(*sides, judge(*sides, watch=["path"]))
    assert not evidence.drifted
    assert [(each.moved, each.text) for each in evidence.context] == [
        (False, "the quality score did not move: 0.9 (baseline 0.9)"),
        (True, "median tokens a run rose: 3,000 (baseline 1,000)"),
        (True, "median duration fell: 1.5 s (baseline 4 s)"),
    ]


def test_the_stated_sensitivity_is_about_right():
    def caught(change):
        agents = [Agent(seed) for seed in range(20)]
        return sum(judge(a.runs(60), a.runs(40, 7, change=change)).drifted for a in agents) / 20

    agent = Agent(0)
    stated = evidence_for(agent.runs(60), agent.runs(40, 7)).sensitivity
    assert caught(adding("web", stated.new_tool_share)) >= 0.6
    assert caught(failing(stated.tool, stated.failure_share)) >= 0.6
    assert caught(adding("web", stated.new_tool_share / 2)) <= 0.4


TOOLS = st.sampled_from(["a", "b", "c", "`\n\x1b" + "long" * 100])
TRACES = st.builds(
    Trace,
    turn_count=st.none() | st.sampled_from([0, 1, 5, 10**15]),
    tool_calls=st.lists(
        st.builds(ToolCall, TOOLS, st.sampled_from(["success", "error", "unknown"])), max_size=5
    ).map(tuple),
    errors=st.sampled_from([(), (TurnError(),), (TurnError(message="x" * 9000),) * 2]),
)
LABELS = st.sampled_from([None, "", "x", "y"])
SIDES = st.lists(st.tuples(st.integers(1, 15), TRACES, LABELS, LABELS), min_size=1, max_size=3)


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, deadline=None, max_examples=80, database=None)
@given(SIDES, SIDES)
def test_any_evidence_can_be_stored_and_has_a_one_line_headline(before, after):
    def made(groups):
        return [
            each
            for at, (count, trajectory, task, label) in enumerate(groups)
            for each in runs(
                count, at, at + 1, trajectory=trajectory, task=task, task_type=label, model=label
            )
        ]

    evidence = evidence_for(made(before), made(after))
    assert msgspec.json.decode(msgspec.json.encode(evidence), type=Evidence) == evidence
    assert bool(evidence.changes) == evidence.drifted == (evidence.sensitivity is None)
    assert headline(evidence).isprintable()
    assert "nan" not in headline(evidence)
