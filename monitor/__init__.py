"""driftline: notice when an AI agent changes how it works."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from monitor.errors import DriftlineError
from monitor.model.records import Experiment
from monitor.readers.parsing import parse_experiment

if TYPE_CHECKING:
    from monitor.store import Store

__version__ = "0.1.0"
__all__ = ["DriftlineError", "Experiment", "open_store", "parse_experiment"]


def open_store(url: str | Path, *, config: str | Path | None = None) -> "Store":
    """Open a database URL or a SQLite file, creating and migrating it as needed.

    Records that are added follow the settings in the file `config`, if one is named.
    """
    # Imported here, so that an agent which only calls a detector does not load SQLAlchemy.
    from monitor.config.load import load_config
    from monitor.store import Store

    return Store(str(url), load_config(Path(config), os.environ) if config else None)
