"""Commands that try the channels, and mend the outbox."""

from datetime import datetime
from typing import Annotated
from uuid import uuid4

import typer

from monitor.errors import ConfigError, JobError
from monitor.model.messages import Content, Item, Message
from monitor.text.wording import plural

from .output import print_json, say
from .session import AsJson, session_of
from .tables import print_table

commands = typer.Typer(name="notify", help="Try the channels, and mend the outbox.")

To = Annotated[
    str | None,
    typer.Argument(metavar="[TO]", help="Only for this address or channel.", show_default=False),
]


@commands.command("test")
def notify_test(context: typer.Context, as_json: AsJson = False) -> None:
    """Send a test message through every channel, to the agents' owners too."""
    from monitor import notify

    session = session_of(context)
    everyone = notify.audience(session.config)
    if not everyone:
        raise ConfigError(
            "there is no one to notify; set email.to, slack.url or webhook.url in the config"
        )
    message = _test_message(session.now())
    tried = []
    for channel in dict.fromkeys(name for name, _ in everyone):
        recipients = [recipient for name, recipient in everyone if name == channel]
        refusals = notify.send(session.config, channel, message, recipients)
        errors = {recipient: refusal.error for recipient, refusal in refusals.items()}
        tried += [(channel, recipient, errors.get(recipient)) for recipient in recipients]
    if as_json:
        deliveries = [
            {"channel": channel, "recipient": to, "sent": not error, "error": error}
            for channel, to, error in tried
        ]
        print_json({"deliveries": deliveries})
    else:
        rows = [
            (channel, to or None, "failed" if error else "sent", error)
            for channel, to, error in tried
        ]
        print_table(("channel", "recipient", "status", "error"), rows)
    if failures := [error for _, _, error in tried if error]:
        raise JobError(f"{len(failures)} of {len(tried)} did not get the message: {failures[0]}")


@commands.command()
def retry(context: typer.Context, to: To = None, as_json: AsJson = False) -> None:
    """Send what waits in the outbox now, also what a server has refused for good."""
    from ..alerts import deliver
    from ..alerts.enqueue import announce_incidents
    from ..status.health import unsent

    session = session_of(context)
    announce_incidents(session.store, session.config, session.now())  # recalls what is silenced
    with session.store.write() as tx:
        deliver.make_due(tx, to)
    sent = deliver.deliver(session.store, session.config, session.now()).sent
    with session.store.read() as tx:
        left = [each for each in unsent(tx, session.config) if each.is_for(to)]
    if as_json:
        print_json({"sent": sent, "outbox": left})
    else:
        say(f"Sent {plural(sent, 'message')}.")
    if left:
        cause = left[0].error or "another process is sending"
        raise JobError(f"{plural(len(left), 'message')} still not sent: {cause}")


@commands.command()
def drop(context: typer.Context, to: To = None, as_json: AsJson = False) -> None:
    """Give up on the messages that a server has refused for good."""
    from monitor.store.alerts import outbox

    with session_of(context).store.write() as tx:
        refused = [each for each in outbox.waiting(tx) if each.refused and each.is_for(to)]
        outbox.withdraw(tx, refused)
    if as_json:
        print_json({"dropped": refused})
    else:
        say(f"Dropped {plural(len(refused), 'message')}.")


def _test_message(now: datetime) -> Message:
    text = "Someone ran `driftline notify test`. Messages from driftline will arrive here."
    content = Content(
        kind="test",
        subject="Test message from driftline",
        text=f"{text}\n",
        html=f"<p>{text.replace('`', '')}</p>\n",
        items=(Item("This channel works", text),),
        data={},
    )
    return Message(uuid4().hex, now, content)
