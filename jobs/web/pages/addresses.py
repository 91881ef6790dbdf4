"""Every link between the pages: under the server's prefix, or from one static file to another.

A function gives `None` for a page that the static site leaves out.
"""

import posixpath
from collections import deque
from dataclasses import dataclass, field
from datetime import datetime
from urllib.parse import urlencode

from flask import current_app, request

from monitor.model.results import Report
from monitor.reports.links import Page, digest_name, report_name
from monitor.reports.slugs import slug, spell
from monitor.store.runs.runs import key_of

STYLESHEET = "style.css"
STATIC_PAGES = 20  # of one list
_STATIC_RUNS = 3


@dataclass
class Export:
    """A static site in the making. Linking to a page is what gets it written."""

    after: datetime  # later windows are recent
    reports: frozenset[str]  # the ids of those that get a page
    writing: str = ""
    files: set[str] = field(default_factory=set)
    waiting: deque[tuple[str, str]] = field(default_factory=deque)  # address and file

    def want(self, address: str, file: str) -> None:
        if file not in self.files:
            self.files.add(file)
            self.waiting.append((address, file))

    def link(self, address: str, file: str) -> str:
        self.want(address, file)
        return posixpath.relpath(f"/{file}", f"/{posixpath.dirname(self.writing)}")


def export() -> Export | None:
    found: Export | None = current_app.extensions.get("driftline.export")
    return found


def page(path: str, /, **query: str | int | None) -> str:
    given = {key: str(value) for key, value in sorted(query.items()) if value}
    address = f"{path}?{urlencode(given)}" if given else path
    site = export()
    if site is None:
        return request.script_root + address
    # A folder for each page, so that the addresses in mail work on a plain web host too.
    folders = path.strip("/").split("/")
    if folders[-2:-1] == ["runs"]:
        folders[-1] = slug(folders[-1])
    folders += [f"{key}-{value}" for key, value in given.items()]
    return site.link(address, posixpath.join(*folders, "index.html"))


def link(section: Page, name: str) -> str:
    """For the digest, in place of the addresses that its file takes from `base_url`."""
    return page(f"/{section}/{name}")


def here(**changes: str | int | None) -> str:
    """This page with other filters, from its start unless `page` is one of them."""
    return page(request.path, **{**request.args.to_dict(), "page": None, **changes})


def numbered(number: int) -> str | None:
    if export() and number > STATIC_PAGES:
        return None
    return here(page=number if number > 1 else None)


def stylesheet() -> str:
    site = export()
    return site.link(f"/{STYLESHEET}", STYLESHEET) if site else page(f"/{STYLESHEET}")


def agent(name: str, below: str = "") -> str:
    return page(f"/agents/{slug(name)}{below}")


def version(agent_name: str, name: str) -> str:
    return agent(agent_name, f"/versions/{slug(name)}")


def report(report_id: str, name: str | None = None) -> str | None:
    if (site := export()) and report_id not in site.reports:
        return None
    return page(f"/reports/{name or report_id}")


def verdict(whole: Report, version: str | None) -> str | None:
    """The report, opened on one of its versions."""
    return report(whole.id, report_name(whole, version))


def run(agent_name: str, run_id: str, report_id: str | None = None) -> str:
    return page(f"/agents/{slug(agent_name)}/runs/{spell(key_of(run_id))}", report=report_id)


def candidate(judged: Report, run_id: str, rank: int = 1) -> str | None:
    """The static site has only a recent drift's examples and its most unusual runs."""
    if site := export():
        examples = judged.evidence.examples if judged.evidence else ()
        is_news = judged.status == "drift" and judged.window_end > site.after
        is_telling = rank <= _STATIC_RUNS or any(each.id == run_id for each in examples)
        if not (is_news and is_telling):
            return None
    return run(judged.agent_name, run_id, judged.id)


def digest(as_of: datetime) -> str | None:
    if (site := export()) and as_of <= site.after:
        return None
    return page(f"/digests/{digest_name(as_of)}")
