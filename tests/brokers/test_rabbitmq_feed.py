"""What only the RabbitMQ feed does."""

import json
from datetime import datetime
from decimal import Decimal

import pytest

from tests.support import Fault, stays_true, wait_until

pytestmark = [pytest.mark.engines("postgres"), pytest.mark.brokers("rabbitmq")]


@pytest.fixture
def feed_from(outboxd, database):
    """Starts a relay with that feed. It has no route, so messages stay in the log."""

    def start(source):
        outboxd.write_config({"databases": {"main": {"url": database.url}}, "feeds": {"in": source}})
        return outboxd.start()

    return start


def fed(database, count, columns="payload"):
    wait_until(lambda: database.count("outbox_log") >= count, f"{count} rows")
    return database.query(f"SELECT {columns} FROM outbox_log ORDER BY seq")


def test_foreign_message_becomes_a_row(broker, destination, database, feed_from):
    headers = {
        "Order": 42,
        "big": -(2**40),
        "flag": True,
        "price": Decimal("12.50"),
        "at": datetime(2001, 9, 9, 1, 46, 40),
        "x-death": [{"queue": "a/b", "count": 1}],
        "empty": "",
    }
    properties = {"message_id": "m-1", "content_type": "text/plain", "correlation_id": "c", "type": "Paid"}
    messages = [(b"a" * 500_000, {**properties, "headers": headers}), (b"", {"headers": {"idempotency-key": "own"}})]
    broker.write(destination, messages, key="order.paid")
    broker.write(destination, [(b"no routing key", {})], key="")
    tls = {"url": broker.url(scheme="amqps"), "ca_file": broker.node.authority.ca_file}
    feed_from(broker.feed(destination, key_header="order", **tls))
    rows = fed(database, 3, "topic, msg_key, idempotency_key, payload, headers")
    assert [row[:4] for row in rows] == [
        ("order.paid", "42", "m-1", "a" * 500_000),
        ("order.paid", None, "own", ""),
        (destination, None, None, "no routing key"),
    ]
    stored = json.loads(rows[0][4])
    assert Decimal(stored.pop("price")) == Decimal("12.5")
    assert stored == {
        "Order": "42",
        "big": str(-(2**40)),
        "flag": "true",
        "at": "1000000000",
        "x-death": '[{"queue":"a/b","count":1}]',
        "empty": "",
        "content-type": "text/plain",
        "correlation-id": "c",
        "amqp-type": "Paid",
    }


def test_messages_without_an_id_all_count_and_repeats_are_marked(broker, destination, database, feed_from):
    broker.write(destination, [(b"same", {})] * 2)
    with broker.channel() as channel:
        channel.basic_get(destination)
    feed_from(broker.feed(destination))
    assert fed(database, 2, "payload, idempotency_key, headers") == [
        ("same", None, '{"outbox-redelivered":"true"}'),
        ("same", None, None),
    ]


def test_clean_stop_leaves_nothing_to_repeat(broker, destination, database, feed_from):
    broker.write(destination, [(b"%d" % n, {}) for n in range(5000)])
    relay = feed_from(broker.feed(destination))
    fed(database, 1)
    relay.stop()
    feed_from(broker.feed(destination))
    broker.write(destination, [(b"5000", {})])
    assert fed(database, 5001) == [(str(n),) for n in range(5001)]


@pytest.mark.parametrize("arguments", [{}, {"x-queue-type": "quorum"}, {"x-single-active-consumer": True}], ids=str)
def test_one_instance_consumes_and_the_next_takes_over_in_order(broker, database, feed_from, arguments):
    """G4"""
    queue = broker.destination(arguments=arguments)
    first = feed_from(broker.feed(queue))
    first.wait_for_log("feed in: consuming")
    second = feed_from(broker.feed(queue))
    second.wait_for_log("feed in: standing by")
    broker.publish(queue, [b"%d" % n for n in range(1000)])
    first.stop()
    broker.publish(queue, [b"%d" % n for n in range(1000, 1100)])
    wait_until(lambda: len(set(fed(database, 1100))) == 1100, "every message")
    assert list(dict.fromkeys(fed(database, 1100))) == [(str(n),) for n in range(1100)]
    assert "warning: feed" not in first.log + second.log


def test_broker_that_goes_after_refusing_an_exclusive_consumer_is_reported(broker, feed_from, lab):
    queue = broker.destination(arguments={"x-single-active-consumer": True})
    proxy = lab.proxy(broker.node.port)
    proxy.rule = lambda packet: Fault.CUT if packet.connection > 1 else None
    feed_from(broker.feed(queue, url=broker.url(port=proxy.port))).wait_for_log("warning: feed in: ")


def test_failing_commit_keeps_up_heartbeats_and_does_not_consume_again(broker, destination, database, feed_from, lab):
    """Each time that a message is handed out counts towards a delivery limit."""
    proxy = lab.proxy(broker.node.port)
    database.query("ALTER TABLE outbox_message ADD CONSTRAINT refusing CHECK (false)")
    broker.publish(destination, [b"a"])
    relay = feed_from(broker.feed(destination, url=broker.url(port=proxy.port), heartbeat="3s"))
    relay.wait_for_log("feed in: cannot write")
    packets, connections = proxy.packet_count, proxy.connection_count
    wait_until(lambda: proxy.packet_count > packets, "a heartbeat")
    proxy.cut()
    wait_until(lambda: broker.ready(destination) == 1, "the message to be back in the queue")
    stays_true(lambda: proxy.connection_count == connections, 1)
    database.query("ALTER TABLE outbox_message DROP CONSTRAINT refusing")
    assert len(set(fed(database, 2, "payload, idempotency_key"))) == 1


def test_queue_that_is_deleted_is_named_and_awaited(broker, destination, database, feed_from):
    relay = feed_from(broker.feed(destination))
    relay.wait_for_log("feed in: consuming")
    with broker.channel() as channel:
        channel.queue_delete(destination)
        relay.wait_for_log("feed in: .*the queue was deleted")
        channel.queue_declare(destination, durable=True)
    broker.write("", [(b"again", {})], key=destination)
    assert fed(database, 1) == [("again",)]
