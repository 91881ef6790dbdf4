import pickle

import pytest

from monitor.detectors.schema_subset import SchemaMismatchError, check_contract
from monitor.errors import DriftlineError
from monitor.model.records import ToolDefinition

STRING, NUMBER = {"type": "string"}, {"type": "number"}
TOOL = {"name": "count", "inputSchema": STRING, "outputSchema": NUMBER}


@pytest.mark.parametrize("tool", [TOOL, ToolDefinition("count", STRING, NUMBER)])
def test_an_action_is_held_to_the_input_and_a_stream_to_the_output(tool):
    assert check_contract("action", STRING, tool) == check_contract("stream", NUMBER, tool) == ()
    assert check_contract("action", NUMBER, tool, "warn")[0].reason == "type-mismatch"
    assert check_contract("stream", STRING, tool, "warn")[0].reason == "type-mismatch"


def test_a_bare_schema_stands_for_the_tool():
    assert check_contract("stream", NUMBER, NUMBER) == ()
    assert check_contract("stream", STRING, NUMBER, "warn")


def test_a_tool_without_an_output_schema_sets_no_limit():
    assert check_contract("stream", NUMBER, {"name": "count", "inputSchema": STRING}) == ()


def test_reject_is_the_default_and_raises_with_the_violations():
    with pytest.raises(SchemaMismatchError, match="type-mismatch at the root") as raised:
        check_contract("action", NUMBER, TOOL)
    error = raised.value
    assert isinstance(error, DriftlineError)
    assert error.code == "schema_mismatch_error"
    assert error.violations == check_contract("action", NUMBER, TOOL, "warn")
    assert pickle.loads(pickle.dumps(error)).violations == error.violations


def test_off_checks_nothing():
    assert check_contract("action", NUMBER, None, "off") == ()


@pytest.mark.parametrize(("kind", "policy"), [("event", "off"), ("action", "ignore")])
def test_bad_options_are_refused(kind, policy):
    with pytest.raises(ValueError, match="must be"):
        check_contract(kind, STRING, TOOL, policy)
