"""What every feed must do."""

import json
import random
import re

import pytest

from tests.brokers.broker import WRONG_PASSWORD
from tests.support import wait_until
from tests.support.bank import ACCOUNTS, Bank
from tests.support.metrics import scrape, wait_for_metrics
from tests.support.processes import ROOT

pytestmark = pytest.mark.engines("postgres")

QUICK_RETRIES = {"backoff": ["200ms"], "max_retries": 1000}
CONSUMING = "feed_consuming{feed=in}"
RECORDS = "feed_records_total{feed=in}"


def credits(count):
    """Equal payloads recur, and each must count."""
    return [json.dumps({"id": n % ACCOUNTS, "amount": 1}).encode() for n in range(count)]


def configure_crediting(bank, source):
    route = Bank.route(retry=QUICK_RETRIES) | {"from": "target"}
    config = {"databases": {"target": {"url": bank.urls["target"]}}, "feeds": {"in": source}, "routes": {"c": route}}
    bank.outboxd.write_config(config)


def test_foreign_records_take_effect(feed_broker, destination, lab, database):
    bank = Bank(lab, database, database)
    feed_broker.publish(destination, credits(3000))
    configure_crediting(bank, feed_broker.feed(destination))
    relay = lab.outboxd.start()
    bank.wait_for_total(3000)
    relay.reload()
    feed_broker.publish(destination, credits(10))
    bank.wait_for_total(3010)
    assert bank.total() == 3010


def test_message_keeps_its_identity_through_the_broker(feed_broker, destination, lab, engine, database, receiver):
    """G3: what comes out of the second database is what a route from the first would have sent."""
    target = lab.database(engine)
    routes = {
        "direct": {"from": "source", "http": {"url": f"{receiver.url}/direct"}},
        "out": {"from": "source", **feed_broker.sink(destination)},
        "fed": {"from": "target", "http": {"url": f"{receiver.url}/fed"}},
    }
    databases = {"source": {"url": database.url}, "target": {"url": target.url}}
    feeds = {"in": {"into": "target", **feed_broker.feed(destination)}}
    lab.outboxd.write_config({"databases": databases, "routes": routes, "feeds": feeds})
    headers = json.dumps({"x-tenant": 'a "b" \\', "ce-region": "eu"})
    for n, payload in enumerate(["订单 🙂", bytes(range(256)), "{}"]):
        database.enqueue(payload, topic="order.paid", key="ключ 1", idempotency_key=f"é:{n}%", headers=headers)
    lab.outboxd.start(databases=2)
    target.wait_for_status(3, status="SUCCESS")
    database.wait_for_status(6, status="SUCCESS")

    def seen(path):
        names = ["ce-type", "ce-subject", "idempotency-key", "content-type", "x-tenant", "ce-region"]
        return [(each.body, [each.headers[name] for name in names]) for each in receiver.requests if each.path == path]

    assert seen("/fed")[:3] == seen("/direct")


