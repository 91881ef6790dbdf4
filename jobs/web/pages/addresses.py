"""Every link between the pages: under the server's prefix, or from one static file to another.

A function gives `None` for a page that the static site leaves out.
"""

import posixpath
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from urllib.parse import parse_qsl, urlencode

from flask import current_app, request

from monitor.config.schedule import Window
from monitor.model.evidence import Change
from monitor.model.results import Report
from monitor.reports.links import Page, digest_name, example_name, report_name
from monitor.reports.slugs import slug, spell
from monitor.store.runs.runs import key_of
from monitor.text.hashing import digest_of
from monitor.text.times import EPOCH, TICK

STYLESHEET = "style.css"
STATIC_PAGES = 20  # of one list
_STATIC_RUNS = 3


@dataclass
class Export:
    """A static site in the making. Linking to a page is what gets it written."""

    after: datetime  # later windows are recent
    reports: frozenset[str]  # the ids of those that get a page
    writing: str = ""
    known: dict[Hashable, Any] = field(default_factory=dict)  # see `lookup.once`
    # The report or finding under which a run has its page, by agent and run.
    examples: dict[tuple[str, str], tuple[Page, str]] = field(default_factory=dict)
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
    if folders[0] == "agents" and folders[-2] in ("runs", "tools"):
        folders[-1] = slug(folders[-1])
    if path == "/runs" and given:
        folders.append(digest_of(address, size=8))
    else:
        folders += [f"{key}-{value}" for key, value in given.items() if key != "run"]
    return site.link(address, posixpath.join(*folders, "index.html"))


def link(section: Page, name: str) -> str:
    """For the digest, in place of the addresses that its file takes from `base_url`."""
    path, _, query = name.partition("?")
    return page(f"/{section}/{path}", **dict(parse_qsl(query)))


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


def tool(agent_name: str, name: str) -> str:
    return agent(agent_name, f"/tools/{spell(name)}")


def run(agent_name: str, run_id: str, report_id: str | None = None) -> str:
    return page(f"/agents/{slug(agent_name)}/runs/{spell(key_of(run_id))}", report=report_id)


def listed_run(agent_name: str, run_id: str) -> str | None:
    """A list in the static site leads only to the runs that are examples of something."""
    if site := export():
        owner = site.examples.get((agent_name, run_id))
        return example(*owner, agent_name, run_id) if owner else None
    return run(agent_name, run_id)


def example(section: Page, owner_id: str, agent_name: str, run_id: str) -> str:
    if site := export():
        site.examples.setdefault((agent_name, run_id), (section, owner_id))
    return link(section, example_name(owner_id, run_id))


def examples(judged: Report) -> dict[str, str]:
    """By the run's id."""
    given = judged.evidence.examples if judged.evidence and _has_runs(judged) else ()
    return {run.id: example("reports", judged.id, judged.agent_name, run.id) for run in given}


def candidate(judged: Report, run_id: str, rank: int) -> str | None:
    if address := examples(judged).get(run_id):
        return address
    is_written = _has_runs(judged) and (not export() or rank <= _STATIC_RUNS)
    return run(judged.agent_name, run_id, judged.id) if is_written else None


def runs(agent_name: str, span: Window | None = None, **filters: str | None) -> str:
    """A span comes from a report or an audit, so it lists only the environments that they judge."""
    times = {"since": max(span.start, EPOCH), "until": span.end - TICK} if span else {}
    spelled = {name: time.isoformat().replace("+00:00", "Z") for name, time in times.items()}
    return page(
        "/runs", agent=agent_name, environments="judged" if span else None, **spelled, **filters
    )


def runs_behind(
    judged: Report, change: Change | None = None, *, before: bool = False
) -> str | None:
    """List the candidates, or the baseline's runs `before`: all, or those behind a change."""
    span = Window(judged.candidates_from or judged.window_start, judged.window_end)
    if change and judged.evidence and judged.evidence.span:
        span = Window(judged.evidence.span.start, span.end)
    if before and judged.baseline:
        span = Window(judged.baseline.start, judged.baseline.end)
    if not _has_runs(judged):
        return None
    return runs(
        judged.agent_name,
        span,
        version=judged.prompt_version,
        tool=change.tool if change else None,
        outcome="failed" if change and change.kind in ("tool-failures", "failures") else None,
    )


def runs_in_window(judged: Report, version: str | None = None) -> str | None:
    span = Window(judged.window_start, judged.window_end)
    return runs(judged.agent_name, span, version=version) if _has_runs(judged) else None


def _has_runs(judged: Report) -> bool:
    """The static site has the runs of recent drift only."""
    site = export()
    return site is None or (judged.status == "drift" and judged.window_end > site.after)


def digest(as_of: datetime) -> str | None:
    if (site := export()) and as_of <= site.after:
        return None
    return page(f"/digests/{digest_name(as_of)}")
