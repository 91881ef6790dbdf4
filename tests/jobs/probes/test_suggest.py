import json
from collections import Counter
from pathlib import Path

from monitor.jobs.probes.task_file import read_tasks
from tests.builders import run, write_lines

PATHS = {"search read": 60, "search search read": 15, "search write": 24, "refund": 1}
RUNS = [run(i / 100, path, task=f"{path} {i}") for path, n in PATHS.items() for i in range(n)]


def test_the_tasks_cover_every_tool_and_each_path_by_its_share(driftline):
    driftline("ingest", write_lines("runs.jsonl", RUNS))
    Path("tasks.jsonl").write_text(driftline("probe", "suggest", "bot", "--count", 9).out)
    tasks = {task.text for task in read_tasks(Path("tasks.jsonl"))}
    assert Counter(task.split()[-2] for task in tasks) == {"read": 6, "write": 2, "refund": 1}


def test_only_requests_that_can_be_sent_again_are_suggested(command):
    runs = [
        run(1, task="Cancel my order", session_id="chat"),
        run(2, task="yes", session_id="chat"),
        run(3, "delete", task="long " * 999),
    ]
    command("ingest", write_lines("runs.jsonl", runs))
    done = command("probe", "suggest", "bot", "--count", 1)
    assert json.loads(done.out) == {"task": "Cancel my order"}
    assert "none of these tasks called delete" in done.err


def test_without_stored_requests_it_says_why(command):
    Path("driftline.toml").write_text("privacy.store_content = false")
    command("ingest", write_lines("runs.jsonl", RUNS))
    done = command("probe", "suggest", "bot")
    assert (done.code, done.out, "store_content" in done.err) == (2, "", True)
