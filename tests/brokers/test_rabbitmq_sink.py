"""What only the RabbitMQ sink does."""

import json
import re
import time

import pytest

from tests.brokers.broker import first_arrivals
from tests.brokers.rabbitmq_node import CERTIFICATE_USER, LIMITED_USER
from tests.support import wait_until
from tests.support.ports import HOST
from tests.support.proxy import Fault

pytestmark = [pytest.mark.engines("postgres"), pytest.mark.brokers("rabbitmq")]


def bodies(broker, queue):
    return [record.body for record in broker.read(queue)]


def test_message_is_persistent_and_has_its_properties(broker, destination, database, relay_to):
    headers = {"correlation-id": "c-1", "reply-to": "answers", "content-encoding": "x" * 256, "ce-region": "eu"}
    database.enqueue("", topic="order.paid", key="order 1", headers=json.dumps(headers))
    relay_to(broker.sink(destination))
    [row] = database.wait_for_status(status="SUCCESS")
    [(method, properties, body)] = broker.take(destination)
    assert (method.exchange, method.routing_key, body) == (destination, "order.paid", b"")
    assert (properties.delivery_mode, properties.message_id) == (2, row.message_id)
    assert (properties.correlation_id, properties.reply_to) == ("c-1", "answers")
    assert abs(properties.timestamp - time.time()) < 600
    wanted = {
        "cloudEvents_id": row.message_id,
        "cloudEvents_type": "order.paid",
        "cloudEvents_subject": "order 1",
        "cloudEvents_region": "eu",
        "idempotency-key": row.message_id,
        "content-encoding": "x" * 256,
    }
    assert wanted.items() <= properties.headers.items()


@pytest.mark.parametrize("exchange", ["", "amq.default"])
def test_default_exchange_reaches_a_quorum_queue_by_name(broker, database, relay_to, exchange):
    queue = broker.destination(arguments={"x-queue-type": "quorum"})
    database.enqueue("a")
    relay_to(broker.sink(exchange, routing_key=queue, url=broker.url() + "/"))
    assert [record.body for record in broker.wait_for(queue, 1)] == [b"a"]


def test_unroutable_message_fails_and_holds_its_key(broker, database, relay_to):
    """G2, G4, G6: RabbitMQ confirms it like any other."""
    queue = broker.destination("bound.#")
    with database.begin() as transaction:
        others = transaction.enqueue_many(50, keys=50, topic="bound.a")
        transaction.enqueue(b"\1" * 300_000, topic="loose", key="k")
        transaction.enqueue("second", topic="bound.a", key="k")
        others += transaction.enqueue_many(50, keys=50, topic="bound.a")
    relay_to(broker.sink(queue))
    [failed] = database.wait_for_error("routed to no queue: NO_ROUTE")
    assert failed.topic == "loose"
    database.wait_for_status(len(others), status="SUCCESS")
    assert sorted(bodies(broker, queue)) == sorted(message.body for message in others)

    with broker.channel() as channel:
        channel.queue_bind(queue, queue, "loose")
    assert first_arrivals(broker.wait_for(queue, len(others) + 2))["k"] == [b"\1" * 300_000, b"second"]


def test_missing_exchange_is_named_and_retried(broker, destination, database, relay_to):
    exchange = f"later-{destination}"
    database.enqueue_many(10, keys=10)
    relay_to(broker.sink(exchange))
    database.wait_for_error(f"no such exchange.*{exchange}")
    with broker.channel() as channel:
        channel.exchange_declare(exchange, "fanout")
        channel.queue_bind(destination, exchange)
    database.wait_for_status(10, status="SUCCESS")
    assert len(broker.read(destination)) == 10


def test_full_queue_is_not_delivery(broker, database, relay_to):
    """G2, G4"""
    queue = broker.destination(arguments={"x-max-length": 2, "x-overflow": "reject-publish"})
    messages = database.enqueue_many(5, keys=1)
    relay_to(broker.sink(queue))
    database.wait_for_error("a queue is full")
    assert len(database.status(status="SUCCESS")) == 2
    assert [record.body for record in broker.wait_for(queue, 5)] == [message.body for message in messages]


