"""G1, G3, G4: through a pooler, and when another server becomes the primary."""

import signal

import pytest

from tests.support import HANG, Fault, Reply, wait_until
from tests.support.leases import wait_for_even_shares
from tests.support.pooler import transaction_pooler
from tests.support.ports import HOST
from tests.support.replica import Replica
from tests.support.scenarios import QUICK_RETRY, Producers, assert_delivered

on_postgres = pytest.mark.engines("postgres")
ROUTES = {"hook": {"shards": 2, "retry": QUICK_RETRY, "http": {"timeout": "2m"}}}


@on_postgres
def test_three_relays_share_two_pooled_connections(lab, empty_database, receiver, outboxd):
    database = empty_database
    with transaction_pooler(database.address.port, server_connections=2) as port:
        lab.configure(database.url_with(port=port), receiver, {"hook": {"shards": 4, "retry": QUICK_RETRY}})
        outboxd.run("init")
        relays = outboxd.start_many(3)
        wait_for_even_shares(database, relays)
        receiver.script("flaky", 500, 500)
        backlog = [database.enqueue("flaky", key="key-0"), *database.enqueue_many(300, keys=30)]
        assert_delivered(receiver, backlog)
        assert len(receiver.requests) == len(backlog) + 2
        with Producers(database, pause=0.2) as producers:
            for number in (signal.SIGKILL, signal.SIGSTOP):
                leader = wait_for_even_shares(database, relays)["sequencer"]
                leader.kill() if number == signal.SIGKILL else leader.signal(number)
                relays.remove(leader)
                receiver.wait_for(database.enqueue_many(20))
        assert_delivered(receiver, producers.committed)
        pooled = "SELECT COUNT(*) FROM pg_stat_activity WHERE datname = ? AND client_addr IS NOT NULL"
        assert database.value(pooled, database.name) <= 2
        outboxd.finish()


@pytest.fixture
def primary_database(lab, server):
    return lab.database(server)


@pytest.fixture
def replica(lab, server, primary_database):
    return Replica(lab, server)


def url_of_both(database, first_port, second_port):
    return database.url_with(host=f"{HOST}:{first_port},{HOST}", port=second_port)


@on_postgres
@pytest.mark.parametrize("ending", ["crashed", "silent", "read-only"])
def test_failover_to_a_replica_loses_nothing(lab, server, primary_database, replica, receiver, outboxd, ending):
    database = primary_database
    proxy = lab.proxy(server.port)
    lab.configure(url_of_both(database, proxy.port, replica.server.port), receiver, ROUTES)
    relays = outboxd.start_many(2)
    wait_for_even_shares(database, relays)
    receiver.script("in flight", HANG)
    receiver.respond = lambda _: Reply(delay=0.01)
    messages = [database.enqueue("in flight", key="key-0"), *database.enqueue_many(200, keys=20)]
    replica.catch_up()
    receiver.wait_for_attempts("in flight")

    if ending == "crashed":
        server.kill()
    elif ending == "silent":
        proxy.rule = lambda _: Fault.BLACK_HOLE
    else:
        database.query("ALTER SYSTEM SET default_transaction_read_only = on")
        database.query("SELECT pg_reload_conf()")
    replica.promote(database)
    messages += database.enqueue_many(200, keys=20)
    receiver.release()
    assert_delivered(receiver, messages)
    database.wait_for_status(len(messages), status="SUCCESS")
    wait_for_even_shares(database, relays)
    database.enqueue(headers="not JSON")
    wait_until(lambda: any("new dead letter" in relay.log for relay in relays), "an alert from the new primary")


@on_postgres
@pytest.mark.no_audit
@pytest.mark.parametrize("way", ["at-once", "asleep", "pooled"])
def test_lagging_replica_uses_seqs_and_ids_again(lab, server, primary_database, replica, receiver, outboxd, way):
    """A relay's place in the lost log must not hide the new entries, even if it never sees the log being shorter."""
    database = primary_database
    address = lab.proxy(server.port)
    with transaction_pooler(address.port) as pooler_port:
        both = url_of_both(database, server.port, replica.server.port)
        lab.configure(database.url_with(port=pooler_port) if way == "pooled" else both, receiver, ROUTES)
        relay = outboxd.start()
        kept = database.enqueue_many(20, keys=10)
        database.wait_for_status(20, status="SUCCESS")
        replica.catch_up()
        replica.fall_behind()
        lost = database.enqueue_many(100, keys=10)
        database.wait_for_status(120, status="SUCCESS")

        if way == "asleep":
            relay.signal(signal.SIGSTOP)
        # The pooler's clients keep their connections, and so see no sign of the change.
        replica.promote(database)
        assert database.count("outbox_log") == len(kept)
        new = database.enqueue_many(150, keys=10)
        assert {message.row_id for message in new} & {message.row_id for message in lost}
        address.target_port = replica.server.port
        server.kill()
        if way == "asleep":
            # It has no route, so it only makes the log longer than the sleeper remembers it.
            lab.configure(both, receiver, {})
            sequencer = outboxd.start()
            wait_until(lambda: database.count("outbox_log") == len(kept + new), "the new entries")
            sequencer.stop()
            relay.signal(signal.SIGCONT)
        assert_delivered(receiver, kept + new)
        database.wait_for_status(len(kept + new), status="SUCCESS")
        assert len({request.id for request in receiver.requests}) == len(receiver.requests) == len(kept + lost + new)
        outboxd.finish()


@on_postgres
@pytest.mark.no_audit
def test_topics_that_a_lagging_replica_lacks_are_added_again(lab, server, primary_database, replica, receiver, outboxd):
    """Another route takes the new topic, so no dead letter would show that this one had missed it."""
    database = primary_database
    both = url_of_both(database, server.port, replica.server.port)
    lab.configure(both, receiver, {"all": {}, "hook": {"topics": ["old"]}})
    relay = outboxd.start()
    receiver.wait_for(database.enqueue(topic="old"), "/hook")
    replica.catch_up()
    replica.fall_behind()
    lab.configure(both, receiver, {"all": {}, "hook": {"topics": ["old", "new"]}})
    relay.reload()
    wait_until(lambda: database.count("outbox_filter") == 3, "the wider filter")
    receiver.wait_for(database.enqueue(topic="new"), "/hook")

    replica.promote(database)
    assert database.count("outbox_filter") == 2
    messages = [database.enqueue(topic="new"), database.enqueue(topic="old")]
    server.kill()
    receiver.wait_for(messages, "/hook")
    outboxd.finish()


@pytest.mark.engines("mysql")
def test_read_only_connections_are_replaced(lab, server, primary_database, receiver, outboxd):
    """After a switchover an old connection still leads to the old primary; only a new one finds the new."""
    database = primary_database
    database.query("CREATE USER relay IDENTIFIED BY 'secret'")
    database.query(f"GRANT ALL ON {database.name}.* TO relay")
    proxy = lab.proxy(server.port)
    lab.configure(database.url_with(port=proxy.port, user="relay", password="secret"), receiver, ROUTES)
    relay = outboxd.start()
    messages = database.enqueue_many(20, keys=4)
    database.wait_for_status(20, status="SUCCESS")
    connections = proxy.connection_count
    database.query("SET GLOBAL read_only = ON")
    messages += database.enqueue_many(20, keys=4)
    relay.wait_for_log("read.only")
    wait_until(lambda: proxy.connection_count > connections + 6, "new connections")
    database.query("SET GLOBAL read_only = OFF")
    assert_delivered(receiver, messages)
    assert len(receiver.requests) == len(messages)
