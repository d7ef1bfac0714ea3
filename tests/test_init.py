"""outboxd init, and the schema that it makes."""

import re
import secrets
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pymysql
import pytest

from tests.support import ENGINES, Fault, wait_until
from tests.support.connections import DATABASE_ERRORS, PASSWORD, Connection

CATALOG = {
    "postgres": [
        "SELECT table_name, column_name, data_type, is_nullable, column_default, collation_name, is_identity"
        " FROM information_schema.columns WHERE table_schema = 'public'",
        "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'",
        "SELECT pg_get_viewdef('outbox_status')",
    ],
    "mysql": [
        "SELECT table_name, column_name, column_type, is_nullable, column_default, collation_name, extra"
        " FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name <> 'outbox_status'",
        "SELECT table_name, index_name, seq_in_index, column_name, sub_part"
        " FROM information_schema.statistics WHERE table_schema = DATABASE()",
        "SELECT table_name, engine FROM information_schema.tables WHERE table_schema = DATABASE()",
        "SELECT column_name, data_type FROM information_schema.columns"
        " WHERE table_schema = DATABASE() AND table_name = 'outbox_status'",
    ],
    "sqlite": ["SELECT name, sql FROM sqlite_master"],
}


def schema_of(database):
    queries = [*CATALOG[database.dialect], "SELECT version FROM outbox_schema", "SELECT * FROM outbox_lease"]
    return [sorted(database.query(query), key=repr) for query in queries]


def mysql_tool(database, name, *arguments, script=None):
    command = [ENGINES["mariadb"].program(name), "--no-defaults", "--user=root", *arguments, database.name]
    socket = f"--socket={database.address.directory}/mysql.sock"
    command += [socket, "--default-character-set=utf8mb4"]  # MySQL records it in a default's literals.
    return subprocess.run(command, input=script, stdout=subprocess.PIPE, text=True, check=True).stdout


def run_script(database, script):
    """With the database's own command-line client."""
    if database.dialect == "mysql":
        mysql_tool(database, "mariadb", script=script)
    elif database.dialect == "postgres":
        command = [database.engine.program("psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1", database.url]
        subprocess.run(command, input=script, text=True, check=True)
    else:
        command = ["sqlite3", "-bail", database.address.sqlite_file(database.name)]
        subprocess.run(command, input=script, text=True, check=True)


@pytest.mark.no_audit
def test_second_init_changes_nothing_and_waits_for_no_producer(database, outboxd):
    before = schema_of(database), database.query("SELECT * FROM outbox_schema")
    with database.begin() as open_transaction:
        open_transaction.enqueue()
        outboxd.run("init", "--db", database.url)
    assert (schema_of(database), database.query("SELECT * FROM outbox_schema")) == before


def test_eight_at_once_make_one_schema(database, empty_database, outboxd):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: outboxd.run("init", "--db", empty_database.url), range(8)))
    assert schema_of(empty_database) == schema_of(database)


@pytest.mark.engines("postgres", "mysql")
@pytest.mark.parametrize("step", ["outbox_route (", "outbox_retry_due", "outbox_status AS", "INTO outbox_schema"])
def test_init_killed_in_mid_step_is_finished_by_the_next(lab, database, empty_database, outboxd, step):
    proxy = lab.proxy(empty_database.address.port)
    proxy.rule = lambda packet: Fault.BLACK_HOLE if step.encode() in packet.data else None
    first = outboxd.spawn("init", "--db", empty_database.url_with(port=proxy.port))
    wait_until(lambda: proxy.fault_count, "init to reach the step")
    first.kill()
    outboxd.run("init", "--db", empty_database.url)
    assert schema_of(empty_database) == schema_of(database)


def test_printed_sql_makes_the_same_schema(database, empty_database, outboxd):
    script = outboxd.run("init", "--print", "--db", empty_database.url).stdout
    run_script(empty_database, script)
    run_script(empty_database, script)
    assert schema_of(empty_database) == schema_of(database)


