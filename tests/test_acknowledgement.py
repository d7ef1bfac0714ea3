"""G2: only the destination's own acknowledgement counts, and anything else is stored and retried."""

import time
from datetime import UTC, datetime

import pytest

from tests.support import DROP, HANG, Reply, stays_true
from tests.support.scenarios import QUICK_RETRY


def test_any_2xx_is_an_acknowledgement(database, receiver, start_relay):
    statuses = ["200", "201", "202", "204", "299"]
    receiver.respond = lambda request: int(request.body)
    start_relay()
    for status in statuses:
        database.enqueue(status)
    rows = database.wait_for_status(len(statuses), status="SUCCESS")
    assert {(row.retry_count, row.last_error) for row in rows} == {(0, None)}


def test_redirects_and_errors_are_failed_attempts(database, receiver, start_relay):
    statuses = ["301", "302", "303", "307", "308", "400", "404", "409", "429", "500", "503"]
    moved = {"location": f"{receiver.url}/moved"}
    receiver.respond = lambda request: 200 if request.path == "/moved" else Reply(int(request.body), moved)
    start_relay()
    for status in statuses:
        database.enqueue(status, key=status)
    rows = database.wait_for_status(len(statuses), status="FAIL")
    assert all(row.retry_count == 1 and row.msg_key in row.last_error for row in rows)
    assert [request.path for request in receiver.requests] == ["/hook"] * len(statuses)


@pytest.mark.parametrize("reply", [HANG, DROP], ids=["timeout", "closed"])
def test_request_without_an_answer_is_retried(database, receiver, start_relay, reply):
    receiver.script("m", reply)
    start_relay(retry=QUICK_RETRY, http={"timeout": "5s"})
    receiver.wait_for(database.enqueue("m"))
    [row] = database.wait_for_status(status="SUCCESS")
    assert row.retry_count == 1
    assert [request.id for request in receiver.requests] == [row.message_id] * 2


def test_nothing_is_marked_done_while_the_destination_is_down(database, receiver, start_relay):
    receiver.stop()
    relay = start_relay(retry=QUICK_RETRY)
    messages = database.enqueue_many(100)
    database.wait_for_status(10, status="FAIL")
    relay.kill()
    assert {row.status for row in database.status()} <= {"INIT", "FAIL"}
    receiver.start()
    start_relay(retry=QUICK_RETRY)
    receiver.wait_for(messages)
    database.wait_for_status(100, status="SUCCESS")


@pytest.mark.parametrize(("answer", "outcome"), [(200, ("SUCCESS", 0)), (500, ("FAIL", 1))], ids=["200", "500"])
def test_slow_request_is_pending_until_its_answer_settles_it(database, receiver, start_relay, answer, outcome):
    receiver.script("slow", HANG)
    start_relay(http={"timeout": "2m"})
    database.enqueue("slow", key="slow")
    database.enqueue("quick", key="quick")
    database.wait_for_status(msg_key="quick", status="SUCCESS")
    receiver.wait_for_attempts("slow")
    stays_true(lambda: database.status(msg_key="slow")[0].status == "INIT", 2, "INIT")
    receiver.release(answer)
    [row] = database.wait_for_status(msg_key="slow", status=outcome[0])
    assert row.retry_count == outcome[1]
    assert len(receiver.attempts("slow")) == 1


def test_first_retry_is_a_minute_away_by_default_and_holds_its_key(database, receiver, start_relay):
    """G4"""
    receiver.script("first", 500)
    relay = start_relay()
    before = time.time()
    database.enqueue("first", key="k")
    database.enqueue("second", key="k")
    [failed] = database.wait_for_status(status="FAIL")
    due_at = database.value("SELECT due_at FROM outbox_retry WHERE retry_count = 1") / 1e6
    assert before + 54 <= due_at <= time.time() + 66
    assert instant_of(failed.next_attempt_at) == pytest.approx(due_at, abs=1)

    relay.stop()
    start_relay()
    receiver.wait_for(database.enqueue("other key", key="other"))
    stays_true(lambda: receiver.bodies() == [b"first", b"other key"], 1, "the key being held")
    assert [(row.status, row.retry_count) for row in database.status(msg_key="k")] == [("FAIL", 1), ("INIT", 0)]


def instant_of(value):
    moment = datetime.fromisoformat(value) if isinstance(value, str) else value
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def test_message_is_dead_after_its_last_retry(database, receiver, start_relay):
    """G1"""
    receiver.respond = lambda _: 500
    start_relay(retry={"backoff": ["20ms"], "max_retries": 3})
    database.enqueue()
    [dead] = database.wait_for_status(status="DEAD")
    assert (dead.route, dead.retry_count, dead.next_attempt_at) == ("hook", 3, None)
    assert "500" in dead.last_error
    stays_true(lambda: len(receiver.requests) == 4, 0.5, "one attempt and three retries")


def test_status_follows_a_message_from_intake_to_success(database, receiver, start_relay):
    """G1, G3"""
    receiver.script("m", 500, HANG)
    database.enqueue("m", topic="order.created", key="order-1")
    [waiting] = database.status()
    assert waiting[1:] == (None, "order.created", "order-1", "INIT", 0, None, None)

    start_relay(retry=QUICK_RETRY, http={"timeout": "2m"})
    receiver.wait_for_attempts("m", 2)
    [failed] = database.wait_for_status(status="FAIL")
    assert failed[1:6] == ("hook", "order.created", "order-1", "FAIL", 1)
    assert "500" in failed.last_error

    receiver.release()
    database.wait_for_status(status="SUCCESS")
    [done] = database.status()
    assert done[1:7] == ("hook", "order.created", "order-1", "SUCCESS", 1, None)
    assert {row.message_id for row in (waiting, failed, done)} == {request.id for request in receiver.requests}
    assert len({request.id for request in receiver.requests}) == 1
