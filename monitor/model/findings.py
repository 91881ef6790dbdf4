"""What the audits read, what they notice, and the findings that it adds up to."""

from datetime import datetime
from operator import add
from typing import Literal, get_args

from msgspec import field
from msgspec.structs import astuple

from monitor.model.records import Contract, Value
from monitor.text.hashing import digest_of

Audit = Literal["anchoring", "search", "schema"]
ToolKind = Literal[
    "tool-failing", "tool-empty", "tool-replies-changed", "argument-lost", "tool-slow"
]
Kind = Literal[
    "anchoring",
    "search-collapse",
    "search-irrelevant",
    "search-empty",
    "contract-mismatch",
    "tool-removed",
    "input-narrowed",
    "output-changed",
    "invalid-arguments",
    "malformed-schema",
    "parameter-removed",
    "rule-broken",
    ToolKind,
]
TOOL_KINDS: tuple[ToolKind, ...] = get_args(ToolKind)


class Fact(Value, frozen=True, kw_only=True, omit_defaults=True):
    """An event, reduced from its whole values to what its audit needs."""

    ts: datetime
    session_id: str = ""
    run_id: str | None = None


class Recalled(Fact, frozen=True, kw_only=True, tag="recall"):
    query_hash: int
    memory_id: str | None
    query: str  # only to show: it may be cut, masked or empty


class Searched(Fact, frozen=True, kw_only=True, tag="search"):
    engine: str
    query_digest: str
    terms_digest: str
    hits_digest: str  # empty where no hit has a URL
    hits: int
    irrelevant: bool
    query: str  # only to show
    empty: bool = False


class Unread(Fact, frozen=True, kw_only=True, tag="unread"):
    """A call of a memory or search tool whose query or result could not be made out."""


class Offered(Fact, frozen=True, kw_only=True, tag="tools"):
    server: str
    toolset: str  # the digest of the definitions, which are stored once however often they come
    partial: bool = False


class Agreed(Fact, frozen=True, kw_only=True, tag="contract"):
    contract: Contract


class Checked(Value, frozen=True, omit_defaults=True):
    """The verdict on one call's arguments. The empty one says that there was no telling."""

    schema: str | None = None  # the digest of the one that they were held to
    faults: dict[str, str] = field(default_factory=dict)  # what is wrong, by field


class Called(Fact, frozen=True, kw_only=True, tag="calls"):
    """A run that has arguments to validate."""

    calls: int
    # By position: those that were validated before they were cut.
    checked: dict[int, Checked] = field(default_factory=dict)


CallFact = Recalled | Searched | Unread


class CallNote(Value, frozen=True, omit_defaults=True):
    """What the audits took from a call while it was whole."""

    fact: CallFact | None = None
    checked: Checked | None = None


AnyFact = Recalled | Searched | Unread | Offered | Agreed | Called
StreamKind = Literal["tools", "contracts", "recalls", "searches", "calls"]
# Positions of the entries that are not about one call.
OWN_RECORD, RUNS_ARGUMENTS, RUNS_TOOLS = -1, -2, -3


class FiledFact(Value, frozen=True):
    """A fact in its stream: the facts of one agent that are replayed together, in time order."""

    kind: StreamKind
    stream: int
    position: int  # among its run's tool calls; negative if it is not about one
    fact: AnyFact


class Sighting(Value, frozen=True, kw_only=True, omit_defaults=True):
    """One time that an audit noticed something."""

    kind: Kind
    subject: str  # a memory, an engine, or a tool's field
    at: datetime
    detail: str  # a phrase for a person, with names from the logs in backticks
    session_id: str = ""
    run_id: str | None = None
    alerts: bool = True  # false: worth a line in the digest, but no alert
    saved: bool = False  # the breaker would have skipped this call


class Tally(Value, frozen=True):
    """The sightings of one kind on one subject, summed up."""

    count: int
    saved: int
    alerts: bool
    first_seen: datetime
    last_seen: datetime
    examples: tuple[Sighting, ...]  # the newest few, newest first


def finding_id(agent: str, kind: Kind, subject: str) -> str:
    return digest_of(agent, kind, subject, size=8)


class Finding(Value, frozen=True, kw_only=True):
    id: str
    kind: Kind
    agent_name: str
    subject: str
    status: Literal["open", "closed"]
    closed_because: Literal["cause-gone", "not-recurred", "accepted"] | None = None
    alerts: bool
    count: int
    saved: int  # calls that the search breaker would have skipped
    first_seen: datetime
    last_seen: datetime
    message: str
    advice: str
    examples: tuple[Sighting, ...]
    closes_when: str = ""  # a sentence
    tool: str | None = None  # the one whose health this is about
    title: str = ""  # a few words, where the kind and the subject do not say it well
    coincided: tuple[str, ...] = ()  # phrases on what else changed as it began


class Seen(Value, frozen=True):
    events: int = 0
    skipped: int = 0  # could not be read, or had no schema to be checked against

    def __add__(self, other: "Seen") -> "Seen":
        return Seen(self.events + other.events, self.skipped + other.skipped)


class Coverage(Value, frozen=True):
    """What each audit had to look at, so that nothing to audit does not read as clean."""

    anchoring: Seen = Seen()
    search: Seen = Seen()
    schema: Seen = Seen()
    tools: Seen = Seen()  # calls

    def __add__(self, other: "Coverage") -> "Coverage":
        return Coverage(*map(add, astuple(self), astuple(other)))
