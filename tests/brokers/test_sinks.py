"""What every broker's sink must do."""

import random
import re

import pytest

from tests.brokers.broker import WRONG_PASSWORD, by_key, first_arrivals, succeeded, wait_for_success
from tests.support import wait_until

pytestmark = pytest.mark.engines("postgres")

TRACEPARENT = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"


def test_committed_messages_arrive_and_others_do_not(broker, destination, database, relay_to):
    """G1"""
    relay_to(broker.sink(destination))
    late = database.begin()
    late.enqueue("late")
    undone = database.begin()
    undone.enqueue("undone")
    undone.rollback()
    database.enqueue("early")
    broker.wait_for(destination, 1)
    late.commit()
    rows = database.wait_for_status(2, status="SUCCESS")
    records = broker.read(destination)
    assert sorted(record.body for record in records) == [b"early", b"late"]
    assert {record.id for record in records} == {row.message_id for row in rows}


def test_each_key_keeps_its_order(broker, destination, database, relay_to):
    """G4"""
    messages = database.enqueue_many(6000, keys=300) + database.enqueue_many(100, keys=1)
    relay_to(broker.sink(destination))
    assert first_arrivals(broker.wait_for(destination, len(messages))) == by_key(messages)


def test_bytes_and_unicode_survive(broker, destination, database, relay_to):
    payloads = [bytes(range(256)), "订单 é 🙂\r\n\t\\", random.Random(1).randbytes(200_000), '{"a": 1.10}']
    messages = [database.enqueue(payload, key="ключ 🔑", topic="订单.created") for payload in payloads]
    relay_to(broker.sink(destination))
    records = broker.wait_for(destination, len(messages))
    assert first_arrivals(records) == by_key(messages)
    assert {record.topic for record in records} == {"订单.created"}
    assert [record.headers["content-type"] for record in records[:2]] == [
        "application/octet-stream",
        "application/json",
    ]


def test_headers_pass_through_but_override_nothing(broker, destination, database, relay_to):
    headers = (
        f'{{"traceparent": "{TRACEPARENT}", "X-Tenant": "café", "content-type": "text/plain",'
        ' "idempotency-key": "forged", "ce-id": "forged", "ce_id": "forged"}'
    )
    database.enqueue("a", topic="order.paid", headers=headers, idempotency_key="serial 1")
    relay_to(broker.sink(destination))
    [row] = database.wait_for_status(status="SUCCESS")
    [record] = broker.read(destination)
    assert (record.id, record.topic, record.key) == (row.message_id, "order.paid", None)
    wanted = {
        "traceparent": TRACEPARENT,
        "x-tenant": "café",
        "content-type": "text/plain",
        "idempotency-key": "order.paid:serial%201",
    }
    assert {name: record.headers.get(name) for name in wanted} == wanted


def test_refused_message_dies_alone_and_holds_its_key(broker, destination, database, relay_to, outboxd):
    """G4, G6"""
    with database.begin() as transaction:
        before = transaction.enqueue("before", key="held")
        others = transaction.enqueue_many(100, keys=50)
        transaction.enqueue(random.Random(1).randbytes(broker.too_large_bytes), key="held")
        after = transaction.enqueue("after", key="held")
        others += transaction.enqueue_many(100, keys=50)
    relay_to(broker.sink(destination))
    [dead] = database.wait_for_status(status="DEAD")
    assert re.search(broker.too_large_reason, dead.last_error)
    assert (dead.msg_key, dead.retry_count) == ("held", 0)
    wait_for_success(database, len(others) + 1)
    assert first_arrivals(broker.read(destination)) == by_key([before, *others])
    assert not any(row.retry_count for row in database.status())

    outboxd.run("dead", "discard", dead.message_id)
    assert first_arrivals(broker.wait_for(destination, len(others) + 2))["held"] == [before.body, after.body]


def test_silence_is_not_delivery(broker, destination, database, relay_to, outboxd):
    """G2, G3: attempts that time out are retried, end as a dead letter, and can be replayed."""
    relay_to(broker.sink(destination, timeout="2s"), retry={"backoff": ["50ms"], "max_retries": 1})
    messages = [database.enqueue("connects", key="k")]

    def replayed_until_delivered():  # On a busy machine an attempt may time out by itself.
        if database.status(status="DEAD"):
            outboxd.run("dead", "replay", "--all")
        return succeeded(database) == len(messages)

    wait_until(replayed_until_delivered, timeout=90)
    with broker.frozen():
        messages += [database.enqueue("unanswered", key="k"), database.enqueue("behind", key="k")]
        [dead] = database.wait_for_status(status="DEAD")
        assert dead.retry_count == 1
        assert succeeded(database) == 1
    wait_until(replayed_until_delivered, timeout=90)
    assert first_arrivals(broker.read(destination)) == by_key(messages)


def test_relay_stops_while_the_broker_is_silent(broker, destination, database, relay_to):
    relay = relay_to(broker.sink(destination, timeout="2s"))
    messages = database.enqueue_many(1)
    wait_for_success(database, 1)
    with broker.frozen():
        messages += database.enqueue_many(50, keys=10)
        wait_until(lambda: database.count("outbox_retry") > 0, "the messages to be in flight")
        relay.stop()
        assert succeeded(database) == 1
    relay_to(broker.sink(destination))
    assert first_arrivals(broker.wait_for(destination, len(messages))) == by_key(messages)


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_broker_ends_in_mid_stream(broker, destination, database, relay_to, end):
    """G1, G2, G4"""
    relay_to(broker.sink(destination, timeout="3s"), rate_limit=1000)
    messages = database.enqueue_many(2000, keys=40)
    wait_for_success(database, 1)
    getattr(broker, end)()
    messages += database.enqueue_many(100, keys=40)
    wait_until(lambda: any(row.last_error for row in database.status(status="FAIL")), "a failed attempt")
    assert succeeded(database) <= 2000
    broker.start()
    wait_for_success(database, len(messages))
    assert first_arrivals(broker.read(destination)) == by_key(messages)


def test_relay_is_killed_in_mid_stream(broker, destination, database, relay_to):
    """G1, G3, G4"""
    messages = database.enqueue_many(3000, keys=100)
    relay = relay_to(broker.sink(destination), rate_limit=1000)
    wait_for_success(database, 1)
    relay.kill()
    relay_to(broker.sink(destination))
    wait_for_success(database, len(messages))
    assert first_arrivals(broker.read(destination)) == by_key(messages)


def test_reload_moves_a_route_without_loss(broker, destination, database, relay_to, outboxd):
    second = broker.destination()
    relay = relay_to(broker.sink(destination), rate_limit=1000)
    messages = database.enqueue_many(2000, keys=100)
    wait_for_success(database, 1)
    outboxd.write_config({"databases": {"main": {"url": database.url}}, "routes": {"out": broker.sink(second)}})
    relay.reload()
    messages.append(database.enqueue("last", key="key-0"))
    wait_for_success(database, len(messages))
    later = broker.read(second)
    assert b"last" in [record.body for record in later]
    assert first_arrivals(broker.read(destination) + later) == by_key(messages)


def test_wrong_credentials_are_named(broker, destination, database, relay_to):
    relay = relay_to(broker.sink_with_wrong_password(destination, timeout="2s"))
    database.enqueue()
    named = "(?i)authentication|credentials|login"
    assert [row.status for row in database.wait_for_error(named)] == ["FAIL"]
    relay.wait_for_log(named)
    assert not database.status(status="DEAD")
    assert WRONG_PASSWORD not in relay.log + str(database.status())
    assert broker.read(destination) == []
