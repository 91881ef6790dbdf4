import subprocess
import sys
from pathlib import Path
from random import Random

import msgspec
import pytest
from msgspec.structs import replace

from monitor.detectors.verdict import judge
from monitor.detectors.verdict.evidence import explain
from monitor.errors import InputError
from monitor.model.results import Thresholds
from tests.builders import run, runs, trace
from tests.detectors.simulated import Agent, adding, failing, grinding


def names(prefix, number):
    return [f"{prefix}{i}" for i in range(number)]


def with_traces(experiments, change):
    return [replace(each, trajectory=change(each.trajectory)) for each in experiments]


def without_turns(trajectory):
    return replace(trajectory, turn_count=None)


def unknown_for(*outcomes):
    def change(trajectory):
        calls = tuple(
            replace(call, outcome="unknown") if call.outcome in outcomes else call
            for call in trajectory.tool_calls
        )
        return replace(trajectory, tool_calls=calls)

    return change


QUIET = {
    "unlabelled": ({}, {}),
    "the same tasks": ({"tasks": names("t", 10)}, {"tasks": names("t", 10)}),
    "repeats of other tasks": ({"tasks": names("a", 12)}, {"tasks": names("b", 10)}),
    "repeats on one side only": ({"tasks": names("a", 10)}, {"tasks": names("b", 20)}),
    "a new mix of types": ({"types": "aaaab"}, {"types": "abbbc"}),
}


@pytest.mark.parametrize(("before", "after"), QUIET.values(), ids=QUIET)
def test_false_alarms_keep_to_the_stated_rate(before, after):
    agents = [Agent(seed) for seed in range(150)]
    verdicts = [
        judge(agent.runs(36, **before), agent.runs(20, 7, **after), false_alarm_rate=0.05)
        for agent in agents
    ]
    assert all(verdict.method == "calibrated" for verdict in verdicts)
    # 7.5 are due; a true rate of 5% falls outside these bounds less than once in 100 times.
    assert 1 <= sum(verdict.drifted for verdict in verdicts) <= 15


def test_false_alarms_are_rare_by_default():
    agents = [Agent(seed) for seed in range(1000, 1400)]
    assert sum(judge(agent.runs(30), agent.runs(20, 7)).drifted for agent in agents) <= 6


@pytest.mark.parametrize("change", [failing("tool1"), grinding, adding("browser", 0.4)])
def test_real_changes_are_caught(change):
    agents = [Agent(seed) for seed in range(15)]
    assert sum(judge(a.runs(60), a.runs(40, 7, change=change)).drifted for a in agents) >= 14


def test_a_new_mix_is_caught_in_runs_so_long_that_each_has_every_step():
    random = Random(0)

    def week(weights):
        return [run(path=" ".join(random.choices("abc", weights, k=150))) for _ in range(30)]

    before, after = week([3, 3, 2]), week([3, 2, 3])
    verdict = judge(before, after)
    assert verdict.drifted
    assert explain(before, after, verdict).changes[0].kind == "tool-share"
    assert not judge(before, week([3, 3, 2])).drifted


def test_a_new_order_of_the_same_tools_is_drift():
    assert judge(runs(30, path="plan read write"), runs(10, 7, 14, "plan write read")).drifted


@pytest.mark.parametrize("rate", [0.0001, 0.005, 0.5])
def test_every_allowed_rate_can_be_reached(rate):
    agent = Agent(1)
    verdict = judge(agent.runs(30), agent.runs(30, change=failing("tool0")), false_alarm_rate=rate)
    assert verdict.drifted
    assert 0 < verdict.p_value <= rate


@pytest.mark.parametrize("rate", [0, 0.00001, 0.6, float("nan")])
def test_other_rates_are_refused(rate):
    with pytest.raises(InputError, match="false_alarm_rate"):
        judge(runs(30), runs(30), false_alarm_rate=rate)


def test_an_empty_side_or_a_missing_trace_is_refused():
    with pytest.raises(InputError, match="each side"):
        judge([], runs(3))
    with pytest.raises(InputError, match="no trace"):
        judge(runs(3), runs(3, path=None))


def test_a_sure_but_slight_change_is_not_drift():
    verdict = judge(runs(500), runs(485) + runs(15, path="search browse read"))
    assert verdict.p_value <= 0.005
    assert not verdict.drifted


@pytest.mark.parametrize("size", [40, 700])
def test_order_names_and_context_do_not_matter(size):
    agent = Agent(2)
    sides = agent.runs(60, tasks=names("t", 25)), agent.runs(size, tasks=names("t", 35))
    sides = [[replace(each, started_at=side[0].started_at) for each in side] for side in sides]
    random = Random(0)

    def disguised(side):
        return [
            replace(
                each,
                id=str(random.random()),
                agent_name="other",
                model=random.choice("ab"),
                success=random.random() < 0.5,
                metrics={"qualityScore": random.random()},
            )
            for each in random.sample(side, len(side))
        ]

    assert judge(*map(disguised, sides)) == judge(*sides)


def test_another_process_gives_the_same_verdict_and_evidence():
    agent = Agent(3)
    sides = agent.runs(60, types="ab"), agent.runs(600, 7, types="ab", change=grinding)
    script = (
        "import sys, msgspec; from monitor import Experiment\n"
        "from monitor.detectors.verdict import evidence, judge\n"
        "sides = msgspec.json.decode(sys.stdin.read(), type=list[list[Experiment]])\n"
        "verdict = judge(*sides)\n"
        "sys.stdout.buffer.write(msgspec.json.encode([verdict, evidence.explain(*sides, verdict)]))"
    )
    verdict = judge(*sides)
    for seed in "12":
        answer = subprocess.check_output(
            [sys.executable, "-c", script],
            input=msgspec.json.encode([side[::-1] for side in sides]),
            env={"PYTHONHASHSEED": seed},
            cwd=Path(__file__).parents[3],
        )
        assert answer == msgspec.json.encode([verdict, explain(*sides, verdict)])


