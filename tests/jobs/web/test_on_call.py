"""What someone on call does with an alert, from a real mail into a real browser."""

import re
from types import SimpleNamespace

import pytest

from monitor.config.settings import Config, ServeConfig
from monitor.jobs.alerts.deliver import deliver
from monitor.jobs.canary.baselines import accept
from monitor.jobs.canary.weekly import weekly
from monitor.jobs.web.app import create_app
from monitor.jobs.web.backend import Backend
from monitor.jobs.web.server import listen, serving, url_of
from monitor.store.canary import baselines
from tests.builders import day, varied
from tests.jobs.web.fleets import drifting, judge, only_incident
from tests.parts import on_sqlite

pytest_plugins = ["tests.browser"]

TOKEN = "correct horse battery staple"


@pytest.fixture
def call(store, mail_server, page):
    """The alert about a broken tool has been mailed, and its reader is signed in."""
    drifting(store)
    with listen(ServeConfig(port=0)) as listener:
        home = url_of(listener)
        config = Config(base_url=home, email=mail_server.settings(), serve=ServeConfig(token=TOKEN))
        weekly(store, config, day(14), notify_at=day(14))
        deliver(store, config, day(14))
        with serving(create_app(Backend(store, config, lambda: day(14.5))), listener):
            page.goto(home)
            sign_in(page)
            incident = f"{home}/incidents/{only_incident(store).id}"
            yield SimpleNamespace(home=home, incident=incident, alert=mail_server.mails[0])


def read(page, mail):
    page.goto("about:blank")
    page.set_content(mail.html)


def sign_in(page):
    page.get_by_label("Token").fill(TOKEN)
    press(page, "Sign in")


def press(page, button, note=None):
    form = page.locator("form", has=page.get_by_role("button", name=button))
    if note is not None:
        form.get_by_label("Note").fill(note)
    with page.expect_navigation():
        form.get_by_role("button", name=button).click()


def follow(page, link):
    with page.expect_navigation():
        page.get_by_role("link", name=link).first.click()


def says(page, pattern):
    return re.search(pattern, " ".join(page.locator("main").inner_text().split()))


def accepted(store):
    with store.read() as tx:
        return [each for each in baselines.entries(tx, "bot") if each.acceptance]


@pytest.mark.parametrize("width", [360, 1200])
def test_from_the_mail_to_a_run_and_through_every_button(store, call, page, width):
    page.set_viewport_size({"width": width, "height": 800})
    read(page, call.alert)
    follow(page, "bot/")
    assert says(page, "no answer")
    assert page.locator(
        ".calls .outcome .before .call, .calls .same .before .call"
    ).first.is_visible()

    read(page, call.alert)
    follow(page, "Open the incident")
    with page.expect_navigation():
        page.get_by_label("Note").first.fill("I am on it")
        page.keyboard.press("Enter")
    assert (only_incident(store).acknowledged, accepted(store)) == (True, [])

    follow(page, "Report of")
    press(page, "Silence", "vendor knows")
    assert says(page, "Silenced for 7 days, until 2026-01-26 12:00 vendor knows")
    press(page, "Lift the silence")
    assert only_incident(store).silenced_until is None

    follow(page, "Accept as new baseline")
    assert says(page, "read fails in 100% of its calls.*A failing tool is seldom intended")
    press(page, "Yes, make it the baseline")
    assert (only_incident(store).ending, len(accepted(store))) == ("accepted", 1)
    press(page, "Undo the acceptance", "wrong button")
    assert (only_incident(store).status, accepted(store)) == ("open", [])
    store.add(varied(24, 14, 21, broken="read"))
    assert judge(store, "bot", 21).status == "drift"


@on_sqlite
def test_a_note_outlives_the_end_of_its_session(store, call, page):
    page.goto(call.incident)
    page.context.clear_cookies(name="driftline_session")
    page.expected_errors.append("401")
    press(page, "Silence", 'a "long" <note>')
    assert says(page, 'nothing was done yet.*silence, with your note a "long" <note>')
    sign_in(page)
    assert page.url == call.incident
    (note,) = only_incident(store).notes
    assert (note.text, note.until) == ('a "long" <note>', day(21.5))


@on_sqlite
def test_a_note_on_an_incident_that_closed_meanwhile_is_handed_back(store, call, page):
    page.goto(call.incident)
    accept(store, "bot", day(14.2))
    page.expected_errors.append("409")
    press(page, "Acknowledge", "looking")
    assert says(
        page,
        r"closed already.*was accepted.*Your note was not saved\. It read: looking",
    )
    follow(page, "Back to the page")
    assert page.url == call.incident


@on_sqlite
def test_the_grid_has_dates_on_a_phone_and_takes_the_keyboard(call, page):
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.locator(".grid thead").get_by_text("19 Jan").is_visible()
    page.locator(".grid").get_by_role("link", name="bot", exact=True).focus()
    page.keyboard.press("Tab")
    assert page.locator(":focus").get_attribute("aria-label") == "bot, 19 Jan: Drift, 24 runs"
