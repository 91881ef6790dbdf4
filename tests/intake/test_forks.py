import pytest

from tests.builders import write_lines
from tests.readers.samples import claude, result, says, use, user


def step(second, tool):
    reply = says([use(f"toolu_{second}", tool)]) | {"id": f"msg_{second:020}"}
    asked, told = user(f"use {tool}"), user([result(f"toolu_{second}")])
    return [claude(second, asked), claude(second + 1, reply), claude(second + 2, told)]


@pytest.mark.parametrize("batches", [["a z"], ["a", "z"], ["z", "a", "z a"]], ids=str)
@pytest.mark.parametrize("went_on", [[], ["Grep"]])
def test_a_fork_has_only_what_it_added_whichever_is_read_first(command, batches, went_on):
    parent = step(1, "Read") + [line for tool in went_on for line in step(10, tool)]
    fork = [line | {"uuid": f"new{n}"} for n, line in enumerate(step(1, "Read") + step(20, "Edit"))]
    write_lines("z", [line | {"sessionId": "z"} for line in parent])
    write_lines("a", [line | {"sessionId": "a"} for line in fork])
    for files in batches:
        assert "showed no agent" not in command("ingest", *files.split()).err
    found = [
        (run["id"], run["startedAt"][-3:-1], run["task"], [c["tool"] for c in calls])
        for run in command("runs", "export", "--json").json["runs"]
        for calls in [run["trajectory"]["toolCalls"]]
    ]
    assert found == [("z", "01", "use Read", ["Read", *went_on]), ("a", "20", "use Edit", ["Edit"])]
