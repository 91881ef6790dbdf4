"""Tells a dead man's switch that driftline is alive."""

from msgspec import Struct

from monitor.notify.channel import call_url


class Heartbeat(Struct, frozen=True):
    url: str = ""

    def __repr__(self) -> str:
        return "Heartbeat(…)"  # the URL is a secret


def beat(settings: Heartbeat) -> str | None:
    """Call the URL, if there is one, and return what went wrong."""
    refusal = call_url("GET", "heartbeat.url", settings.url) if settings.url else None
    return refusal.error if refusal else None
