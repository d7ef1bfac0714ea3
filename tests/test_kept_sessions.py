"""The busiest connections keep settings and prepared statements on PostgreSQL, unless a pooler is in between."""

from concurrent.futures import ThreadPoolExecutor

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
