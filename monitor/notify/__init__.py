"""The table of channels, and who hears what through them."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import asdict

from monitor.model.messages import Message, Recipient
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
    heartbeat: Heartbeat = Heartbeat()

    @property
    def owners(self) -> Mapping[str, Sequence[str]]:
        """The mail addresses of each agent's owners."""
        return {}


def channels(config: Channels) -> dict[str, Channel]:
    """Return every channel by its name, on or off."""
    return {name: each for name, each in asdict(config).items() if isinstance(each, Channel)}


def problems(config: Channels) -> Iterator[str]:
    for agent, addresses in config.owners.items():
        yield from config.email.recipient_problems(f"agents.{agent}.to", addresses)
    for channel in channels(config).values():
        yield from channel.problems()


def audience(config: Channels) -> dict[Recipient, frozenset[str] | None]:
    """Return each recipient, with the agents that they own; `None` for the team: it hears all."""
    found: dict[Recipient, frozenset[str] | None] = {
        (name, recipient): None
        for name, channel in channels(config).items()
        if channel.is_on
        for recipient in channel.team
    }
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
