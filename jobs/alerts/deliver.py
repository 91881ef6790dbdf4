"""Sends what waits in the outbox. It knows nothing of drift."""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import groupby

from msgspec.structs import replace

from monitor import notify
from monitor.config.settings import Config
from monitor.model.messages import Delivery, Message
from monitor.model.records import Value
from monitor.store import Store, Transaction
from monitor.store.alerts import outbox

log = logging.getLogger("driftline")

_FIRST_WAIT, _LONGEST_WAIT = timedelta(minutes=1), timedelta(hours=1)
_LONGEST_PAUSE = timedelta(days=1)  # whatever a server asks for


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
        round_ = _Round(store, config, now, waiting)
        for (message_id, channel), group in groupby(waiting, lambda d: (d.message_id, d.channel)):
            round_.attempt(message_id, channel, list(group))
    return Delivered(round_.sent, tuple(round_.failed))


def make_due(tx: Transaction, to: str | None) -> None:
    """Have the next round try what waits for `to`, even if it was refused for good."""
    for each in outbox.waiting(tx):
        if each.is_for(to):
            outbox.settle(tx, replace(each, refused=False, next_try_at=None), "waiting")


class _Round:
    def __init__(
        self, store: Store, config: Config, now: datetime, waiting: Sequence[Delivery]
    ) -> None:
        self.store, self.config, self.now = store, config, now
        self.configured = notify.audience(config)
        self.sent = 0
        self.failed: list[Delivery] = []
        self._unsent: set[tuple[str, str, str]] = set()
        self._down: dict[str, notify.Refusal] = {}
        self._paused = {
            each.channel
            for each in waiting
            if each.paused_until and now < each.paused_until <= now + 2 * _LONGEST_PAUSE
        }

    def attempt(self, message_id: str, channel: str, deliveries: Sequence[Delivery]) -> None:
        self._unsent |= {(message_id, channel, each.recipient) for each in deliveries}
        due = [each for each in deliveries if self._is_wanted(each) and self._is_due(each)]
        if not due or channel in self._paused:
            return
        with self.store.read() as tx:
            message = outbox.message(tx, message_id)
        ready = [each for each in due if not self._awaits_its_thread(message, each)]
        refusals = self._send(message, channel, [each.recipient for each in ready])
        with self.store.write() as tx:
            for delivery in ready:
                if refusal := refusals.get(delivery.recipient):
                    outbox.settle(tx, self._failed(delivery, refusal), "waiting")
                else:
                    self._unsent.remove((message_id, channel, delivery.recipient))
                    outbox.settle(tx, delivery, "sent")
                    self.sent += 1

    def _is_wanted(self, delivery: Delivery) -> bool:
        """Check that the recipient is still in the config, and give up on one who has left it.

        Not at once, as this command may only have been run with the wrong config.
        """
        if (delivery.channel, delivery.recipient) in self.configured:
            return True
        if self.configured and self.now > delivery.given_up_at:
            with self.store.write() as tx:
                outbox.settle(tx, delivery, "withdrawn")
            log.warning("gave up on a message to %s, who left the config", delivery.to)
        return False

    def _is_due(self, delivery: Delivery) -> bool:
        wait = (delivery.next_try_at or self.now) - self.now
        has_clock_gone_back = wait > _LONGEST_WAIT
        return not delivery.refused and (wait <= timedelta(0) or has_clock_gone_back)

    def _awaits_its_thread(self, message: Message, delivery: Delivery) -> bool:
        """Check for an unsent alert, which its resolution must not overtake."""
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

    def _failed(self, delivery: Delivery, refusal: notify.Refusal) -> Delivery:
        """Note a refusal, and when to try again."""
        next_try_at = self.now + min(_LONGEST_WAIT, _FIRST_WAIT * 2 ** min(delivery.tries, 10))
        paused_until = None
        if refusal.retry_after:
            pause = timedelta(seconds=min(refusal.retry_after, _LONGEST_PAUSE.total_seconds()))
            paused_until = self._answered_at() + pause
            next_try_at = max(next_try_at, paused_until)
        delivery = replace(
            delivery,
            tries=delivery.tries + 1,
            error=refusal.error,
            refused=refusal.permanent,
            next_try_at=None if refusal.permanent else next_try_at,
            paused_until=paused_until,
        )
        self.failed.append(delivery)
        return delivery

    def _answered_at(self) -> datetime:
        """Return the real time, as `now` is when a long tick began; unless `now` is made up."""
        real = datetime.now(UTC)
        return real if self.now < real < self.now + _LONGEST_PAUSE else self.now
