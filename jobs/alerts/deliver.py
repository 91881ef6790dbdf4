"""Sends what waits in the outbox. It knows nothing of drift."""

import logging
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import groupby

from msgspec.structs import replace

from monitor import notify
from monitor.config.settings import Config
from monitor.model.messages import Delivery, Message
from monitor.model.records import Value
from monitor.store import Store
from monitor.store.alerts import outbox

log = logging.getLogger("driftline")

_FIRST_WAIT, _LONGEST_WAIT = timedelta(minutes=1), timedelta(hours=1)
_GIVE_UP = timedelta(days=3)


class Delivered(Value, frozen=True):
    sent: int = 0
    failed: tuple[Delivery, ...] = ()  # just now; they stay in the outbox


def deliver(store: Store, config: Config, now: datetime) -> Delivered:
    """Send what is due. A message is marked after it went, so a crash repeats it under its id."""
    with store.turn("deliver") as is_ours:
        if not is_ours:
            return Delivered()
        with store.read() as tx:
            waiting = outbox.waiting(tx)
        round_ = _Round(store, config, now)
        for (message_id, channel), group in groupby(waiting, lambda d: (d.message_id, d.channel)):
            round_.attempt(message_id, channel, list(group))
    return Delivered(round_.sent, tuple(round_.failed))


class _Round:
    def __init__(self, store: Store, config: Config, now: datetime) -> None:
        self.store, self.config, self.now = store, config, now
        self.configured = notify.audience(config)
        self.sent = 0
        self.failed: list[Delivery] = []
        self._unsent: set[tuple[str, str, str]] = set()
        self._down: dict[str, notify.Refusal] = {}

    def attempt(self, message_id: str, channel: str, deliveries: Sequence[Delivery]) -> None:
        self._unsent |= {(message_id, channel, each.recipient) for each in deliveries}
        due = [each for each in deliveries if self._is_due(each) and self._is_wanted(each)]
        if not due:
            return
        with self.store.read() as tx:
            message = outbox.message(tx, message_id)
        ready = [each for each in due if not self._awaits_its_thread(message, each)]
        refusals = self._send(message, channel, [each.recipient for each in ready])
        with self.store.write() as tx:
            for delivery in ready:
                if refusal := refusals.get(delivery.recipient):
                    outbox.settle(tx, self._postponed(delivery, refusal.error), "waiting")
                else:
                    self._unsent.remove((message_id, channel, delivery.recipient))
                    outbox.settle(tx, delivery, "sent")
                    self.sent += 1

    def _is_wanted(self, delivery: Delivery) -> bool:
        """Leaving the config is how a recipient is given up on; but not at once, as this command
        may only have been run with the wrong config."""
        if (delivery.channel, delivery.recipient) in self.configured:
            return True
        if self.configured and self.now - (delivery.next_try_at or delivery.created_at) > _GIVE_UP:
            with self.store.write() as tx:
                outbox.settle(tx, delivery, "withdrawn")
            log.warning(
                "gave up on a message to %s, who left the config",
                delivery.recipient or delivery.channel,
            )
        return False

    def _is_due(self, delivery: Delivery) -> bool:
        """A longer wait than was ever set means that the clock has gone back."""
        wait = (delivery.next_try_at or self.now) - self.now
        return not timedelta(0) < wait <= _LONGEST_WAIT

    def _awaits_its_thread(self, message: Message, delivery: Delivery) -> bool:
        """A resolution must not overtake its alert."""
        earlier = {(each, delivery.channel, delivery.recipient) for each in message.follows}
        return bool(earlier & self._unsent)

    def _send(self, message: Message, channel: str, to: list[str]) -> dict[str, notify.Refusal]:
        if not to:
            return {}
        if channel in self._down:  # one time-out a round is enough
            return dict.fromkeys(to, self._down[channel])
        refusals = notify.send(self.config, channel, message, to)
        if down := next((each for each in refusals.values() if each.channel_down), None):
            self._down[channel] = down
        fields = {"channel": channel, "subject": message.content.subject, "refused": len(refusals)}
        log.info("sent" if len(refusals) < len(to) else "not sent", extra={"fields": fields})
        return refusals

    def _postponed(self, delivery: Delivery, error: str) -> Delivery:
        wait = min(_LONGEST_WAIT, _FIRST_WAIT * 2 ** min(delivery.tries, 10))
        delivery = replace(
            delivery, tries=delivery.tries + 1, next_try_at=self.now + wait, error=error
        )
        self.failed.append(delivery)
        return delivery
