"""Things that tests use when the machine has them."""

import io
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
DRIFTLINE = str(Path(sys.executable).with_name("driftline"))
RELEASES = ("fcbc65e",)

on_sqlite = pytest.mark.parametrize("url", ["sqlite"], indirect=True)
on_postgres = pytest.mark.parametrize("url", ["postgres"], indirect=True)


def missing(reason):
    """Skip the test; in CI, where everything is installed, fail it."""
    (pytest.fail if os.environ.get("REQUIRE_REAL_PARTS") else pytest.skip)(reason)


def unpack_release(commit, folder):
    """Make a release importable from a folder. False if git's history does not have it."""
    command = ["git", "archive", commit, "monitor", "jobs", "migrations", "templates"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True, timeout=60)
    if archive.returncode:
        return False
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    for name in ("jobs", "migrations", "templates"):
        (folder / name).rename(folder / "monitor" / name)
    return True


def shared(path):
    """Other people's data, which is kept beside the checkout and never in it."""
    found = ROOT.parent / "shared" / path
    if not found.exists():
        pytest.skip(f"needs the public data set {path}, which is not part of this repository")
    return found
