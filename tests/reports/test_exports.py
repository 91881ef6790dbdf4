import csv
import io
import pkgutil
import subprocess
import sys

import pytest

import monitor.reports
from monitor.model.findings import Finding
from monitor.reports import spreadsheet
from tests.builders import day


def table(text):
    finding = Finding(
        **dict.fromkeys(("id", "agent_name", "subject", "message", "advice"), text),
        kind="anchoring",
        status="open",
        alerts=True,
        count=3,
        saved=0,
        first_seen=day(0),
        last_seen=day(1),
        examples=(),
    )
    return io.StringIO(spreadsheet.of_findings([finding]).decode())


@pytest.mark.parametrize("sign", "=+-@＝")
@pytest.mark.parametrize("before", ["", " ", "\t", "\r\n", "\0", "\u200b\xa0", "a;", 'a;"', "a\n"])
def test_no_cell_can_run_as_a_formula(before, sign):
    for separator in ",;\t":
        rows = list(csv.reader(table(f"{before}{sign}1+1"), delimiter=separator))
        assert len(rows) == 2
        assert not any(cell.lstrip(' \t\r\n\0\u200b\xa0"').startswith(sign) for cell in rows[1])


def test_harmless_values_stay_as_they_are():
    (row,) = csv.DictReader(table('a-b, "日本語" = 1'))
    assert (row["subject"], row["closed_because"]) == ('a-b, "日本語" = 1', "")
    assert (row["alerts"], row["last_seen"]) == ("true", "2026-01-06T00:00:00Z")


def test_an_empty_store_gives_typed_frames(store):
    history, findings = monitor.reports.history(store), monitor.reports.findings(store)
    assert history.empty and findings.empty
    kinds = history.dtypes[["status", "active", "runs", "p_value", "onset"]].astype(str)
    assert list(kinds) == ["string", "bool", "int64", "float64", "datetime64[us, UTC]"]


def test_no_submodule_shadows_a_function():
    modules = {each.name for each in pkgutil.iter_modules(monitor.reports.__path__)}
    assert not modules & set(monitor.reports.__all__)


def test_importing_the_package_is_light():
    code = "import sys, monitor.reports; sys.exit(bool({'pandas', 'sqlalchemy'} & {*sys.modules}))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
