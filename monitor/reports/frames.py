"""The store's history as DataFrames, whose types do not depend on what is in them."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, get_type_hints

import pandas as pd

from monitor.reports.rows import FindingRow, ReportRow, finding_rows, report_rows
from monitor.store import Store
from monitor.store.audits import findings
from monitor.store.canary import reports

_DTYPES: dict[object, str] = {
    str: "string",
    str | None: "string",
    bool: "bool",
    int: "int64",
    float | None: "float64",
    datetime: "datetime64[us, UTC]",
    datetime | None: "datetime64[us, UTC]",
}


def of_reports(store: Store) -> pd.DataFrame:
    with store.read() as tx:
        frame = _frame(ReportRow, report_rows(reports.each(tx, reports.Filter())))
    return frame.sort_values("window_end", kind="stable", ignore_index=True)


def of_findings(store: Store) -> pd.DataFrame:
    with store.read() as tx:
        return _frame(FindingRow, finding_rows(findings.find(tx, findings.Filter())))


def _frame(row_type: type, rows: Iterable[tuple[Any, ...]]) -> pd.DataFrame:
    dtypes = {name: _DTYPES[hint] for name, hint in get_type_hints(row_type).items()}
    return pd.DataFrame(list(rows), columns=list(dtypes), dtype=object).astype(dtypes)
