"""The throttle, rate_limit and concurrency. These set upper bounds, which a slow machine cannot break."""

import time

import pytest

from tests.support import HANG, stays_true, wait_until


def route_state(outboxd):
    return outboxd.run("status", "--json").json()["routes"][0]["state"]


@pytest.mark.parametrize("status", [429, 503])
def test_unavailable_destination_gets_few_attempts_and_the_backlog_spends_none(
    database, receiver, outboxd, start_relay, status
):
    """G6"""
    receiver.respond = lambda request: status if request.path == "/down" else 200
    messages = database.enqueue_many(600)
    started = time.monotonic()
    start_relay({"down": {"retry": {"backoff": "1s"}}, "up": {}})
    receiver.wait_for(messages, "/up")
    wait_until(lambda: route_state(outboxd) == "throttled")
    stays_true(lambda: len(receiver.bodies("/down")) <= 64 + 20 + (time.monotonic() - started), 2)
    assert database.count("outbox_retry") <= len(receiver.bodies("/down"))
    assert len(set(receiver.bodies("/down"))) == len(receiver.bodies("/down")), "fresh messages go first"

    receiver.respond = lambda _: 200
    receiver.wait_for(messages, "/down")
    wait_until(lambda: route_state(outboxd) == "running")


def test_run_of_bad_messages_is_passed_at_fifty_a_second(database, receiver, start_relay):
    receiver.respond = lambda request: 400 if request.topic == "bad" else 200
    database.enqueue_many(71, topic="bad")
    good = database.enqueue_many(300)
    start_relay(concurrency=1)
    receiver.wait_for(good)
    assert receiver.requests[70].arrived_at - receiver.requests[19].arrived_at >= 50 / 50
    assert len(receiver.requests) == 371


def test_throttle_outlives_a_restart(database, receiver, outboxd, start_relay):
    receiver.respond = lambda _: 503
    database.enqueue_many(300)
    relay = start_relay()
    wait_until(lambda: route_state(outboxd) == "throttled")
    relay.stop()
    before, started = len(receiver.requests), time.monotonic()
    start_relay()
    receiver.wait_for_requests(before + 1)
    stays_true(lambda: len(receiver.requests) <= before + 1 + (time.monotonic() - started), 1)


@pytest.mark.engines("sqlite")
def test_throttle_can_be_turned_off(database, receiver, start_relay):
    receiver.respond = lambda _: 503
    database.enqueue_many(500)
    start_relay(throttle=False)
    database.wait_for_status(500, status="FAIL")


@pytest.mark.engines("sqlite")
def test_drain_gives_up_on_an_unavailable_destination_and_says_so(database, receiver, outboxd):
    receiver.respond = lambda _: 503
    database.enqueue_many(500)
    result = outboxd.run("run", "--db", database.url, "--to", receiver.url, "--drain", expect=1)
    assert "route default was not drained" in result.stderr
    assert not database.status(status="DEAD")


def test_rate_limit_counts_messages(database, receiver, start_relay):
    messages = database.enqueue_many(201)
    started = time.monotonic()
    start_relay({"single": {"rate_limit": 100}, "batched": {"rate_limit": 100, "http": {"batch": 20}}})
    receiver.wait_for(messages, "/single")
    database.wait_for_status(2 * len(messages), status="SUCCESS")
    for path, last_request_size in (("/single", 1), ("/batched", 20)):
        last = max(request.arrived_at for request in receiver.requests if request.path == path)
        assert last - started >= (len(messages) - last_request_size - 1) / 100


def test_concurrency_bounds_the_requests_in_flight(database, receiver, start_relay):
    receiver.respond = lambda _: HANG
    messages = database.enqueue_many(50)
    start_relay(concurrency=7)
    receiver.wait_for_requests(7)
    stays_true(lambda: len(receiver.requests) == 7, 1.6)  # Also after they have been recorded as slow.
    receiver.respond = lambda _: 200
    receiver.release()
    receiver.wait_for(messages)
    assert len(receiver.requests) == 50
