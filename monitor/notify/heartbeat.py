"""Tells a dead man's switch that driftline is alive."""

from monitor.notify.channel import UrlChannel


class Heartbeat(UrlChannel, frozen=True):
    """It takes no kind of message."""


def beat(settings: Heartbeat) -> str | None:
    """Call the URL, if there is one, and return what went wrong."""
    refusals = settings.call("GET") if settings.url else {}
    return refusals[""].error if refusals else None
