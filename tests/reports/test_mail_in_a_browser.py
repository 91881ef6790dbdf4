import re

import pytest
from msgspec.structs import replace

from monitor.config.settings import Config
from monitor.reports import mail
from tests.reports.mail_samples import drift, finding, incident
from tests.reports.samples import digest, evidence

pytest_plugins = ["tests.browser"]


@pytest.mark.parametrize(
    "name", ['"><img src=x><script>1</script>', "日本語", "W" * 190], ids=lambda name: name[:6]
)
def test_any_name_stays_text_and_inside_a_phone(page, name):
    case = drift(name, name, weeks=11, ending="accepted")
    week = replace(
        digest(case.report, history=case.history),
        findings=(finding(name, name),),
        incidents=(incident(name, "quiet", message=name),),
    )
    page.set_viewport_size({"width": 375, "height": 800})
    for content in (
        mail.alert([case], Config()),
        mail.resolution([case], Config()),
        mail.digest(week),
    ):
        page.set_content(content.html)
        assert page.locator(".name").first.inner_text() == name
        assert page.locator("script, img, svg, link").count() == 0
        edges = "all => Math.max(...all.map(each => each.getBoundingClientRect().right))"
        assert page.locator("body *").evaluate_all(edges) <= 375


@pytest.mark.parametrize(
    ("url", "is_link"), [('https://traces.example/?a="2"', True), ("javascript:alert(1)", False)]
)
def test_only_web_addresses_become_links(page, url, is_link):
    page.set_content(mail.alert([drift(shown=evidence(url=url))], Config()).html)
    assert [link.get_attribute("href") for link in page.locator("a").all()] == [url] * is_link


def test_it_needs_no_style_sheet_but_turns_dark_with_one(page):
    html = mail.alert([drift()], Config()).html
    assert not re.search(r"var\(|flex|grid|url\(", html)
    background = "getComputedStyle(document.querySelector('.card')).backgroundColor"
    page.emulate_media(color_scheme="dark")
    page.set_content(html)
    assert page.evaluate(background) == "rgb(23, 24, 28)"
    page.set_content(re.sub("<style.*?</style>", "", html, flags=re.DOTALL))
    assert page.evaluate(background) == "rgb(255, 255, 255)"
