"""Past digests, as they went out."""

from datetime import UTC, datetime, timedelta

from flask import Response

from monitor.reports.digest import lay_out
from monitor.store.canary import browsing, reports
from monitor.text.times import TICK, YEARS

from ...alerts.digest import past
from ..backend import backend
from ..filters import filters, paged
from .addresses import link
from .lookup import required
from .rendering import blueprint, render
from .reports import last_end_covering

_LISTED = 13
# A digest is one file that carries its own styles.
_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'none'; "
    "base-uri 'none'; frame-ancestors 'none'"
)


@blueprint.get("/digests")
def digest_list() -> str:
    chosen = filters()
    with backend().store.read() as tx:
        until = last_end_covering(tx, chosen)
        found = paged(
            lambda n, skip: browsing.windows(tx, chosen.after, until, limit=n, offset=skip),
            _LISTED,
        )
    return render("digests", windows=found, chosen=chosen)


@blueprint.get("/digests/<name>")
def digest_page(name: str) -> Response:
    second = required(_time_of(name), "digest")
    with backend().store.read() as tx:
        # The name leaves out the fraction of a second that a window's end may have.
        within = reports.Filter(
            None, None, second - TICK, second + timedelta(seconds=1) - TICK, True
        )
        digest = past(
            tx, backend().config, required(reports.newest(tx, within), "digest").window_end
        )
    html = render("digest", layout=lay_out(digest, link))
    return Response(html, headers={"Content-Security-Policy": _POLICY})


def _time_of(name: str) -> datetime | None:
    try:
        time = datetime.strptime(name, "%Y%m%dT%H%M%SZ").replace(tzinfo=UTC)
    except ValueError:
        return None
    return time if time.year in YEARS else None
