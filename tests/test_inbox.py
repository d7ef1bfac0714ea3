"""The inbox: duplicates, conflicts, the consumer's name, and retention (G8)."""

import hashlib
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import ENGINES, wait_until
from tests.support.bank import Bank
from tests.support.connections import DATABASE_ERRORS
from tests.support.database import as_text

SQLITE = ENGINES["sqlite"]
ADD_ROW = "INSERT INTO outbox_inbox (consumer, idempotency_key, payload_hash) VALUES (?, ?, ?)"


@pytest.fixture
def bank(lab, database):
    return Bank(lab, lab.database(SQLITE), database)


def digest(text):
    return hashlib.sha256(text.encode()).digest()


def consumers(bank):
    rows = bank.target.query("SELECT DISTINCT consumer FROM outbox_inbox")
    return {as_text(name) for (name,) in rows}


def replay(bank, route):
    bank.outboxd.run("route", "rewind", route, "earliest")
    bank.drain()


def test_same_key_takes_effect_once_and_another_payload_is_a_conflict(bank):
    for amount, key in [(1, "a"), (1, "a"), (10, "b"), (500, "a"), (1, "a")]:
        bank.credit(amount, idempotency_key=key, key="in order")
    bank.configure({"credit": bank.route(on_dead="continue")})
    bank.drain()
    assert bank.outcomes() == ["SUCCESS"] * 3 + ["DEAD inbox conflict", "SUCCESS"]
    assert bank.total() == 11


def test_keys_and_consumers_that_look_alike_are_distinct(bank):
    keys = ["ab", "AB", "ab ", "áb", "x" * 500 + "1", "x" * 500 + "2"]
    for key in keys * 2:
        bank.credit(1, idempotency_key=key)
    bank.configure({"credit": bank.route(), "CREDIT": bank.route()})
    bank.drain()
    assert bank.total() == 2 * len(keys)
    bank.target.query(ADD_ROW, "credit ", "test.event:ab", digest(""))


def test_longest_key_fits_beside_the_longest_consumer(bank):
    """Each of these bytes is escaped to three, and random ones do not compress."""
    letters = random.Random(1).choices([chr(each) for each in range(0x4E00, 0x9FA0)], k=255)
    for _ in range(2):
        bank.credit(1, topic="".join(letters[:85]), idempotency_key="".join(letters[85:]) + "%%")
    bank.drain()
    assert (bank.outcomes(), bank.total()) == (["SUCCESS"] * 2, 1)
    noise = random.Random(2).randbytes(2000).hex()
    bank.target.query(ADD_ROW, noise[-255:], noise[:2400], digest(""))


def test_sink_writes_the_row_that_an_http_consumer_would(bank, receiver):
    bank.configure({"credit": bank.route(), "hook": {"from": "source", "http": {"url": receiver.url}}})
    bank.credit(1, idempotency_key='é "1":%')
    bank.credit(2)
    bank.drain()
    rows = bank.target.query("SELECT idempotency_key, payload_hash FROM outbox_inbox")
    assert {(as_text(key), bytes(payload)) for key, payload in rows} == {
        (each.headers["idempotency-key"].strip('"'), digest(each.body.decode())) for each in receiver.requests
    }
    assert len(rows) == 2


@pytest.mark.parametrize(
    ("consumer", "key", "hashed"),
    [("c" * 300, "k", digest("")), ("c", "", digest("")), ("c", "k" * 2500, digest("")), ("c", "k", b"0" * 64)],
    ids=["consumer", "no key", "key", "hash"],
)
def test_row_of_the_wrong_size_is_refused(database, consumer, key, hashed):
    with database.begin() as transaction:
        if database.dialect == "mysql":
            transaction.query("SET sql_mode = ''")
        with pytest.raises(DATABASE_ERRORS, match="outbox_inbox_sizes"):
            transaction.query(ADD_ROW, consumer, key, hashed)


def test_installations_that_send_the_same_keys_at_once_apply_each_once(lab, bank):
    configs = []
    for n in range(3):
        source = lab.database(SQLITE)
        with source.begin() as transaction:
            for key in range(300):
                transaction.enqueue(f'{{"id": {key % 7}, "amount": 1}}', idempotency_key=str(key))
        databases = {"source": {"url": source.url}, "target": {"url": bank.target.url}}
        route = bank.route(sql={"batch": 10 + 7 * n})
        configs.append(bank.outboxd.write_config({"databases": databases, "routes": {"credit": route}}, f"{n}.yaml"))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda config: bank.outboxd.run("run", "--drain", "--config", config), configs))
    assert bank.total() == 300
    assert all(len(source.status(status="SUCCESS", retry_count=0)) == 300 for source in lab.databases[-3:])


@pytest.mark.engines("postgres", "mysql")
@pytest.mark.parametrize(("ending", "total"), [("commit", 0), ("rollback", 1)])
def test_open_claim_of_another_consumer_process_decides(bank, ending, total):
    bank.credit(1, idempotency_key="k")
    other = bank.target.begin()
    other.query(ADD_ROW, "credit", "test.event:k", digest('{"id": 0, "amount": 1}'))
    bank.start()
    wait_until(lambda: bank.target.count("outbox_inbox_consumer"))
    getattr(other, ending)()
    bank.source.wait_for_status(status="SUCCESS")
    assert bank.total() == total


