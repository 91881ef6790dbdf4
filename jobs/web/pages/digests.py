"""Past digests, rendered again from the stored reports."""

from datetime import UTC, datetime, timedelta

from flask import Response

from monitor.model.results import Judged
from monitor.reports.digest import lay_out
from monitor.store.canary import browsing, reports
from monitor.store.schedule import job_runs
from monitor.text.times import TICK, YEARS

from ...alerts.digest import gather
from ..backend import backend
from ..filters import filters, paged
from .addresses import link
from .lookup import required
from .rendering import blueprint, render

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
        found = paged(
            lambda n, skip: browsing.windows(tx, chosen.after, chosen.until, limit=n, offset=skip),
            _LISTED,
        )
    return render("digests", windows=found, chosen=chosen)


@blueprint.get("/digests/<name>")
def digest(name: str) -> Response:
    second = required(_time_of(name), "digest")
    with backend().store.read() as tx:
        # The name leaves out the fraction of a second that a window's end may have.
        within = reports.Filter(
            None, None, second - TICK, second + timedelta(seconds=1) - TICK, True
        )
        as_of = required(reports.newest(tx, within), "digest").window_end
        job = job_runs.newest_as_of(tx, "weekly", as_of)
        judged = Judged(as_of, tuple(reports.of_window(tx, as_of)), job.failures if job else ())
        gathered = gather(tx, backend().config, judged, backend().clock())
    html = render("digest", layout=lay_out(gathered, link))
    return Response(html, headers={"Content-Security-Policy": _POLICY})


def _time_of(name: str) -> datetime | None:
    try:
        time = datetime.strptime(name, "%Y%m%dT%H%M%SZ").replace(tzinfo=UTC)
    except ValueError:
        return None
    return time if time.year in YEARS else None