@pytest.mark.engines("sqlite")
def test_init_puts_sqlite_in_wal_mode(database):
    assert database.value("PRAGMA journal_mode") == "wal"


def test_newer_schema_is_refused(database, receiver, outboxd):
    database.query("UPDATE outbox_schema SET version = 2")
    for command in [["init"], ["run", "--to", receiver.url]]:
        assert "version 2, which is newer" in outboxd.run(*command, "--db", database.url, expect=1).stderr


def test_foreign_table_is_refused_and_nothing_is_made(empty_database, outboxd):
    empty_database.query("CREATE TABLE outbox_message (id BIGINT PRIMARY KEY, body TEXT)")
    assert "is not outboxd's" in outboxd.run("init", "--db", empty_database.url, expect=1).stderr
    with pytest.raises(DATABASE_ERRORS):
        empty_database.count("outbox_schema")


@pytest.mark.engines("mysql")
def test_intake_without_transactions_is_refused(database, outboxd):
    database.query("ALTER TABLE outbox_message ENGINE = MyISAM")
    assert "ENGINE = InnoDB" in outboxd.run("init", "--db", database.url, expect=1).stderr


def add_account(database, role):
    """Returns its name."""
    name = f"{role}_{secrets.token_hex(4)}"
    if database.dialect == "postgres":
        database.query(f"CREATE USER {name} PASSWORD '{PASSWORD}' IN ROLE outbox_{role}")
    else:
        database.query(f"CREATE USER {name} IDENTIFIED BY '{PASSWORD}'")
        database.query(f"GRANT outbox_{role} TO {name}")
        database.query(f"SET DEFAULT ROLE outbox_{role} {'FOR' if database.engine.name == 'mariadb' else 'TO'} {name}")
    return name


def query_as(database, account, sql):
    if database.dialect == "postgres":
        with closing(database.connect()) as session:
            session.query(f"SET ROLE {account}")
            return session.query(sql)
    socket = f"{database.address.directory}/mysql.sock"
    login = {"user": account, "password": PASSWORD, "database": database.name}
    with pymysql.connect(unix_socket=socket, autocommit=True, ssl_disabled=True, **login) as session:
        cursor = session.cursor()
        cursor.execute(sql)
        return list(cursor.fetchall())


@pytest.mark.engines("postgres", "mysql")
@pytest.mark.no_audit
def test_granted_rights_are_enough_and_no_more(lab, server, receiver, outboxd):
    database = lab.database(server)
    script = outboxd.run("init", "--grants", "--db", database.url).stdout
    run_script(database, script)
    run_script(database, script)
    producer, relay, operator, reader = (
        add_account(database, role) for role in ["producer", "relay", "operator", "reader"]
    )
    query_as(database, producer, "INSERT INTO outbox_message (topic, payload) VALUES ('t', 'by the producer')")
    query_as(database, producer, "INSERT INTO outbox_message (topic, deliver_at) VALUES ('t', '2999-01-01')")
    assert query_as(database, reader, "SELECT COUNT(*) FROM outbox_status") == [(2,)]
    for account, forbidden in [
        (producer, "SELECT payload FROM outbox_message"),
        (reader, "DELETE FROM outbox_dead"),
        (relay, "DROP TABLE outbox_log"),
        (relay, "UPDATE outbox_schema SET installation = 0"),
        (operator, "CREATE TABLE other (id INTEGER)"),
    ]:
        with pytest.raises(DATABASE_ERRORS, match=r"denied|must be owner"):
            query_as(database, account, forbidden)

    outboxd.run("send", "t", "by the operator", "--db", database.url_with(user=operator))
    outboxd.run("run", "--drain", "--db", database.url_with(user=relay), "--to", receiver.url)
    outboxd.run("status", "--db", database.url_with(user=reader))
    assert [row.status for row in database.status()] == ["SUCCESS", "INIT", "SUCCESS"]


