"""What is sent, ready for every channel. A channel knows nothing of drift."""

from datetime import datetime, timedelta
from typing import Any, Literal

from monitor.model.records import Value

Recipient = tuple[str, str]  # a channel's name, and an address there


class Item(Value, frozen=True):
    """One entry of a chat message. Its texts come from logs, and no channel has escaped them."""

    title: str
    text: str  # names are in backticks
    link: str | None = None  # made from `base_url`, never from a log
    count: int = 1  # the last item of a long list stands for all that were cut


class Content(Value, frozen=True, kw_only=True):
    kind: Literal["alert", "resolved", "digest", "test"]
    subject: str
    text: str
    html: str
    items: tuple[Item, ...] = ()  # the gist, for chat
    data: dict[str, Any]  # plain JSON, for programs

    def more_after(self, shown: int) -> str:
        """Word what a channel leaves out if it shows only this many items; empty if nothing."""
        more = sum(item.count for item in self.items[shown:])
        return f"and {more:,} more; see `driftline status`" if more else ""


class Message(Value, frozen=True):
    id: str  # unique in the world, and the same on every try
    created_at: datetime
    content: Content
    follows: tuple[str, ...] = ()  # the ids of earlier messages in its thread


class Delivery(Value, frozen=True):
    """One message on its way to one recipient."""

    id: int
    message_id: str
    subject: str
    channel: str
    recipient: str  # a mail address; empty where the address is a secret URL
    created_at: datetime
    tries: int = 0
    next_try_at: datetime | None = None
    error: str | None = None
    refused: bool = False  # for good: it is kept, but not tried again unless someone asks
    paused_until: datetime | None = None  # the server wants no message at all before then

    @property
    def to(self) -> str:
        return self.recipient or self.channel

    @property
    def given_up_at(self) -> datetime:
        """When it is dropped, if its recipient is not in the config."""
        return (self.next_try_at or self.created_at) + timedelta(days=3)

    def is_for(self, to: str | None) -> bool:
        """Match an address or a channel's name. `None` matches all."""
        return to in (None, self.channel, self.recipient)
