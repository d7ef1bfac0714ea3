"""liboutbox, through tests/lib/shell.c."""

import base64
import itertools
import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from standardwebhooks import Webhook

from tests.support import wait_until
from tests.support.outboxd import BINARY
from tests.support.processes import ROOT

STATUSES = re.findall(r"^    OUTBOX_(\w+)", (ROOT / "lib/outbox.h").read_text(), re.MULTILINE)
SECRET, OTHER_SECRET = (f"whsec_{base64.b64encode(bytes([n]) * 32).decode()}" for n in (1, 2))
TEXT = "é 订单 😀 '\"\\ \\x41 $1 ?"


class Client:
    def __init__(self, database):
        if database is None:
            where = ["sqlite", ":memory:"]
        elif database.dialect == "mysql":
            where = ["mysql", f"{database.address.directory}/mysql.sock", database.name]
        else:
            where = [database.dialect, database.url.removeprefix("sqlite:")]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        self.process = subprocess.Popen([BINARY.parent / "tests/lib/shell", *where], **pipes)

    def call(self, *words):
        encoded = ("-" if w is None else (w if isinstance(w, bytes) else str(w).encode()).hex() for w in words)
        self.process.stdin.write(" ".join(encoded).encode() + b"\n")
        self.process.stdin.flush()
        status, _, self.error = self.process.stdout.readline().decode(errors="replace").rstrip().partition(" ")
        assert status, self.process.stderr.read().decode()
        return STATUSES[int(status)]

    def sql(self, *statements):
        for statement in statements:
            assert self.call("sql", statement) == "OK", statement

    def enqueue(self, payload=None, topic="t", key=None, serial=None, binary=None, at_us=0, headers=()):
        return self.call("enqueue", topic, key, serial, payload, binary, at_us, *itertools.chain(*headers))

    def claim(self, key, payload="{}", consumer="bank"):
        return self.call("claim", consumer, key, payload)

    def verify(self, headers, body, *secrets, now=None):
        fields = (headers.get(f"webhook-{name}") for name in ("id", "timestamp", "signature"))
        return self.call("verify", *fields, body, now or int(time.time()), *secrets)


@pytest.fixture
def connect():
    """Each client must end cleanly, having printed nothing."""
    clients = []
    yield lambda database=None: clients.append(Client(database)) or clients[-1]
    for client in clients:
        client.process.stdin.close()
    for client in clients:
        with client.process as process:
            assert (process.stderr.read().decode(), process.wait()) == ("", 0)


@pytest.fixture
def client(connect, database):
    return connect(database)


def test_rolled_back_work_sends_nothing(client, database, receiver, start_relay):
    """G1"""
    start_relay()
    assert client.enqueue("no transaction") == client.claim("k") == "NO_TRANSACTION"
    client.sql("BEGIN")
    assert client.enqueue("rolled back") == "OK"
    client.sql("ROLLBACK", "BEGIN", "SAVEPOINT s")
    assert client.enqueue("undone") == "OK"
    client.sql("ROLLBACK TO SAVEPOINT s")
    assert client.enqueue("kept") == "OK"
    client.sql("COMMIT")
    assert client.enqueue("after the commit") == "NO_TRANSACTION"
    database.wait_for_status(status="SUCCESS")
    assert (receiver.bodies(), len(database.status()), database.count("outbox_inbox")) == ([b"kept"], 1, 0)