@pytest.mark.no_audit
def test_status_of_a_key_is_found_through_the_indexes(database):
    columns = "seq, id, created_at, logged_at, deliver_at, size, topic, msg_key"
    rows = ", ".join(f"({n}, {n}, 0, 0, 0, 0, 't', 'key-{n}')" for n in range(1, 3000))
    database.query("INSERT INTO outbox_topic VALUES ('t', 1)")
    database.query("INSERT INTO outbox_filter VALUES (1, 1, 0, 9999, '#')")
    database.query("INSERT INTO outbox_lease (route_id, shard) VALUES (1, 0)")
    for table in ["outbox_log", "outbox_archive"]:
        database.query(f"INSERT INTO {table} ({columns}) VALUES {rows}")
        database.query(f"ANALYZE {'TABLE' * (database.dialect == 'mysql')} {table}")
    explain = {"postgres": "EXPLAIN", "mysql": "EXPLAIN FORMAT=JSON", "sqlite": "EXPLAIN QUERY PLAN"}[database.dialect]
    plan = str(database.query(f"{explain} SELECT * FROM outbox_status WHERE msg_key = 'key-7'"))
    for index in ["outbox_log_key", "outbox_archive_key"]:
        assert re.search(rf'(using|Scan on|USING INDEX|"key":|"index_name":) "?{index}', plan), plan


@pytest.mark.engines("mysql")
@pytest.mark.no_audit
def test_mysql_deliver_at_is_an_instant_in_the_producers_zone_and_survives_a_dump(lab, server):
    database = lab.database(server)
    converter = [ENGINES["mariadb"].program("mariadb-tzinfo-to-sql"), "/usr/share/zoneinfo/Europe/Berlin", "Berlin"]
    zone_sql = subprocess.run(converter, capture_output=True, text=True, check=True).stdout
    with closing(Connection(server.address, "mysql")) as session:
        for statement in re.findall(r"^(?:INSERT INTO time_zone|SET @time_zone_id)[^;]*", zone_sql, re.MULTILINE):
            session.query(statement)

    zones = {"+00:00": UTC, "+08:00": ZoneInfo("Etc/GMT-8"), "Berlin": ZoneInfo("Europe/Berlin")}
    times = [
        "2030-01-15 12:00:00.000001",
        "2030-07-15 12:00",
        "2038-01-19 12:00",
        "2050-03-27 01:59",
        "2050-03-27 03:00",
    ]
    expected = []
    with closing(database.connect()) as session:
        for name, zone in zones.items():
            session.query("SET time_zone = ?", name)
            for time in times:
                session.query("INSERT INTO outbox_message (topic, deliver_at) VALUES ('t', ?)", time)
                instant = datetime.fromisoformat(time).replace(tzinfo=zone)
                expected.append(((instant - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1),))
        session.query("INSERT INTO outbox_message (topic) VALUES ('t')")
    instants = "SELECT deliver_at_us FROM outbox_message ORDER BY id"
    assert database.query(instants) == [*expected, (None,)]

    restored = lab.database(server, init=False)
    run_script(restored, mysql_tool(database, "mariadb-dump"))
    assert restored.query(instants) == [*expected, (None,)]
    assert restored.status() == database.status()


@pytest.mark.engines("mysql")
@pytest.mark.no_audit
@pytest.mark.parametrize("time", ["0001-01-01", "1969-12-31 23:59:59", "1970-01-01", "9999-12-31 23:59:59.999999"])
def test_mysql_deliver_at_never_fails_a_strict_producer(database, time):
    with closing(database.connect()) as session:
        session.query("SET sql_mode = 'TRADITIONAL', time_zone = '+08:00'")
        session.query("INSERT INTO outbox_message (topic, deliver_at) VALUES ('t', ?)", time)
    assert ((database.value("SELECT deliver_at_us FROM outbox_message") or 0) > 0) == time.startswith("9999")
