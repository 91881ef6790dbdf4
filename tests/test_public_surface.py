"""What programs may rely on. Lines are added to the snapshot on purpose, and never removed.

After adding to the surface, `UPDATE_SURFACE=1 pytest tests/test_public_surface.py` records it.
"""

import inspect
import os
from importlib import import_module
from pathlib import Path

import msgspec
import pytest
import typer

from monitor.config.settings import Config
from monitor.detectors.schema_subset import SubsetResult
from monitor.detectors.verdict.calibration import Calibration
from monitor.in_memory import Compared
from monitor.jobs.cli.app import app
from monitor.jobs.schedule.tick import Ticked
from monitor.jobs.status.overview import Status, VersionOverview
from monitor.jobs.web.app import create_app
from monitor.jobs.web.backend import Backend
from monitor.model.evidence import Evidence
from monitor.model.findings import Coverage, Finding
from monitor.model.records import Record, Rejected
from monitor.model.results import Profile, Report
from monitor.model.versions import BaselineEntry
from monitor.store import Store
from tests.builders import day, varied, write_lines

SNAPSHOT = Path(__file__).with_name("public_surface.txt")
DETECTORS = ("canary", "anchoring", "dupe_guard", "schema_subset")
MODULES = ("monitor", "monitor.reports", *(f"monitor.detectors.{name}" for name in DETECTORS))
# Keys are recorded by their path from one of these, so a class may be renamed or split.
SHAPES = {
    **{each.__struct_config__.tag or "run": each for each in Record.__args__},
    "baseline": BaselineEntry,
    "calibration": Calibration,
    "coverage": Coverage,
    "evidence": Evidence,
    "finding": Finding,
    "gate": Compared,
    "profile": Profile,
    "rejected": Rejected,
    "report": Report,
    "schemaCheck": SubsetResult,
    "status": Status,
    "tick": Ticked,
    "version": VersionOverview,
}
DOCUMENTS = (
    "ingest runs.jsonl",
    "ingest runs.jsonl --dry-run",
    "runs export",
    "runs rejected",
    "backfill",
    "weekly --as-of 2026-01-19",
    "nightly",
    "tick --as-of 2026-01-20",
    "reports list",
    "reports show bot",
    "findings list",
    "incidents list",
    "status",
    "versions list",
    "baseline show bot",
    "baseline accept bot",
    "compare bot v1 v2",
    "calibrate bot --trials 1",
    "schema check schema.json schema.json",
    "doctor",
    "site pages",
    "db upgrade",
    "db backup backup.db",
    "db copy copy.db",
    "db prune --before 2020-01-01",
    "versions add bot v3",
    "versions activate bot v3",
    "init",
)


def commands(command, path="driftline"):
    yield f"command {path}"
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    yield from (f"command {path} argument {n}" for n, _ in enumerate(arguments, 1))
    for option in command.params:
        yield from (f"command {path} {flag}" for flag in option.opts if flag.startswith("-"))
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{path} {name}")


def python():
    for name in MODULES:
        for member in import_module(name).__all__:
            yield from described(f"{name}.{member}", getattr(import_module(name), member))
    for member in ("add", "close"):
        yield from described(f"Store.{member}", getattr(Store, member))


def described(name, thing):
    yield f"python {name}"
    if inspect.isfunction(thing):
        for number, each in enumerate(inspect.signature(thing).parameters.values()):
            place = "" if each.kind == each.KEYWORD_ONLY else f"{number}: "
            yield f"python {name}({place}{each.name})"
    elif inspect.isclass(thing):
        yield from (f"python {name}.{field}" for field in getattr(thing, "__struct_fields__", ()))
        for member, method in vars(thing).items():
            if inspect.isfunction(method) and (member == "__init__" or member[0] != "_"):
                yield from described(f"{name}.{member}", method)


def shapes(kind, roots):
    references, components = msgspec.json.schema_components(roots.values(), ref_template="{name}")
    named = {each["$ref"] for each in references}

    def paths(schema, path):
        if "$ref" in schema and schema["$ref"] not in named:
            yield from paths(components[schema["$ref"]], path)
        for key, inner in schema.get("properties", {}).items():
            yield f"{kind} {path}{key}"
            yield from paths(inner, f"{path}{key}.")
        for inner in (*schema.get("anyOf", ()), schema.get("items")):
            yield from paths(inner, path) if inner else ()
        if isinstance(values := schema.get("additionalProperties"), dict):
            yield from paths(values, f"{path}*.")

    for name, reference in zip(roots, references, strict=True):
        yield from paths(components[reference["$ref"]], name and f"{name}.")


def routes():
    with Store("routes.db") as store:
        for rule in create_app(Backend(store, Config(), lambda: day(0))).url_map.iter_rules():
            yield from (f"route {verb} {rule.rule}" for verb in rule.methods & {"GET", "POST"})


def documents(command):
    write_lines("runs.jsonl", [*varied(60, 0, 14), *varied(20, 13, 14, version="v2")])
    write_lines("schema.json", [{}])
    for line in DOCUMENTS:
        done = command(*line.split(), "--json")
        assert done.code == 0, (line, done.err)
        yield from (f"document {line}: {key}" for key in done.json)


@pytest.fixture
def surface(command):
    found = {
        *commands(typer.main.get_command(app)),
        *python(),
        *shapes("json", SHAPES),
        *shapes("config", {"": Config}),
        *routes(),
        *documents(command),
    }
    if os.environ.get("UPDATE_SURFACE"):
        lines = sorted(found.union(SNAPSHOT.read_text().splitlines()))
        SNAPSHOT.write_text("".join(f"{line}\n" for line in lines))
    return found


def test_nothing_public_is_removed_and_nothing_is_added_by_accident(surface):
    recorded = set(SNAPSHOT.read_text().splitlines())
    assert sorted(recorded - surface) == [], "these were released, and must keep working"
    assert sorted(surface - recorded) == [], "record these only if they are to work for ever"


def test_every_command_takes_json():
    lines = set(commands(typer.main.get_command(app)))
    names = {line for line in lines if "--" not in line and " argument" not in line}
    leaves = {name for name in names if not any(other.startswith(f"{name} ") for other in names)}
    assert len(leaves) > 20
    assert [name for name in leaves if f"{name} --json" not in lines] == []
