"""The channels, one module each."""

from collections.abc import Sequence
from typing import Protocol

from monitor.config.settings import Config
from monitor.model.messages import Channel, Message, Recipient
from monitor.notify import email, slack, webhook
from monitor.notify.refusal import Refusal

__all__ = ["Refusal", "all_recipients", "audience", "send", "team_recipients"]


class _Sender(Protocol):
    def is_on(self, config: Config) -> bool: ...

    def team(self, config: Config) -> Sequence[str]: ...

    def send(
        self, config: Config, message: Message, recipients: Sequence[str]
    ) -> dict[str, Refusal]: ...


_CHANNELS: dict[Channel, _Sender] = {
    "email": email,
    "slack": slack,
    "webhook": webhook,
}


def team_recipients(config: Config) -> list[Recipient]:
    """Who gets every message. Where the address is a secret URL, the recipient is empty."""
    return [
        (channel, recipient)
        for channel, sender in _CHANNELS.items()
        if sender.is_on(config)
        for recipient in dict.fromkeys(sender.team(config))
    ]


def all_recipients(config: Config) -> list[Recipient]:
    """The team and every agent's owners, by channel."""
    return sorted(audience(config), key=lambda recipient: recipient[0])


def audience(config: Config) -> dict[Recipient, frozenset[str] | None]:
    """Each recipient, with the agents that they own; `None` for the team, which hears of all."""
    found: dict[Recipient, frozenset[str] | None] = dict.fromkeys(team_recipients(config))
    spellings = {address.lower(): address for channel, address in found if channel == "email"}
    for agent, settings in config.agents.items():
        for address in settings.to:
            owner: Recipient = "email", spellings.setdefault(address.lower(), address)
            if (owned := found.get(owner, frozenset())) is not None:
                found[owner] = owned | {agent}
    return found


def send(
    config: Config, channel: Channel, message: Message, recipients: Sequence[str]
) -> dict[str, Refusal]:
    """One try. Gives the recipients that did not get the message, each with the reason."""
    if not recipients:
        return {}
    sender = _CHANNELS[channel]
    if not sender.is_on(config):  # it was, when the message was written
        error = f"[{channel}] is not set up in the config; set it up to have this sent"
        return dict.fromkeys(recipients, Refusal(error, channel_down=True))
    return sender.send(config, message, recipients)