def test_content_arrives_unharmed_in_any_character_set(client, connect, database, receiver, start_relay):
    """G3"""
    sessions = {
        "postgres": [f"SET client_encoding = {name}" for name in ("LATIN1", "GBK", "UTF8")],
        "mysql": [f"SET NAMES {name}, sql_mode = ''" for name in ("latin1", "gbk", "utf8mb3", "utf8mb4")],
        "sqlite": ["SELECT 1"],
    }[database.dialect]
    contents = [{"payload": TEXT + "\r\n"}, {"binary": bytes(range(256))}, {"binary": b""}, {}]
    for n, session in enumerate(sessions):
        client.sql(session, "BEGIN")
        for content in contents:
            assert client.enqueue(topic=TEXT, key=TEXT, serial="é", headers=[("x-a", '"\\é')], **content) == "OK"
        assert client.claim("k", consumer=TEXT) == ("DUPLICATE" if n else "OK")
        client.sql("COMMIT")
    assert [json.loads(h) for (h,) in database.query("SELECT headers FROM outbox_message")][-1] == {"x-a": '"\\é'}
    start_relay(http={"secret": [OTHER_SECRET, SECRET]})
    requests = receiver.wait_for_requests(4 * len(sessions))
    assert receiver.bodies() == [f"{TEXT}\r\n".encode(), bytes(range(256)), b"", b""] * len(sessions)
    for request in requests:
        assert (request.topic, request.key) == (TEXT, TEXT)
        assert request.headers["idempotency-key"].endswith(':%C3%A9"')
        assert client.verify(request.headers, request.body, SECRET) == "OK"


@pytest.mark.engines("postgres")
def test_text_that_the_database_cannot_hold_is_refused(lab, engine, connect):
    client = connect(lab.database(engine, "ENCODING LATIN1 TEMPLATE template0"))
    client.sql("BEGIN")
    assert (client.enqueue("é"), client.enqueue("订")) == ("OK", "FAILED")
    assert "LATIN1" in client.error
    assert client.enqueue("{}") == client.claim("k") == "NO_TRANSACTION"
    assert "aborted" in client.error


def test_deliver_at_ignores_the_sessions_zone(client, database, start_relay):
    zones = {"postgres": "SET timezone = 'Japan'", "mysql": "SET time_zone = '+09:00'", "sqlite": "SELECT 1"}
    client.sql(zones[database.dialect], "BEGIN")
    assert client.enqueue(at_us=4_102_444_800_123_456) == "OK"
    client.sql("COMMIT")
    start_relay()
    assert wait_until(lambda: database.query("SELECT due_at FROM outbox_retry")) == [(4_102_444_800_123_456,)]


def test_bad_arguments_are_refused_and_change_nothing(client, database):
    client.sql("BEGIN")
    for cause, message in [
        *[("bad topic", {"topic": topic}) for topic in (None, "", "x" * 256, "a\nb")],
        ("bad msg_key", {"key": "x" * 513}),
        ("bad idempotency_key", {"serial": b"\xff"}),
        ("bad payload", {"payload": b"\xff"}),
        ("bad payload", {"payload": "a", "binary": b"b"}),
        *[("bad deliver_at", {"at_us": at_us}) for at_us in (-1, 2**62)],
        *[("bad headers", {"headers": [h]}) for h in [("a b", ""), ("a", "\r\n"), ("a", None), ("a", "x" * 32761)]],
    ]:
        assert client.enqueue(**message) == "INVALID"
        assert client.error.startswith(cause)
    assert {client.claim(key) for key in (None, "", '""')} == {"INVALID"}
    assert {client.claim(key) for key in ("x" * 2401, "a\nb")} == {"INVALID"}
    assert {client.claim("k", consumer=name) for name in (None, "", "x" * 256)} == {"INVALID"}
    assert client.enqueue(topic="x" * 255, key="x" * 512, headers=[("a", "x" * 32760)]) == "OK"
    client.sql("COMMIT")
    assert (database.count("outbox_message"), database.count("outbox_inbox")) == (1, 0)


@pytest.mark.engines("mysql")
def test_autocommit_off_counts_as_a_transaction(client, database):
    client.sql("SET autocommit = 0")
    assert client.enqueue() == "OK"
    client.sql("ROLLBACK")
    assert database.count("outbox_message") == 0