def test_nothing_is_acknowledged_while_the_database_is_down(feed_broker, destination, lab, server):
    database = lab.database(server)
    bank = Bank(lab, database, database)
    configure_crediting(bank, feed_broker.feed(destination))
    relay = lab.outboxd.start()
    for total, killed in (100, False), (200, True):
        server.stop()
        feed_broker.publish(destination, credits(100))
        relay.wait_for_log("feed in: cannot write to database target", total // 100)
        if killed:
            relay.kill()
        server.start()
        if killed:
            lab.outboxd.start()
        else:
            relay.wait_for_log("feed in: writing again")
        bank.wait_for_total(total)
    assert bank.total() == 200


def test_wrong_credentials_of_a_feed_are_named(feed_broker, destination, lab, database):
    configure_crediting(Bank(lab, database, database), feed_broker.feed_with_wrong_password(destination))
    relay = lab.outboxd.start()
    relay.wait_for_log("feed in: .*(?i:authentication|credentials|login)")
    assert WRONG_PASSWORD not in relay.log


def monitored(api, channel, source):
    alerts = {"oncall": {"webhook": {"url": channel.url}}}
    return {"api": api.settings, "alerts": alerts, "alert_after": {"stuck_feed": "1s"}, "feeds": {"in": source}}


def test_metrics_and_alerts_tell_of_a_broker_that_goes_and_returns(
    feed_broker, destination, lab, database, receiver, api, channel
):
    lab.configure(database, receiver, {"hook": {}}, **monitored(api, channel, feed_broker.feed(destination)))
    relay = lab.outboxd.start()
    served = {series.partition("{")[0] for series in wait_for_metrics(api, {CONSUMING: 1, RECORDS: 0})}
    assert set(re.findall(r"outboxd_(feed_\w+)", (ROOT / "examples/monitoring/rules.yaml").read_text())) < served
    feed_broker.kill()
    wait_for_metrics(api, {CONSUMING: 0})
    wait_until(lambda: scrape(api)["feed_failures_total{feed=in,side=broker}"], "a failure")
    alert = channel.wait_for_alert(kind="stuck_feed", status="firing", database="main", cause="in")
    assert alert["instance"].endswith(f":{relay.pid}")
    feed_broker.start()
    wait_for_metrics(api, {CONSUMING: 1, RECORDS: 0})
    channel.wait_for_alert(kind="stuck_feed", status="resolved", cause="in")


@pytest.mark.engines("mariadb")
@pytest.mark.brokers("rabbitmq")
def test_record_that_the_database_refuses_is_reported_and_kept(
    feed_broker, destination, lab, server, receiver, api, channel
):
    database = lab.database(server)
    database.query("SET GLOBAL max_allowed_packet = 1048576")
    bodies = [b"before", b"x" * 1_500_000, b"after"]
    feed_broker.publish(destination, bodies)
    lab.configure(database, receiver, {"hook": {}}, **monitored(api, channel, feed_broker.feed(destination)))
    relay = lab.outboxd.start()
    relay.wait_for_log(r"feed in: a record of 1500\d+ bytes .* max_allowed_packet")
    assert wait_for_metrics(api, {CONSUMING: 0})["feed_failures_total{feed=in,side=database}"] > 0
    channel.wait_for_alert(kind="stuck_feed", status="firing", cause="in")
    relay.reload()
    relay.wait_for_log(r"feed in: a record of 1500\d+ bytes", 2)
    assert not channel.alerts(kind="stuck_feed", status="resolved")
    database.query("SET GLOBAL max_allowed_packet = 67108864")
    wait_for_metrics(api, {CONSUMING: 1})
    channel.wait_for_alert(kind="stuck_feed", status="resolved", cause="in")
    assert [row[0] for row in wait_until(lambda: logged(database, 3), "the log")] == list(map(len, bodies))


def logged(database, count):
    rows = database.query("SELECT LENGTH(payload) FROM outbox_log ORDER BY seq")
    return rows if len(rows) >= count else None


def test_money_is_conserved_from_database_to_broker_to_database(feed_broker, destination, lab, engine, database):
    """G1, G4, G8, with two instances, while they and the broker are killed."""
    chance = random.Random(7)
    bank = Bank(lab, database, lab.database(engine))
    database.query("CREATE TABLE wallet (amount BIGINT NOT NULL)")
    database.query("INSERT INTO wallet VALUES (1000000000)")
    bank.target.query("CREATE TABLE applied (position BIGINT GENERATED ALWAYS AS IDENTITY, id INT, serial INT)")
    credit = Bank.route(
        {"run": "UPDATE account SET amount = amount + :amount WHERE id = :id", "expect_rows": 1},
        "INSERT INTO applied (id, serial) VALUES (:id, :serial)",
        retry=QUICK_RETRIES,
    )
    out = {"from": "source", "retry": QUICK_RETRIES, **feed_broker.sink(destination, timeout="3s")}
    routes = {"out": out, "credit": credit | {"from": "target"}}
    bank.configure(routes, feeds={"in": {"into": "target", **feed_broker.feed(destination)}})
    sent = []

    def transfer(count):
        with database.begin() as transaction:
            amounts = [chance.randrange(1, 1000) for _ in range(count)]
            transaction.query("UPDATE wallet SET amount = amount - ?", sum(amounts))
            for amount in amounts:
                account = chance.randrange(ACCOUNTS)
                payload = {"id": account, "amount": amount, "serial": len(sent)}
                transaction.enqueue(json.dumps(payload), key=f"account-{account}")
                sent.append((account, len(sent)))

    def fed():
        return bank.target.value("SELECT COUNT(*) FROM outbox_log")

    relays = lab.outboxd.start_many(2, databases=2)
    for fault in "relay", "relay", "broker", "relay":
        before = fed()
        transfer(1000)
        wait_until(lambda before=before: fed() > before, "records to flow", timeout=120)
        if fault == "broker":
            feed_broker.kill()
            transfer(200)
            feed_broker.start()
        else:
            relays.pop(0).kill()
            relays.append(bank.start())
    wait_until(lambda: bank.target.count("applied") >= len(sent), "every transfer", timeout=120)

    # A repeat of everything, whatever the kills happened to repeat.
    before = fed()
    lab.outboxd.run("route", "rewind", "out", "earliest")
    wait_until(lambda: fed() >= before + len(sent), "the repeats", timeout=120)
    unfinished = "SELECT COUNT(*) FROM outbox_status WHERE status <> 'SUCCESS'"
    wait_until(lambda: bank.target.value(unfinished) == 0, "the repeats to be dropped")

    assert database.value("SELECT amount FROM wallet") + bank.total() == 1_000_000_000
    assert bank.target.query("SELECT id, serial FROM applied ORDER BY id, position") == sorted(sent)
