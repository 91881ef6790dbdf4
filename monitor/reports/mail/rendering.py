"""Renders a layout as a message, and cuts it until a mail client will show it whole."""

import re
from binascii import b2a_qp
from collections.abc import Mapping
from datetime import tzinfo

import css_inline
import msgspec
from msgspec.structs import replace

from monitor.model.digests import Digest
from monitor.model.messages import Content, Item
from monitor.model.results import worst_first
from monitor.reports.digest import lay_out
from monitor.reports.environment import environment
from monitor.reports.finding_text import gravest_first
from monitor.reports.layout import MARKS, Card, Layout, legend, shortened
from monitor.reports.phrases import web_address
from monitor.reports.plain_text import SIMULATED, plain_text
from monitor.text.wording import one_line

DETAILED = 3  # the most cards of a section that show their details

_MOST_BYTES = 90_000  # Gmail clips at about 100 KB, and the headers need room too
_MOST_ITEMS = 15
_LONGEST_SUBJECT = 150
# Ever smaller: how many cards of a section have details, and how many are listed.
_CUTS = (
    *((DETAILED, listed) for listed in (80, 60, 45, 32, 24, 16, 10)),
    *((1, listed) for listed in (10, 6, 3, 1)),
    (0, 1),
    (0, 0),
)


def digest(digest: Digest) -> Content:
    data = {
        "asOf": digest.as_of,
        "incidents": digest.incidents,
        "silenced": digest.silenced,
        "reports": [report.brief() for report in worst_first(digest.reports)],
        "findings": gravest_first(digest.findings),
        "failures": digest.failures,
    }
    return render(lay_out(digest), data, digest.zone)


def render(layout: Layout, data: Mapping[str, object], zone: tzinfo) -> Content:
    for detailed, listed in _CUTS:
        cut = replace(layout, sections=tuple(s.cut(detailed, listed) for s in layout.sections))
        text, html = plain_text(cut, zone), _html(cut, zone)
        if _encoded_size(text) + _encoded_size(html) <= _MOST_BYTES:
            break
    label = " (simulated)" if layout.simulated else ""
    return Content(
        kind=layout.kind,
        subject=shortened(one_line(layout.subject), _LONGEST_SUBJECT - len(label)) + label,
        text=text,
        html=html,
        items=_items(layout),
        data=msgspec.json.decode(msgspec.json.encode({**data, "simulated": layout.simulated})),
    )


def _html(layout: Layout, zone: tzinfo) -> str:
    jinja = environment(zone)
    page = jinja.get_template("mail/letter.html").render(
        layout=layout, marks=MARKS, shortened=shortened, legend=legend, simulated=SIMULATED
    )
    # The page's own style tag holds the dark colours, which cannot be inlined.
    return css_inline.inline(
        re.sub(r"\n\s+", "\n", page),
        extra_css=jinja.get_template("mail/style.css").render(),
        style_tags="keep",
    )


def _encoded_size(body: str) -> int:
    """In the larger of quoted-printable and base64, with their line ends."""
    raw = body.encode()
    quoted = b2a_qp(raw)
    return max(len(quoted) + quoted.count(b"\n"), len(raw) * 78 // 57)


def _items(layout: Layout) -> tuple[Item, ...]:
    items = [
        Item(
            shortened(one_line(f"{card.title}: {card.label}"), 150),
            shortened(one_line(_gist(card))),
            web_address(card.incident_link or card.link),
        )
        for section in layout.sections
        if section.urgent
        for card in section.cards
    ]
    summary = [Item("The fleet", layout.preheader, web_address(layout.link))] * bool(layout.tally)
    room = _MOST_ITEMS - len(summary)
    if len(items) > room:
        more = len(items) - room + 1 + sum(section.more for section in layout.sections)
        command = layout.sections[0].listed_by
        items[room - 1 :] = [
            Item(f"{more:,} more", f"See `{command}`.", web_address(layout.link), more)
        ]
    return (*summary, *items)


def _gist(card: Card) -> str:
    return " ".join(filter(None, (card.lead, card.reminder, *card.asides)))
