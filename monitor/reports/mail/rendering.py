"""Gives a letter its forms, and cuts it until a mail client will show it whole."""

import re
from binascii import b2a_qp
from collections.abc import Mapping
from datetime import tzinfo

import css_inline
import msgspec
from msgspec.structs import replace

from monitor.model.messages import Content, Item
from monitor.reports.environment import environment
from monitor.reports.mail.letter import MARKS, Entry, Letter, legend, shortened
from monitor.reports.mail.plain import SIMULATED, plain_text
from monitor.reports.phrases import web_address
from monitor.text.wording import one_line

DETAILED = 3  # the most entries of a section that show their details

_MOST_BYTES = 90_000  # Gmail clips at about 100 KB, and the headers need room too
_MOST_ITEMS = 15
_LONGEST_SUBJECT = 150
# Ever smaller: how many entries of a section have details, and how many are listed.
_CUTS = (
    *((DETAILED, listed) for listed in (80, 60, 45, 32, 24, 16, 10)),
    *((1, listed) for listed in (10, 6, 3, 1)),
    (0, 1),
    (0, 0),
)


def render(letter: Letter, data: Mapping[str, object], zone: tzinfo) -> Content:
    for detailed, listed in _CUTS:
        cut = replace(letter, sections=tuple(s.cut(detailed, listed) for s in letter.sections))
        text, html = plain_text(cut, zone), _html(cut, zone)
        if _encoded_size(text) + _encoded_size(html) <= _MOST_BYTES:
            break
    label = " (simulated)" if letter.simulated else ""
    return Content(
        kind=letter.kind,
        subject=shortened(one_line(letter.subject), _LONGEST_SUBJECT - len(label)) + label,
        text=text,
        html=html,
        items=_items(letter),
        data=msgspec.json.decode(msgspec.json.encode({**data, "simulated": letter.simulated})),
    )


def _html(letter: Letter, zone: tzinfo) -> str:
    jinja = environment(zone)
    page = jinja.get_template("mail/letter.html").render(
        letter=letter, marks=MARKS, shortened=shortened, legend=legend, simulated=SIMULATED
    )
    # The page's own style tag holds the dark colours, which cannot be inlined.
    return css_inline.inline(
        re.sub(r"\n\s+", "\n", page),
        extra_css=jinja.get_template("mail/style.css").render(),
        inline_style_tags=False,
        keep_style_tags=True,
        load_remote_stylesheets=False,
    )


def _encoded_size(body: str) -> int:
    """In the larger of quoted-printable and base64, with their line ends."""
    raw = body.encode()
    quoted = b2a_qp(raw)
    return max(len(quoted) + quoted.count(b"\n"), len(raw) * 78 // 57)


def _items(letter: Letter) -> tuple[Item, ...]:
    items = [
        Item(
            shortened(one_line(f"{entry.title}: {entry.label}"), 150),
            shortened(one_line(_gist(entry))),
            web_address(entry.link),
        )
        for section in letter.sections
        if section.urgent
        for entry in section.entries
    ]
    summary = [Item("The fleet", letter.preheader, web_address(letter.link))] * bool(letter.tally)
    room = _MOST_ITEMS - len(summary)
    if len(items) > room:
        more = f"{len(items) - room + 1:,} more"
        command = letter.sections[0].listed_by
        items[room - 1 :] = [Item(more, f"See `{command}`.", web_address(letter.link))]
    return (*summary, *items)


def _gist(entry: Entry) -> str:
    return " ".join(filter(None, (entry.lead, entry.reminder, *entry.asides)))
