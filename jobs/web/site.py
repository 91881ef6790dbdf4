"""Writes the history pages as static files.

Each file starts with a stamp that names its own place. Only a file with the right stamp is ever
replaced or removed, so a folder can be shared, and an interrupted export needs no repair.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from flask import Flask

from monitor.errors import InputError, JobError
from monitor.model.records import Value
from monitor.reports.slugs import slug
from monitor.reports.trend import TREND_SPAN
from monitor.store.canary import browsing, reports
from monitor.store.runs import agents

from ..atomic_write import write_file
from . import pages
from .backend import Backend
from .pages.addresses import Export

_INDEX = "index.html"


class Written(Value, frozen=True):
    index: str
    files: int
    removed: int  # left from an earlier export


def write_site(backend: Backend, folder: Path) -> Written:
    with backend.store.read() as tx:
        newest = reports.newest(tx, reports.Filter(configured=True))
        after = (newest.window_end if newest else backend.clock()) - TREND_SPAN
        early = {report.id for report in reports.early(tx, reports.Filter())}
        export = Export(after, browsing.recent_or_drifting(tx, after) | early)
        names = agents.names(tx)
    app = Flask(__name__, static_folder=None)
    app.config["PROPAGATE_EXCEPTIONS"] = True
    app.extensions.update({"driftline": backend, "driftline.export": export})
    app.register_blueprint(pages.blueprint)
    client = app.test_client()
    export.want("/", _INDEX)
    # The lists are cut short, so links alone would not reach all of these.
    agent_pages = (f"agents/{slug(name)}" for name in names)
    for path in (*agent_pages, *(f"reports/{each}" for each in sorted(export.reports))):
        export.want(f"/{path}", f"{path}/{_INDEX}")
    while export.waiting:
        address, export.writing = export.waiting.popleft()
        response = client.get(address)
        if response.status_code != 200:
            raise JobError(f"the page {address} gave {response.status}; run this again")
        _write(folder, export.writing, response.data)
    removed = _remove_all_but(folder, export.files)
    return Written(str((folder / _INDEX).absolute()), len(export.files), removed)


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}"
        raise InputError(f"cannot use {cause}; mend that, or name another folder") from None


def _stamp(file: str) -> bytes:
    text = f"driftline site: {file}"
    return os.fsencode(f"/* {text} */\n" if file.endswith(".css") else f"<!-- {text} -->\n")


def _is_ours(folder: Path, file: str) -> bool:
    path, stamp = folder / file, _stamp(file)
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as content:
        return content.read(len(stamp)) == stamp


@_plain_errors()
def _write(folder: Path, file: str, content: bytes) -> None:
    place = PurePosixPath(file)
    for step in (place, *place.parents[:-1]):
        if (folder / step).is_symlink():
            raise InputError(
                f"{folder / step} is a symbolic link; remove it, or name another folder"
            )
    if (folder / file).exists() and not _is_ours(folder, file):
        raise InputError(f"{folder / file} is not from driftline; move it, or name another folder")
    write_file(folder / file, _stamp(file) + content)


@_plain_errors()
def _remove_all_but(folder: Path, kept: set[str]) -> int:
    found = (Path(parent, _INDEX) for parent, _, names in os.walk(folder) if _INDEX in names)
    files = {path.relative_to(folder).as_posix() for path in found}
    stale = [file for file in files - kept if _is_ours(folder, file)]
    for file in stale:
        (folder / file).unlink()
        with suppress(OSError):  # the first folder that is not empty ends it
            for parent in PurePosixPath(file).parents[:-1]:
                (folder / parent).rmdir()
    return len(stale)
