"""An agent's runs, tallied by the local day, and the episodes of trouble that the tallies show."""

from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import field

from monitor.model.findings import ToolKind
from monitor.model.records import Value
from monitor.text.times import EPOCH


class Share(NamedTuple):
    """How many sessions show something. Each counts with the share of its calls that do."""

    hits: float = 0
    sessions: float = 0

    @property
    def rate(self) -> float:
        return self.hits / self.sessions if self.sessions else 0


class Counted(Value, frozen=True, array_like=True):
    """Several shares of the same sessions."""

    sessions: int = 0
    hits: dict[str, float] = field(default_factory=dict)

    def share(self, key: str) -> Share:
        return Share(self.hits.get(key, 0), self.sessions)


class ToolDay(Value, frozen=True, omit_defaults=True):
    """One tool's calls on one day. Each share is of the sessions in which it can be told."""

    calls: int
    sessions: int
    failed: Share = Share()
    succeeded: bool = True  # whether any call is logged as a success, and not just as no failure
    empty: Share = Share()
    forms: Counted = Counted()  # the commonest forms of reply with content, the commonest first
    empty_forms: Counted = Counted()  # the same for empty ones, as shares of all replies
    arguments: dict[str, Counted] = field(default_factory=dict)  # by prompt version
    timed: int = 0  # sessions
    durations_ms: tuple[float, ...] = ()  # evenly spaced quantiles of their medians

    @property
    def median_ms(self) -> float | None:
        return self.durations_ms[len(self.durations_ms) // 2] if self.durations_ms else None


class Day(Value, frozen=True):
    start: datetime
    end: datetime  # the next midnight, unless the day is not over
    hours: tuple[int, ...]  # on the local clock, in which a run started
    versions: tuple[str, ...]
    models: tuple[str, ...]
    tools: dict[str, ToolDay]


class Symptom(NamedTuple):
    """Something that a tool's calls can show."""

    kind: ToolKind
    tool: str
    detail: str = ""  # the form of reply, the argument, or the milliseconds that count as slow

    @property
    def subject(self) -> str:
        return f"{self.tool}.{self.detail}" if self.kind == "argument-lost" else self.tool


class Episode(Value, frozen=True, kw_only=True):
    """A stretch of days on which a tool showed a symptom. Its times are the starts of days."""

    symptom: Symptom
    before: Share  # on the days that it was compared with
    during: Share  # up to the day on which it was found
    began: datetime
    found: datetime
    version: str | None = None  # the prompt version that an argument was lost with
    usual_ms: float | None = None  # the median duration before it
    is_old_news: bool = False  # it is from before an upgrade, and no outage
    ended: datetime | None = None  # the first day that was well again
    closed: datetime | None = None  # the day that showed it
    ending: Literal["cause-gone", "accepted"] | None = None

    @property
    def alerts(self) -> bool:
        return self.symptom.kind != "tool-slow" and self.version is None and not self.is_old_news


class Standing(Value, frozen=True):
    """What an agent's last daily audit came to."""

    as_of: datetime = EPOCH
    settings: str = ""  # a digest of those that it depends on
    episodes: tuple[Episode, ...] = ()
    watched_from: datetime | None = None  # the first audit
    last_run_at: datetime | None = None
    lag_seconds: float = 0  # how late its runs have been arriving
    is_silent: bool = False
    is_rehearsal: bool = False  # of old logs, by `backfill` or before a prune
