"""What is particular to RocketMQ: queues, properties, topics, name servers, ACL and TLS."""

import json
import re
import secrets
from collections import Counter
from contextlib import closing

import pytest

from tests.brokers.broker import WRONG_PASSWORD, by_key, first_arrivals, succeeded, wait_for_success
from tests.brokers.rocketmq import ACCESS_KEY, SECRET_KEY, SMALL_STORE
from tests.support import Fault, Port, wait_until
from tests.support.ports import HOST

pytestmark = [pytest.mark.engines("postgres"), pytest.mark.brokers("rocketmq")]


def queues_by_key(broker, topic):
    queues = {}
    for message in broker.stored(topic):
        queues.setdefault(message.properties.get("ce_subject"), set()).add(message.queue)
    return queues


def test_key_takes_the_queue_that_java_picks(broker, database, relay_to):
    topic = broker.destination(queues=7)
    # The hash of the last is Integer.MIN_VALUE.
    keys = [f"order-{n}" for n in range(30)] + ["订单 1", "ключ", "🔑🙂", "x" * 512, "polygenelubricants"]
    for key in keys * 2:
        database.enqueue(key=key)
    relay_to(broker.sink(topic))
    wait_for_success(database, 2 * len(keys))
    wanted = {key: {tuple(broker.client.call("queue_of", topic=topic, key=key))} for key in keys}
    assert queues_by_key(broker, topic) == wanted


def test_messages_without_a_key_use_every_queue(broker, destination, database, relay_to):
    relay_to(broker.sink(destination))

    def uses_all():
        database.enqueue_many(10)
        return len(queues_by_key(broker, destination).get(None, ())) == 4

    wait_until(uses_all, "four queues to be used")


def test_consumers_filter_by_tag_and_search_by_key_and_id(broker, destination, database, relay_to):
    for topic, key in ("order.paid", "order-1"), ("order.shipped", "order-2"), ("order.paid", "order-1 order-2"):
        database.enqueue(f"{topic} {key}", topic=topic, key=key)
    relay_to(broker.sink(destination))
    ids = {row.msg_key: row.message_id for row in database.wait_for_status(3, status="SUCCESS")}
    assert [message.id for message in broker.stored(destination, "order.shipped")] == [ids["order-2"]]
    assert broker.client.call("find_by_key", topic=destination, key="order-1") == [ids["order-1"]]
    assert broker.client.call("find_by_id", topic=destination, id=ids["order-1 order-2"]) == "order-1%20order-2"


@pytest.mark.parametrize("copies", [1, 20], ids=["alone", "batched"])
def test_text_forges_no_property(broker, destination, database, relay_to, copies):
    names = ["DELAY", "TRAN_MSG", "TIMER_DELAY_SEC", "TAGS", "KEYS", "UNIQ_KEY", "WAIT", "__SHARDINGKEY", "REAL_TOPIC"]
    headers = {name: "true" if name == "TRAN_MSG" else "18" for name in names} | {"x-text": '\\u0002DELAY\\u0001"18'}
    forged = "a\x02DELAY\x0118"
    for _ in range(copies):
        database.enqueue(topic="plain", headers=json.dumps(headers | {"x-empty": ""}))
    database.enqueue(headers=json.dumps({"x-text": forged}))
    database.enqueue(headers=json.dumps({forged: "a"}))
    database.enqueue(key=forged)
    database.enqueue(idempotency_key=forged)
    relay_to(broker.sink(destination))
    rows = database.wait_for_status(copies, status="SUCCESS")
    assert all(row.last_error.startswith("bad ") for row in database.wait_for_status(4, status="DEAD"))

    stored = broker.stored(destination)
    assert sorted(message.id for message in stored) == sorted(row.message_id for row in rows)
    for message in stored:
        assert {name: message.properties[name] for name in names if name in message.properties} == {
            "TAGS": "plain",
            "UNIQ_KEY": message.properties["ce_id"],
        }
        assert {name: message.properties[name.lower()] for name in headers} == headers


def test_own_topics_are_created_only_if_asked(broker, database, relay_to):
    prefix = secrets.token_hex(4)
    broker.destination(f"{prefix}_known")
    messages = [database.enqueue(name, topic=f"{prefix}.{name}", key="k") for name in ("known", "new", "known")]
    relay = relay_to(broker.sink(None))
    database.wait_for_error(f"no such topic: no running broker has {prefix}_new")
    assert succeeded(database) == 1
    assert broker.client.call("queues", topic=f"{prefix}_new") == []
    relay.stop()

    relay_to(broker.sink(None, create_topics=True))
    wait_for_success(database, len(messages))
    assert len(broker.read(f"{prefix}_known")) == 2
    broker.wait_for_listing(f"{prefix}_new", bool)
    [created] = broker.stored(f"{prefix}_new")
    assert list(created.queue) == broker.client.call("queue_of", topic=f"{prefix}_new", key="k")