@pytest.mark.engines("postgres", "mysql")
def test_deadlock_is_retryable_and_ends_the_transaction(connect, database):
    clients = connect(database), connect(database)
    for client, key in zip(clients, "ab", strict=True):
        client.sql("BEGIN")
        assert client.claim(key) == "OK"
    with ThreadPoolExecutor() as pool:
        statuses = list(pool.map(Client.claim, clients, "ba"))
    assert sorted(statuses) == ["OK", "RETRY"]
    assert clients[statuses.index("RETRY")].enqueue() == "NO_TRANSACTION"
    clients[statuses.index("OK")].sql("ROLLBACK")


@pytest.mark.engines("sqlite")
def test_busy_database_is_retryable(client, database):
    client.sql("PRAGMA busy_timeout = 0", "BEGIN DEFERRED")
    with database.begin():
        assert client.enqueue() == "RETRY"


@pytest.mark.parametrize("first_ends_with", ["COMMIT", "ROLLBACK"])
def test_of_many_consumers_one_passes_the_inbox(lab, engine, connect, first_ends_with):
    """G8"""
    # A private server, as the waits are counted over all of it.
    database = lab.database(engine if engine.dialect == "sqlite" else lab.server(engine))
    client = connect(database)
    database.query("CREATE TABLE account (balance INTEGER)")
    database.query("INSERT INTO account VALUES (0)")
    credit = "UPDATE account SET balance = balance + 10"

    def consume(other):
        other.sql("BEGIN", "SELECT * FROM outbox_inbox")  # Under REPEATABLE READ, this fixes what it sees.
        status = other.claim("k")
        other.sql(*{"OK": [credit, "COMMIT"], "DUPLICATE": ["SELECT 1", "COMMIT"], "RETRY": ["ROLLBACK"]}[status])
        return consume(other) if status == "RETRY" else status

    waiting = {
        "postgres": "SELECT COUNT(*) FROM pg_locks WHERE NOT granted",
        "mysql": "SHOW GLOBAL STATUS LIKE 'Innodb_row_lock_current_waits'",
        "sqlite": "SELECT 15",  # Its waiters cannot be seen.
    }[database.dialect]
    client.sql("BEGIN", credit)
    assert client.claim("k") == "OK"
    with ThreadPoolExecutor(15) as pool:
        statuses = pool.map(consume, [connect(database) for _ in range(15)])
        try:
            wait_until(lambda: int(database.query(waiting)[0][-1]) >= 15)
        finally:
            client.sql(first_ends_with)
    assert list(statuses).count("OK") == (first_ends_with == "ROLLBACK")
    assert database.value("SELECT balance FROM account") == 10


def test_other_errors_are_not_duplicates(client, database):
    """G8"""
    database.query("CREATE TABLE shipment (id INTEGER PRIMARY KEY)")
    database.query("INSERT INTO shipment VALUES (1)")
    for _ in range(2):
        client.sql("BEGIN")
        assert (client.claim("k"), client.call("sql", "INSERT INTO shipment VALUES (1)")) == ("OK", "FAILED")
        client.sql("ROLLBACK")
    client.sql("BEGIN")
    assert [client.claim("k", payload) for payload in ("a", "b", "a")] == ["OK", "CONFLICT", "DUPLICATE"]
    assert client.claim('"k"', "a") == "DUPLICATE"
    client.sql("COMMIT", "DROP TABLE outbox_inbox", "BEGIN")
    assert client.claim("k") == "FAILED"
    assert "outbox_inbox" in client.error
    client.sql("ROLLBACK")


def test_similar_keys_and_consumers_are_distinct(client):
    """G8"""
    names = ["ab", "AB", "ab ", "áb"]
    pairs = list(itertools.product([*names, "x" * 2399 + "1", "x" * 2399 + "2"], names))
    for expected in ("OK", "DUPLICATE"):
        client.sql("BEGIN")
        assert {client.claim(key, consumer=consumer) for key, consumer in pairs} == {expected}
        client.sql("COMMIT")


def test_threads_and_forked_children_work_at_once(client, database):
    """G3"""
    assert client.call("threads") == client.call("children") == "OK"
    assert (len({row.message_id for row in database.status()}), database.count("outbox_inbox")) == (160, 10)


