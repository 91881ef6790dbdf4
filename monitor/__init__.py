"""driftline: notice when an AI agent changes how it works."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from monitor.errors import DriftlineError
from monitor.model.records import Experiment
from monitor.readers.parsing import parse_experiment

if TYPE_CHECKING:
    from monitor.in_memory import Compared
    from monitor.store import Store

__version__ = "0.1.0"
__all__ = ["DriftlineError", "Experiment", "compare", "open_store", "parse_experiment"]


def open_store(url: str | Path, *, config: str | Path | None = None) -> "Store":
    """Open a database URL or a SQLite file, creating and migrating it as needed.

    Records that are added follow the settings in the file `config`, if one is named.
    """
    # Imported here, so that an agent which only calls a detector does not load SQLAlchemy.
    from monitor.config.load import load_config
    from monitor.store import Store

    return Store(str(url), load_config(Path(config), os.environ) if config else None)


def compare(
    before: Iterable[Any],
    after: Iterable[Any],
    *,
    rules: Iterable[Mapping[str, Any]] = (),
    false_alarm_rate: float = 0.005,
) -> "Compared":
    """Gate a change as `driftline compare` does, with no store. The result is true if it passed.

    Each side is a list of runs, as `Experiment`s or native records, or a DataFrame with a run in
    each row. Runs with the same `task` are paired. `rules` are written as in the config.
    """
    from monitor import in_memory

    return in_memory.compare(before, after, rules, false_alarm_rate)
