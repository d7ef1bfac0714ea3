"""Routes and instances."""

import re

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.engines("sqlite")


def figure(card, title):
    return card.get_by_role("figure").filter(has_text=title)


def test_route_is_paused_and_resumed_by_keyboard(page, database, receiver, start, visit):
    def tab_to(target):
        expect(target).to_be_visible()
        for _ in range(10):
            if target.evaluate("element => element === document.activeElement"):
                break
            page.keyboard.press("Tab")
        expect(target).to_be_focused()

    def press(label):
        tab_to(page.get_by_role("button", name=f"{label} hook"))
        page.keyboard.press("Enter")
        tab_to(page.get_by_role("dialog").get_by_role("button", name=label))
        page.keyboard.press("Enter")
        expect(page.locator("#toast")).to_have_text(f"{label}d hook.")

    start()
    visit()
    card = page.get_by_role("article", name="hook")
    press("Pause")
    expect(card).to_contain_text("paused")
    messages = database.enqueue_many(1200)
    expect(figure(card, "Backlog").locator("strong")).to_have_text("1,200")
    expect(figure(card, "Backlog").locator(".line")).to_have_attribute("d", re.compile(r",54\.0L.*,2\.0"))
    expect(figure(card, "Oldest").locator("strong")).to_have_text(re.compile("[1-9]"))
    expect(page.get_by_role("button", name="Resume hook")).to_be_focused()

    press("Resume")
    receiver.wait_for(messages)
    expect(figure(card, "Backlog").locator("strong")).to_have_text("0")
    expect(figure(card, "Rate")).to_contain_text(re.compile("peak [1-9]"))
    expect(card).to_contain_text("running")


def test_many_routes_are_paged_and_filtered(page, outboxd, start, visit):
    start({f"r{n}": {} for n in range(45)})
    outboxd.run("route", "pause", "r44")
    visit()
    cards = page.get_by_role("article")
    expect(cards).to_have_count(30)
    page.get_by_role("button", name="Show more").click()
    expect(cards).to_have_count(45)
    page.get_by_label("Filter by name").fill(" R4")
    expect(cards).to_have_count(6)
    page.get_by_label("Needs attention").check()
    expect(cards.get_by_role("heading")).to_have_text(["r44"])
    page.get_by_label("Filter by name").fill("none")
    expect(page.get_by_text("No route matches")).to_be_visible()


def test_route_that_runs_far_behind_needs_attention(page, database, start, visit):
    start({"idle": {"topics": ["other"]}, "slow": {"rate_limit": 1}})
    database.enqueue_many(500, created_at="2020-01-01T00:00:00.000Z")
    visit()
    page.get_by_label("Needs attention").check()
    expect(page.get_by_role("article").get_by_role("heading")).to_have_text(["slow"])


def test_instances_come_and_go(lab, page, database, receiver, start, visit):
    first = start()
    visit("instances")
    expect(page.get_by_role("row").filter(has_text=f":{first.pid}")).to_contain_text("sequencer")
    expect(page.get_by_text("no standby")).to_be_visible()
    lab.configure(database, receiver, {"hook": {}})
    second = lab.outboxd.start()
    expect(page.get_by_role("row").filter(has_text=f":{second.pid}")).to_be_visible()
    expect(page.get_by_text("no standby")).to_be_hidden()
