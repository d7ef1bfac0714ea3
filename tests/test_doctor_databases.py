"""What the release checklist finds in a database and its server."""

import sqlite3
from contextlib import closing

import pytest

from tests.support import wait_until
from tests.support.doctor import Checklist, account_with, wait_for_finding
from tests.support.ports import Port
from tests.support.transfers import prepare_by_hand, roll_back

servers = pytest.mark.engines("postgres", "mysql")

IMPATIENT = dict.fromkeys(["idle_transaction", "old_snapshot", "stale_prepared", "late_archival"], "1ms")


def configure(outboxd, url, **settings):
    outboxd.write_config({"databases": {"main": {"url": url}}, **settings})


def drop_index(database, table, index):
    database.query(f"DROP INDEX {index}{f' ON {table}' if database.dialect == 'mysql' else ''}")


def test_database_that_cannot_be_used_passes_nothing(lab, outboxd, database, engine):
    database.query("UPDATE outbox_schema SET version = 2")
    with closing(Port()) as port:
        urls = {"newer": database.url, "empty": lab.database(engine, init=False).url}
        if engine.dialect != "sqlite":
            urls["down"] = database.url_with(port=port.number)
        outboxd.write_config({"databases": {name: {"url": url} for name, url in urls.items()}})
        checklist = Checklist(outboxd)
    checklist.expect("schema_version", "fail", "version 2", database="newer")
    checklist.expect("schema_version", "fail", "not installed", database="empty")
    for name in urls:
        statuses = [each["status"] for each in checklist.findings if each["database"] == name]
        assert (statuses.count("fail"), set(statuses)) == (1, {"fail", "not_checked"})


@servers
def test_tables_without_transactions_are_found(outboxd, database):
    spoil = "SET UNLOGGED" if database.dialect == "postgres" else "ENGINE = MyISAM"
    database.query("CREATE TABLE orders (id BIGINT PRIMARY KEY)")
    database.query(f"ALTER TABLE orders {spoil}")
    checklist = Checklist(outboxd, "--db", database.url)
    checklist.expect("business_tables", "warn", "orders")
    checklist.expect("outbox_tables", "pass")
    database.query(f"ALTER TABLE outbox_message {spoil}")
    Checklist(outboxd, "--db", database.url).expect("outbox_tables", "fail", "outbox_message")


def test_transaction_that_idles_after_an_enqueue_is_found(outboxd, database):
    configure(outboxd, database.url, doctor=IMPATIENT)
    database.query("CREATE TABLE orders (id BIGINT PRIMARY KEY)")
    database.enqueue()
    with database.begin() as transaction:
        if database.dialect != "sqlite":
            transaction.query("INSERT INTO orders VALUES (1)")
            Checklist(outboxd).expect("idle_transactions", "pass")
        transaction.enqueue("a private payload")
        checklist = wait_for_finding(outboxd, "idle_transactions", "warn" if database.dialect == "sqlite" else "fail")
        assert "private" not in checklist.text
    Checklist(outboxd).expect("idle_transactions", "pass")


@pytest.mark.engines("postgres")
def test_session_that_the_server_does_not_track_is_not_passed(lab, outboxd, server):
    database = lab.database(server)
    configure(outboxd, database.url, doctor={"idle_transaction": "1ms", "old_snapshot": "1d"})
    with database.begin() as transaction:
        transaction.query("SET LOCAL track_activities = off")
        transaction.enqueue()
        checklist = Checklist(outboxd)
    checklist.expect("idle_transactions", "not_checked", "does not track")
    checklist.expect("old_snapshots", "not_checked", "does not track")


@servers
def test_old_snapshot_and_stale_prepared_transaction_are_found(lab, outboxd, server):
    database = lab.database(server)
    configure(outboxd, database.url, doctor=IMPATIENT)
    with closing(database.connect()) as reader:
        reader.query("BEGIN ISOLATION LEVEL REPEATABLE READ" if database.dialect == "postgres" else "BEGIN")
        reader.query("SELECT COUNT(*) FROM outbox_log")
        wait_for_finding(outboxd, "old_snapshots", "fail").expect("prepared_transactions", "pass")
        Checklist(outboxd, "--db", database.url).expect("old_snapshots", "pass")
    wait_for_finding(outboxd, "old_snapshots", "pass")

    prepare_by_hand(database, "left", "INSERT INTO outbox_inbox_turn VALUES ('x')")
    wait_for_finding(outboxd, "prepared_transactions", "fail")
    configure(outboxd, database.url, doctor={"stale_prepared": "10m"})
    Checklist(outboxd).expect("prepared_transactions", "pass")
    configure(outboxd, database.url, doctor=IMPATIENT)
    roll_back(database, "left")
    Checklist(outboxd).expect("prepared_transactions", "pass")

    if database.dialect == "postgres":
        database.query("ALTER SYSTEM SET fsync = off")
        database.query(f"ALTER DATABASE {database.name} SET synchronous_commit = off")
        database.query("SELECT pg_reload_conf()")
        expected = {("fail", "fsync"), ("warn", "synchronous_commit")}
    else:
        database.query("SET GLOBAL innodb_flush_log_at_trx_commit = 2")
        database.query("SET GLOBAL sync_binlog = 100")
        [(has_binlog,)] = database.query("SELECT @@log_bin")
        expected = {("fail", "innodb_flush_log_at_trx_commit")} | ({("warn", "sync_binlog")} if has_binlog else set())
    wait_until(
        lambda: (
            {(each["status"], each["evidence"].split()[0]) for each in Checklist(outboxd).all("durability")} == expected
        ),
        "the unsafe settings",
    )


