"""`reconcile` queries: business rows that should have a message, in `doctor` and in the running relay."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import stays_true, wait_until
from tests.support.doctor import Checklist, account_with, wait_for_finding

TOPIC = "order.created"
ALL_ORDERS = "SELECT serial FROM orders"
RECENT_ORDERS = f"{ALL_ORDERS} WHERE created_at >= :since AND created_at < :until"


class Shop:
    def __init__(self, lab, database, receiver):
        self.lab, self.database, self.receiver = lab, database, receiver
        time_column = {
            "postgres": "TIMESTAMPTZ DEFAULT now()",
            "mysql": "DATETIME(6) DEFAULT NOW(6)",
            "sqlite": "TEXT DEFAULT (strftime('%Y-%m-%d %H:%M:%f', 'now'))",
        }[database.dialect]
        database.query(f"CREATE TABLE orders (serial VARCHAR(100) PRIMARY KEY, created_at {time_column})")

    def configure(self, entries=None, top=None, **settings):
        entries = {"orders": settings} if entries is None else entries
        usual = {"query": RECENT_ORDERS, "topics": ["order.*"], "grace": "0", "every": "100ms"}
        reconcile = {name: usual | own for name, own in entries.items()}
        self.lab.configure(self.database, self.receiver, {"hook": {}}, reconcile=reconcile, **(top or {}))

    def order(self, serial):
        with self.database.begin() as transaction:
            transaction.query("INSERT INTO orders (serial) VALUES (?)", serial)
            transaction.enqueue(topic=TOPIC, key=serial, idempotency_key=serial)

    def lose(self, serial):
        self.database.query("INSERT INTO orders (serial) VALUES (?)", serial)


@pytest.fixture
def shop(lab, database, receiver):
    return Shop(lab, database, receiver)


def test_only_rows_with_no_message_anywhere_are_reported(shop, outboxd, database):
    shop.configure({"by_key": {}, "by_serial": {"match": "idempotency_key"}})
    Checklist(outboxd).expect("reconcile", "not_checked", "names no row")
    shop.order("archived")
    shop.order("logged é'\\")
    outboxd.run("run", "--drain")
    outboxd.run("archive", "--older-than", "0")
    shop.order("in the intake")
    assert [database.count(f"outbox_{table}") for table in ["message", "log", "archive"]] == [1, 1, 1]
    Checklist(outboxd).expect("reconcile", "pass", "each of 3 rows")

    shop.lose("lost\x1b")
    shop.lose("other topic")
    database.enqueue(topic="refund.made", key="other topic", idempotency_key="other topic")
    database.enqueue(topic=TOPIC, key="LOST\x1b", idempotency_key="LOST\x1b")
    database.query("INSERT INTO orders VALUES ('before the window', '2001-01-01 00:00:00')")
    outboxd.run("run", "--drain")
    checklist = Checklist(outboxd)
    for name in ["by_key", "by_serial"]:
        evidence = checklist.expect("reconcile", "fail", "2 of 5 rows", subject=name)["evidence"]
        assert evidence.endswith(": lost , other topic")

    shop.configure(grace="30m")
    Checklist(outboxd).expect("reconcile", "not_checked", "names no row")


@pytest.mark.no_audit
def test_more_rows_than_one_page_or_than_max_rows(shop, outboxd, database):
    count = 10500
    database.query(f"INSERT INTO orders (serial) VALUES {', '.join(f'({n})' for n in range(count))}")
    columns = "topic, msg_key, idempotency_key"
    database.query(f"INSERT INTO outbox_message ({columns}) SELECT 'order.x', serial, serial FROM orders")
    shop.lose("-1")
    numbers = f"SELECT CAST(serial AS {'SIGNED' if database.dialect == 'mysql' else 'BIGINT'}) FROM orders; -- all"
    roomy = {"timeout": "2m", "every": "never"}
    entries = {
        "by_key": {"query": numbers, **roomy},
        "by_serial": {"match": "idempotency_key", **roomy},
        "cut": {"query": f"{ALL_ORDERS} WHERE serial <> '-1'", "max_rows": count - 1, **roomy},
    }
    shop.configure(entries)
    for _ in ["in the intake", "in the log"]:
        checklist = Checklist(outboxd)
        checklist.expect("reconcile", "fail", f"1 of {count + 1} rows: -1", subject="by_key")
        checklist.expect("reconcile", "fail", f"1 of {count + 1} rows since", subject="by_serial")
        checklist.expect("reconcile", "not_checked", "max_rows", subject="cut")
        if database.count("outbox_message") > 0:
            shop.lab.configure(database, shop.receiver, {"hook": {"http": {"batch": 5000}}})
            outboxd.run("run", "--drain")
            shop.configure(entries)


@pytest.mark.no_audit
def test_deleted_and_erased_messages_raise_no_alarm(shop, outboxd, database):
    shop.configure({"erased": {"match": "idempotency_key"}, "kept": {}})
    shop.order("deleted")
    shop.order("last")
    outboxd.run("run", "--drain")
    outboxd.run("erase", "--key", "last")
    checklist = Checklist(outboxd)
    checklist.expect("reconcile", "not_checked", "erased", subject="erased")
    checklist.expect("reconcile", "pass", subject="kept")

    shop.configure(top={"retention": {"log": "0", "archive": "0"}})
    outboxd.run("archive")
    assert database.count("outbox_log") + database.count("outbox_archive") == 1
    # The setting that deleted it is gone, so only the tables can tell.
    shop.configure({"windowed": {}, "timeless": {"query": ALL_ORDERS}})
    checklist = Checklist(outboxd)
    checklist.expect("reconcile", "not_checked", subject="windowed")
    checklist.expect("reconcile", "not_checked", "retention", subject="timeless")

    serials = iter(range(10**6))

    def finds_a_new_loss():
        shop.lose(f"lost-{next(serials)}")
        return Checklist(outboxd).all("reconcile", subject="windowed", status="fail")

    assert "deleted" not in wait_until(finds_a_new_loss, "a loss after the deletion")[0]["evidence"]


def test_query_cannot_write_or_outstay_its_timeout(shop, outboxd, database):
    shop.lose("1")
    endless = {
        "postgres": "SELECT pg_sleep(600)",
        "mysql": "SELECT SLEEP(600)",
        "sqlite": "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT MAX(i) FROM n",
    }[database.dialect]
    body = {
        "postgres": "LANGUAGE sql AS 'DELETE FROM orders; SELECT 1'",
        "mysql": "DETERMINISTIC BEGIN DELETE FROM orders; RETURN 1; END",
    }
    if database.dialect in body:
        database.query(f"CREATE FUNCTION wipe() RETURNS INTEGER {body[database.dialect]}")
    queries = {
        "delete": "DELETE FROM orders",
        "hidden": "WITH one AS (SELECT 1) DELETE FROM orders RETURNING serial",
        "second": f"{ALL_ORDERS}; DELETE FROM orders",
        "unbound": f"{ALL_ORDERS} WHERE serial = :serial",
        "null": "SELECT NULL",
    }
    entries = {name: {"query": query} for name, query in queries.items()}
    entries["function"] = {"query": "SELECT wipe()"}
    shop.configure({**entries, "slow": {"query": endless, "timeout": "300ms"}, "last": {}})
    checklist = Checklist(outboxd)
    for name in queries:
        checklist.expect("reconcile", "fail", subject=name)
    checklist.expect("reconcile", "fail", ":serial", subject="unbound")
    if database.dialect in body:
        checklist.expect("reconcile", "not_checked", "transaction", subject="function")
    checklist.expect("reconcile", "not_checked", subject="slow")
    checklist.expect("reconcile", "fail", "1 of 1 rows", subject="last")
    assert "reconcile delete: the query must start with SELECT" in outboxd.run("run", expect=2).stderr


@pytest.mark.engines("postgres", "mysql")
def test_rows_that_the_account_cannot_read_are_not_checked(shop, outboxd, database):
    shop.database = database.url_with(user=account_with(outboxd, database, "outbox_relay"))
    shop.configure()
    assert "SELECT" in Checklist(outboxd).expect("reconcile", "not_checked", "denied")["fix"]


@pytest.mark.engines("sqlite")
def test_times_can_be_numbers_and_a_window_must_cover_every_row(shop, outboxd, database):
    database.query("CREATE TABLE payments (id INTEGER, at INTEGER)")
    database.query("INSERT INTO payments VALUES (1, ? - 7200), (2, ? - 600), (3, ? + 600)", *[int(time.time())] * 3)
    shop.configure(query="SELECT id FROM payments WHERE at BETWEEN :since_unix AND :until_unix AND ':since' <> ''")
    assert Checklist(outboxd).expect("reconcile", "fail", "1 of 1 rows")["evidence"].endswith(": 2")
    shop.configure(window="5m", every="5m")
    assert "never be looked at" in outboxd.run("doctor", expect=2).stderr


def test_relays_alert_once_and_tell_of_the_recovery(shop, outboxd, database, channel):
    top = {"alerts": {"oncall": {"webhook": {"url": channel.url}}}, "retention": {"log": "0"}}
    shop.configure({"orders": {}, "serials": {"match": "idempotency_key"}}, top)
    outboxd.start_many(2)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(shop.order, map(str, range(60))))
    wait_for_finding(outboxd, "reconcile", "pass")
    assert channel.alerts(kind="missing_messages") == []

    shop.lose("private-serial")
    for name in ["orders", "serials"]:
        alert = channel.wait_for_alert(kind="missing_messages", status="firing", database="main", cause=name)
    assert alert["command"] == "outboxd doctor"
    assert "private" not in str(alert)
    database.enqueue(topic=TOPIC, key="private-serial")
    assert channel.wait_for_alert(kind="missing_messages", status="resolved")["summary"].endswith(": orders")
    assert len(channel.alerts(kind="missing_messages")) == 3


@pytest.mark.engines("sqlite")
def test_broken_query_alerts_and_ends_no_alert_until_it_is_removed(shop, outboxd, database, channel):
    top = {"alerts": {"oncall": {"webhook": {"url": channel.url}}}, "alert_after": {"unserved_route": "1s"}}
    shop.configure(top=top)
    shop.lose("1")
    relay = outboxd.start()
    channel.wait_for_alert(kind="missing_messages", status="firing")
    database.query("ALTER TABLE orders RENAME TO former_orders")
    channel.wait_for_alert(kind="failed_reconcile", status="firing", cause="orders")
    relay.wait_for_log("reconcile orders: no such table")
    stays_true(lambda: not channel.alerts(status="resolved"), 1, "both alerts to go on")

    shop.configure({}, top)
    relay.reload()
    channel.wait_for_alert(kind="missing_messages", status="resolved")
    channel.wait_for_alert(kind="failed_reconcile", status="resolved")
