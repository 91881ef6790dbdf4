"""Pieces of work to disturb, on simulated logs, and all that a user can see of the outcome."""

import os
import random
import shutil
from collections.abc import Callable
from contextlib import chdir, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import mkdtemp

import msgspec
import sqlalchemy as sa

from benchmarks.inputs import event_records
from monitor.store import Store
from monitor.store.alerts import incidents
from monitor.store.audits import findings
from monitor.store.canary import reports
from monitor.store.db import engines, schema, upgrade
from monitor.store.runs import runs
from tests import spans
from tests.builders import day, varied, write_lines
from tests.faults.processes import Moment, run

MOMENTS = int(os.environ.get("FAULT_MOMENTS", 2))
WEEKLY = ("weekly", "--as-of", day(21).isoformat())
NIGHTLY = ("nightly", "--as-of", day(21).isoformat())
TICK = ("tick", "--as-of", day(21.5).isoformat())


@cache
def native():
    """One agent drifts in its third week, and some sessions are stuck. A line comes twice."""
    events = list(event_records(200, start=15, end=21))
    events = [each | {"agentName": "calm"} for each in events]
    drifting = [*varied(80, 0, 14), *varied(40, 14, 21, broken="read")]
    return [events[0], *drifting, *varied(120, 0, 21, agent="calm"), *events]


def traces(numbers):
    """Each root comes long after its calls, so that a trace lies across batches."""
    calls = [
        spans.batch(*(spans.tool(i, f"tool-{n % (i + 1)}", trace=n) for i in (1, 2, 3)))
        for n in numbers
    ]
    return [*calls, *(spans.batch(spans.root("traced", trace=n)) for n in numbers)]


def succeed(*arguments):
    ended = run(*arguments)
    assert ended.code == 0, ended.err
    assert all(line.startswith("note: ") for line in ended.err.splitlines())
    return ended


def _logs():
    write_lines("logs/native.jsonl", native())
    write_lines("logs/spans.jsonl", traces(range(1, 121)))


def _grown_sources():
    with Path("driftline.toml").open("a") as config:
        config.write("[[sources]]\npath = 'logs'\n")
    write_lines("logs/native.jsonl", native()[:50])
    succeed("ingest")
    _logs()


def _filled():
    succeed("ingest", write_lines("native.jsonl", native()))


def _two_weeks_behind():
    _filled()
    succeed("tick", "--as-of", day(7.5).isoformat())


def _first_release():
    """Its tables, filled from a store of today."""
    succeed("--db", "today.db", "ingest", write_lines("native.jsonl", native()))
    engine = engines.create_engine(engines.parse_url(os.environ["DRIFTLINE_DB"]))
    upgrade.upgrade(engine, upgrade.revisions()[0])
    with Store("today.db") as today, today.read() as source, engine.begin() as target:
        for name in ("agents", "prompt_versions", "experiments"):
            rows = source.execute(sa.text(f"SELECT * FROM {name}")).mappings().all()
            old = sa.Table(name, sa.MetaData(), autoload_with=target)
            target.execute(old.insert(), [{c.name: row[c.name] for c in old.c} for row in rows])
    engine.dispose()


@dataclass(frozen=True)
class Scene:
    prepare: Callable[[], None]
    command: tuple[str, ...]
    then: tuple[str, ...] = ()  # brings to light what the command stored
    work: tuple[str, str] = ("INSERT INTO job_runs", "")  # its first and last steps begin so


_MIGRATION = ("CREATE TABLE", "UPDATE alembic_version")
SCENES = {
    "ingest": Scene(_logs, ("ingest", "logs/native.jsonl"), NIGHTLY),
    "spans": Scene(_logs, ("ingest", "logs/spans.jsonl")),
    "sources": Scene(_grown_sources, ("ingest",), NIGHTLY),
    "weekly": Scene(_filled, WEEKLY),
    "nightly": Scene(_filled, NIGHTLY),
    "tick": Scene(_two_weeks_behind, TICK),
    "creation": Scene(lambda: None, ("status",), work=_MIGRATION),
    "migration": Scene(
        _first_release, ("status",), work=("PRAGMA journal_mode|" + _MIGRATION[0], _MIGRATION[1])
    ),
}


class Stage:
    """A prepared scene, which can be played any number of times from the same start."""

    def __init__(self, scene, url, postgres, monkeypatch):
        self.scene, self._url, self._postgres, self._patch = scene, url, postgres, monkeypatch
        self._start = Path.cwd()
        monkeypatch.setenv("DRIFTLINE_DB", url)
        scene.prepare()
        with self.afresh():
            self.steps = succeed(*scene.command).steps
            self.undisturbed = self.outcome()

    @contextmanager
    def afresh(self):
        folder = mkdtemp(dir=self._start.parent)
        shutil.copytree(self._start, folder, dirs_exist_ok=True)
        name = self._url.rpartition("/")[2]
        with chdir(folder), self._database(name) as url:
            self._patch.setenv("DRIFTLINE_DB", url)
            yield url
        shutil.rmtree(folder)

    def _database(self, name):
        return self._postgres.database(like=name) if self._postgres else nullcontext(name)

    def moments(self, count, seed=0):
        """One in each of `count` equal parts of the work."""
        rng = random.Random(f"{self.scene.command} {seed}")
        first, last = (
            [i for i, step in enumerate(self.steps) if step.startswith(tuple(sign.split("|")))][end]
            for sign, end in zip(self.scene.work, (0, -1), strict=True)
        )
        for part in range(count):
            step = first + int((part + rng.random()) / count * (last - first))
            yield Moment(step, min(step + 10, last), rng.uniform(0, 0.003))

    def before(self, step, number=0):
        index = [i for i, each in enumerate(self.steps) if each.startswith(step)][number]
        return Moment(index, index)

    def outcome(self):
        if self.scene.then:
            succeed(*self.scene.then)
        return outcome(os.environ["DRIFTLINE_DB"])

    def recovers(self):
        succeed(*self.scene.command)
        assert self.outcome() == self.undisturbed


def outcome(url):
    with Store(url) as store, store.read() as tx:
        outbox = tx.execute(sa.select(schema.outbox).order_by(schema.outbox.c.id)).all()
        return {
            "runs": list(runs.export(tx)),
            "events": tx.scalar(sa.select(sa.func.count()).select_from(schema.events)),
            "reports": reports.find(tx, reports.Filter()),
            "findings": findings.find(tx, findings.Filter()),
            "incidents": incidents.find(tx, incidents.Filter()),
            "outbox": [(msgspec.json.decode(row.body)["subject"], row.status) for row in outbox],
            "digests": {file.name: file.read_text() for file in Path().glob("reports/digest-*")},
        }
