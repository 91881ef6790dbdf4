"""Messages, and their way to each recipient."""

from collections.abc import Iterable
from typing import Literal

import msgspec
import sqlalchemy as sa
from msgspec.structs import replace

from monitor.model.messages import Delivery, Message, Recipient
from monitor.store.db.columns import to_json
from monitor.store.db.schema import messages, outbox

_table = outbox.c


def post(
    tx: sa.Connection,
    message: Message,
    recipients: Iterable[Recipient],
    occasion: str | None = None,
) -> None:
    tx.execute(sa.insert(messages).values(id=message.id, occasion=occasion, body=to_json(message)))
    for channel, address in recipients:
        delivery = Delivery(
            0, message.id, message.content.subject, channel, address, message.created_at
        )
        row = {"message_id": message.id, "status": "waiting", "body": to_json(delivery)}
        tx.execute(sa.insert(outbox), row)


def was_posted(tx: sa.Connection, occasion: str) -> bool:
    return bool(tx.scalar(sa.select(sa.exists().where(messages.c.occasion == occasion))))


def message(tx: sa.Connection, message_id: str) -> Message:
    body = tx.execute(sa.select(messages.c.body).where(messages.c.id == message_id)).scalar_one()
    return msgspec.json.decode(body, type=Message)


def waiting(tx: sa.Connection) -> list[Delivery]:
    """List the deliveries that are not sent yet, oldest first."""
    query = sa.select(_table.id, _table.body).where(_table.status == "waiting").order_by(_table.id)
    return [
        replace(msgspec.json.decode(row.body, type=Delivery), id=row.id)
        for row in tx.execute(query)
    ]


def withdraw(tx: sa.Connection, deliveries: Iterable[Delivery]) -> None:
    """Give up on deliveries, and on the follow-ups that wait for them."""
    gone = {(each.message_id, each.channel, each.recipient) for each in deliveries}
    recipients = {(channel, address) for _, channel, address in gone}
    for each in waiting(tx):
        if (each.channel, each.recipient) in recipients:
            thread = (each.message_id, *message(tx, each.message_id).follows)
            if any((one, each.channel, each.recipient) in gone for one in thread):
                settle(tx, each, "withdrawn")


def settle(
    tx: sa.Connection, delivery: Delivery, status: Literal["waiting", "sent", "withdrawn"]
) -> None:
    values = {"status": status, "body": to_json(delivery)}
    tx.execute(sa.update(outbox).where(_table.id == delivery.id), values)
