"""Bytes in, records and spans out."""

from monitor.model.spans import READER_VERSION as VERSION
from monitor.readers.formats import FORMATS, Reading, read

__all__ = ["FORMATS", "VERSION", "Reading", "read"]
