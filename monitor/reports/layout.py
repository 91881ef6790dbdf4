"""What an alert or a digest says, and in which order. Page, mail, text and chat all follow it."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from msgspec import field
from msgspec.structs import replace

from monitor.model.evidence import Example
from monitor.model.records import Value
from monitor.model.results import Report, VersionChange
from monitor.reports import phrases
from monitor.reports.trend import Row
from monitor.text.wording import ellipsized

Look = Literal["drift", "attention", "quiet", "re-baselining", "ok", "gap"]

# Each look has a shape as well as a colour. No client draws these as emoji.
MARKS: dict[Look, str] = {
    "ok": "✓",
    "drift": "▲",
    "attention": "◆",
    "re-baselining": "→",
    "quiet": "○",
    "gap": "·",
}
LEGEND: dict[Look, str] = {
    "ok": "steady",
    "drift": "drift",
    "re-baselining": "re-baselining",
    "quiet": "no verdict",
    "gap": "no report",
}


class Command(Value, frozen=True):
    purpose: str
    line: str


class Bar(Value, frozen=True):
    label: str
    figure: str
    width: int  # in percent


class Meter(Value, frozen=True):
    done: int
    needed: int
    unit: str


class Strip(Value, frozen=True):
    """An agent's weeks, oldest first."""

    reports: Row
    ends: tuple[datetime, ...]

    @property
    def looks(self) -> list[Look]:
        return [look_of(phrases.state(week)) if week else "gap" for week in self.reports]


class Details(Value, frozen=True, kw_only=True):
    """What only the first few cards of a mail have room for."""

    remarks: tuple[str, ...] = ()
    bars: tuple[Bar, ...] = ()
    strip: Strip | None = None
    facts: dict[str, list[str]] = field(default_factory=dict)  # lines, by heading
    examples: tuple[Example, ...] = ()
    commands: tuple[Command, ...] = ()


class Card(Value, frozen=True, kw_only=True):
    """One agent, finding or job. Names in its sentences are in backticks."""

    name: str
    version: str | None = None
    look: Look
    label: str
    lead: str = ""
    asides: tuple[str, ...] = ()
    meters: tuple[Meter, ...] = ()
    reminder: str = ""  # of its open incident
    since: str = ""  # what has become of it, in a past digest
    strip: Strip | None = None  # makes the card one row of the fleet
    link: str | None = None
    agent_link: str | None = None
    incident_link: str | None = None
    run_links: dict[str, str | None] = field(default_factory=dict)  # of its examples, by id
    details: Details | None = None
    # The page and the text file show all the evidence of these. A mail has only `details`.
    drifted: Report | None = None
    evolution: VersionChange | None = None

    @property
    def title(self) -> str:
        return self.name if self.version is None else f"{self.name} ({self.version})"


class Section(Value, frozen=True, kw_only=True):
    id: str = ""  # its anchor on the page
    title: str = ""
    hint: str = ""  # beside the title, on the page
    cards: tuple[Card, ...] = ()
    listed_by: str = "driftline status"  # the command that lists them all
    note: str = ""
    urgent: bool = True  # worth a line in chat, and the last to be cut
    more: int = 0  # cards that were cut

    def cut(self, detailed: int, listed: int) -> "Section":
        """Keep the first `listed` cards for a mail, and the details of the first `detailed`."""
        shown = tuple(
            replace(
                card, drifted=None, evolution=None, details=card.details if n < detailed else None
            )
            for n, card in enumerate(self.cards[: listed if self.urgent else listed // 2])
        )
        return replace(self, cards=shown, more=self.more + len(self.cards) - len(shown))


class Layout(Value, frozen=True, kw_only=True):
    kind: Literal["alert", "resolved", "digest"]
    subject: str
    eyebrow: str
    headline: str
    preheader: str
    simulated: bool
    tally: tuple[tuple[str, str, int], ...] = ()  # look, label and count
    sections: tuple[Section, ...]
    commands: tuple[Command, ...] = ()
    link: str | None = None
    footer: str


def legend(strips: Iterable[Strip | None]) -> str:
    """Say what the marks in these strips mean."""
    used = {look for strip in strips if strip for look in strip.looks}
    return ", ".join(f"{MARKS[look]} {word}" for look, word in LEGEND.items() if look in used)


def look_of(state: str) -> Look:
    if state in ("too-new", "accepted"):
        return "re-baselining"
    return next((look for look in MARKS if look == state), "quiet")


def shortened(text: str, most: int = 500) -> str:
    return ellipsized(text, most)
