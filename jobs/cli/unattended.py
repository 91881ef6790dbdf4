"""Commands that run the schedule."""

import signal
from threading import Event

import typer

from monitor.errors import JobError
from monitor.text.wording import minute, plural

from .output import print_json, say, warn_of_undelivered
from .session import AsJson, AsOf, session_of

commands = typer.Typer()


@commands.command()
def tick(context: typer.Context, as_of: AsOf = None, as_json: AsJson = False) -> None:
    """Do what the schedule says is due, then deliver. Safe from cron, any number of times."""
    from ..schedule.tick import tick

    session = session_of(context)
    ticked = tick(
        session.store,
        session.config,
        session.as_of(as_of),
        session.now,
        config_file=session.config_file,
    )
    if as_json:
        print_json(ticked)
    else:  # silent when there was nothing to do, as cron mails whatever is printed
        for done in ticked.jobs:
            say(f"{done.job} as of {minute(done.as_of, session.config.zone)}: {done.summary}")
        if ticked.delivered.sent:
            say(f"Sent {plural(ticked.delivered.sent, 'message')}.")
    warn_of_undelivered(ticked.delivered.failed)
    if failed := next((done for done in ticked.jobs if done.failed), None):
        raise JobError(f"the {failed.job} job failed ({failed.summary}); see `driftline status`")


@commands.command()
def scheduler(context: typer.Context, as_json: AsJson = False) -> None:
    """Tick every minute until SIGTERM or Ctrl-C."""
    from ..schedule.loop import ticking

    session = session_of(context)
    session.log_everything()
    stop = stop_signal()
    with ticking(session.store, session.config, session.now, session.config_file):
        stop.wait()
    if as_json:
        print_json({"stoppedAt": session.now()})


def stop_signal() -> Event:
    """Set by SIGTERM or Ctrl-C. A second one ends the process at once, which loses nothing."""
    stop = Event()

    def handle(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop.set()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, handle)
    return stop
