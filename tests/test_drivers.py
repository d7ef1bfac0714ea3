"""The C suites of tests/unit on every server, and finding the server that can be written to."""

import os
import socket
import subprocess
from contextlib import closing

import pytest

from tests.support.connections import Connection
from tests.support.outboxd import BINARY, ENVIRONMENT
from tests.support.pooler import transaction_pooler
from tests.support.ports import HOST

pytestmark = pytest.mark.no_audit


def run_suite(name, url, *arguments):
    done = subprocess.run(
        [BINARY.parent / "tests/unit" / name, f"--seed=R02S{1:032}", *arguments],
        env={**os.environ, **ENVIRONMENT, "OUTBOXD_TEST_URL": url},
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "\nok 1 " in done.stdout


@pytest.mark.parametrize("suite", ["test_db", "test_db_schema"])
def test_suite_passes_under_unhelpful_defaults(lab, engine, suite):
    database = lab.database(engine, "CHARACTER SET latin1" if engine.dialect == "mysql" else "", init=False)
    if engine.dialect == "postgres":
        for setting in ["default_transaction_isolation = serializable", "synchronous_commit = off", "timezone = Japan"]:
            database.query(f"ALTER DATABASE {database.name} SET {setting}")
    run_suite(suite, database.url)


@pytest.mark.engines("postgres", "mysql")
def test_suite_passes_over_tls(lab, engine, authority):
    database = lab.database(lab.server(engine, tls=authority.issue()), init=False)
    options = {"sslmode": "require"} if engine.dialect == "postgres" else {"ssl-mode": "REQUIRED"}
    run_suite("test_db", database.url_with(options=options))


@pytest.fixture
def pooled_url(empty_database):
    with transaction_pooler(empty_database.address.port) as port:
        yield empty_database.url_with(port=port)


@pytest.mark.engines("postgres")
def test_suite_passes_through_a_transaction_pooler(pooled_url):
    # These two reach into the session, which a pooler does not tie to one client.
    about_sessions = ["/db/read_only_is_unavailable", "/db/connection_closed_while_idle_is_replaced"]
    run_suite("test_db", pooled_url, *(part for name in about_sessions for part in ("-s", name)))


@pytest.mark.engines("postgres")
def test_hosts_that_hang_or_are_read_only_are_passed_over(lab, engine, empty_database, outboxd):
    standby = lab.server(engine, {"default_transaction_read_only": "on"})
    with closing(Connection(standby.address)) as session:
        session.query("SET default_transaction_read_only = off")
        session.query(f"CREATE DATABASE {empty_database.name}")
    with socket.create_server((HOST, 0)) as silent:
        hosts = f"{HOST}:{silent.getsockname()[1]},{HOST}:{standby.port},{HOST}"
        outboxd.run("init", "--db", empty_database.url_with(host=hosts, options={"connect_timeout": 2}))
    assert empty_database.count("outbox_schema") == 1


@pytest.mark.engines("postgres", "mysql")
def test_wrong_password_gets_a_hint_and_is_not_shown(empty_database, outboxd):
    result = outboxd.run("init", "--db", empty_database.url_with(password="not-the-password"), expect=1)
    assert "hint: " in result.stderr
    assert "not-the-password" not in result.stderr


@pytest.mark.engines("mysql")
def test_mysql_is_reached_through_its_socket(empty_database, outboxd):
    path = f"{empty_database.address.directory}/mysql.sock"
    outboxd.run("init", "--db", f"mysql://root@/{empty_database.name}?socket={path}")
    assert empty_database.count("outbox_schema") == 1