def test_closed_channel_is_laid_to_the_right_messages(broker, destination, database, relay_to):
    """G4, G6: the broker does not say which of those in flight it refused."""
    with broker.channel() as channel:
        channel.queue_bind(destination, "amq.topic", "#")
    with database.begin() as transaction:
        others = []
        for key in "abc":
            others += transaction.enqueue_many(100, keys=100, topic="allowed.a")
            transaction.enqueue("refused", topic="forbidden", key=key)
            transaction.enqueue("behind", topic="allowed.a", key=key)
    relay_to(broker.sink("amq.topic", url=broker.url(LIMITED_USER)), retry={"backoff": ["1h"]})
    database.wait_for_status(len(others), status="SUCCESS")
    failed = database.wait_for_status(3, status="FAIL")
    assert sorted((row.topic, row.msg_key) for row in failed) == [("forbidden", key) for key in "abc"]
    assert all(row.last_error.startswith("access refused: ACCESS_REFUSED") for row in failed)
    assert set(bodies(broker, destination)) == {message.body for message in others}


def test_large_refusals_repeat_no_other_message(broker, destination, database, relay_to):
    for _ in range(3):
        database.enqueue_many(100, keys=100)
        database.enqueue(bytes(broker.too_large_bytes))
    database.enqueue(bytes(broker.too_large_bytes - 1))
    relay_to(broker.sink(destination))
    database.wait_for_status(3, status="DEAD")
    database.wait_for_status(301, status="SUCCESS")
    assert len(broker.read(destination)) == 301


def test_messages_with_impossible_headers_die_alone(broker, destination, database, relay_to):
    database.enqueue("bad", headers=json.dumps({"x" * 256: "a"}))
    database.enqueue("refused", headers=json.dumps({"reply-to": "amq.rabbitmq.reply-to"}))
    database.enqueue("good", headers=json.dumps({"x" * 255: "a" * 30_000}))
    relay_to(broker.sink(destination))
    too_long, refused = sorted(row.last_error for row in database.wait_for_status(2, status="DEAD"))
    assert "255 bytes" in too_long
    assert refused.startswith("refused by the broker: PRECONDITION_FAILED")
    [record] = broker.wait_for(destination, 1)
    assert record.headers["x" * 255] == "a" * 30_000


@pytest.fixture
def memory_alarm(broker, destination):
    broker.node.set_memory_alarm(True)
    yield
    broker.node.set_memory_alarm(False)


def test_memory_alarm_is_named_and_outlasted(broker, destination, database, relay_to, memory_alarm):
    """G2, G4, with more to send than the sockets hold."""
    messages = [database.enqueue(bytes([n]) * 16_000, key=f"key-{n % 250}") for n in [*range(250)] * 2]
    messages += [database.enqueue(bytes(1_900_000), key="large") for _ in range(2)]
    sink = broker.sink(destination, timeout="2s", heartbeat="2s")
    relay = relay_to(sink)
    database.wait_for_error("the broker blocks publishers: low on memory")
    relay.stop()
    relay = relay_to(sink)
    relay.wait_for_log("route out: the broker blocks publishers")
    broker.node.set_memory_alarm(False)
    database.wait_for_status(len(messages), status="SUCCESS")
    arrived = first_arrivals(broker.read(destination))
    assert arrived == {key: [each.body for each in messages if each.key == key] for key in arrived}
    assert len(arrived) == 251


def test_heartbeats_are_sent_and_find_a_dead_connection(broker, destination, database, relay_to, lab):
    proxy = lab.proxy(broker.node.port)
    relay_to(broker.sink(destination, url=broker.url(port=proxy.port), heartbeat="2s", timeout="5m"))
    database.enqueue("first")
    database.wait_for_status(status="SUCCESS")
    packets = proxy.packet_count
    wait_until(lambda: proxy.packet_count >= packets + 2, "heartbeats")
    proxy.black_hole()
    database.enqueue("second")
    database.wait_for_status(2, status="SUCCESS")
    assert first_arrivals(broker.read(destination)) == {None: [b"first", b"second"]}


