"""The console in a real browser, served by a real relay: make test-console"""

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, sign_in
from tests.support.waiting import TIMEOUT_SECONDS

expect.set_options(timeout=TIMEOUT_SECONDS * 1000)


@pytest.fixture(scope="session")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, api):
    """It must have no uncaught error, break no rule of the policy, and ask nothing of another server."""
    faults = []

    def note_complaint(line):
        if line.type == "error" and not line.text.startswith("Failed to load resource"):
            faults.append(line.text)

    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        context.set_default_timeout(TIMEOUT_SECONDS * 1000)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", note_complaint)
        page.on("request", lambda request: request.url.startswith(api.url + "/") or faults.append(request.url))
        yield page
    assert faults == []


@pytest.fixture
def start(lab, database, receiver, api):
    def start(routes=None, **top_level):
        lab.configure(database, receiver, {"hook": {}} if routes is None else routes, api=api.settings, **top_level)
        return lab.outboxd.start()

    return start


@pytest.fixture
def visit(page, api):
    """Signs in, and arrives at that page of the console."""
    return lambda address="": sign_in(page, api, address)
