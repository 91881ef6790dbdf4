"""Which page a URL stands for."""

import re

from ada_url import URL

from monitor.text.encoding import well_formed

_TRACKING = re.compile(
    r"utm_.*|.*clid|[gw]braid|srsltid|gad_.*|_ga|_gl|mc_[ce]id|_hs.*|mkt_tok|igsh(id)?|msockid"
    r"|ref|ref_.*|referr?er|spm|si|trk|tracking_?id|ved|usg|ei|rut|(php|j)?sess(ion_?)?id",
    re.IGNORECASE,
)


def page_of(url: str, *, parameters: bool = False) -> str:
    """Host and path; with `parameters`, also the query parameters that are not for tracking."""
    try:
        parsed = URL(well_formed(url))
    except ValueError:
        # For the audit a relative link or a document's id is a page too, however long.
        return url if parameters else url[:80]
    page = parsed.hostname.removeprefix("www.") + parsed.pathname
    if not parameters:
        return page
    pairs = filter(None, parsed.search[1:].split("&"))
    kept = sorted(pair for pair in pairs if not _TRACKING.fullmatch(pair.partition("=")[0]))
    return f"{page}?{'&'.join(kept)}"
