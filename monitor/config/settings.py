"""The settings and their defaults. `config.example.toml` explains each key."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Annotated, Literal, get_args
from zoneinfo import ZoneInfo

from msgspec import Meta, Struct, field
from msgspec.structs import asdict, replace

from monitor.config.audits import AuditsConfig, Positive
from monitor.config.probes import ProbeConfig
from monitor.config.reading import Paths, ReadOptions
from monitor.errors import InputError
from monitor.model.results import Thresholds
from monitor.model.rules import Rule
from monitor.notify import Channels
from monitor.privacy.redact import PrivacyConfig
from monitor.text.times import EPOCH, parse_duration, parse_time

PlatformKind = Literal["langfuse", "langsmith", "phoenix", "mlflow"]
Method = Literal["auto", "rule"]
FamilyName = Literal["path", "arguments", "results", "cost", "answer"]
Share = Annotated[float, Meta(ge=0, le=1)]
NotNegative = Annotated[float, Meta(ge=0)]

_RULE = Thresholds()
_NIGHTS_SHARE = 0.3  # of the false alarms that a week may have

EARLY_WINDOW = timedelta(days=3)


class DatabaseConfig(Struct, frozen=True):
    url: str = "sqlite:///driftline.db"
    retention_days: Annotated[int, Meta(ge=0, le=9999)] = 0

    @property
    def retention(self) -> timedelta | None:
        return timedelta(days=self.retention_days) or None

    def __repr__(self) -> str:
        return "DatabaseConfig(url=…)"  # it may hold a password


class ReadingConfig(Struct, frozen=True, kw_only=True):
    """How to read a log, and what to take where it does not say."""

    format: str | None = None
    agent: str | None = None
    prompt_version: str | None = None
    agent_attribute: Paths = None
    version_attribute: Paths = None
    time_attribute: Paths = None
    task_type_attribute: Paths = None
    label_attributes: Paths = None
    error_pattern: str | None = None

    def options(self, zone: tzinfo, default_time: datetime) -> ReadOptions:
        keys = {key: getattr(self, key) or None for key in ReadingConfig.__struct_fields__}
        return ReadOptions(**keys, zone=zone, default_time=default_time)


class ReceiverConfig(ReadingConfig, frozen=True):
    services: dict[str, ReadingConfig] = {}  # by `service.name`

    def options_by_service(self, zone: tzinfo, default_time: datetime) -> dict[str, ReadOptions]:
        """What a service's table leaves out is as in the receiver's own."""
        options = {}
        for service, own in self.services.items():
            given = {key: value for key, value in asdict(own).items() if value}
            options[service] = replace(self, **given).options(zone, default_time)
        return options


_PLATFORM_KEYS = {
    "langfuse": ("public_key", "secret_key"),
    "langsmith": ("api_key", "workspace"),
    "phoenix": ("api_key",),
    "mlflow": ("api_key",),
}


class SourceConfig(ReadingConfig, frozen=True):
    """Either a `path`, or the `kind` of a platform with the keys below it."""

    path: str = ""
    kind: PlatformKind | None = None
    url: str = ""
    project: str = ""
    workspace: str = ""
    api_key: str = ""
    public_key: str = ""
    secret_key: str = ""
    since: str = "90d"
    score: str = ""

    def problems(self) -> Iterator[str]:
        """Yield the mistakes in the keys, each beginning with its key."""
        if not (self.path or self.kind):
            yield "path is missing; or give the kind of a platform"
        own = ("url", "project", "score", *_PLATFORM_KEYS[self.kind]) if self.kind else ("path",)
        for key in SourceConfig.__struct_fields__:
            is_general = key in ("kind", "since", *ReadingConfig.__struct_fields__)
            if getattr(self, key) and not is_general and key not in own:
                yield f"{key} is not for this kind of source, which takes {', '.join(own)}"
        try:
            self.earliest(EPOCH, UTC)
        except InputError as error:
            yield str(error)

    @property
    def is_url(self) -> bool:
        return "://" in self.path

    def earliest(self, now: datetime, zone: tzinfo) -> datetime:
        """Work out where a platform's first pull begins."""
        with suppress(InputError):
            return max(EPOCH, now - parse_duration(self.since))
        with suppress(InputError):
            return parse_time(self.since, zone)
        raise InputError("since must be a length of time such as 90d, or a date such as 2026-01-05")

    def __repr__(self) -> str:
        return "SourceConfig(…)"  # it may hold keys, or a password in its URL


