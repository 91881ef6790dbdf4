"""Permanent addresses of the history pages, for mail and chat."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Literal

from monitor.model.results import Report
from monitor.reports.slugs import slug

Page = Literal["agents", "reports", "findings", "incidents", "digests"]
Linker = Callable[[Page, str], str | None]


def link(base_url: str, page: Page, name: str = "") -> str | None:
    """`None` unless `base_url` is set. `name` is an id, or comes from a function below."""
    return f"{base_url.rstrip('/')}/{page}/{name}".rstrip("/") if base_url else None


def report_name(whole: Report, version: str | None) -> str:
    """Leads to that version, where the report has several. A path, as a static host needs."""
    if whole.other_versions and whole.on_version(version):
        return f"{whole.id}/versions/{slug(version or '')}"
    return whole.id


def digest_name(as_of: datetime) -> str:
    return f"{as_of.astimezone(UTC):%Y%m%dT%H%M%SZ}"
