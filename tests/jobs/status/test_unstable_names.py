import pytest

from tests.builders import run, write_lines


@pytest.mark.parametrize(
    ("field", "setting"), [("agent", "agent_attribute"), ("version", "version_attribute")]
)
def test_ingest_and_doctor_name_the_setting_when_names_multiply(driftline, field, setting):
    many = write_lines("many.jsonl", [run(**{field: f"job-{n}"}) for n in range(10)])
    assert setting in driftline("ingest", many).err
    assert setting in driftline("doctor").out
    steady = write_lines("steady.jsonl", [run() for _ in range(15)])
    assert setting not in driftline("ingest", steady).err + driftline("doctor").out
