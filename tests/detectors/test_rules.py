import pytest

from monitor.config.load import load_config
from monitor.detectors.rules import check
from monitor.errors import ConfigError
from monitor.model.rules import Rule
from tests.builders import run

NEVER, AT_MOST = Rule(never="delete"), Rule(call="search", at_most=2)
AFTER = Rule(call="refund", after="verify")


@pytest.mark.parametrize(
    ("path", "faults"),
    [
        ("verify search refund search refund", {}),
        (None, {}),
        ("delete!", {NEVER: "called `delete` 1 time"}),
        ("mcp__crm__delete", {NEVER: "called `delete` 1 time"}),
        ("search search search", {AT_MOST: "called `search` 3 times"}),
        ("refund verify refund", {AFTER: "called `refund` with no `verify` before it"}),
        ("verify! refund", {AFTER: "called `refund` after `verify` had failed"}),
    ],
)
def test_a_run_breaks_the_rules_that_it_does(path, faults):
    found = check([NEVER, AT_MOST, AFTER], [run(0, path)])
    assert {rule: breach.detail for rule, (breach,) in found.items()} == faults


def test_a_check_in_an_earlier_turn_of_the_session_counts_for_a_day():
    verified = [run(0, "verify", session_id="a"), run(0, "verify")]
    covered = run(0.5, "refund", session_id="a")
    bare = [
        run(0.1, "refund"),
        run(0.2, "refund", session_id="b"),
        run(2, "refund", session_id="a"),
    ]
    assert [each.run for each in check([AFTER], [covered, *bare, *verified])[AFTER]] == bare


def rules_in(tmp_path, text):
    (path := tmp_path / "c.toml").write_text(f"[agents.support]\nrules = [{text}]")
    return load_config(path, {}).agent("support").rules


def test_rules_are_read_from_the_config(tmp_path):
    text = '{never = "delete"}, {call = "search", at_most = 2}, {call = "refund", after = "verify"}'
    assert rules_in(tmp_path, text) == (NEVER, AT_MOST, AFTER)


@pytest.mark.parametrize(
    "rule",
    [
        "{}",
        '"never"',
        '{call = "a"}',
        '{after = "a"}',
        '{never = "a", at_most = 1}',
        '{never = "a", call = "b", after = "c"}',
        '{call = "a", after = "a"}',
        '{call = "a", at_most = -1}',
        '{call = "a", before = "b"}',
    ],
)
def test_a_malformed_rule_is_refused_by_its_place(tmp_path, rule):
    with pytest.raises(ConfigError, match=r"agents\.support\.rules\[1\]"):
        rules_in(tmp_path, f'{{never = "x"}}, {rule}')
