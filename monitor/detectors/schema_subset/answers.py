"""What the search for a value can come back with."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from monitor.detectors.schema_subset.nodes import Claim


class Answer(NamedTuple):
    """A validated value, or the proof that there is none, or neither and the `doubt` why."""

    found: bool = False
    value: Any = None
    doubt: str | None = None

    @property
    def impossible(self) -> bool:
        return not self.found and self.doubt is None


NO_VALUE = Answer()

Solve = Callable[[Iterable[Claim]], Answer]