class ScheduleConfig(Struct, frozen=True):
    weekly: str = "0 8 * * 1"
    nightly: str = "0 2 * * *"


class DigestConfig(Struct, frozen=True):
    dir: str = "reports"


class ServeConfig(Struct, frozen=True):
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 8321
    token: str = ""
    allowed_hosts: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return "ServeConfig(…)"  # it holds the token


class CanaryConfig(Struct, frozen=True):
    method: Method = "auto"
    false_alarm_rate: Annotated[float, Meta(ge=0.0001, le=0.5)] = 0.005
    early_warning: bool = True
    watch: Annotated[tuple[FamilyName, ...], Meta(min_length=1)] = get_args(FamilyName)
    environments: tuple[str, ...] = ()
    window_days: Annotated[int, Meta(ge=1, le=366)] = 7
    min_candidates: Positive = 3
    min_drifted_to_alert: Positive = 2
    min_tool_jaccard: Share = _RULE.min_tool_jaccard
    min_sequence_similarity: Share = _RULE.min_sequence_similarity
    max_turn_ratio: NotNegative = _RULE.max_turn_ratio
    max_error_rate_increase: NotNegative = _RULE.max_error_rate_increase

    @property
    def window(self) -> timedelta:
        return timedelta(days=self.window_days)

    @property
    def looks_early(self) -> bool:
        """The rule has no false-alarm rate to share, and a short window is early by itself."""
        return self.early_warning and self.method == "auto" and self.window > EARLY_WINDOW

    @property
    def nightly_rate(self) -> float:
        """The false alarms allowed to one early look."""
        return self.false_alarm_rate * _NIGHTS_SHARE / 7 if self.looks_early else 0

    @property
    def weekly_rate(self) -> float:
        """What a week's early looks leave of `false_alarm_rate`."""
        return self.false_alarm_rate * (1 - _NIGHTS_SHARE if self.looks_early else 1)

    @property
    def thresholds(self) -> Thresholds:
        return Thresholds(
            self.min_tool_jaccard,
            self.min_sequence_similarity,
            self.max_turn_ratio,
            self.max_error_rate_increase,
        )


class AgentConfig(Struct, frozen=True):
    enabled: bool = True
    to: tuple[str, ...] = ()  # its owners
    rules: tuple[Rule, ...] = ()
    canary: CanaryConfig | None = None  # whole: the loader fills it up from [canary]
    audits: AuditsConfig | None = None  # likewise


_ANY_AGENT = AgentConfig()


class Config(Channels, frozen=True):
    timezone: str = "UTC"
    base_url: str = ""
    simulated: bool = False
    database: DatabaseConfig = DatabaseConfig()
    sources: tuple[SourceConfig, ...] = ()
    receiver: ReceiverConfig = ReceiverConfig()
    probes: tuple[ProbeConfig, ...] = ()
    privacy: PrivacyConfig = PrivacyConfig()
    schedule: ScheduleConfig = ScheduleConfig()
    digest: DigestConfig = DigestConfig()
    canary: CanaryConfig = CanaryConfig()
    audits: AuditsConfig = AuditsConfig()
    serve: ServeConfig = ServeConfig()
    agents: dict[str, AgentConfig] = field(default_factory=dict)

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def owners(self) -> dict[str, tuple[str, ...]]:
        return {name: agent.to for name, agent in self.agents.items()}

    @property
    def crons(self) -> dict[str, str]:
        """The schedule of each job that has slots."""
        return asdict(self.schedule) | {probe.name: probe.schedule for probe in self.probes}

    @property
    def longest_window(self) -> timedelta:
        return max(self.canary_for(agent).window for agent in ("", *self.agents))

    def agent(self, name: str) -> AgentConfig:
        return self.agents.get(name, _ANY_AGENT)

    def canary_for(self, agent: str) -> CanaryConfig:
        return self.agent(agent).canary or self.canary

    def audits_for(self, agent: str) -> AuditsConfig:
        return self.agent(agent).audits or self.audits
