"""Signing in, polling, and what every page has."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.operating import DIES_AT_ONCE, REJECTED, wait_for_rows
from tests.support.ports import HOST

pytestmark = pytest.mark.engines("sqlite")


def test_files_come_with_a_strict_policy(api, start):
    start()
    answer = api.call("GET", "/", headers={})
    policy = answer.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert set(re.findall(r"'.*?'", policy)) == {"'none'", "'self'", "'script'"}
    assert api.token.encode() not in answer.body
    for path in ("/console/package.json", "/console/..%2fmeson.build", "/console/%00"):
        assert api.call("GET", path, headers={}).status in (400, 404)


def test_only_the_right_token_shows_data(page, api, start):
    start()
    page.goto(api.url)
    for token, complaint in [("wrong-token-of-some-length", "did not accept"), ("pässword", "ASCII")]:
        page.get_by_label("API token").fill(token)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text(complaint)
        assert "hook" not in page.content()

    page.get_by_label("API token").fill(f" Bearer {api.token} ")
    page.keyboard.press("Enter")
    expect(page.get_by_role("article", name="hook")).to_be_visible()
    page.reload()
    expect(page.get_by_role("article", name="hook")).to_be_visible()
    assert api.token not in page.content() + page.url + page.evaluate("JSON.stringify(localStorage) + document.cookie")

    page.get_by_role("button", name="Sign out").click()
    page.reload()
    expect(page.get_by_label("API token")).to_be_focused()


def test_hidden_page_does_not_poll(page, start, visit):
    def set_hidden(hidden):
        page.evaluate(
            """hidden => {
                Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
                document.dispatchEvent(new Event("visibilitychange"));
            }""",
            hidden,
        )

    start()
    page.clock.install()
    visit()
    expect(page.get_by_role("article")).to_be_visible()
    set_hidden(True)
    page.evaluate("window.calls = 0, window.realFetch = fetch, fetch = (...all) => (calls++, realFetch(...all)), 0")
    page.clock.run_for("05:00")
    assert page.evaluate("calls") == 0
    with page.expect_request("**/v1/activity"):
        set_hidden(False)


def test_figures_of_a_silent_relay_are_marked_old(page, start, visit):
    relay = start()
    visit()
    expect(page.get_by_role("article")).to_be_visible()
    relay.stop()
    expect(page.get_by_role("alert")).to_contain_text("out of date")
    expect(page.locator(".stale article")).to_be_visible()
    expect(page.get_by_text("Live", exact=True)).to_be_hidden()

    page.get_by_role("link", name="Dead letters").click()
    expect(page.get_by_role("alert")).to_contain_text("did not answer")
    start()
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_text("No dead letters")).to_be_visible()


def test_database_that_fails_is_named_and_not_shown_as_empty(lab, page, api, new_api, database, visit):
    nobody_listens = new_api().port
    databases = {
        "main": {"url": database.url},
        "far": {"url": f"postgresql://shop:SECRET@{HOST}:{nobody_listens}/shop"},
    }
    lab.outboxd.write_config({"databases": databases, "api": api.settings})
    lab.outboxd.start()
    visit()
    for name in ("Routes", "Instances", "Dead letters"):
        page.get_by_role("navigation").get_by_role("link", name=name).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(name)
        expect(page.get_by_role("alert")).to_contain_text("Database far is left out")
        expect(page.locator(".empty")).to_be_hidden()
        assert "SECRET" not in page.content()


def test_every_page_fits_a_phone(page, database, receiver, start, visit):
    receiver.respond = lambda _: REJECTED
    start({"r" * 64: DIES_AT_ONCE})
    database.enqueue(topic="t" * 200, key="k" * 200)
    wait_for_rows(database, "outbox_dead", 1)
    page.set_viewport_size({"width": 340, "height": 700})
    visit()

    def check_width(loaded):
        expect(page.get_by_role("main")).to_contain_text(loaded)
        expect(page.get_by_text("Loading…")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 340, page.url

    check_width("Oldest")
    for link, loaded in [
        ("Instances", "Up for"),
        ("Undecided", "Half messages"),
        ("Checklist", "passed"),
        ("Dead letters", "1 letter"),
        ("HTTP 422", "kkk"),
        (re.compile(r"^[0-9a-f-]{36}$"), "Enqueued"),
    ]:
        page.get_by_role("link", name=link).click()
        check_width(loaded)


def test_theme_follows_the_system_until_it_is_chosen(page, api, start):
    start()
    page.goto(api.url)
    light, dark = "rgb(244, 246, 249)", "rgb(15, 19, 26)"
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.get_by_role("button", name="Theme").click(click_count=2)
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", light)
