"""G4: on a route, the messages of one key first arrive in order."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import HANG, Reply, stays_true
from tests.support.scenarios import QUICK_RETRY, Producers, assert_in_order


def unreliable(seed):
    chance = random.Random(seed)
    return lambda _: Reply(500 if chance.random() < 0.1 else 200, delay=chance.random() * 0.005)


def test_order_holds_within_and_between_transactions(database, receiver, start_relay):
    chance = random.Random(1)
    receiver.respond = lambda _: Reply(delay=chance.random() * 0.005)
    messages = database.enqueue_many(1500, keys=30)
    start_relay()
    for _ in range(10):
        messages += database.enqueue_many(60, keys=30)
    receiver.wait_for(messages)
    assert_in_order(receiver, messages)
    assert len(receiver.requests) == len(messages)


def test_order_holds_on_each_route_while_attempts_fail(database, receiver, start_relay):
    receiver.respond = unreliable(seed=2)
    start_relay({"a": {"retry": QUICK_RETRY}, "b": {"retry": QUICK_RETRY}})
    messages = [message for _ in range(5) for message in database.enqueue_many(60, keys=20)]
    for path in ("/a", "/b"):
        receiver.wait_for(messages, path)
        assert_in_order(receiver, messages, path)
    assert sum(request.acknowledged for request in receiver.requests) == 2 * len(messages)


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_order_holds_across_restarts_while_attempts_fail(database, receiver, start_relay, ending):
    """G1"""
    receiver.respond = unreliable(seed=3)
    messages = []
    for _ in range(2):
        relay = start_relay(retry=QUICK_RETRY)
        earlier = len(receiver.requests)
        messages += database.enqueue_many(300, keys=20)
        receiver.wait_for_requests(earlier + 150)
        getattr(relay, ending)()
    start_relay(retry=QUICK_RETRY)
    receiver.wait_for(messages)
    assert_in_order(receiver, messages)
    database.wait_for_status(len(messages), status="SUCCESS")


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_newer_message_does_not_overtake_one_awaiting_retry(database, receiver, start_relay, ending):
    """G6"""
    receiver.respond = lambda request: 500 if request.body == b"a1" else 200
    relay = start_relay(retry=QUICK_RETRY | {"backoff": ["500ms"]})
    held = [database.enqueue(body, key="a") for body in ("a1", "a2", "a3")]
    receiver.wait_for(database.enqueue("b1", key="b"))
    receiver.wait_for_attempts("a1", 2)
    getattr(relay, ending)()

    held.append(database.enqueue("a4", key="a"))
    start_relay(retry=QUICK_RETRY)
    receiver.wait_for(database.enqueue("b2", key="b"))
    receiver.respond = lambda _: 200
    receiver.wait_for(held)
    assert_in_order(receiver, held)


def test_hanging_request_holds_its_key_and_no_other(database, receiver, start_relay):
    """G6, with more messages behind it than the relay keeps at hand."""
    receiver.script("head", HANG)
    start_relay(http={"timeout": "2m"}, concurrency=4)
    held = [database.enqueue("head", key="held"), *database.enqueue_many(600, key="held")]
    receiver.wait_for(database.enqueue_many(50, keys=5))
    database.wait_for_status(50, status="SUCCESS")
    assert [request.body for request in receiver.requests if request.key == "held"] == [b"head"]
    receiver.release()
    held += database.enqueue_many(20, key="held")
    receiver.wait_for(held)
    assert_in_order(receiver, held)


def test_messages_without_a_key_wait_for_nothing(database, receiver, start_relay):
    receiver.respond = lambda _: HANG
    start_relay(http={"timeout": "2m"})
    for key in (None, None, "", ""):
        database.enqueue(key=key)
    assert [request.key for request in receiver.wait_for_requests(4)] == [None] * 4


def test_keys_are_compared_as_bytes(database, receiver, start_relay):
    keys = ["ab", "AB", "ab ", "áb", "a\u0301b", "x" * 511 + "1", "x" * 511 + "2"]
    receiver.respond = lambda _: 500
    start_relay()
    for count, key in enumerate(keys, 1):
        database.enqueue(key=key)
        database.wait_for_status(count, status="FAIL")
    assert [request.key for request in receiver.requests] == keys


@pytest.mark.parametrize(("on_dead", "expected"), [("hold", [b"a1"] * 2), ("continue", [b"a1"] * 2 + [b"a2", b"a3"])])
def test_dead_letter_holds_its_key_unless_told_to_let_pass(database, receiver, start_relay, on_dead, expected):
    receiver.respond = lambda request: 500 if request.body == b"a1" else 200
    settings = {"retry": {"backoff": ["20ms"], "max_retries": 1}, "on_dead": on_dead}
    relay = start_relay(**settings)
    database.enqueue("a1", key="a")
    database.enqueue("a2", key="a")
    database.wait_for_status(status="DEAD")
    relay.stop()
    database.enqueue("a3", key="a")
    start_relay(**settings)
    receiver.wait_for(database.enqueue(key="b"))
    receiver.wait_for_requests(len(expected) + 1)
    stays_true(lambda: [request.body for request in receiver.requests if request.key == "a"] == expected, 1)


@pytest.mark.engines("postgres", "mysql")
def test_writers_that_lock_their_entity_are_delivered_in_commit_order(database, receiver, start_relay):
    database.query("CREATE TABLE account (id INTEGER PRIMARY KEY, version INTEGER NOT NULL)")
    database.query("INSERT INTO account VALUES (1, 0)")

    def update(_):
        with database.begin() as transaction:
            transaction.query("UPDATE account SET version = version + 1 WHERE id = 1")
            [(version,)] = transaction.query("SELECT version FROM account")
            return transaction.enqueue(str(version), key="account-1")

    start_relay()
    with Producers(database, 2), ThreadPoolExecutor(6) as pool:
        messages = list(pool.map(update, range(100)))
    receiver.wait_for(messages)
    assert [int(request.body) for request in receiver.requests if request.key == "account-1"] == list(range(1, 101))
