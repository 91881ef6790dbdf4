"""Small simulated stories from outside the repository, told through the command line."""

from tests.parts import shared


def weeks(command, name, *mondays):
    """The incidents after each Monday's tick."""
    command("ingest", shared(f"data/stories/{name}.jsonl"))
    for monday in mondays:
        command("tick", "--as-of", f"2026-11-{monday:02}T09:00")
        yield command("incidents", "list", "--all", "--json").json["incidents"]


def test_an_incident_stays_open_while_one_call_in_three_still_fails(command):
    seen = weeks(command, "false-recovery", 2, 9, 16)
    assert [[each["status"] for each in week] for week in seen] == [[], ["open"], ["open"]]


def test_the_stories_of_chats_and_of_order(command):
    names = "chat-repeats", "check-skipped", "order-swapped"
    command("ingest", *(shared(f"data/stories/{name}.jsonl") for name in names))
    reports = command("weekly", "--as-of", "2026-11-16", "--json").json["reports"]
    assert {each["agentName"] for each in reports if each["status"] == "drift"} == {
        "first0",
        "own0",
    }
    for versions, runs_and_baseline in (
        (("edits_bad", "v14", "v15"), "14 runs (baseline 12 of 12)"),
        (("n50", "main", "swap"), "10 runs (baseline 10 of 10); it comes first in 10"),
    ):
        message = command("compare", *versions, "--json").json["message"]
        assert f"`refund` follows `verify_identity` in 0 of {runs_and_baseline}" in message