def test_what_is_refused_for_good_dies_alone_and_holds_its_key(broker, destination, database, relay_to):
    """G4, G6"""
    refused = {
        "The specified topic contains illegal characters": {"topic": '订单 "1"'},
        "The specified topic is longer than topic max length": {"topic": "t" * 128},
        "topic[SCHEDULE_TOPIC_XXXX] is forbidden": {"topic": "SCHEDULE.TOPIC.XXXX"},
        "names that start with %": {"topic": "%RETRY%reader"},
        "no empty payload": {"payload": ""},
        "too large for a RocketMQ request": {"payload": bytes(16 << 20)},
        "properties length limit 32KB": {"headers": json.dumps({"x-long": "x" * 32_600})},
    }
    with database.begin() as transaction:
        good = [transaction.enqueue(topic=destination, headers=json.dumps({"x-long": "x" * 31_000}))]
        for reason, row in refused.items():
            good += [transaction.enqueue(f"{n}", topic=destination, key=f"{reason} {n}") for n in range(10)]
            transaction.enqueue(row.pop("payload", "refused"), **{"topic": destination, "key": reason} | row)
            transaction.enqueue("behind", topic=destination, key=reason)
    relay_to(broker.sink(None))
    for dead in database.wait_for_status(len(refused), status="DEAD"):
        assert dead.msg_key in dead.last_error
        assert dead.retry_count == 0
    wait_for_success(database, len(good))
    assert Counter(record.body for record in broker.read(destination)) == Counter(message.body for message in good)


@pytest.mark.parametrize(
    "bad",
    [{"payload": ""}, {"payload": "x", "headers": json.dumps({"x-long": "x" * 32_600})}, {"payload": "x" * 30_000}],
    ids=["empty", "long properties", "too large"],
)
def test_refused_message_stops_the_run_of_its_key_where_it_stands(broker, destination, database, relay_to, bad):
    """G4"""
    with broker.configured(maxMessageSize=20_000):
        with database.begin() as transaction:
            before = transaction.enqueue_many(100, keys=1)
            transaction.enqueue(key=before[0].key, **bad)
            behind = transaction.enqueue_many(100, keys=1)
        relay_to(broker.sink(destination))
        [dead] = database.wait_for_status(status="DEAD")
        wait_for_success(database, len(before))
        assert first_arrivals(broker.read(destination)) == by_key(before)
    assert dead.retry_count == 0
    assert len(database.status(status="INIT")) == len(behind)


def test_runs_for_a_missing_topic_fail_once_and_throttle_nothing(broker, destination, database, relay_to):
    """G6: halving them would find nobody to blame, and the throttle would make other topics wait for that."""
    missing = secrets.token_hex(4)
    with database.begin() as transaction:
        for n in range(320):
            transaction.enqueue(topic=missing, key=f"key-{n // 32}")
    relay = relay_to(broker.sink(None), retry={"backoff": ["1h"]})
    wait_until(lambda: sum(row.retry_count for row in database.status()) == 10, "each key to be charged")
    database.enqueue(topic=destination)
    wait_for_success(database, 1)
    assert "throttled" not in relay.log


def test_runs_over_the_brokers_limit_are_halved_and_throttle_nothing(broker, destination, database, relay_to):
    with broker.configured(maxMessageSize=20_000):
        with database.begin() as transaction:
            messages = [transaction.enqueue(f"{n:012000}", key=f"key-{n // 4}") for n in range(240)]
        relay = relay_to(broker.sink(destination))
        wait_for_success(database, len(messages))
    assert first_arrivals(broker.read(destination)) == by_key(messages)
    assert "throttled" not in relay.log


