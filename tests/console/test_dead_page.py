"""Dead letters, and a message's timeline."""

import pytest
from playwright.sync_api import expect

from tests.support.operating import message_id, wait_for_rows
from tests.support.receiver import Reply

pytestmark = pytest.mark.engines("sqlite")

ROUTES = {"hook": {"http": {"dead_on": [410, 422]}, "throttle": False, "topics": ["gone", "bad"]}}
MARKUP = '<img src=x onerror="window.ran=1"><b>&amp; 100% #?/+'


@pytest.fixture
def rejecting(receiver, start):
    """One cause is quoted in the other's detail."""
    receiver.respond = lambda request: 410 if request.topic == "gone" else Reply(422, body=b"upstream: HTTP 410")
    start(ROUTES)


def test_discard_changes_just_the_letters_that_it_counted(page, database, rejecting, visit):
    database.enqueue_many(3, topic="gone")
    database.enqueue_many(5, topic="bad")
    database.enqueue(topic="stray")
    wait_for_rows(database, "outbox_dead", 9)
    visit("dead")
    expect(page.get_by_role("main")).to_contain_text("9 letters in 3 groups")
    discard = page.get_by_role("row").filter(has_text="HTTP 410").get_by_role("button", name="Discard")
    discard.click()
    expect(page.get_by_role("dialog")).to_contain_text("3 dead letters of route hook")
    page.keyboard.press("Enter")  # The focus starts on the harmless button.
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert database.count("outbox_dead") == 9

    discard.click()
    go_ahead = page.get_by_role("button", name="Discard 3 letters")
    expect(go_ahead).to_be_visible()
    database.enqueue(topic="gone")
    wait_for_rows(database, "outbox_dead", 10)
    go_ahead.click()
    expect(page.locator("#toast")).to_have_text("Discarded 3 letters.")
    expect(page.get_by_role("main")).to_contain_text("7 letters in 3 groups")

    page.get_by_role("row").filter(has_text="no route").get_by_role("button", name="Replay").click()
    page.get_by_role("button", name="Replay 1 letter").click()
    expect(page.locator("#toast")).to_contain_text("Still no route takes 1 letter")


def test_letters_are_paged_and_replayed(page, database, receiver, rejecting, visit):
    messages = database.enqueue_many(60, topic="bad")
    wait_for_rows(database, "outbox_dead", 60)
    receiver.respond = lambda _: 200
    visit("dead")
    page.get_by_role("link", name="HTTP 422").click()
    rows = page.get_by_role("table", name="Letters").locator("tbody tr")
    expect(rows).to_have_count(50)
    page.get_by_role("link", name="Next page").click()
    expect(rows).to_have_count(10)
    rows.last.get_by_role("button", name="Replay").click()
    page.get_by_role("button", name="Replay 1 letter").click()
    expect(rows).to_have_count(9)
    receiver.wait_for(messages[-1])

    page.get_by_role("link", name="All causes").click()
    page.get_by_role("table", name="Causes").get_by_role("button", name="Replay").click()
    page.get_by_label("Letters a second").fill("1")
    expect(page.get_by_role("dialog")).to_contain_text("takes about 59 s")
    page.get_by_role("button", name="Replay 59 letters").click()
    receiver.wait_for(messages[0])
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#toast")).to_contain_text("Stopped")
    assert database.count("outbox_dead") > 0


def test_timeline_shows_outside_text_as_text(page, database, receiver, start, visit):
    receiver.respond = lambda _: Reply(500, body=MARKUP.encode())
    start({"hook": {"retry": {"max_retries": 1, "backoff": ["10ms"]}}})
    first = database.enqueue(key=MARKUP)
    wait_for_rows(database, "outbox_dead", 1)
    database.enqueue(key=MARKUP)
    wait_for_rows(database, "outbox_retry", 1)
    visit("search")

    def search(text):
        page.get_by_label("Message id or key").fill(text)
        page.keyboard.press("Enter")

    search(MARKUP + " ")
    cards = page.get_by_role("article")
    expect(cards).to_have_count(2)
    expect(cards.first).to_contain_text("held by the dead letter")
    page.get_by_role("link", name="See that message").click()
    expect(cards).to_have_count(1)
    steps = ["Enqueued", f"Failed: HTTP 500: {MARKUP}", f"Failed: HTTP 500: {MARKUP}", "It will not be tried again"]
    expect(page.get_by_role("listitem")).to_contain_text(steps)
    expect(page.locator("main img, main b")).to_have_count(0)

    search("nothing")
    expect(page.get_by_text("No such message")).to_be_visible()
    search(f" {message_id(database, first).upper()}\t")
    expect(cards).to_contain_text([MARKUP])
    search("00000000-0000-4000-8000-000000000000")
    expect(page.get_by_text("No such message")).to_be_visible()

    page.get_by_role("link", name="Dead letters").click()
    page.get_by_role("link", name="HTTP 500").click()
    expect(page.get_by_role("cell", name=MARKUP)).to_have_count(2)
    expect(page.locator("main img, main b")).to_have_count(0)
