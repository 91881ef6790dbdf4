"""Something that needs a person, from when it opens until it is over."""

from datetime import datetime
from typing import Literal, NamedTuple

from monitor.model.records import Value

IncidentKind = Literal[
    "drift", "fall", "finding", "job-failed", "quiet", "traces-stopped", "no-verdict"
]
ON_A_VERSION: tuple[IncidentKind, ...] = ("drift", "fall")  # which is their subject
Ending = Literal["recovered", "superseded", "accepted", "expired", "retired"]


class Trouble(NamedTuple):
    """The grounds for an incident."""

    kind: IncidentKind
    subject: str
    title: str
    message: str
    runs: int = 0
    cause: str = ""


class Note(Value, frozen=True):
    """What a person did about an incident."""

    at: datetime
    action: Literal["acknowledged", "silenced", "unsilenced", "accepted", "reopened"]
    text: str = ""
    until: datetime | None = None  # the end of a silence


class Incident(Value, frozen=True, kw_only=True):
    id: str
    kind: IncidentKind
    agent_name: str | None  # none for a job
    subject: str  # the prompt version that drifted, the finding's id, or the job's name
    title: str  # a few words without the agent, such as "search_flights is failing"
    message: str  # one line, as of the newest report or finding
    report_id: str | None = None  # the newest report that showed it
    runs: int = 0  # the candidates that first showed it
    cause: str = ""  # the same for incidents of several agents that have one fault
    opened_at: datetime
    closed_at: datetime | None = None
    status: Literal["open", "closed"] = "open"
    ending: Ending | None = None
    silenced_until: datetime | None = None
    notes: tuple[Note, ...] = ()

    @property
    def acknowledged(self) -> bool:
        return any(note.action == "acknowledged" for note in self.notes)

    def is_silenced(self, now: datetime) -> bool:
        return self.silenced_until is not None and now < self.silenced_until
