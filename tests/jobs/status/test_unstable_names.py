import pytest

from tests.builders import run, runs, write_lines


@pytest.mark.parametrize(
    ("field", "setting"), [("agent", "agent_attribute"), ("version", "version_attribute")]
)
def test_ingest_and_doctor_name_the_setting_when_names_multiply(driftline, field, setting):
    many = write_lines("many.jsonl", [run(**{field: f"job-{n}"}) for n in range(10)])
    assert setting in driftline("ingest", many).err
    assert setting in driftline("doctor").out
    steady = write_lines("steady.jsonl", [run() for _ in range(15)])
    assert setting not in driftline("ingest", steady).err + driftline("doctor").out


@pytest.mark.parametrize(
    ("days_apart", "days_each", "is_told"),
    [(1, 1, True), (7, 7, False), (0, 3, False)],
    ids=["daily deploys", "weekly edits", "side by side"],
)
def test_versions_that_come_with_every_deploy_are_told(command, days_apart, days_each, is_told):
    starts = (n * days_apart for n in range(7))
    made = [runs(6, at, at + days_each, version=f"build-{n}") for n, at in enumerate(starts)]
    done = command("ingest", write_lines("a.jsonl", [each for own in made for each in own]))
    assert ("went through 6 prompt versions" in done.err) == is_told
