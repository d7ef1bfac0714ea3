"""The retry schedule, deliver_at and expire_after."""

import time
from datetime import UTC, datetime, timedelta, timezone

import pytest

from tests.support import Reply, stays_true, wait_until
from tests.support.scenarios import QUICK_RETRY, assert_in_order

SECOND = 1_000_000


def scheduled_delay(database):
    """Seconds from the last failure to the next attempt, as they are stored."""
    [(due_at, trail)] = database.query("SELECT due_at, trail FROM outbox_retry")
    return (due_at - int(trail.splitlines()[-1].split()[0])) / SECOND


def make_due(database, retry_count=None):
    database.query("UPDATE outbox_retry SET due_at = 1, retry_count = COALESCE(?, retry_count)", retry_count)
    database.query("UPDATE outbox_lease SET wakes = wakes + 1 WHERE route_id > 0")


def test_default_schedule_runs_to_a_dead_letter_after_eight_retries(database, receiver, start_relay):
    receiver.respond = lambda _: 500
    message = database.enqueue()
    for retry_count, minutes in enumerate([1, 3, 10, 30, 30, 30, 30, 30], 1):
        relay = start_relay()  # The count is on the row, not in the process.
        database.wait_for_status(status="FAIL", retry_count=retry_count)
        relay.stop()
        assert scheduled_delay(database) == pytest.approx(60 * minutes, rel=0.1001)
        make_due(database)
    start_relay()
    [dead] = database.wait_for_status(status="DEAD")
    assert (dead.retry_count, dead.next_attempt_at, dead.last_error) == (8, None, "HTTP 500")
    assert len(receiver.attempts(message)) == 9


def test_jitter_spreads_messages_that_failed_together(database, receiver, start_relay):
    receiver.respond = lambda _: 500
    database.enqueue_many(200)
    start_relay(throttle=False)
    database.wait_for_status(200, status="FAIL")
    rows = database.query("SELECT due_at, trail FROM outbox_retry")
    delays = [(due_at - int(trail.split()[0])) / SECOND for due_at, trail in rows]
    assert 54 <= min(delays) < 56
    assert 64 < max(delays) <= 66


def test_large_retry_counts_keep_the_last_step(database, receiver, start_relay):
    receiver.respond = lambda _: 500
    database.enqueue()
    start_relay(retry={"max_retries": 20_000})
    database.wait_for_status(status="FAIL")
    for retry_count in (31, 64, 10_000):
        make_due(database, retry_count)
        database.wait_for_status(retry_count=retry_count + 1)
        assert scheduled_delay(database) == pytest.approx(1800, rel=0.1001)


@pytest.mark.parametrize(("asked", "expected"), [("600", 600), ("1", 60), ("99999999", 86_400)])
def test_retry_after_lengthens_the_wait_up_to_a_day(database, receiver, start_relay, asked, expected):
    receiver.respond = lambda _: Reply(429, {"Retry-After": asked})
    database.enqueue()
    start_relay()
    database.wait_for_status(status="FAIL")
    assert scheduled_delay(database) == pytest.approx(expected, rel=0.1001 if expected == 60 else 0)


def test_each_route_has_its_own_policy(database, receiver, start_relay):
    receiver.respond = lambda _: 500
    message = database.enqueue()
    start_relay({name: {"retry": {"backoff": "20ms", "max_retries": n}} for name, n in (("none", 0), ("three", 3))})
    rows = database.wait_for_status(2, status="DEAD")
    assert [(row.route, row.retry_count) for row in rows] == [("none", 0), ("three", 3)]
    assert [len(receiver.attempts(message, path)) for path in ("/none", "/three")] == [1, 4]


def test_error_text_is_stored_short_and_clean(database, receiver, start_relay):
    receiver.respond = lambda _: Reply(500, body=b'no\x00 "luck"\r\n\\ \x1b[2J\xff' + "库存不足".encode() * 5000)
    database.enqueue()
    start_relay()
    [row] = database.wait_for_status(status="FAIL")
    assert row.last_error.startswith("HTTP 500: no")
    assert '"luck"' in row.last_error
    assert " \\ " in row.last_error
    assert "库存不足" in row.last_error
    assert row.last_error.isprintable()
    assert len(row.last_error.encode()) <= 300


def test_rejected_batch_is_split_until_only_the_bad_message_is_charged(database, receiver, start_relay):
    """G6"""
    receiver.respond = lambda request: 400 if b"poison" in request.body else 200
    database.enqueue_many(70, keys=5)
    database.enqueue('"poison"', key="bad")
    database.enqueue(key="bad")
    database.enqueue_many(70, keys=5)
    start_relay(http={"batch": 50})
    assert {row.retry_count for row in database.wait_for_status(140, status="SUCCESS")} == {0}
    database.wait_for_status(status="FAIL")
    assert sorted((row.status, row.retry_count) for row in database.status(msg_key="bad")) == [("FAIL", 1), ("INIT", 0)]


