"""Reports and findings as CSV, in which no cell can run as a formula."""

import csv
import io
from collections.abc import Iterable, Sequence
from datetime import datetime

import regex

from monitor.model.findings import Finding
from monitor.model.results import Report
from monitor.reports.rows import FindingRow, ReportRow, finding_rows, report_rows
from monitor.text.wording import one_line

# A spreadsheet skips blanks and invisible marks, and some read the full-width signs as the plain
# ones. Where `;` is the separator, a cell also begins after each of those, quoted or not.
_FORMULA = regex.compile(r"""(?:^|(?<=;))(?=[\s\p{C}"]*[-=+@－＝＋＠])""")


def of_reports(reports: Iterable[Report]) -> bytes:
    return _table(ReportRow._fields, report_rows(reports))


def of_findings(findings: Iterable[Finding]) -> bytes:
    return _table(FindingRow._fields, finding_rows(findings))


def _table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode()


def _cell(value: object) -> object:
    match value:
        case str():
            return _FORMULA.sub("'", one_line(value))
        case bool():
            return str(value).lower()
        case datetime():
            return value.isoformat().replace("+00:00", "Z")
    return value