def signed(body, at, secret=SECRET):
    signature = Webhook(secret).sign("id", datetime.fromtimestamp(at, UTC), body)
    return {"webhook-id": "id", "webhook-timestamp": at, "webhook-signature": signature}


def test_only_genuine_and_recent_requests_verify(connect):
    client, now = connect(), int(time.time())
    headers = signed("body", now)
    good = headers["webhook-signature"]
    assert client.verify(headers, "body", OTHER_SECRET, SECRET.rstrip("=")) == "OK"
    assert client.verify(headers | {"webhook-signature": f"v2,x  {good} v1,y"}, "body", SECRET) == "OK"
    ages = [client.verify(headers, "body", SECRET, now=now + age) for age in (-301, -300, 300, 301)]
    assert ages == ["NOT_GENUINE", "OK", "OK", "NOT_GENUINE"]
    assert client.verify(headers, "bodY", SECRET) == client.verify(headers, "body", OTHER_SECRET) == "NOT_GENUINE"
    for name, values in {
        "id": [None, "other"],
        "timestamp": [None, "", now + 1, f"{now}x", "9" * 30],
        "signature": [None, "", " ", "v1,", good[:-1], good + "=", good.replace("v1", "v2", 1)],
    }.items():
        for value in values:
            assert client.verify(headers | {f"webhook-{name}": value}, "body", SECRET) == "NOT_GENUINE"
    for secrets in [[], [None], ["whsec_"], ["whsec_!"], [SECRET, "plain"]]:
        assert client.verify(headers, "body", *secrets) == "INVALID"


@pytest.mark.parametrize("call", ["enqueue", "claim", "verify"])
def test_any_allocation_may_fail(connect, database, call):
    headers = signed("body", int(time.time()))
    act, right = {
        "enqueue": (lambda client: client.enqueue("{}", headers=[("a", "b")]), "OK"),
        "claim": (lambda client: client.claim("k"), "DUPLICATE"),
        "verify": (lambda client: client.verify(headers, "body", SECRET), "OK"),
    }[call]
    client, statuses = None, []
    for nth in itertools.count(1):
        if client is None:
            client = connect(database)
            client.sql("BEGIN")
            assert client.claim("k") in ("OK", "DUPLICATE")
            assert act(client) == right  # OpenSSL sets itself up on first use.
            client.sql("COMMIT")
        before = database.count("outbox_message")
        client.sql("BEGIN")
        client.call("fail", nth)
        statuses.append(act(client))
        if client.error == "no allocation failed":
            client.sql("ROLLBACK")
            break
        ended = client.call("sql", "COMMIT" if statuses[-1] == right else "ROLLBACK")
        assert database.count("outbox_message") - before == (call == "enqueue" and statuses[-1] == "OK")
        if ended != "OK":
            client.process.stdin.close()
            client = None
    assert statuses[-1] == right
    assert {"NO_MEMORY"} <= set(statuses) <= {right, "NO_MEMORY", "FAILED"}


@pytest.mark.parametrize("name", ["outbox", "outbox-postgres", "outbox-mysql", "outbox-sqlite"])
def test_library_shows_only_its_interface_and_needs_only_its_client(name):
    def output(*command, suffix):
        return subprocess.check_output([*command, BINARY.parent / f"lib/lib{name}{suffix}"], text=True)

    exported = set(output("nm", "-Dj", "--defined-only", suffix=".so").split())
    assert exported <= set(re.findall(r"(outbox_\w+)\(", (ROOT / "lib/outbox.h").read_text()))
    archived = re.findall(r" [A-Z] (\w+)", output("nm", "--defined-only", suffix=".a"))
    assert {symbol for symbol in archived if not symbol.startswith("outbox_private_")} == exported != set()
    dynamic = output("readelf", "-d", suffix=".so")
    assert f"[lib{name}.so.0]" in dynamic
    assert len(set(re.findall(r"NEEDED.*\[lib(\w+)", dynamic)) - {"c", "asan", "tsan", "ubsan"}) == 1