@pytest.mark.engines("sqlite")
def test_sqlite_file_without_wal_is_found(outboxd, database):
    with closing(sqlite3.connect(database.url.removeprefix("sqlite:"))) as connection:
        connection.execute("PRAGMA journal_mode = DELETE")
    Checklist(outboxd, "--db", database.url).expect("durability", "fail", "WAL")


@servers
def test_rights_are_checked_and_what_they_hide_is_not_passed(outboxd, database):
    account = account_with(outboxd, database, "outbox_relay")
    configure(outboxd, database.url_with(user=account), doctor=IMPATIENT)
    with database.begin() as transaction:
        transaction.enqueue()
        checklist = wait_for_finding(outboxd, "idle_transactions", "not_checked")
    checklist.expect("old_snapshots", "not_checked", "may not see")
    for check in ["rights", "tables", "indexes", "durability"]:
        checklist.expect(check, "pass")

    lacked = {"INSERT on outbox_log", "UPDATE on outbox_lease", "DELETE on outbox_message", "SELECT on outbox_retry"}
    for right in lacked:
        database.query(f"REVOKE {right} FROM {account}")
    checklist = Checklist(outboxd)
    evidence = checklist.expect("rights", "fail")["evidence"]
    assert all(right in evidence for right in lacked), evidence
    assert "outbox_dead" not in evidence
    assert any("due retries" in each["evidence"] for each in checklist.all("plans", status="not_checked"))


def test_missing_table_and_indexes_are_found_and_the_fix_works(outboxd, database):
    drop_index(database, "outbox_log", "outbox_log_key")
    drop_index(database, "outbox_dead", "outbox_dead_queue")
    finding = Checklist(outboxd, "--db", database.url).expect("indexes", "fail", ": outbox_log_key, outbox_dead_queue")
    for statement in finding["fix"].split(": ")[1].split(";")[:-1]:
        database.query(statement)
    Checklist(outboxd, "--db", database.url).expect("indexes", "pass")

    database.query("DROP TABLE outbox_block")
    database.query("ALTER TABLE outbox_inbox RENAME TO former_inbox")
    database.query("CREATE TABLE outbox_inbox AS SELECT * FROM former_inbox")
    configure(outboxd, database.url, routes={"a": {"sql": {"database": "main", "statements": [{"run": "SELECT 1"}]}}})
    checklist = Checklist(outboxd)
    checklist.expect("tables", "fail", "outbox_block")
    checklist.expect("indexes", "fail", "the primary key of outbox_inbox")
    checklist.expect("inbox", "fail", "primary key", route="a")


@pytest.mark.no_audit
def test_index_with_the_right_name_that_the_hot_query_cannot_use_is_found(outboxd, database):
    def plans(status):
        findings = Checklist(outboxd, "--db", database.url).all("plans", status=status)
        return " ".join(each["evidence"] for each in findings)

    database.query("CREATE TABLE numbers (n BIGINT)")
    database.query(f"INSERT INTO numbers VALUES {', '.join(f'({n})' for n in range(1, 5001))}")
    entry = {"seq": "n", "id": "n", "created_at": "n", "logged_at": "n", "deliver_at": "0", "size": "0", "topic": "'t'"}
    attempt = entry | {"route_id": "1", "key_hash": "n", "holds": "1", "retry_count": "0", "attempts": "0"}
    digest = {"postgres": "sha256('')", "mysql": "REPEAT('x', 32)", "sqlite": "zeroblob(32)"}[database.dialect]
    tables = {
        "message": {"topic": "'t'"},
        "archive": entry,
        "log": entry | {"seq": "n + 5000"},
        "retry": attempt | {"due_at": "n"},
        "dead": attempt | {"died_at": "n"},
        "inbox": {"consumer": "'consumer'", "idempotency_key": "CAST(n AS CHAR(4))", "payload_hash": digest},
    }
    database.query("UPDATE outbox_lease SET position_seq = CASE route_id WHEN -2 THEN 5000 ELSE 10000 END")
    analyze = f"ANALYZE {'TABLE ' * (database.dialect == 'mysql')}outbox_"
    for table, row in tables.items():
        database.query(f"INSERT INTO outbox_{table} ({', '.join(row)}) SELECT {', '.join(row.values())} FROM numbers")
        database.query(analyze + table)
    assert plans("fail") == ""
    assert "due retries (outbox_retry_due)" in plans("pass")
    assert plans("not_checked") == ""
    drop_index(database, "outbox_retry", "outbox_retry_due")
    database.query("CREATE INDEX outbox_retry_due ON outbox_retry (attempts)")
    database.query(analyze + "retry")
    assert "due retries" in plans("fail")
    Checklist(outboxd, "--db", database.url).expect("indexes", "pass")


def test_late_archival_is_found_with_its_cause(lab, outboxd, database, receiver):
    lab.configure(database, receiver, {"hook": {}})
    database.enqueue_many(5)
    outboxd.run("run", "--drain")
    lab.configure(database, receiver, {"hook": {}}, retention={"log": "0"}, doctor=IMPATIENT)
    Checklist(outboxd).expect("archival", "fail", "4 messages to archive")
    outboxd.run("archive")
    Checklist(outboxd).expect("archival", "pass")

    outboxd.run("route", "pause", "hook")
    database.enqueue_many(5)
    outboxd.run("run", "--drain")
    Checklist(outboxd).expect("archival", "fail", "a route has not passed")
