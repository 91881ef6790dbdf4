"""The table of channels, and who hears what through them."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct, field

from monitor.model.messages import Message, Recipient
from monitor.notify.apprise import Apprise
from monitor.notify.channel import Channel, Refusal
from monitor.notify.email import Email
from monitor.notify.heartbeat import Heartbeat
from monitor.notify.slack import Slack
from monitor.notify.webhook import Webhook

__all__ = ["Channels", "Refusal", "audience", "channels", "problems", "send"]


class Channels(Struct, frozen=True, kw_only=True):
    """One line a channel. `Config` inherits them, so each is a table of the config file."""

    email: Email = Email()
    slack: Slack = Slack()
    webhook: Webhook = Webhook()
    apprise: dict[str, Apprise] = field(default_factory=dict)  # any number, each by a name
    heartbeat: Heartbeat = Heartbeat()

    @property
    def owners(self) -> Mapping[str, Sequence[str]]:
        """The mail addresses of each agent's owners."""
        return {}


def channels(config: Channels) -> dict[str, Channel]:
    """Return every channel, on or off, by the name of its table in the config."""
    tables = {name: getattr(config, name) for name in Channels.__struct_fields__}
    tables |= {f"apprise.{name}": each for name, each in tables.pop("apprise").items()}
    return tables


def problems(config: Channels) -> Iterator[str]:
    for agent, addresses in config.owners.items():
        yield from config.email.recipient_problems(f"agents.{agent}.to", addresses)
    for name, channel in channels(config).items():
        yield from channel.problems()
        if "resolved" in channel.kinds and "alert" not in channel.kinds:
            yield f'{name}.kinds has "resolved", which only follows an alert; add "alert"'


def audience(config: Channels, kind: str | None = None) -> dict[Recipient, frozenset[str] | None]:
    """Return who gets a kind of message, or any kind.

    Each comes with the agents that they own, or with `None` for the team, which hears of all.
    """
    taking = {
        name: channel
        for name, channel in channels(config).items()
        if channel.is_on and (kind in channel.kinds if kind else channel.kinds)
    }
    found: dict[Recipient, frozenset[str] | None] = {
        (name, recipient): None for name, channel in taking.items() for recipient in channel.team
    }
    if "email" not in taking:
        return found
    spellings = {address.lower(): address for address in config.email.to}
    for agent, addresses in config.owners.items():
        for address in addresses:
            owner = "email", spellings.setdefault(address.lower(), address)
            if (owned := found.get(owner, frozenset())) is not None:
                found[owner] = owned | {agent}
    return found


def send(
    config: Channels, name: str, message: Message, recipients: Sequence[str]
) -> dict[str, Refusal]:
    """Try once, and return those who did not get the message."""
    channel = channels(config)[name]
    if not channel.is_on:
        error = f"[{name}] is not set up in the config; set it up to have this sent"
        return dict.fromkeys(recipients, Refusal(error, channel_down=True))
    return channel.send(message, recipients)
