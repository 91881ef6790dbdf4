"""Stored results, made readable."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from monitor.store import Store

# No submodule may have one of these names: importing it would replace the function.
__all__ = ["findings", "history"]


def history(store: "Store") -> "pd.DataFrame":
    """A row for each report and prompt version, oldest first."""
    from monitor.reports import frames

    return frames.of_reports(store)


def findings(store: "Store") -> "pd.DataFrame":
    """A row for each finding: open ones first, then the most recently seen."""
    from monitor.reports import frames

    return frames.of_findings(store)
