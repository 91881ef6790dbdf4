"""What a probe says of drift in its agent's traffic."""

from itertools import chain

import pytest
from msgspec.structs import replace

from tests.builders import day, run, trace, varied, write_lines


def rounds(*paths, on=6.25):
    return [
        run(7 * week + on + n / 999, path, agent="bot.probe", task=f"task {n}")
        for week, path in enumerate(paths)
        for n in range(20)
    ]


@pytest.mark.parametrize(
    ("probe", "said"),
    [
        (rounds("search read", "search read", "search read!"), "the agent changed"),
        (rounds(*["search read"] * 3), "look at the traffic and the tools' data"),
        (rounds(*["search read"] * 3, on=0.25), None),  # it ran before the change
    ],
)
def test_the_probe_tells_a_changed_agent_from_changed_traffic(command, probe, said):
    traffic = [*varied(120, 0, 17), *varied(40, 17, 21, broken="read")]
    command("ingest", write_lines("runs.jsonl", [*traffic, *probe]))
    report = command("weekly", "--as-of", "2026-01-26", "--json").json["reports"][0]
    suspects = report["evidence"]["suspects"]
    assert [each["kind"] for each in suspects] == ["probe"] * bool(said)
    assert not said or said in suspects[0]["text"]


def test_after_some_quiet_weeks_a_few_changed_tasks_show_at_once(command):
    *usual, last = (rounds(*["verify refund"] * 7)[n : n + 20] for n in range(0, 140, 20))
    last[-4:] = [replace(each, trajectory=trace("refund")) for each in last[-4:]]
    command("ingest", write_lines("runs.jsonl", [*chain(*usual), *last]))
    (report,) = command("weekly", "--as-of", day(49).isoformat(), "--json").json["reports"]
    named = [each["task"] for each in report["evidence"]["tasks"]]
    assert named == [f"task {n}" for n in range(16, 20)]
