"""A message before it has a form. Its HTML, its plain text and its gist all follow it."""

from collections.abc import Iterable
from typing import Literal

from msgspec import field
from msgspec.structs import replace

from monitor.model.evidence import Example
from monitor.model.records import Value
from monitor.text.wording import ellipsized

Look = Literal["drift", "quiet", "re-baselining", "ok", "gap"]

# Each look has a shape as well as a colour. No client draws these as emoji.
MARKS: dict[Look, str] = {"ok": "✓", "drift": "▲", "re-baselining": "→", "quiet": "○", "gap": "·"}
_LEGEND: dict[Look, str] = {
    "ok": "steady",
    "drift": "drift",
    "re-baselining": "re-baselining",
    "quiet": "no verdict",
    "gap": "no report",
}


class Step(Value, frozen=True):
    purpose: str
    command: str


class Bar(Value, frozen=True):
    label: str
    figure: str
    width: int  # in percent


class Strip(Value, frozen=True):
    weeks: tuple[Look, ...]  # oldest first
    first: str
    last: str


class Details(Value, frozen=True, kw_only=True):
    """What only the first few entries have room for."""

    remarks: tuple[str, ...] = ()
    bars: tuple[Bar, ...] = ()
    strip: Strip | None = None
    facts: dict[str, list[str]] = field(default_factory=dict)  # lines, by heading
    examples: tuple[Example, ...] = ()
    steps: tuple[Step, ...] = ()


class Entry(Value, frozen=True, kw_only=True):
    """One agent, finding or job. Names in its sentences are in backticks."""

    name: str
    version: str | None = None
    look: Look
    label: str
    lead: str = ""
    asides: tuple[str, ...] = ()
    reminder: str = ""  # of its open incident
    strip: Strip | None = None
    link: str | None = None
    details: Details | None = None

    @property
    def title(self) -> str:
        return self.name if self.version is None else f"{self.name} ({self.version})"


class Section(Value, frozen=True, kw_only=True):
    title: str = ""
    entries: tuple[Entry, ...]
    listed_by: str  # the command that lists them all
    note: str = ""
    urgent: bool = True  # worth a line in chat, and the last to be cut
    more: int = 0  # entries that were cut

    def cut(self, detailed: int, listed: int) -> "Section":
        shown = self.entries[: listed if self.urgent else listed // 2]
        brief = (replace(entry, details=None) for entry in shown[detailed:])
        return replace(
            self, entries=(*shown[:detailed], *brief), more=len(self.entries) - len(shown)
        )


class Letter(Value, frozen=True, kw_only=True):
    kind: Literal["alert", "resolved", "digest"]
    subject: str
    eyebrow: str
    headline: str
    preheader: str
    simulated: bool
    tally: tuple[tuple[str, str, int], ...] = ()  # look, label and count
    sections: tuple[Section, ...]
    steps: tuple[Step, ...] = ()
    link: str | None = None
    footer: str


def legend(strips: Iterable[Strip | None]) -> str:
    """What the marks in these strips mean."""
    used = {week for strip in strips if strip for week in strip.weeks}
    return ", ".join(f"{MARKS[look]} {word}" for look, word in _LEGEND.items() if look in used)


def look_of(condition: str) -> Look:
    return next((look for look in MARKS if look == condition), "quiet")


def shortened(text: str, most: int = 500) -> str:
    return ellipsized(text, most)
