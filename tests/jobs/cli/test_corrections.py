"""A file that is read with other settings corrects what it had stored."""

import os
from pathlib import Path
from unittest.mock import Mock

import pytest

from monitor.jobs.ingest.job import Ingest
from tests.builders import day, write_lines
from tests.jobs.cli.test_other_logs import daily, exported
from tests.readers.samples import SAMPLES, asks, user


def configure(**settings):
    keys = "".join(f"{key} = '{value}'\n" for key, value in settings.items())
    Path("driftline.toml").write_text(f"[[sources]]\npath = 'log.jsonl'\n{keys}")


def agents(driftline):
    return [each["agentName"] for each in driftline("status", "--json").json["agents"]]


@pytest.mark.parametrize("name", ["otlp", "openai-chat", "claude-code", "codex", "langsmith"])
def test_changed_settings_give_what_they_would_have_given_at_first(command, name):
    write_lines("log.jsonl", SAMPLES[name])
    wrong = {"agent": "wrong", "prompt_version": "v0", "error_pattern": "."}
    for number, settings in enumerate([wrong, {"error_pattern": "^Error"}, wrong, {"agent": "b"}]):
        configure(**settings)
        assert command("ingest", "--json").json["runs"] == (number == 0)
        command("--db", f"{number}.db", "ingest")
        assert (
            command("runs", "export").out == command("--db", f"{number}.db", "runs", "export").out
        )
        assert agents(command) == [exported(command)[0]["agentName"]]


def test_naming_the_agent_moves_the_runs_and_they_keep_their_time(driftline):
    for name, last in (("mon", "send"), ("tue", "retry")):
        os.utime(
            write_lines(f"chat/{name}.jsonl", [daily("fetch", last)]), (day(1).timestamp(),) * 2
        )
    driftline("ingest", "chat")
    os.utime("chat/tue.jsonl")
    assert driftline("ingest", "chat", "--agent", "support", "--json").json["runs"] == 0
    found = [(run["agentName"], run["startedAt"][:10]) for run in exported(driftline)]
    assert (found, agents(driftline)) == ([("support", "2026-01-06")] * 2, ["support"])


def test_records_without_ids_move_too_but_not_when_the_new_settings_reject_them(driftline):
    listing = {"type": "tools", "ts": "2026-01-06", "tools": [{"name": "t"}]}
    write_lines("log.jsonl", [{"startedAt": "2026-01-06"}] * 2 + [listing])
    for flags, agent in ((["--agent", "a"], "a"), ([], "a"), (["--agent", "b"], "b")):
        driftline("ingest", "log.jsonl", *flags)
        assert (len(exported(driftline)), agents(driftline)) == (2, [agent])


def test_a_run_of_the_same_id_in_another_file_or_at_another_time_stays(command):
    for file, on, agent in (("x", 6, "a"), ("y", 6, "b"), ("y", 7, "c")):
        write_lines(file, [{"id": "1", "startedAt": f"2026-01-0{on}"}])
        command("ingest", file, "--agent", agent)
    assert agents(command) == ["a", "b", "c"]


def test_a_named_file_is_read_with_its_sources_settings_under_the_flags(command):
    configure(agent="support", prompt_version="v1")
    write_lines("log.jsonl", SAMPLES["openai-chat"])
    command("ingest", "./log.jsonl", "--prompt-version", "v2")
    assert [(r["agentName"], r["promptVersion"]) for r in exported(command)] == [("support", "v2")]


class TestAFrozenBaselineFollowsTheErrorPattern:
    """Half of the calls have always failed, so finding that out is no drift."""

    @pytest.fixture(autouse=True)
    def frozen(self, driftline):
        def chat(n):
            result = {"role": "tool", "tool_call_id": "c", "content": "Error" if n % 2 else "ok"}
            said = [user("look"), asks("c", "look"), result]
            return {"id": f"chat-{n}", "timestamp": day(n / 6), "messages": said}

        write_lines("log.jsonl", map(chat, range(6 * 21)))
        configure()
        assert self.judged(driftline) == ("ok", 0, 0)

    def judged(self, driftline):
        (report,) = driftline("weekly", "--as-of", "2026-01-26", "--json").json["reports"]
        assert report["baseline"]["complete"]
        sides = report["baseline"]["profile"], report["profile"]
        return report["status"], *(side["errorRate"]["mean"] for side in sides)

    def test_when_it_is_added_and_taken_back(self, driftline):
        configure(error_pattern="^Error")
        assert self.judged(driftline) == ("ok", 0.5, 0.5)
        configure()
        assert self.judged(driftline) == ("ok", 0, 0)

    def test_when_the_log_has_been_rotated(self, driftline):
        Path("log.jsonl").rename("log.jsonl.1")
        Path("driftline.toml").write_text("[[sources]]\npath = 'log.*'\nerror_pattern = '^Error'")
        assert self.judged(driftline) == ("ok", 0.5, 0.5)

    @pytest.mark.parametrize(
        ("then", "failing"), [({}, 0), (None, 0.5)], ids=["undone", "no source"]
    )
    def test_when_the_ingest_was_cut_short(self, driftline, monkeypatch, then, failing):
        configure(error_pattern="^Error")
        with monkeypatch.context() as patched:
            patched.setattr(Ingest, "finish", Mock(side_effect=KeyboardInterrupt))
            assert driftline("ingest").code == 130
        Path("driftline.toml").unlink() if then is None else configure(**then)
        assert self.judged(driftline) == ("ok", failing, failing)
