"""A letter in plain text."""

from collections.abc import Iterable, Iterator
from datetime import tzinfo

from monitor.reports.mail.letter import (
    MARKS,
    Details,
    Entry,
    Letter,
    Section,
    Step,
    Strip,
    legend,
    shortened,
)
from monitor.reports.phrases import web_address
from monitor.reports.text import indented
from monitor.text.wording import minute, one_line

SIMULATED = "Simulated data: these agents and their runs are made up."


def plain_text(letter: Letter, zone: tzinfo) -> str:
    lines = [SIMULATED, ""] if letter.simulated else []
    lines += [shortened(letter.headline), letter.eyebrow]
    if letter.tally:
        lines += ["", letter.preheader]
    for section in letter.sections:
        lines += ["", section.title.upper()] if section.title else []
        # Indented, so that no name can pass for a heading.
        lines += indented(_section(section, zone))
    lines += _steps(letter.steps)
    if address := web_address(letter.link):
        lines += ["", address]
    lines += ["", "-- ", f"driftline. {letter.footer}"]
    return "".join(f"{one_line(line)}\n" for line in lines)


def _section(section: Section, zone: tzinfo) -> Iterator[str]:
    for place, entry in enumerate(section.entries):
        if not (entry.strip and place):
            yield ""
        if entry.strip:
            yield f"{_marks(entry.strip)}  {shortened(entry.title)}: {entry.label}"
        else:
            yield f"{shortened(entry.title)}: {entry.label}"
            yield from indented(_entry(entry, zone))
    if key := legend(entry.strip for entry in section.entries):
        yield from ("", f"Oldest first: {key}")
    if section.more:
        yield from ("", f"{section.more:,} more: {section.listed_by}")
    if section.note:
        yield from ("", section.note)


def _entry(entry: Entry, zone: tzinfo) -> Iterator[str]:
    details = entry.details or Details()
    yield from map(
        shortened, filter(None, (entry.lead, *details.remarks, *entry.asides, entry.reminder))
    )
    if address := web_address(entry.link):
        yield address
    if strip := details.strip:
        yield from ("", f"Weeks ending {strip.first} to {strip.last} ({legend([strip])})")
        yield f"  {_marks(strip)}"
    for heading, facts in details.facts.items():
        yield from ("", heading, *indented(map(shortened, facts)))
    if details.examples:
        yield from ("", "Runs to open")
    for run in details.examples:
        yield f"  {shortened(run.id)}, {minute(run.started_at, zone)}"
        yield from (f"    error: {shortened(error)}" for error in run.errors)
        if address := web_address(run.url):
            yield f"    {address}"
    yield from _steps(details.steps)


def _marks(strip: Strip) -> str:
    return " ".join(MARKS[week] for week in strip.weeks)


def _steps(steps: Iterable[Step]) -> list[str]:
    lines = [line for step in steps for line in (f"{step.purpose}:", f"  {step.command}")]
    return ["", *lines] if lines else []