def test_run_of_a_key_ends_where_its_topic_changes(broker, database, relay_to):
    topics = [broker.destination(), broker.destination()]
    with database.begin() as transaction:
        messages = [transaction.enqueue(f"{n}", topic=topics[n // 3 % 2], key="k") for n in range(30)]
    relay_to(broker.sink(None))
    wait_for_success(database, len(messages))
    for topic in topics:
        assert first_arrivals(broker.read(topic)) == by_key([each for each in messages if each.topic == topic])


def test_batch_over_the_brokers_limit_is_split(broker, database, relay_to):
    topic = broker.destination(queues=1)
    with broker.configured(maxMessageSize=20_000):
        with database.begin() as transaction:
            messages = transaction.enqueue_many(200, keys=200)
            transaction.enqueue("x" * 30_000)
        relay_to(broker.sink(topic))
        [dead] = database.wait_for_status(status="DEAD")
        wait_for_success(database, len(messages))
    assert "length limit 20000B" in dead.last_error
    assert len(broker.read(topic)) == len(messages)
    assert not any(row.retry_count for row in database.status())


@pytest.mark.parametrize("count", [1, 20], ids=["alone", "batched"])
def test_stored_but_not_replicated_is_not_delivery(broker, destination, database, relay_to, count):
    """G2"""
    messages = database.enqueue_many(count, keys=count)
    with broker.configured(brokerRole="SYNC_MASTER", totalReplicas=2, inSyncReplicas=2, slaveTimeout=100):
        relay_to(broker.sink(destination))
        database.wait_for_error("stored, but not replicated in time")
        assert succeeded(database) == 0
    wait_for_success(database, count)
    records = broker.read(destination)
    assert len(records) > count
    assert first_arrivals(records) == by_key(messages)


def test_one_name_server_is_enough_and_then_none(broker, destination, database, relay_to, receiver, lab):
    """Only the relay's way to them is silenced: a name server that loses touch with a broker unlists it."""
    silent, working = (lab.proxy(server.port, broker.namespace.address) for server in broker.name_servers)
    silent.rule = lambda _: Fault.BLACK_HOLE
    with closing(Port()) as closed:
        addresses = ";".join(f"{HOST}:{port}" for port in (closed.number, receiver.port, silent.port, working.port))
        relay_to(broker.sink(destination, name_servers=addresses, timeout="4s", refresh="100ms"))
        messages = database.enqueue_many(20, keys=5)
        wait_for_success(database, len(messages))
        assert silent.fault_count > 0

        def delivered_after_two_unanswered_lookups():
            unanswered = working.fault_count
            messages.extend(database.enqueue_many(20, keys=5))
            wait_for_success(database, len(messages))
            return unanswered >= 2

        working.rule = silent.rule
        wait_until(delivered_after_two_unanswered_lookups, timeout=120)
    assert first_arrivals(broker.read(destination)) == by_key(messages)


def test_keys_stay_with_their_broker_while_it_is_down(broker, destination, database, relay_to):
    """G4, G6; and they leave it once it takes no more writes."""
    second = broker.add_broker(SMALL_STORE | {"autoCreateTopicEnable": "false"})
    try:
        broker.start_broker(second)
        broker.set_topic(destination, second)
        relay = relay_to(broker.sink(destination, refresh="100ms"), throttle=False)
        messages = database.enqueue_many(40, keys=40)
        wait_for_success(database, 40)
        homes = queues_by_key(broker, destination)
        stranded = {key for key, [(name, _)] in homes.items() if name == second.name}
        assert 0 < len(stranded) < 40

        second.kill()
        broker.wait_for_listing(destination, lambda listing: second.name not in listing)
        messages += database.enqueue_many(40, keys=40)
        wait_until(
            lambda: {row.msg_key for row in database.status(status="FAIL") if row.retry_count > 2} == stranded,
            "the keys of that broker to fail",
        )
        messages += database.enqueue_many(20)
        wait_for_success(database, len(messages) - len(stranded))

        # A relay that starts now knows of the broker only if the topic is declared as ordered.
        relay.stop()
        broker.client.call("fix_order", topic=destination, queues=f"{broker.first.name}:4;{second.name}:4")
        relay_to(broker.sink(destination, refresh="100ms"), throttle=False)
        database.wait_for_error("broker not available: it is down")
        broker.start_broker(second)
        wait_for_success(database, len(messages))
        assert {key: queues for key, queues in queues_by_key(broker, destination).items() if key} == homes

        def moves():
            database.enqueue(key=min(stranded))
            return any(name != second.name for name, _ in queues_by_key(broker, destination)[min(stranded)])

        broker.set_topic(destination, second, writable=False)
        wait_until(moves, "a key to leave the drained broker")
    finally:
        second.kill()
        broker.wait_for_listing(second.name, lambda listing: not listing)


@pytest.mark.parametrize(
    ("login", "cause"),
    [
        ({"secret_key": WRONG_PASSWORD}, "wrong credentials: check signature failed"),
        ({"access_key": "nobody-at-all"}, "wrong credentials: User:*** is not found"),
        ({"access_key": None, "secret_key": None}, "wrong credentials, or none"),
        ({"access_key": "powerless"}, "no permission: User:*** has no permission to access Topic:"),
    ],
    ids=["password", "user", "none", "permission"],
)
def test_refused_login_is_named(broker, destination, database, relay_to, login, cause):
    if login.get("access_key") == "powerless":
        broker.client.call("add_user", address=broker.first.address, name="powerless", password=SECRET_KEY)
    relay = relay_to(broker.sink(destination, **login))
    database.enqueue()
    database.wait_for_error(re.escape(cause))
    relay.wait_for_log(cause.partition(":")[0])
    for secret in ACCESS_KEY, SECRET_KEY, WRONG_PASSWORD:
        assert secret not in relay.log + str(database.status())
    assert broker.read(destination) == []


def test_tls_is_verified(broker, destination, database, relay_to, authority):
    messages = [database.enqueue(bytes(range(256)) * 8000, key="large"), *database.enqueue_many(1000, keys=500)]
    relay = relay_to(broker.sink(destination, tls=True, ca_file=authority.ca_file))
    database.wait_for_error("certificate")
    relay.stop()
    assert broker.read(destination) == []
    # The token is among what is signed.
    relay_to(broker.sink(destination, tls=True, ca_file=broker.certificate.ca_file, security_token="t0ken"))
    wait_for_success(database, len(messages))
    assert first_arrivals(broker.read(destination)) == by_key(messages)
