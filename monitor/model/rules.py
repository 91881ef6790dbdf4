"""What must hold in every run of an agent."""

from typing import Annotated

from msgspec import Meta, Struct

from monitor.model.records import Experiment, Value


class Rule(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """`never` names a tool; or `call` does, with `after`, `at_most` or both."""

    never: str | None = None
    call: str | None = None
    after: str | None = None
    at_most: Annotated[int, Meta(ge=0)] | None = None

    def __post_init__(self) -> None:
        has_condition = bool(self.after) or self.at_most is not None
        if bool(self.never) == bool(self.call) or bool(self.call) != has_condition:
            raise ValueError(
                'write a rule as { never = "a" }, { call = "a", after = "b" } '
                'or { call = "a", at_most = 10 }'
            )
        if self.call and self.call == self.after:
            raise ValueError(f"a rule cannot ask that {self.call} comes after itself")

    @property
    def tool(self) -> str:
        return self.never or self.call or ""

    @property
    def text(self) -> str:
        if self.never:
            return f"never call {self.never}"
        times = "once" if self.at_most == 1 else f"{self.at_most} times"
        conditions = [f"only after {self.after}"] if self.after else []
        conditions += [] if self.at_most is None else [f"at most {times} a run"]
        return f"call {self.call} {' and '.join(conditions)}"


class Breach(Value, frozen=True):
    """A run that broke a rule."""

    rule: Rule
    run: Experiment
    detail: str  # what the run did, with tools in backticks
