"""What the canary decides: the rule's figures, and the report on one agent and window."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from msgspec import field
from msgspec.structs import replace

from monitor.model.evidence import Evidence, Notice
from monitor.model.records import Value
from monitor.model.versions import BaselineKind
from monitor.text.wording import plural

Status = Literal["ok", "drift", "insufficient-data", "no-trajectory"]
Reason = Literal["re-baselining", "too-few", "traces-stopped", "quiet"]


class Thresholds(Value, frozen=True):
    min_tool_jaccard: float = 0.7
    min_sequence_similarity: float = 0.6
    max_turn_ratio: float = 1.5
    max_error_rate_increase: float = 0.2


class Comparison(Value, frozen=True):
    """One run against the baseline run."""

    tool_jaccard: float
    sequence_similarity: float
    turn_ratio: float
    error_rate_delta: float
    drifted: bool
    reasons: tuple[str, ...]


class CanaryResult(Value, frozen=True):
    total: int
    drifted_count: int
    alert: bool
    median_tool_jaccard: float
    median_turn_ratio: float
    comparisons: tuple[Comparison, ...]
    reasons: tuple[str, ...]


class CanaryReport(Value, frozen=True):
    agent_name: str
    prompt_version: str | None
    baseline_id: str | None
    evaluated: int
    result: CanaryResult | None
    status: Status
    message: str


class Spread(Value, frozen=True):
    """One measure over the runs that have it. `low` and `high` are the quartiles."""

    count: int
    mean: float
    deviation: float
    low: float
    median: float
    high: float


class Profile(Value, frozen=True):
    """How a set of runs behaved. Trends are drawn from these, so they outlive the runs."""

    runs: int
    turns: Spread | None
    error_rate: Spread | None
    quality: Spread | None
    tools: dict[str, float]  # the busiest tools' shares of all calls, largest first
    models: dict[str, float]  # the commonest models' shares of all runs, largest first
    uses: dict[str, float] = field(default_factory=dict)  # the share of runs with each of `tools`
    calls: int = 0


class BaselineSummary(Value, frozen=True):
    """The baseline that a report used."""

    kind: BaselineKind
    start: datetime
    end: datetime
    complete: bool  # it has its days and its runs, and grows no more
    profile: Profile


class VersionChange(Value, frozen=True):
    """How an agent's behaviour differs between two prompt versions."""

    old_version: str
    new_version: str
    change_reason: str | None
    differs: bool
    message: str
    evidence: Evidence
    diff: str | None  # of the prompt texts, where both are known


class Report(CanaryReport, frozen=True, kw_only=True):
    """The verdict on one agent in one window."""

    id: str
    window_start: datetime
    window_end: datetime
    method: Literal["calibrated", "rule"]  # the one that decided
    configured: bool = True  # false when asked for with another method than the agent's own
    early: bool = False  # from a look at the last few days, and no part of the weekly history
    provisional: bool = False
    reason: Reason | None = None
    runs: int = 0  # on this version in the window, with a trace or without
    last_run_at: datetime | None = None
    has_traffic: bool = False  # this version is still in use
    versions_in_use: tuple[str, ...] = ()  # all that are, up to the newest few
    evolved_from: str | None = None  # the version before, while this one's baseline still grows
    candidates_from: datetime | None = None
    baseline: BaselineSummary | None = None
    profile: Profile | None = None  # of the candidates
    evidence: Evidence | None = None  # with every verdict under `auto`
    evolution: VersionChange | None = None  # soon after one; information, never an alarm
    other_versions: tuple["Report", ...] = ()
    unjudged_runs: int = 0  # in the window, on versions with too few to be judged beside this one
    unjudged_profile: Profile | None = None  # of those with a trace
    notices: tuple[Notice, ...] = ()  # the gravest first
    left_out: dict[str, int] = field(default_factory=dict)  # runs, by environment not judged

    @property
    def fall(self) -> Notice | None:
        """The large fall in success or quality on this version, if there is one."""
        return next((notice for notice in self.notices if notice.alerts), None)

    @property
    def is_self_compared(self) -> bool:
        """Whether its verdict only held the window's second half against its first."""
        return self.baseline is not None and self.baseline.kind == "stand-in"

    @property
    def all_runs(self) -> int:
        """The agent's runs in the window, on any version."""
        return sum(each.runs for each in self.verdicts) + self.unjudged_runs

    @property
    def verdicts(self) -> tuple["Report", ...]:
        """The report on each prompt version, the active one first."""
        return self, *self.other_versions

    @property
    def live_verdicts(self) -> tuple["Report", ...]:
        """Those that can call for action: on the active version, or on another still in use."""
        return self, *(other for other in self.other_versions if other.has_traffic)

    @property
    def drifting(self) -> tuple["Report", ...]:
        return tuple(each for each in self.live_verdicts if each.status == "drift")

    @property
    def condition(self) -> str:
        """One word for the agent: drift on any version in use, else the reason or the status."""
        return "drift" if self.drifting else self.reason or self.status

    @property
    def strength(self) -> float:
        """How far the candidates are from the baseline; only for ranking."""
        if self.evidence:
            return self.evidence.effect
        return self.result.drifted_count / self.result.total if self.result else 0

    def on_version(self, version: str | None) -> "Report | None":
        return next((each for each in self.verdicts if each.prompt_version == version), None)

    def brief(self) -> "Report":
        """Without the bulky parts, for lists and trends."""
        others = tuple(other.brief() for other in self.other_versions)
        return replace(self, result=None, evidence=None, evolution=None, other_versions=others)


def worst_first(reports: Iterable[Report]) -> list[Report]:
    """Drift, then agents that cannot be judged, then those that soon can, then the healthy."""

    def rank(report: Report) -> tuple[int, float, str]:
        strength = max((each.strength for each in report.drifting), default=0)
        return _PLACES.index(report.condition), -strength, report.agent_name

    return sorted(reports, key=rank)


_PLACES = ("drift", "quiet", "traces-stopped", "no-trajectory", "too-few", "re-baselining", "ok")


class Failure(Value, frozen=True):
    """Why a job could not deal with one agent."""

    agent_name: str
    error: str


class Judged(Value, frozen=True):
    """The outcome of the canary for one window."""

    as_of: datetime
    reports: tuple[Report, ...]
    failures: tuple[Failure, ...] = ()

    @property
    def summary(self) -> str:
        drifting = sum(bool(report.drifting) for report in self.reports)
        return f"{plural(len(self.reports), 'report')}, {drifting} with drift"


class JobRun(Value, frozen=True):
    id: int
    job: str
    as_of: datetime
    started_at: datetime
    finished_at: datetime | None
    status: Literal["running", "done", "failed"]
    summary: str
    failures: tuple[Failure, ...]
