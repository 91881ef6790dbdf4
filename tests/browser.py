"""Fixtures for tests in a real browser: the system's Chromium, driven by Playwright."""

import shutil

import pytest

from tests import parts

# The first is Chromium without its windows, which takes a third of the time.
_PROGRAMS = (
    "chromium-headless-shell",
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
)


# Not for the whole session: Playwright's event loop would block other tests' `asyncio.run`.
@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    if program is None:
        parts.missing("Chromium is not on PATH, so the browser tests did not run")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """A fresh page. An error in its console, such as a blocked request, fails the test.

    An error may be expected: add a part of its text to `page.expected_errors`.
    """
    errors = []
    page = browser.new_page()
    page.expected_errors = []
    page.on("console", lambda entry: entry.type == "error" and errors.append(entry.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    yield page
    page.close()
    assert [text for text in errors if not any(p in text for p in page.expected_errors)] == []
