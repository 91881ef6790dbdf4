import pytest

from monitor.model.results import Failure, VersionChange
from monitor.reports.digest import render_html
from tests.reports.samples import digest, evidence, report

pytest_plugins = ["tests.browser"]

NAMES = ["<script>alert(1)</script>", '"><img src=x>', "日本語", "a/b", "W" * 300]


def show(page, content):
    page.set_content(render_html(content))


def everywhere(name):
    """A digest with `name` in each place that shows text from logs."""
    change = VersionChange(
        old_version=name,
        new_version=name,
        change_reason=name,
        differs=True,
        message=name,
        evidence=evidence(name),
        diff=f"+{name}",
    )
    fields = {"prompt_version": name, "message": f"`{name}` {name}"}
    return digest(
        report(name, "drift", evidence=evidence(name, name), evolution=change, **fields),
        report(f"{name}2", "drift", evolved_from=name, **fields),
        report(f"{name}3", "no-trajectory", other_versions=(report(**fields),), **fields),
        history=[report(name, on=on) for on in range(7, 84, 7)],
        failures=[Failure(name, name)],
    )


@pytest.mark.parametrize("name", NAMES, ids=lambda name: name[:8])
def test_any_name_stays_text_and_inside_the_page(page, name):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    show(page, everywhere(name))
    assert page.locator("h3 .name").first.inner_text() == name
    assert page.locator(".message code").first.inner_text() == name
    assert page.locator("script, img").count() == 0
    assert requests == []
    for width in (375, 1200):
        page.set_viewport_size({"width": width, "height": 800})
        edges = "all => Math.max(...all.map(each => each.getBoundingClientRect().right))"
        assert page.locator("body *").evaluate_all(edges) <= width
        assert page.evaluate("document.documentElement.scrollWidth") == width


@pytest.mark.parametrize(
    ("url", "is_link"),
    [('https://traces.example/?a=1&b="2"', True), ("javascript:alert(1)", False), ("//x", False)],
)
def test_only_web_addresses_become_links(page, url, is_link):
    show(page, digest(report(status="drift", evidence=evidence(url=url))))
    links = [link.get_attribute("href") for link in page.locator(".examples a").all()]
    assert links == ([url] if is_link else [])


def test_a_chart_gives_its_values_on_hover(page):
    show(page, digest(report(status="drift"), history=[report(on=77)]))
    assert page.locator(".plot title").all_text_contents() == [
        "Week ending 23 Mar: 4.0 over 50 runs, baseline 4.0",
        "Week ending 30 Mar: 4.0 over 50 runs, baseline 4.0 (drift)",
    ]


def test_statuses_differ_in_shape(page):
    show(page, digest(report()))
    shapes = page.locator("#weeks .legend .mark").evaluate_all(
        "all => all.map(m => getComputedStyle(m, '::before')).map(s => s.clipPath + s.width)"
    )
    assert len(set(shapes)) == 5


def test_it_is_dark_on_a_dark_screen_but_never_on_paper(page):
    show(page, digest(report()))
    background = "getComputedStyle(document.querySelector('.card')).backgroundColor"
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != "rgb(255, 255, 255)"
    page.emulate_media(media="print")
    assert page.evaluate(background) == "rgb(255, 255, 255)"
