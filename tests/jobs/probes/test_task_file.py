from pathlib import Path

import pytest

from monitor.errors import InputError
from monitor.jobs.probes.task_file import read_tasks


def tasks_in(text, encoding="utf-8", name="tasks.txt"):
    Path(name).write_bytes(text.encode(encoding))
    return [task.text for task in read_tasks(Path(name))]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "[urgent] Grüße\r\n\r\n two \r\n",
        '{"task": "[urgent] Grüße"}\r\n{"Task": "two"}',
        '[\n  {"task": "[urgent] Grüße"},\n  {"task": "two"}\n]\n',
    ],
)
def test_a_task_file_reads_alike_however_it_was_saved(text, encoding):
    assert tasks_in(text, encoding) == ["[urgent] Grüße", "two"]


@pytest.mark.parametrize(
    ("text", "name", "cause"),
    [
        ("\n", "tasks.txt", "has 0 tasks"),
        ("a\n" * 1001, "tasks.txt", "has 1,001 tasks"),
        ('{"task": "a"}\n{"input": "b"}', "tasks.txt", "line 2 has no text under the key task"),
        ('{"task": "a"}\n{"task": "b', "tasks.txt", "line 2: not valid JSON"),
        ('["a", "b"]', "tasks.json", "line 1: not a JSON object"),
    ],
)
def test_a_task_that_cannot_be_read_is_never_skipped(text, name, cause):
    with pytest.raises(InputError, match=cause):
        tasks_in(text, name=name)
