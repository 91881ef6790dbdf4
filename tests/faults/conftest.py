from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.faults.processes", "tests.faults.scenes")

from tests.faults.scenes import SCENES, Stage  # noqa: E402


@pytest.fixture(autouse=True)
def with_a_webhook(in_a_clean_folder, web_server):
    Path("driftline.toml").write_text(f"[webhook]\nurl = '{web_server.url()}'\n")


@pytest.fixture
def stage(url, request, monkeypatch):
    """Prepares a scene by its name, on each kind of database."""
    postgres = None if url.startswith("sqlite") else request.getfixturevalue("postgres")
    return lambda name: Stage(SCENES[name], url, postgres, monkeypatch)
