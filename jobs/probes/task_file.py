"""Reads a probe's task file: JSON objects with a `task`, or plain text with one task a line."""

import io
import re
from pathlib import Path
from typing import NamedTuple

import msgspec

from monitor.errors import InputError
from monitor.model.records import Rejected
from monitor.readers.coerce import fields, name
from monitor.readers.documents import Document, documents
from monitor.text.encoding import decode_file

MAX_TASKS = 1000
_JSON = re.compile(r"\s*(\[\s*)?\{")


class Task(NamedTuple):
    text: str
    type: str | None
    request: bytes  # what the agent is sent: the whole object, as a line of JSON


def read_tasks(path: Path) -> list[Task]:
    """Read every task, or raise `InputError`: a probe that skipped one would be another probe."""
    try:
        text = decode_file(path.read_bytes())
    except OSError as error:
        raise InputError(
            f"cannot read the task file {path}: {error.strerror}; "
            "`driftline probe suggest` writes one"
        ) from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    if _JSON.match(text) or path.suffix.lower() in (".json", ".jsonl"):
        tasks = [_from_json(each, path) for each in documents(io.BytesIO(text.encode()), path.name)]
    else:
        lines = filter(None, map(str.strip, re.split(r"[\r\n]", text)))
        tasks = [Task(line, None, msgspec.json.encode({"task": line}) + b"\n") for line in lines]
    if not 0 < len(tasks) <= MAX_TASKS:
        raise InputError(f"{path} has {len(tasks):,} tasks, and a probe takes 1 to {MAX_TASKS:,}")
    return tasks


def _from_json(document: Document | Rejected, path: Path) -> Task:
    place, cure = f"{path}, line {document.line}", 'write a task like {"task": "Where is order 7?"}'
    if isinstance(document, Rejected):
        raise InputError(f"{place}: {document.cause}; {cure}")
    row = fields(document.value)
    text = row.get("task")
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"{place} has no text under the key task; {cure}")
    request = msgspec.json.encode(document.value | {"task": text}) + b"\n"
    return Task(text, name(row.get("task_type")), request)
