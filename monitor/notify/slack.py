"""Messages for Slack's incoming webhooks, in Block Kit. Only an item's own link is a link."""

import html
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from monitor.model.messages import Content, Item, Message
from monitor.notify.channel import ALL_KINDS, Kinds, Refusal, UrlChannel
from monitor.text.wording import one_line

# Slack takes 50 blocks of 3,000 characters, but has refused messages of about 13,000 in all.
_MOST_ITEMS = 20
_MOST_IN_ALL = 10_000
_MOST_TITLE, _MOST_LINK, _MOST_TEXT = 300, 1000, 1600

# Where an invisible space keeps Slack from seeing a mention or an address. In blocks `verbatim`
# does that too, so there the dots in a name are left alone, and a command can be copied.
_GAP = "\u200b"
_IN_BLOCKS = re.compile(r"(?<=:)(?=//)|(?<=@)(?=here|channel|everyone)", re.IGNORECASE)
_IN_FALLBACK = re.compile(r"(?<=[:@#])(?=\S)|(?<=\.)(?=[^\W\d])")


class Slack(UrlChannel, frozen=True):
    kinds: Kinds = ALL_KINDS

    def send(self, message: Message, recipients: Sequence[str]) -> dict[str, Refusal]:
        return self.call("POST", json=_payload(message.content))


def _payload(content: Content) -> dict[str, Any]:
    sections = [f"*{_inert(content.subject, _MOST_TITLE)}*"]
    for shown, item in enumerate(content.items):
        section = _section(item)
        if shown == _MOST_ITEMS or sum(map(len, (*sections, section))) > _MOST_IN_ALL:
            sections.append(content.more_after(shown))
            break
        sections.append(section)
    return {
        "text": _inert(content.subject, _MOST_TITLE, _IN_FALLBACK),  # for notifications
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
        "blocks": [
            {"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}}
            for text in sections
            if text
        ],
    }


def _section(item: Item) -> str:
    title = _inert(item.title, _MOST_TITLE)
    link = html.escape(quote(item.link or "", safe="%/:?#[]@!$&'()+,;="), quote=False)
    if 0 < len(link) <= _MOST_LINK:
        title = f"<{link}|{title or 'Open'}>"
    return "\n".join(filter(None, (title and f"*{title}*", _inert(item.text, _MOST_TEXT))))


def _inert(text: str, most: int, gaps: re.Pattern[str] = _IN_BLOCKS) -> str:
    """Text that neither mentions nor links, in at most `most` characters."""
    text = "\n".join(map(one_line, text[: most + 1].split("\n")))
    text = html.escape(gaps.sub(_GAP, text), quote=False)
    return text if len(text) <= most else re.sub(r"&\w*$", "", text[: most - 1]) + "…"
