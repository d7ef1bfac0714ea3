"""A route's limits and retry times are those of the whole route, however many instances serve it."""

import itertools
import signal
import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.support import HANG, stays_true, wait_until
from tests.support.leases import wait_for_even_shares, wait_for_holder
from tests.support.scenarios import PATIENT


def test_concurrency_holds_over_all_instances(lab, database, receiver, outboxd):
    lab.configure(database, receiver, {"hook": {"shards": 6, "concurrency": 12, "http": PATIENT}})
    wait_for_even_shares(database, outboxd.start_many(3))
    receiver.respond = lambda _: HANG
    messages = database.enqueue_many(120)
    receiver.wait_for_requests(12)
    stays_true(lambda: len(receiver.requests) == 12, 1.5, "twelve requests in flight")
    receiver.respond = lambda _: 200
    receiver.release()
    receiver.wait_for(messages)


@pytest.mark.parametrize("leaving", [False, True], ids=["joining", "leaving"])
def test_concurrency_holds_while_shards_change_hands(lab, database, receiver, outboxd, leaving):
    """One shard may have used the slots of all that its instance holds."""
    lab.configure(database, receiver, {"hook": {"shards": 4, "concurrency": 4, "http": PATIENT}})
    messages = database.enqueue_many(16)
    # A message without a key goes by its seq, so these are those of the last shard.
    for message in messages[2::4]:
        receiver.script(message, HANG)
    first = outboxd.start()

    def in_flight():
        return sum(request.status is None for request in receiver.requests)

    wait_until(lambda: all(receiver.attempts(message) for message in messages[2::4]), "the last shard's requests")
    receiver.respond = lambda _: HANG
    if leaving:
        first.signal(signal.SIGTERM)
    second = outboxd.start()
    wait_for_holder(database, "sequencer", second)
    messages += database.enqueue_many(16)
    stays_true(lambda: in_flight() == 4, 1.5, "four requests in flight")
    receiver.respond = lambda _: 200
    receiver.release()
    receiver.wait_for(messages)
    if leaving:
        assert first.wait() == 0
    wait_for_even_shares(database, [second] if leaving else [first, second])
    assert len(receiver.requests) == len(messages)


def test_rate_limit_holds_over_all_instances(lab, database, receiver, outboxd):
    lab.configure(database, receiver, {"hook": {"shards": 6, "rate_limit": 100}})
    wait_for_even_shares(database, outboxd.start_many(3))
    started = time.monotonic()
    receiver.wait_for(database.enqueue_many(200))
    for count, request in enumerate(receiver.requests, 1):
        assert count <= 100 * (request.arrived_at - started) + 6


def test_retry_gaps_do_not_depend_on_the_instances(lab, database, receiver, outboxd):
    lab.configure(database, receiver, {"hook": {"retry": {"backoff": ["300ms", "1500ms", "600ms"], "max_retries": 3}}})
    receiver.respond = lambda _: 500
    relays = outboxd.start_many(3)
    holder = wait_for_even_shares(database, relays)["hook/0"]
    message = database.enqueue()
    receiver.wait_for_attempts(message, 2)
    holder.stop()
    [dead] = database.wait_for_status(status="DEAD")
    gaps = [later.arrived_at - earlier.arrived_at for earlier, later in itertools.pairwise(receiver.requests)]
    assert dead.retry_count == len(gaps) == 3
    assert all(gap > 0.8 * backoff for gap, backoff in zip(gaps, [0.3, 1.5, 0.6], strict=True))


@pytest.mark.engines("postgres", "mysql")
def test_leases_and_delays_ignore_time_zones(lab, engine, receiver, outboxd):
    postgres = engine.dialect == "postgres"
    database = lab.database(
        lab.server(engine, {"timezone": "Asia/Tokyo"} if postgres else {"default_time_zone": "+9:00"})
    )
    lab.configure(database, receiver, {"hook": {"shards": 2}})
    relays = [outboxd.start(env={"TZ": zone}) for zone in ("Pacific/Kiritimati", "America/Los_Angeles")]
    wait_for_even_shares(database, relays)
    due = time.monotonic() + 2
    local_time = (datetime.now(UTC) + timedelta(seconds=2)).astimezone(ZoneInfo("Asia/Kolkata")).replace(tzinfo=None)
    with database.begin() as transaction:
        transaction.query("SET timezone = 'Asia/Kolkata'" if postgres else "SET time_zone = '+5:30'")
        soon = [transaction.enqueue(deliver_at=local_time) for _ in range(4)]
        transaction.enqueue(deliver_at=datetime(2040, 3, 11, 2, 30))
    receiver.wait_for(soon)
    assert len(receiver.requests) == len(soon)
    assert receiver.requests[0].arrived_at >= due - 0.01
