"""What is special to the Kafka sink and feed."""

import hashlib
import json
import random
import secrets
from collections import Counter
from contextlib import closing
from urllib.parse import unquote_to_bytes

import pytest

from tests.brokers.broker import WRONG_PASSWORD, by_key, first_arrivals
from tests.brokers.kafka import PASSWORD, KafkaRecord
from tests.support import Authority, Port, stays_true, wait_until

pytestmark = pytest.mark.brokers("kafka")
on_postgres = pytest.mark.engines("postgres")


@pytest.fixture
def feed_from(outboxd, database, receiver):
    """Starts a relay that feeds the database, and posts what arrives there to the receiver."""

    def start(source, **routes):
        config = {"databases": {"main": {"url": database.url}}, "feeds": {"in": source}}
        outboxd.write_config(config | {"routes": routes or {"hook": {"http": {"url": receiver.url}}}})
        return outboxd.start()

    return start


@on_postgres
def test_keys_go_where_javas_client_puts_them(broker, database, relay_to):
    ours, theirs = broker.destination(partitions=7), broker.destination(partitions=7)
    chance = random.Random(3)
    keys = ["".join(chance.choices("abc-019é订🙂", k=1 + n % 20)) for n in range(200)]
    with database.begin() as transaction:
        for key in keys:
            transaction.enqueue(key=key)
    relay_to(broker.sink(ours))
    broker.write(theirs, [KafkaRecord(key.encode(), b"") for key in keys])
    broker.wait_for(ours, len(keys))
    places = [{(record.key, record.partition) for record in broker.records(topic)} for topic in (ours, theirs)]
    assert places[0] == places[1]
    assert {partition for _, partition in places[0]} == set(range(7))
    assert broker.ask("producers", ours) == ["1"]  # The broker tracks only idempotent ones.


@on_postgres
def test_record_is_a_cloudevent_in_the_messages_own_topic(broker, database, relay_to):
    topic = broker.destination(f"order.{secrets.token_hex(4)}")
    database.enqueue("", topic=topic, key="é 1", headers='{"ce-region": "eu", "CE_TYPE": "forged"}')
    relay_to({"kafka": {"brokers": f"{broker.address()}, {broker.address()}"}})
    [row] = database.wait_for_status(status="SUCCESS")
    [record] = broker.records(topic)
    headers = {name: value.decode() for name, value in record.headers}
    assert len(headers) == len(record.headers)
    assert headers.pop("ce_source").startswith("urn:outboxd:")
    assert headers.pop("ce_time").endswith("Z")
    assert (record.key, record.value) == ("é 1".encode(), b"")
    assert headers == {
        "ce_specversion": "1.0",
        "ce_id": row.message_id,
        "ce_type": topic,
        "ce_subject": "é 1",
        "ce_region": "eu",
        "content-type": "application/json",
        "idempotency-key": row.message_id,
    }


@on_postgres
def test_illegal_topic_is_dead_and_a_missing_one_is_retried(broker, destination, database, relay_to):
    missing = f"missing-{secrets.token_hex(4)}"
    database.enqueue(topic="no spaces", key="held")
    database.enqueue("behind", topic=destination, key="held")
    database.enqueue("fine", topic=destination)
    database.enqueue("waits", topic=missing)
    relay_to({"kafka": {"brokers": broker.address(), "timeout": "3s"}})
    [dead] = database.wait_for_status(status="DEAD")
    assert (dead.topic, dead.last_error) == ("no spaces", "Kafka TOPIC_EXCEPTION: Broker: Invalid topic")
    assert [row.topic for row in database.wait_for_error("Unknown topic")] == [missing]
    broker.destination(missing)
    assert first_arrivals(broker.wait_for(missing, 1)) == {None: [b"waits"]}
    assert first_arrivals(broker.wait_for(destination, 1)) == {None: [b"fine"]}


