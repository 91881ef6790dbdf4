"""Permanent addresses of the history pages, for mail and chat."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Literal
from urllib.parse import urlencode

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


def example_name(owner_id: str, run_id: str) -> str:
    """Name a run that a report or a finding gives as an example, under that one's address.

    A static host finds it by the path. The server reads the query, as the examples can change.
    """
    is_spellable = len(run_id) <= 200 and run_id.isprintable()
    query = f"?{urlencode({'run': run_id})}" if is_spellable else ""
    return f"{owner_id}/runs/{slug(run_id)}{query}"


def digest_name(as_of: datetime) -> str:
    return f"{as_of.astimezone(UTC):%Y%m%dT%H%M%SZ}"
