"""The log on stderr: a line of text, or a JSON object, for each thing that happens."""

import logging
import sys
from datetime import UTC, datetime
from typing import Literal

import msgspec

from monitor.text.wording import one_line

LogFormat = Literal["text", "json"]


def start_logging(log_format: LogFormat | None) -> None:
    """Without a format, only warnings are shown, as plain lines."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter(log_format))
    log = logging.getLogger("driftline")
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO if log_format else logging.WARNING)


class _Formatter(logging.Formatter):
    def __init__(self, log_format: LogFormat | None) -> None:
        super().__init__()
        self._log_format = log_format

    def format(self, record: logging.LogRecord) -> str:
        level, event = record.levelname.lower(), one_line(record.getMessage())
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields = dict(getattr(record, "fields", {}))
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        if self._log_format == "json":
            return _json({"time": time, "level": level, "event": event, **fields})
        if self._log_format is None:
            return f"{level}: {event}"
        pairs = (f"{name}={one_line(_json(value))}" for name, value in fields.items())
        return " ".join((time, level, event, *pairs))


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
