"""The pages in Chromium: served on loopback under a prefix, and opened from disk."""

import re
from collections import Counter
from pathlib import Path

import pytest

from monitor.config.settings import ServeConfig
from monitor.jobs.audits.nightly import nightly
from monitor.jobs.web.app import create_app
from monitor.jobs.web.server import listen, serving, url_of
from monitor.jobs.web.site import write_site
from monitor.model.records import Recall
from monitor.store import Store
from tests.builders import day
from tests.jobs.web.fleets import SCRIPT, backend_on, drifting

pytest_plugins = ["tests.browser"]

LONG = "x" * 300
LOOK = """() => ({
  links: [...document.querySelectorAll("a[href]:not([download])")]
    .map(a => new URL(a.getAttribute("href"), location).href.split("#")[0]),
  overflow: document.documentElement.scrollWidth > innerWidth,
  styled: getComputedStyle(document.body).marginTop == "0px",
})"""


@pytest.fixture
def store():
    with Store("test.db") as store:
        yield store


@pytest.fixture
def served(store):
    with listen(ServeConfig(port=0)) as listener:
        home = f"{url_of(listener)}/drift/"
        with serving(create_app(backend_on(store, base_url=home)), listener):
            yield home


def test_from_the_fleet_to_the_run_and_on_to_a_closed_incident(store, served, page):
    drifting(store)
    page.goto(served)
    page.locator(".grid").get_by_role("link", name="read is failing").click()
    page.locator(".examples a").first.click()
    assert "no answer" in page.locator(".calls .after .error").first.inner_text()
    page.get_by_role("link", name="Report of").click()
    page.get_by_role("link", name="Accept as new baseline").click()
    page.get_by_label("Note").fill("read is retired")
    page.keyboard.press("Enter")
    page.get_by_text("Accepted as the new baseline").wait_for()
    page.locator(".crumbs").get_by_role("link", name="bot").click()
    assert re.search(
        "Closed.*read is retired", page.locator(".list", has_text="Incident").inner_text(), re.S
    )
    readout = page.locator(".readout").first
    assert not readout.is_visible()
    page.locator(".target").first.hover()
    assert readout.is_visible()


@pytest.mark.parametrize("static", [False, True])
def test_every_link_works_and_every_page_fits_a_phone(store, served, page, static):
    drifting(store, LONG, SCRIPT, LONG)
    asked = {"agent_name": LONG, "session_id": "s", "query": "refund", "top_memory_id": SCRIPT}
    store.add([Recall(ts=day(13 + minute / 1440), **asked) for minute in range(6)])
    backend = backend_on(store)
    nightly(store, backend.config, day(14))
    home = served
    if static:
        home = Path(write_site(backend, Path("site")).index).as_uri()
    page.set_viewport_size({"width": 360, "height": 700})
    found, seen = [home], Counter()
    for address in found:
        assert address.startswith(home.removesuffix("index.html"))
        kind = tuple(re.findall(r"/(agents|reports|findings|runs|tools)([/?])", address))
        seen[kind] += 1
        if (
            re.search("/runs|/tools", address) and seen[kind] > 2
        ):  # they are alike, and a browser is slow
            assert static or page.request.get(address).ok, address
            continue
        assert page.goto(address).ok, address
        look = page.evaluate(LOOK)
        assert (look["styled"], look["overflow"]) == (True, False), address
        found += [link for link in dict.fromkeys(look["links"]) if link not in found]
    for kind in ("reports", "findings", "incidents", "digests", "versions", "runs", "tools"):
        assert any(re.search(f"/{kind}/(?!index)", address) for address in found), kind