@on_postgres
def test_batch_that_is_refused_blames_only_the_guilty(broker, database, relay_to, outboxd):
    """G4. Batches exceed this topic's limit, and it takes no record without a key."""
    topic = broker.destination(partitions=1, settings={"max.message.bytes": 5000, "cleanup.policy": "compact"})
    with database.begin() as transaction:
        innocent = transaction.enqueue_many(100, keys=100)
        held = [transaction.enqueue(payload, key="held").body for payload in ("x" * 6000, "2", "3")]
        transaction.enqueue("no key")
        innocent += transaction.enqueue_many(100, keys=100)
    relay_to(broker.sink(topic))
    database.wait_for_status(len(innocent), status="SUCCESS")
    dead = {row.msg_key: row for row in database.wait_for_status(2, status="DEAD")}
    assert {key: row.last_error.partition(":")[0] for key, row in dead.items()} == {
        "held": "Kafka MSG_SIZE_TOO_LARGE",
        None: "Kafka INVALID_RECORD",
    }
    assert sorted(record.body for record in broker.read(topic)) == sorted(message.body for message in innocent)

    broker.ask("alter", topic, "max.message.bytes", 100_000)

    def replayed():  # The broker takes the new limit a little later.
        if database.status(status="DEAD", msg_key="held"):
            outboxd.run("dead", "replay", dead["held"].message_id)
        return len(database.status(status="SUCCESS", msg_key="held")) == 3

    wait_until(replayed)
    assert first_arrivals(broker.read(topic))["held"] == held


@on_postgres
def test_sink_with_a_client_certificate_and_feed_with_sasl(broker, destination, database, receiver, feed_from):
    certificate = broker.authority.issue("relay")
    mutual = {
        "security.protocol": "ssl",
        "ssl.ca.location": certificate.ca_file,
        "ssl.certificate.location": certificate.cert_file,
        "ssl.key.pem": certificate.key_file.read_text(),
        "compression.type": "zstd",
        "acks": "ALL",
    }
    second = broker.destination()
    broker.publish(destination, [b"secure"])
    sink = broker.sink(second, brokers=broker.address("SSL"), properties=mutual)
    login = broker.login()
    login["properties"]["debug"] = "all"
    relay = feed_from(broker.feed(destination, **login), out=sink)
    assert [record.body for record in broker.wait_for(second, 1)] == [b"secure"]
    assert PASSWORD not in relay.log


@on_postgres
def test_broker_with_a_foreign_certificate_is_refused(broker, destination, database, relay_to, tmp_path):
    login = broker.login()
    login["properties"]["ssl.ca.location"] = Authority(tmp_path).ca_file
    database.enqueue()
    relay_to(broker.sink(destination, timeout="1s", **login))
    database.wait_for_error("Kafka TLS failed.*certificate verify failed")
    assert broker.read(destination) == []


@on_postgres
def test_scram_works_or_names_the_library_that_it_needs(broker, destination, database, relay_to):
    database.enqueue()
    relay_to(broker.sink(destination, timeout="1s", **broker.login(mechanism="SCRAM-SHA-256")))
    [row] = wait_until(
        lambda: [r for r in database.status() if r.status == "SUCCESS" or "authentication" in (r.last_error or "")]
    )
    assert row.status == "SUCCESS" or "needs librdkafka 2.6.1" in row.last_error


@pytest.mark.engines("sqlite")
@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"properties": {"acks": 1}}, "acks cannot be set"),
        ({"properties": {"topic.request.required.acks": 0}}, "acks cannot be set"),
        ({"properties": {"enable.idempotence": False}}, "always idempotent"),
        ({"properties": {"partitioner": "random"}}, "keep its partition"),
        ({"properties": {"delivery.report.only.error": True}}, "every acknowledgement"),
        ({"properties": {"enable.auto.offset.store": True}}, "only after the database"),
        ({"properties": {"max.in.flight": 6}}, "max.in.flight"),
        ({"properties": {"sasl.jaas.config": WRONG_PASSWORD}}, "a login is sasl.username"),
        ({"properties": {"linger": 1}}, 'no property "linger"'),
        ({"properties": {"security.protocol": WRONG_PASSWORD}}, 'that value for "security.protocol"'),
        ({"properties": {"security.protocol": "ssl", "ssl.ca.location": "absent.pem"}}, "ssl.ca.location"),
        ({"brokers": f"sasl_ssl://relay:{WRONG_PASSWORD}@127.0.0.1:1"}, "host:port"),
        ({"topic": "a b"}, "not the name of a Kafka topic"),
    ],
)
def test_bad_settings_are_refused_at_the_start(broker_name, database, outboxd, settings, complaint):
    route = {"kafka": {"brokers": "127.0.0.1:1", **settings}}  # It exits before it connects.
    outboxd.write_config({"databases": {"main": {"url": database.url}}, "routes": {"out": route}})
    said = outboxd.run("run", expect=2).stderr
    assert complaint in said
    assert WRONG_PASSWORD not in said


