"""The docs' examples run, and their links lead somewhere."""

import json
import re
import shlex
from pathlib import Path

import pytest

from monitor.config.load import load_config
from tests.parts import ROOT

PAGES = [*ROOT.glob("*.md"), *sorted((ROOT / "docs").glob("*.md"))]
README = ROOT / "README.md"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def examples(language):
    return [
        pytest.param(code, id=f"{page.name}-{number}")
        for page in PAGES
        for number, code in enumerate(blocks(page, language))
    ]


@pytest.mark.parametrize("code", examples("python"))
def test_python_example_runs(code):
    exec(code, {"__name__": "example"})


@pytest.mark.parametrize("code", examples("toml"))
def test_config_example_loads(code):
    Path("driftline.toml").write_text(code)
    environment = dict.fromkeys(
        re.findall(r"\$\{(\w+)\}", code), "https://example.com/secret-value"
    )
    assert load_config(Path("driftline.toml"), environment)


def test_the_example_record_is_stored_as_it_stands(command):
    (record,) = blocks(ROOT / "docs/records.md", "json")
    Path("run.json").write_text(record)
    command("ingest", "run.json")
    written, stored = json.loads(record), json.loads(command("runs", "export").out)
    assert stored.pop("trajectory").items() >= written.pop("trajectory").items()
    assert stored.items() >= written.items()


def test_the_readmes_first_steps_work(command):
    Path("runs.jsonl").write_text(blocks(README, "json")[0])
    for line in blocks(README, "console")[0].splitlines():
        done = command(*shlex.split(line, comments=True)[2:])
        assert (done.code, done.err) == (0, ""), line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
