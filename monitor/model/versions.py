"""Prompt versions and their baselines, as the store knows them."""

from datetime import datetime, timedelta
from typing import Literal

from monitor.model.records import Experiment, Value

BASELINE_SPAN = timedelta(days=7)
BASELINE_RUNS = 30
MAX_BASELINE_RUNS = 1000
YOUNG_BELOW = 10  # with fewer baseline runs than this, a verdict is provisional


BaselineKind = Literal["first", "accepted", "stand-in"]


class Activation(Value, frozen=True):
    version: str
    at: datetime


class Activity(Value, frozen=True):
    """When one version ran, within a span of time."""

    version: str
    first_run_at: datetime
    last_run_at: datetime
    first_trace_at: datetime | None


class Version(Value, frozen=True):
    """All that is known of a prompt version, whether it was declared or only seen in runs."""

    agent_name: str
    version: str
    created_at: datetime | None = None
    prompt_text: str | None = None
    parent_version: str | None = None
    change_reason: str | None = None


class Acceptance(Value, frozen=True):
    """Someone said that the change since `since` is fine."""

    since: datetime
    applies_after: datetime  # windows that end later than this use the accepted baseline
    accepted_at: datetime
    note: str = ""
    undone_at: datetime | None = None
    is_recount: bool = False  # no one did: the runs before `since` were counted by other rules


class Baseline(Value, frozen=True):
    """The runs that a window is compared with, oldest first. `end` is exclusive."""

    kind: BaselineKind
    start: datetime
    end: datetime
    runs: tuple[Experiment, ...]
    complete: bool = False


class BaselineEntry(Value, frozen=True):
    """A stored baseline without its runs. An accepted one is stored before it is frozen."""

    id: int
    prompt_version: str
    acceptance: Acceptance | None
    frozen: bool
    baseline_id: str | None
    start: datetime | None
    end: datetime | None
    runs: int | None
