"""The result of a comparison."""

from typing import Any

from msgspec import UNSET

from monitor.model.records import Value

UNSUPPORTED = "unsupported"


class SchemaViolation(Value, frozen=True):
    path: str
    reason: str
    message: str
    superset: str | None = None
    subset: str | None = None
    # A whole value that the subset accepts and the superset rejects. `None` is JSON's null;
    # when none was found it is `msgspec.UNSET`, and the key is left out of the JSON.
    counter_example: Any = UNSET

    @property
    def has_counter_example(self) -> bool:
        return self.counter_example is not UNSET


class SubsetResult(Value, frozen=True):
    compatible: bool
    violations: tuple[SchemaViolation, ...] = ()