def encoded_parts(request):
    pairs = [part.partition("=") for part in request.headers["outbox-encoded"].split("&")]
    return [(unquote_to_bytes(name), unquote_to_bytes(value) if equals else None) for name, equals, value in pairs]


def test_feed_loses_nothing_of_awkward_records(broker, database, receiver, feed_from):
    topic = broker.destination(partitions=1)
    long_key, binary = b"k" * 600, bytes(range(256))
    odd_headers = [("a b", b"1"), ("raw", binary), ("none", None), ("twice", b"1"), ("Twice", b"2"), ("", b"")]
    records = [
        KafkaRecord(binary, binary),
        KafkaRecord(long_key, b"long key"),
        KafkaRecord(b"", b"headers", odd_headers),
        KafkaRecord(b"deleted", None),
        KafkaRecord(None, b"bad type", [("ce_type", b"a\nb"), ("idempotency-key", long_key)]),
        KafkaRecord(b"huge", b"huge headers", [("big", b"x" * 40_000)]),
        KafkaRecord(None, "last 🙂".encode()),
    ]
    broker.write(topic, records, compression="gzip")
    feed_from(broker.feed(topic))
    database.wait_for_status(len(records) - 1, status="SUCCESS")
    [dead] = database.wait_for_status(status="DEAD")
    assert (dead.msg_key, dead.last_error) == ("huge", "bad headers: larger than 32 KiB")
    wait_until(lambda: broker.committed(topic) == len(records), "the offset")

    got = {request.body: request for request in receiver.requests}
    assert {request.headers["ce-type"] for request in got.values()} == {topic}
    for body, key in (binary, binary), (b"long key", long_key):
        assert got[body].headers["ce-subject"] == f"sha256:{hashlib.sha256(key).hexdigest()}"
        assert encoded_parts(got[body]) == [(b":key", key)]
    assert got[b"headers"].headers["twice"] == "2"
    assert encoded_parts(got[b"headers"]) == [(n.encode(), v) for n, v in odd_headers if n != "Twice"]
    assert got[b""].headers["outbox-tombstone"] == "true"
    assert encoded_parts(got[b"bad type"]) == [
        (b":topic", b"a\nb"),
        (b":idempotency-key", long_key),
        (b"ce-type", b"a\nb"),
    ]
    assert got["last 🙂".encode()].headers["idempotency-key"].startswith(f'"{topic}:{topic}/0/6@')


