"""Tells a dead man's switch that driftline is alive."""

from monitor.config.channels import HeartbeatConfig
from monitor.notify import http


def beat(settings: HeartbeatConfig) -> str | None:
    """Call the URL, if there is one. Gives what went wrong, or None."""
    refusal = http.call("heartbeat.url", settings.url) if settings.url else None
    return refusal.error if refusal else None
