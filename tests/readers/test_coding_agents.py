"""Claude Code and Codex."""

import json

import pytest

from tests.logs import lines, read, read_files
from tests.readers.samples import SAMPLES, claude, codex, item, output, result, says, use, user

SESSION = SAMPLES["claude-code"]


def test_the_lines_of_one_message_are_one_turn():
    def line(second, block, tokens):
        usage = {"input_tokens": 1, "cache_read_input_tokens": 9, "output_tokens": tokens}
        return claude(second, says([block]) | {"id": "m", "usage": usage})

    done = read(
        {"type": "summary", "leafUuid": "x"},
        claude(0, user("Caveat"), isMeta=True),
        claude(1, user("<command-name>/clear</command-name>")),
        claude(2, user("fix it")),
        *(line(3, use("a"), 2), line(4, use("b"), 40), line(5, use("b"), 40)),
        claude(6, user([result("b", is_error=True)])),
        claude(7, says("No response") | {"id": "n", "model": "<synthetic>"}),
    )
    assert (done.run.task, done.run.trace.turn_count, done.tokens) == ("fix it", 1, (10, 40))
    assert done.calls == [("search", "unknown"), ("search", "error")]


def test_a_sub_agents_file_joins_its_session():
    inner = [claude(4, user("look")), claude(5, says([use("d", "Grep")]) | {"id": "n"})]
    done = read_files(lines(*(line | {"isSidechain": True} for line in inner)), lines(*SESSION))
    assert (done.run.task, [tool for tool, _ in done.calls]) == ("find it", ["search", "Grep"])


def test_a_fork_does_not_count_what_it_copied():
    copies = [line | {"sessionId": "fork", "forkedFrom": {"sessionId": "s"}} for line in SESSION]
    assert read(*copies, claude(9, user("again"), sessionId="fork")).runs == []


def test_stream_json_takes_its_tokens_from_every_model():
    by_model = {
        name: {"inputTokens": 5, "cacheReadInputTokens": 1, "outputTokens": 50} for name in "ab"
    }
    done = read(
        {"type": "system", "subtype": "init", "session_id": "s", "tools": ["search"]},
        {"type": "assistant", "session_id": "s", "message": SESSION[1]["message"]},
        {"type": "result", "subtype": "error_max_turns", "session_id": "s", "modelUsage": by_model},
    )
    assert (done.tokens, done.run.success, done.tools) == ((12, 100), False, [])


@pytest.mark.parametrize(
    ("words", "event", "outcome"),
    [
        ("Exit code: 0\nOutput:\nExit code: 1", {}, "success"),
        ("Chunk ID: 1\nProcess exited with code 1\nOutput:\n", {}, "error"),
        ("Process running\nOutput:\nExit code: 1", {}, "unknown"),
        (json.dumps({"output": "", "metadata": {"exit_code": 2}}), {}, "error"),
        ("Exit code: 0", {"type": "exec_command_end", "exit_code": 1}, "error"),
        ("", {"type": "patch_apply_end", "success": False}, "error"),
        ("", {"type": "item_completed", "item": {"id": "c", "status": "failed"}}, "error"),
        ("", {"type": "item_completed", "item": {"id": "c", "status": "declined"}}, "unknown"),
    ],
)
def test_codex_outcomes(words, event, outcome):
    done = read(
        codex("response_item", item("c")),
        codex("event_msg", event | {"call_id": "c"}),
        codex("response_item", output("c", words)),
        codex("compacted", {"replacement_history": [item("old")]}),
    )
    assert done.calls == [("search", outcome)]


def test_codex_totals_are_cumulative_and_repeat():
    infos = [None, *({"total_token_usage": {"input_tokens": n}} for n in (10, 10, 25))]
    done = read(
        codex("session_meta", {"id": "s", "agent_role": "explorer", "agent_nickname": "Kant"}),
        codex("response_item", user("<environment_context>")),
        *(codex("event_msg", {"type": "token_count", "info": info}) for info in infos),
    )
    assert (done.run.trace.turn_count, done.tokens) == (2, (25, None))
    assert (done.run.id, done.run.agent_name, done.run.task) == ("s", "explorer", None)
