"""What the user says about a log, for where the log itself does not."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from functools import cached_property

from monitor.errors import InputError
from monitor.model.records import MAX_NAME_LENGTH
from monitor.text.times import EPOCH, parse_time

FROM_SYSTEM_PROMPT = "from-system-prompt"
Paths = str | tuple[str, ...] | None

_NAME = re.compile(f"[^\0\ud800-\udfff]{{1,{MAX_NAME_LENGTH}}}")


def each_path(paths: Paths) -> tuple[str, ...]:
    return (paths,) if isinstance(paths, str) else paths or ()


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    format: str | None = None  # None: choose by content
    agent: str | None = None
    prompt_version: str | None = None  # or FROM_SYSTEM_PROMPT
    # Attributes or dotted keys to read. The first that is present outranks all else.
    agent_attribute: Paths = None
    version_attribute: Paths = None
    time_attribute: Paths = None
    task_type_attribute: Paths = None
    label_attributes: Paths = None  # each one that is present is a label
    error_pattern: str | None = None  # searched for in results
    zone: tzinfo = UTC
    default_time: datetime = EPOCH  # the file's time, or when a request came

    def __post_init__(self) -> None:
        for what, name in (("agent", self.agent), ("prompt version", self.prompt_version)):
            if name is not None and not (name.strip() and _NAME.fullmatch(name)):
                raise InputError(f"the {what} must be 1 to {MAX_NAME_LENGTH} characters of text")
        try:
            re.compile(self.error_pattern or "")
        except (re.error, OverflowError, RecursionError) as error:
            raise InputError(f"error_pattern is not a regular expression: {error}") from None
        object.__setattr__(self, "default_time", parse_time(self.default_time, self.zone))

    @cached_property
    def failure(self) -> re.Pattern[str] | None:
        return re.compile(self.error_pattern) if self.error_pattern else None

    @cached_property
    def names_attributes(self) -> bool:
        return any(value for key, value in vars(self).items() if "_attribute" in key)