@on_postgres
def test_feed_gets_past_a_huge_value_and_text_that_the_database_cannot_hold(broker, lab, engine, receiver):
    database = lab.database(engine, "ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    topic = broker.destination(partitions=1)
    text = "订单".encode()
    broker.write(topic, [KafkaRecord(None, b"x" * (17 << 20)), KafkaRecord(text, text, [("a", text)])], "gzip")
    lab.configure(database, receiver, {"hook": {}}, feeds={"in": broker.feed(topic)})
    lab.outboxd.start()
    database.wait_for_status(status="SUCCESS")
    assert database.wait_for_status(status="DEAD")[0].last_error.startswith("too large")
    assert receiver.requests[0].body == text
    assert encoded_parts(receiver.requests[0]) == [(b":key", text), (b"a", text)]


@on_postgres
def test_tombstone_stays_one(broker, destination, feed_from):
    second = broker.destination()
    broker.write(destination, [KafkaRecord(b"k", b""), KafkaRecord(b"k", None)])
    feed_from(broker.feed(destination), out=broker.sink(second))
    broker.wait_for(second, 2)
    assert [record.value for record in broker.records(second)] == [b"", None]


@on_postgres
@pytest.mark.parametrize("strategy", ["range", "cooperative-sticky"])
def test_instances_come_and_go_without_loss_or_disorder(broker, destination, database, feed_from, strategy):
    """G1, G4"""
    source = broker.feed(destination)
    source["kafka"]["properties"]["partition.assignment.strategy"] = strategy
    sink = broker.sink(broker.destination())
    written = []

    def write():
        records = [KafkaRecord(b"%d" % (n % 20), b"%d" % (len(written) + n)) for n in range(1000)]
        broker.write(destination, records)
        written.extend(records)

    first = feed_from(source, out=sink)
    first.wait_for_log("assigned 4 partitions")
    write()
    second = feed_from(source, out=sink)
    write()
    second.wait_for_log("assigned [12] partitions")
    write()
    first.stop()
    write()
    wait_until(lambda: broker.committed(destination) == len(written), "the offsets")
    wait_until(lambda: database.count("outbox_message") == 0, "the sequencer")
    rows = database.query("SELECT msg_key, payload, idempotency_key FROM outbox_log ORDER BY seq")
    firsts = [(key.encode(), value.encode()) for key, value, _ in Counter(rows)]
    assert sorted(firsts, key=lambda row: row[0]) == sorted(((r.key, r.value) for r in written), key=lambda r: r[0])


@on_postgres
def test_feed_names_a_missing_topic_and_stops_while_the_broker_is_silent(broker, destination, receiver, feed_from):
    relay = feed_from(broker.feed(destination, topics=[destination, "absent"]))
    relay.wait_for_log("feed in: .*absent.*Unknown topic")
    broker.publish(destination, [json.dumps(1).encode()])
    wait_until(lambda: receiver.requests, "a delivery")
    with broker.frozen():
        relay.stop()


@on_postgres
def test_feed_warns_of_records_that_were_deleted_unread(broker, receiver, feed_from):
    topic = broker.destination(partitions=1)
    broker.publish(topic, [b"read"])
    relay = feed_from(broker.feed(topic))
    wait_until(lambda: broker.committed(topic) == 1, "the offset")
    relay.stop()
    broker.publish(topic, [b"deleted", b"kept"])
    broker.ask("truncate", topic, 2)
    feed_from(broker.feed(topic)).wait_for_log("warning: feed in: .*offset reset")
    wait_until(lambda: b"kept" in receiver.bodies(), "the rest")


@on_postgres
def test_half_open_connection_is_replaced(broker, destination, database, relay_to):
    relay_to(broker.sink(destination, brokers=f"127.0.0.1:{broker.proxy.port}", timeout="2s"))
    messages = database.enqueue_many(10, keys=2)
    database.wait_for_status(10, status="SUCCESS")
    connections = broker.proxy.connection_count
    broker.proxy.black_hole()
    messages += database.enqueue_many(10, keys=2)
    database.wait_for_status(20, status="SUCCESS")
    assert broker.proxy.connection_count > connections
    assert first_arrivals(broker.read(destination)) == by_key(messages)


@on_postgres
def test_backlog_leaves_the_slow_path_after_an_outage(broker, destination, database, relay_to):
    """Every key gets a row in outbox_retry. Unless their queues end, the whole backlog follows through that table."""
    held, backlog, keys = 5000, 60_000, 500
    with closing(Port()) as nobody:
        relay = relay_to(broker.sink(destination, brokers=f"127.0.0.1:{nobody.number}", timeout="1s"), throttle=False)
        database.enqueue_many(held, keys=keys)
        wait_until(lambda: database.count("outbox_retry") == held, "every key to be held")
        relay.stop()
    with database.begin() as transaction:
        transaction.query(
            "INSERT INTO outbox_message (topic, msg_key, payload)"
            f" SELECT 'test.event', 'key-' || MOD(n, {keys}), n FROM generate_series(1, {backlog}) n"
        )
        relay_to(broker.sink(destination))
        wait_until(lambda: database.count("outbox_history") > 0, "the queues to move")
    wait_until(lambda: int(broker.ask("count", destination)[0]) >= held + backlog, "the backlog", timeout=150)
    assert database.count("outbox_history") < backlog


@on_postgres
def test_silent_broker_costs_no_processor_time(broker, destination, database, relay_to):
    """librdkafka spins while records wait in its queue behind unanswered ones."""
    relay = relay_to(broker.sink(destination))
    messages = database.enqueue_many(100, keys=50)
    database.wait_for_status(100, status="SUCCESS")

    def library_ticks():
        threads = relay.threads("rdk:")
        assert threads
        return sum(thread.ticks for thread in threads)

    with broker.frozen():
        before = library_ticks()
        for keys in range(40, 280, 40):
            messages += database.enqueue_many(keys, keys=keys)
            stays_true(lambda: library_ticks() - before < 20, 0.4)
    assert first_arrivals(broker.wait_for(destination, len(messages))) == by_key(messages)