def test_long_queue_behind_a_failure_drains_in_order(database, receiver, start_relay):
    """G4, G6"""
    first = database.enqueue(key="key-0")
    receiver.script(first, 500)
    queue = [first, *database.enqueue_many(4500, keys=1)]
    other = database.enqueue(key="other")
    start_relay()
    receiver.wait_for(other)
    wait_until(lambda: database.count("outbox_retry") == len(queue))
    database.query("UPDATE outbox_retry SET due_at = 1 WHERE due_at IS NOT NULL")
    database.query("UPDATE outbox_lease SET wakes = wakes + 1 WHERE route_id > 0")
    queue += [database.enqueue(key="key-0") for _ in range(20)]
    receiver.wait_for(queue)
    assert_in_order(receiver, queue)
    assert len(receiver.requests) == len(queue) + 2
    wait_until(lambda: database.count("outbox_retry") == 0)


def test_slow_key_that_fills_memory_holds_back_no_other_key(database, receiver, start_relay):
    """G6"""
    receiver.respond = lambda request: Reply(delay=0.2 if request.key == "key-0" else 0)
    slow = database.enqueue_many(4500, keys=1)
    other = database.enqueue(key="other")
    start_relay()
    receiver.wait_for(other)
    arrived = [body for body in receiver.bodies() if body != other.body]
    assert arrived == [message.body for message in slow[: len(arrived)]]


def test_changing_on_dead_to_continue_frees_the_held_keys(database, receiver, start_relay):
    receiver.script("dies", 500)
    database.enqueue("dies", key="k")
    behind = database.enqueue(key="k")
    relay = start_relay(retry={"max_retries": 0})
    database.wait_for_status(status="DEAD")
    relay.stop()
    assert not receiver.attempts(behind)
    start_relay(on_dead="continue")
    receiver.wait_for(behind)


def enqueue_for(database, instant, **columns):
    """As an application in another zone would: with its session's zone set, and a local time."""
    local = instant.astimezone(timezone(timedelta(hours=8)))
    with database.begin() as transaction:
        if database.dialect == "sqlite":
            return transaction.enqueue(deliver_at=local.isoformat(), **columns)
        transaction.query("SET time_zone = '+08:00'" if database.dialect == "mysql" else "SET TIME ZONE 8")
        return transaction.enqueue(deliver_at=local.strftime("%Y-%m-%d %H:%M:%S.%f"), **columns)


def test_delayed_message_keeps_its_instant_and_holds_nothing(lab, database, receiver):
    lab.configure(database, receiver, {"hook": {}})
    lab.outboxd.start(env={"TZ": "America/Los_Angeles"})
    far = datetime(2045, 7, 1, 12, tzinfo=UTC)
    never_sent = enqueue_for(database, far, key="k")
    earliest = time.monotonic() + 2
    soon = enqueue_for(database, datetime.now(UTC) + timedelta(seconds=2), key="k")
    past = enqueue_for(database, datetime.now(UTC) - timedelta(hours=1), key="k")
    receiver.wait_for([past, soon])
    assert receiver.attempts(soon)[0].arrived_at >= earliest - 0.001  # SQLite's clock has whole milliseconds.
    assert not receiver.attempts(never_sent)
    wait_until(lambda: database.query("SELECT due_at FROM outbox_retry") == [(far.timestamp() * SECOND,)])
    database.wait_for_status(2, status="SUCCESS")
    [waiting] = database.status(status="INIT")
    assert str(waiting.next_attempt_at).startswith("2045-07-01")


def test_message_expires_instead_of_waiting_for_its_retry(database, receiver, start_relay):
    receiver.respond = lambda _: 500
    start_relay(expire_after="3s")
    message = database.enqueue()
    [dead] = database.wait_for_status(status="DEAD")
    assert dead.last_error.startswith("expired")
    assert len(receiver.attempts(message)) <= 1


def test_message_that_expired_in_the_backlog_is_never_sent(database, receiver, start_relay):
    database.enqueue(created_at="2020-01-01 00:00:00")
    fresh = database.enqueue()
    start_relay(expire_after="1h", retry=QUICK_RETRY)
    receiver.wait_for(fresh)
    assert database.wait_for_status(status="DEAD")[0].last_error.startswith("expired")
    stays_true(lambda: receiver.bodies() == [fresh.body], 0.2)