def test_consumer_survives_renames_a_new_source_and_a_drop(lab, bank):
    bank.credit(1, idempotency_key="k")
    bank.drain()
    for name, former in [("second", "credit"), ("third", "second")]:
        bank.configure({name: bank.route(renamed_from=former)})
        bank.drain()
    bank.outboxd.run("route", "drop", "third")
    bank.configure({"third": bank.route()})
    bank.drain()
    replay(bank, "third")

    bank.source = lab.database(SQLITE)
    bank.urls["added"] = bank.source.url
    bank.configure({"third": bank.route() | {"from": ["source", "added"]}})
    bank.credit(1, idempotency_key="k")
    bank.credit(10)
    bank.drain()
    assert (bank.total(), consumers(bank)) == (11, {"credit"})


@pytest.mark.engines("sqlite")
def test_new_route_with_a_renamed_routes_name_is_another_consumer(bank):
    bank.credit(1)
    bank.drain()
    bank.configure({"renamed": bank.route(renamed_from="credit")})
    bank.drain()
    bank.configure({"renamed": bank.route(), "credit": bank.route()})
    bank.credit(10)
    bank.drain()
    assert bank.total() == 21


@pytest.mark.engines("sqlite")
def test_consumer_setting_never_changes_the_name_of_a_route_that_has_run(bank):
    bank.configure({"credit": bank.route(sql={"consumer": "fund"})})
    bank.credit(1)
    bank.drain()
    bank.configure()
    replay(bank, "credit")
    bank.configure({"credit": bank.route(sql={"consumer": "other"})})
    replay(bank, "credit")
    assert 'has been consumer "fund"' in bank.status()[0].last_error
    assert (bank.total(), consumers(bank)) == (1, {"fund"})


def test_retention_deletes_only_old_rows_of_every_consumer(bank):
    with bank.target.begin() as transaction:
        for consumer, count in [("a", 2000), ("b", 1), ("é", 5)]:
            for n in range(count):
                transaction.query(ADD_ROW, consumer, f'{n} "é\\,{{}}\n', digest("old" if n % 3 == 0 else "young"))
        transaction.query("UPDATE outbox_inbox SET received_at = 5 WHERE payload_hash = ?", digest("old"))
    bank.configure(retention={"inbox": "1h"})
    report = bank.outboxd.run("archive", "--dry-run", "--json", "--database", "target").json()
    assert report["databases"][0]["inbox_deleted"] == 670
    bank.start()
    wait_until(lambda: bank.target.value("SELECT COUNT(*) FROM outbox_inbox WHERE received_at = 5") == 0)
    assert bank.target.count("outbox_inbox") == 2006 - 670


def test_rewind_past_what_the_inbox_has_forgotten_is_refused(bank):
    bank.credit(1)
    bank.drain()
    bank.configure(retention={"inbox": "1s"})
    wait_until(lambda: bank.outboxd.run("archive") and bank.target.count("outbox_inbox") == 0)
    rewind = ["route", "rewind", "credit", "earliest"]
    assert "could take effect twice" in bank.outboxd.run(*rewind, expect=1).stderr
    bank.configure()
    assert "could take effect twice" in bank.outboxd.run(*rewind, expect=1).stderr
    assert "with --config" in bank.outboxd.run(*rewind, "--db", bank.source.url, expect=1).stderr

    bank.credit(10)
    bank.drain()
    bank.outboxd.run("route", "rewind", "credit", bank.status()[1].message_id)
    bank.drain()
    assert bank.total() == 11


@pytest.mark.no_audit  # The message's only route is dropped.
def test_dropped_route_cannot_start_again_before_what_the_inbox_has_forgotten(bank):
    bank.credit(1)
    bank.drain()
    bank.configure(retention={"inbox": "1s"})
    wait_until(lambda: bank.outboxd.run("archive") and bank.target.count("outbox_inbox") == 0)
    bank.outboxd.run("route", "drop", "credit")
    bank.configure({"credit": bank.route(start="earliest")})
    assert "could take effect twice" in bank.outboxd.run("run", "--drain", expect=2).stderr
    bank.configure()
    bank.drain()
    assert "could take effect twice" in bank.outboxd.run("route", "rewind", "credit", "earliest", expect=1).stderr
    assert bank.total() == 1


def test_retention_that_overtakes_a_rewind_causes_no_second_effect(bank):
    bank.credit(1)
    bank.drain()
    bank.outboxd.run("route", "rewind", "credit", "earliest")
    bank.configure(retention={"inbox": "1s"})
    bank.outboxd.run("route", "pause", "credit")
    bank.credit(10)
    bank.drain()
    wait_until(lambda: bank.outboxd.run("archive") and bank.target.count("outbox_inbox") == 0)
    bank.outboxd.run("route", "resume", "credit")
    bank.drain()
    assert (bank.total(), bank.outcomes()) == (11, ["DEAD inbox expired", "SUCCESS"])