@pytest.mark.parametrize(
    "change", [without_turns, unknown_for("success"), unknown_for("success", "error")]
)
@pytest.mark.parametrize("size", [3, 60])
def test_a_logger_that_writes_less_or_more_is_not_drift(change, size):
    full = runs(size, path="search read! read! read")
    assert not judge(full, with_traces(full, change)).drifted
    assert not judge(with_traces(full, change), full).drifted


def test_failures_count_where_only_failures_are_logged():
    sides = runs(30), runs(30, path="search read!")
    assert judge(*(with_traces(side, unknown_for("success")) for side in sides)).drifted


@pytest.mark.parametrize("field", ["task", "task_type"])
@pytest.mark.parametrize(
    "label",
    [
        lambda each, late: each.id,
        lambda each, late: each.id if each.id[-1] in "02468" else None,
        lambda each, late: "constant" if late else None,
    ],
    ids=["free text", "sometimes missing", "newly logged"],
)
def test_labels_that_group_nothing_do_not_blind_the_test(field, label):
    agent = Agent(4)
    sides = agent.runs(60), agent.runs(40, change=failing("tool0"))
    verdict = judge(
        *(
            [replace(each, **{field: label(each, late)}) for each in side]
            for late, side in enumerate(sides)
        )
    )
    assert (verdict.drifted, verdict.compared) == (True, (60, 40))


def test_a_rare_tool_that_always_fails_is_not_sampled_away():
    before = runs(992) + runs(8, path="search refund")
    after = runs(20_000) + runs(20, path="search refund!")
    verdict = judge(before, after)
    assert verdict.drifted
    assert explain(before, after, verdict).changes[0].tool == "refund"
    assert not judge(before, runs(20_000) + runs(20, path="search refund")).drifted


class TestFewRuns:
    def test_a_new_habit_is_caught_in_three_runs(self):
        verdict = judge(runs(1), runs(3, path="browse click"))
        assert (verdict.drifted, verdict.method, verdict.provisional) == (True, "rule", True)
        assert verdict.p_value is None

    def test_a_varied_agent_is_left_alone(self):
        assert not judge(runs(1), [run(path=path) for path in ("a b", "c d", "e f")]).drifted

    def test_a_habit_seen_once_in_the_baseline_is_not_new(self):
        assert not judge(runs(5) + runs(1, path="browse"), runs(4, path="browse")).drifted

    def test_it_takes_most_of_the_candidates(self):
        assert not judge(runs(5), runs(3) + runs(3, path="browse")).drifted
        assert judge(runs(5), runs(3) + runs(4, path="browse")).drifted

    def test_a_change_of_degree_must_be_large_beside_the_spread(self):
        def calling(*lengths):
            return [run(path="shell " * length) for length in lengths]

        assert not judge(calling(10), calling(16, 19, 25)).drifted
        assert judge(calling(10), calling(20, 21, 26)).drifted

    def test_the_rule_takes_the_options(self):
        sides = runs(2), runs(3, trajectory=trace(turns=6))
        assert judge(*sides).drifted
        assert not judge(*sides, thresholds=Thresholds(max_turn_ratio=3)).drifted
        assert not judge(*sides, min_drifted_to_alert=4).drifted

    @pytest.mark.parametrize(("size", "method"), [(10, "rule"), (30, "calibrated")])
    def test_a_new_habit_is_caught_either_side_of_the_hand_over(self, size, method):
        verdict = judge(runs(size), runs(3, path="browse"))
        assert (verdict.drifted, verdict.method) == (True, method)


def degenerate_windows():
    agent, wide = Agent(5), Random(5)

    def scattered():
        return [run(path=" ".join(wide.sample(names("t", 500), 20))) for _ in range(60)]

    return {
        "identical runs": (runs(30), runs(30)),
        "no tools": (runs(30, path=""), runs(30, path="")),
        "nothing known": (runs(30, trajectory=without_turns(trace(""))),) * 2,
        "one task": (agent.runs(30, tasks=["t"]), agent.runs(30, tasks=["t"])),
        "no task in common": (agent.runs(30, tasks="abcdefghij"), agent.runs(30, tasks="klmnopq")),
        "one other task": (runs(30, task="a"), runs(30, task="b")),
        "no type in common": (runs(30, task_type="a"), runs(30, task_type="b")),
        "500 tools": (scattered(), scattered()),
        "10,000 calls": (runs(30), [*runs(29), run(path="search read! " * 5000)]),
        "10,000 tools": (runs(3), [*runs(3), run(path="! ".join(names("t", 10_000)))]),
        "one run each": (runs(1), runs(1)),
    }


@pytest.mark.filterwarnings("error")
def test_degenerate_windows_are_quiet_and_their_evidence_small():
    for name, (before, after) in degenerate_windows().items():
        verdict = judge(before, after)
        assert not verdict.drifted, name
        evidence = explain(before, after, verdict)
        stored = msgspec.json.encode(evidence)
        assert msgspec.json.decode(stored, type=type(evidence)) == evidence, name
        assert len(stored) < 6000, name
