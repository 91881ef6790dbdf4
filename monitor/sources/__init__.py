"""Where logs come from: the table of sources, one module a kind."""

import re
from collections.abc import Callable

from monitor.config.settings import SourceConfig
from monitor.sources import bucket, darwin, files, langfuse, langsmith, mlflow, phoenix
from monitor.sources.protocol import Source

KINDS: dict[str, Callable[[SourceConfig], Source]] = {
    "files": files.Files,
    "bucket": bucket.Bucket,
    "darwin": darwin.Darwin,
    "langfuse": langfuse.Langfuse,
    "langsmith": langsmith.LangSmith,
    "phoenix": phoenix.Phoenix,
    "mlflow": mlflow.MLflow,
}

_DATABASE = re.compile(r"(sqlite|postgres)[+\w]*://")


def source_of(config: SourceConfig) -> Source:
    """Make the source of its `kind`, or else of the kind that its path shows."""
    shown = "darwin" if _DATABASE.match(config.path) else "bucket" if config.is_url else "files"
    return KINDS[config.kind or shown](config)
