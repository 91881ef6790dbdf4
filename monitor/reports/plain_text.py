"""A layout as plain text, for a mail or a file."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import tzinfo

from monitor.reports.layout import (
    MARKS,
    Card,
    Command,
    Details,
    Layout,
    Section,
    Strip,
    legend,
    shortened,
)
from monitor.reports.phrases import day, diff_lines, web_address
from monitor.reports.text import evidence_lines, indented
from monitor.text.wording import minute, one_line

SIMULATED = "Simulated data: these agents and their runs are made up."


def plain_text(layout: Layout, zone: tzinfo) -> str:
    lines = [SIMULATED, ""] if layout.simulated else []
    lines += [shortened(layout.headline), layout.eyebrow]
    if layout.tally:
        lines += ["", layout.preheader]
    for section in layout.sections:
        lines += ["", section.title.upper()] if section.title else []
        # Indented, so that no name can pass for a heading.
        lines += indented(_section(section, zone))
    lines += _commands(layout.commands)
    if address := web_address(layout.link):
        lines += ["", address]
    lines += ["", "-- ", f"driftline. {layout.footer}"]
    return "".join(f"{one_line(line)}\n" for line in lines)


def _section(section: Section, zone: tzinfo) -> Iterator[str]:
    for place, card in enumerate(section.cards):
        if not (card.strip and place):
            yield ""
        if card.strip:
            yield f"{_marks(card.strip)}  {shortened(card.title)}: {card.label}"
            yield from indented(indented(map(shortened, card.asides)))
        else:
            yield f"{shortened(card.title)}: {card.label}"
            yield from indented(_card(card, zone))
    if key := legend(card.strip for card in section.cards):
        yield from ("", f"Oldest first: {key}")
    if section.more:
        yield from ("", f"{section.more:,} more: {section.listed_by}")
    if section.note:
        yield from ("", section.note)


def _card(card: Card, zone: tzinfo) -> Iterator[str]:
    details = card.details or Details()
    yield from map(
        shortened, filter(None, (card.lead, *details.remarks, *card.asides, card.reminder))
    )
    yield from (f"{each.done} of {each.needed} {each.unit}" for each in card.meters)
    yield from filter(None, map(web_address, (card.incident_link, card.link)))
    if strip := details.strip:
        first, last = day(strip.ends[0], zone), day(strip.ends[-1], zone)
        yield from ("", f"Weeks ending {first} to {last} ({legend([strip])})")
        yield f"  {_marks(strip)}"
    change = card.evolution
    whole = card.drifted or (change if change and change.differs else None)
    if whole and whole.evidence:
        yield from ("", *evidence_lines(whole.evidence, zone, card.run_links))
    else:
        yield from _facts(details, card.run_links, zone)
    if change and change.diff:
        yield from ("Prompt", *indented(diff_lines(change.diff)))
    yield from _commands(details.commands)


def _facts(details: Details, links: Mapping[str, str | None], zone: tzinfo) -> Iterator[str]:
    for heading, facts in details.facts.items():
        yield from ("", heading, *indented(map(shortened, facts)))
    if details.examples:
        yield from ("", "Runs to open")
    for run in details.examples:
        yield f"  {shortened(run.id)}, {minute(run.started_at, zone)}"
        yield from (f"    error: {shortened(error)}" for error in run.errors)
        if address := web_address(links.get(run.id) or run.url):
            yield f"    {address}"


def _marks(strip: Strip) -> str:
    return " ".join(MARKS[week] for week in strip.looks)


def _commands(commands: Iterable[Command]) -> list[str]:
    lines = [line for command in commands for line in (f"{command.purpose}:", f"  {command.line}")]
    return ["", *lines] if lines else []