def test_lost_confirm_is_asked_for_again_on_a_new_connection(broker, destination, database, relay_to, lab):
    """G2, G3"""
    proxy = lab.proxy(broker.node.port)
    relay_to(broker.sink(destination, url=broker.url(port=proxy.port)), retry={"backoff": ["1h"]})
    database.enqueue("first", key="k")
    database.wait_for_status(status="SUCCESS")
    proxy.rule = lambda packet: Fault.LOSE_REPLY if packet.connection == 1 and b"second" in packet.data else None
    database.enqueue("second", key="k")
    database.wait_for_status(2, status="SUCCESS")
    assert first_arrivals(broker.read(destination)) == {"k": [b"first", b"second"]}
    assert proxy.connection_count == 2


def test_tls_with_a_password_or_a_certificate(broker, destination, database, outboxd):
    client = broker.node.authority.issue(CERTIFICATE_USER)
    by_certificate = {"cert_file": client.cert_file, "key_file": client.key_file}
    routes = {
        "password": broker.sink(destination, url=broker.url(scheme="amqps"), ca_file=client.ca_file),
        "certificate": broker.sink(
            destination, url=f"amqps://{HOST}:{broker.node.tls_port}", ca_file=client.ca_file, **by_certificate
        ),
    }
    outboxd.write_config({"databases": {"main": {"url": database.url}}, "routes": routes})
    messages = [*database.enqueue_many(500, keys=100), database.enqueue(bytes(range(256)) * 7000)]
    outboxd.start()
    database.wait_for_status(2 * len(messages), status="SUCCESS")
    assert sorted(bodies(broker, destination)) == sorted(2 * [message.body for message in messages])


def test_each_failure_to_connect_names_its_cause(broker, destination, database, outboxd, authority):
    secure, trusted = broker.url(scheme="amqps"), broker.node.authority.ca_file
    cases = {
        "untrusted": ({"url": secure}, "TLS failed: .*certificate"),
        "other-authority": ({"url": secure, "ca_file": authority.ca_file}, "TLS failed: .*certificate"),
        "other-name": ({"url": secure.replace(HOST, "localhost"), "ca_file": trusted}, "TLS failed: hostname mismatch"),
        "no-tls-there": ({"url": broker.url(scheme="amqps", port=broker.node.port)}, "TLS failed|connection lost"),
        "tls-there": ({"url": broker.url(port=broker.node.tls_port)}, "amqps://"),
        "vhost": ({"url": broker.url() + "/nowhere"}, "virtual host refused: .*nowhere"),
        "guest": ({"url": f"amqp://{HOST}:{broker.node.port}"}, "wrong credentials"),
    }
    routes = {name: broker.sink(destination, **settings) for name, (settings, _) in cases.items()}
    outboxd.write_config({"databases": {"main": {"url": database.url}}, "routes": routes})
    database.enqueue()
    relay = outboxd.start()
    for row in database.wait_for_status(len(cases), status="FAIL"):
        assert re.search(cases[row.route][1], row.last_error), row
    assert "s3cret" not in relay.log + str(database.status())
    assert broker.read(destination) == []


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"url": "http://u:s3cret@127.0.0.1"}, "not an AMQP URL"),
        ({"url": "amqp://u:s3cret@x@127.0.0.1"}, "percent-encoded"),
        ({"url": "amqp://u:1/s3cret@127.0.0.1"}, "percent-encoded"),
        ({"url": "amqp://u:s3cret@127.0.0.1?heartbeat=5"}, "takes no parameters"),
        ({"ca_file": "ca.pem"}, "does not use TLS"),
        ({"exchange": "x" * 256}, "255 bytes"),
    ],
)
def test_bad_settings_are_refused(broker, outboxd, settings, complaint):
    outboxd.write_config(
        {"databases": {"main": {"url": "sqlite:a.db"}}, "routes": {"out": broker.sink("x", **settings)}}
    )
    stderr = outboxd.run("run", expect=2).stderr
    assert complaint in stderr
    assert "s3cret" not in stderr
