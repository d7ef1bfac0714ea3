"""Busy connections keep settings and prepared statements on PostgreSQL, unless a pooler is in between."""

import signal
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.support.half import Halves, assert_released
from tests.support.pooler import transaction_pooler
from tests.support.waiting import wait_until

pytestmark = pytest.mark.engines("postgres")

HALF = {"check_after": "1d", "checks": {"own": {"database": "main"}}}


def send(halves, half_id):
    return halves.reserve(half_id).status, halves.confirm(half_id).status


def test_half_messages_work_through_a_transaction_pooler(lab, database, receiver, api):
    ids = [f"m{n}" for n in range(40)]
    with transaction_pooler(database.address.port, 3) as port, ThreadPoolExecutor(4) as pool:
        lab.configure(database.url_with(port=port), receiver, {"hook": {}}, api=api.settings, half=HALF)
        relay = lab.outboxd.start()
        assert set(pool.map(lambda half_id: send(Halves(api, "own"), half_id), ids)) == {(201, 200)}
        assert_released(database, receiver, *ids)
        relay.stop()
    assert "prepared statement" not in relay.log


@pytest.mark.parametrize("way", ["direct", "pooler", "proxy"])
def test_only_a_direct_connection_keeps_anything(lab, database, receiver, api, way):
    """The proxy passes the server's process id on, as a pooler might."""
    database.query(
        "CREATE FUNCTION kept() RETURNS BIGINT LANGUAGE SQL AS 'SELECT COUNT(*) FROM pg_prepared_statements'"
    )
    database.query("ALTER TABLE outbox_half ADD kept BIGINT DEFAULT kept()")
    with transaction_pooler(database.address.port, 1) as pooled:
        ports = {"direct": database.address.port, "pooler": pooled, "proxy": lab.proxy(database.address.port).port}
        lab.configure(database.url_with(port=ports[way]), receiver, {"hook": {}}, api=api.settings, half=HALF)
        relay = lab.outboxd.start()
        assert send(Halves(api, "own"), "a") == (201, 200)
        assert_released(database, receiver, "a")
        with psycopg.connect(database.url_with(port=pooled)) as neighbour:
            settings = "SELECT current_setting('enable_seqscan'), current_setting('statement_timeout')"
            assert neighbour.execute(settings).fetchone() == ("on", "0")
        relay.stop()
    assert (database.value("SELECT kept FROM outbox_half") > 0) == (way == "direct")


def test_commits_stay_durable_after_an_error_and_a_reload_of_the_server(lab, server, receiver, api):
    """G9"""
    database = lab.database(server)
    database.query("ALTER TABLE outbox_half ADD CHECK (id <> 'refused')")
    database.query("ALTER TABLE outbox_half ADD durability TEXT DEFAULT current_setting('synchronous_commit')")
    lab.configure(database, receiver, {"hook": {}}, api=api.settings, half=HALF)
    lab.outboxd.start()
    halves = Halves(api, "own")
    assert send(halves, "before") == (201, 200)
    assert halves.reserve("refused").status == 500
    assert send(halves, "between") == (201, 200)

    database.query("ALTER SYSTEM SET synchronous_commit = off")
    database.query("SELECT pg_reload_conf()")
    wait_until(lambda: database.value("SHOW synchronous_commit") == "off")
    assert send(halves, "after") == (201, 200)
    assert database.query("SELECT DISTINCT durability FROM outbox_half") == [("on",)]
    assert_released(database, receiver, "before", "between", "after")


def test_statement_that_fails_on_its_way_with_the_commit_is_not_acknowledged(lab, database, receiver, api):
    """G9"""
    database.query("ALTER TABLE outbox_message ADD CONSTRAINT shut CHECK (payload <> 'a')")
    lab.configure(database, receiver, {"hook": {}}, api=api.settings, half=HALF)
    lab.outboxd.start()
    halves = Halves(api, "own")
    assert send(halves, "a") == (201, 500)
    assert halves.show("a")["state"] == "reserved"
    database.query("ALTER TABLE outbox_message DROP CONSTRAINT shut")
    assert halves.confirm("a").status == 200
    assert_released(database, receiver, "a")


def test_reserve_that_loses_a_race_at_its_commit_is_answered_by_the_winner(lab, database, receiver, api):
    """G9"""
    lab.configure(database, receiver, {"hook": {}}, api=api.settings, half=HALF)
    lab.outboxd.start()
    rival = database.begin()
    rival.query(
        "INSERT INTO outbox_half (id, state, state_at, fingerprint, decided_by, checker) VALUES ('a', 3, 0, 0, 1, '')"
    )
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(Halves(api, "own").reserve, "a")
        waiting = "pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'"
        wait_until(lambda: database.count(waiting) > 0)
        rival.commit()
        assert answer.result().status == 409


@pytest.mark.no_audit
def test_move_that_finds_a_row_gone_is_undone_and_tried_again(database, receiver, start_relay):
    """G1: the commit travels with the move, so the server itself must refuse to leave a hole in the log."""
    first, _, last = (database.enqueue(payload) for payload in ("first", "taken", "last"))
    rival = database.begin()
    rival.query("DELETE FROM outbox_message WHERE payload = 'taken'")
    relay = start_relay()
    waiting = "pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'"
    wait_until(lambda: database.count(waiting) > 0)
    rival.commit()
    receiver.wait_for([first, last])
    assert database.query("SELECT seq, payload FROM outbox_log ORDER BY seq") == [(1, "first"), (2, "last")]
    assert "invalid input" not in relay.log


@pytest.mark.parametrize("size", [6_000, 16_000])
def test_holder_frozen_before_the_answer_to_its_move_blocks_nobody(lab, database, receiver, size):
    """On a Unix socket nothing ends a server that waits to write, so it must get to the commit without waiting."""
    lab.configure(database.url_with(options={"host": database.address.directory}), receiver, {"hook": {}})
    frozen = lab.outboxd.start()
    receiver.wait_for([database.enqueue()])
    with database.begin() as rival:
        rival.query("LOCK TABLE outbox_log IN SHARE MODE")
        with database.begin() as transaction:
            messages = [transaction.enqueue(f"{n:0{size}}") for n in range(16)]
        waiting = "pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation' AND client_port = -1"
        wait_until(lambda: database.count(waiting) > 0)
        frozen.signal(signal.SIGSTOP)
    lab.outboxd.start()
    receiver.wait_for(messages)
    frozen.signal(signal.SIGCONT)
