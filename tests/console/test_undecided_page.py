"""Half messages, transactions and the checklist."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tests.support import wait_until
from tests.support.half import Halves, assert_released
from tests.support.metrics import wait_for_metrics
from tests.support.receiver import HANG, Reply
from tests.support.transfers import TRANSFER


@pytest.mark.engines("sqlite")
def test_half_messages_are_confirmed_and_cancelled(page, database, receiver, api, start, visit):
    start(half={"check_after": "1d", "checks": {"own": {"database": "main"}}})
    halves = Halves(api, "own")
    for half_id in ("order:1", "order:2"):
        halves.reserve(half_id)
    wait_for_metrics(api, {"half_reserved_messages{database=main}": 2, "half_unanswered_messages{database=main}": 0})
    visit("undecided")
    expect(page.get_by_text("No unfinished transactions")).to_be_visible()
    for half_id, verb in [("order:1", "Confirm"), ("order:2", "Cancel")]:
        row = page.get_by_role("row").filter(has_text=half_id)
        row.get_by_role("button", name=verb).click()
        page.get_by_role("button", name=f"{verb} the message").click()
        expect(row).to_be_hidden()
    expect(page.get_by_text("No undecided half messages")).to_be_visible()
    assert halves.show("order:2")["state"] == "cancelled"
    assert_released(database, receiver, "order:1")

    page.goto(f"{api.url}/#/search?q=order:2")
    expect(page.get_by_role("article").filter(has_text="Half message order:2")).to_contain_text("cancelled")
    expect(page.get_by_role("alert")).to_be_hidden()


@pytest.mark.engines("sqlite")
def test_unanswered_half_message_is_pointed_to_and_checked_again(lab, page, database, receiver, api, start, visit):
    producer = lab.receiver()
    producer.respond = lambda _: 503
    start(half={"check_after": "1ms", "max_checks": 1, "checks": {"web": {"http": {"url": producer.url}}}})
    Halves(api, "web").reserve("pay-1", msg_key="order-7")
    visit()
    link = page.get_by_role("link", name="Undecided")
    expect(link).to_have_attribute("title", "Needs attention")
    link.click()
    expect(page.get_by_role("row").filter(has_text="pay-1")).to_contain_text("order-7")

    producer.respond = lambda _: Reply(body=b'{"id": "pay-1", "outcome": "commit"}')
    page.get_by_role("button", name="Check the unanswered").click()
    page.get_by_role("button", name="Check again").click()
    expect(page.get_by_text("Checking 1 message again.")).to_be_visible()
    assert_released(database, receiver, "pay-1")
    expect(link).not_to_have_attribute("title", "Needs attention")


@pytest.mark.engines("postgres")
def test_transaction_is_resolved_and_a_branch_that_is_left_is_told_of(lab, page, api, transfers, service, visit):
    transfers.define["transfer"] = [*TRANSFER, service.branch(timeout="1h")]
    service.replies |= {"prepare": HANG, "abort": 503}
    victim = transfers.start(timeout="1m")
    with ThreadPoolExecutor() as pool:
        pool.submit(victim.call, "t-1")
        wait_until(lambda: len(transfers.prepared()) == 2, "both branches")
        victim.relay.kill()
    transfers.start(top_level={"api": api.settings})
    assert (
        wait_for_metrics(api, {"unfinished_transactions{database=a}": 1})["transaction_oldest_age_seconds{database=a}"]
        > 0
    )

    visit("undecided")
    row = page.get_by_role("row").filter(has_text="t-1")
    row.get_by_role("button", name="Resolve").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("button", name="Resolve").click()
    expect(dialog.get_by_role("alert")).to_contain_text("aborted, but a branch has not ended")
    dialog.get_by_role("button", name="Close").click()
    expect(row).to_contain_text("aborted")

    service.replies.clear()
    transfers.wait_settled()
    page.get_by_role("button", name="Refresh").click()
    expect(page.get_by_text("No unfinished transactions")).to_be_visible()
    assert transfers.moved() == (0, 0)

    page.goto(f"{api.url}/#/search?q=t-1")
    expect(page.get_by_role("article").filter(has_text="Transaction t-1")).to_contain_text("aborted")
    expect(page.get_by_role("alert")).to_be_hidden()


@pytest.mark.engines("sqlite")
def test_checklist_gives_each_finding_with_its_fix(page, api, start, visit):
    start()
    report = api.get("/v1/doctor")
    visit("checklist")
    expect(page.get_by_role("group")).to_have_count(len(report["groups"]))
    failure = next(finding for finding in report["findings"] if finding["status"] == "fail")
    expect(page.get_by_text(failure["fix"].replace("`", "")).first).to_be_visible()
    expect(page.get_by_text(f"· {failure['check']}").first).to_be_visible()
    expect(page.get_by_text("not checked: ")).to_be_visible()
