"""Where logs come from: the table of sources, one module a kind."""

from collections.abc import Callable

from monitor.config.settings import SourceConfig
from monitor.sources import darwin, files
from monitor.sources.protocol import Source

KINDS: dict[str, Callable[[SourceConfig], Source]] = {
    "files": files.Files,
    "darwin": darwin.Darwin,
}


def source_of(config: SourceConfig) -> Source:
    return KINDS["darwin" if "://" in config.path else "files"](config)
