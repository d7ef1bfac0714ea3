"""G1, G4: instances share the work, and take over from one that stops, dies or freezes."""

import random
import signal
import socket
import threading

import pytest

from tests.support import Reply, stays_true, wait_until
from tests.support.leases import holders, wait_for_even_shares
from tests.support.scenarios import QUICK_RETRY, Producers, assert_delivered

# A process frozen inside an SQLite transaction keeps the file locked; there is no server to end it.
with_a_server = pytest.mark.engines("postgres", "mysql")


def test_leases_are_shared_evenly_and_handed_over_without_a_repeat(lab, database, receiver, outboxd):
    lab.configure(database, receiver, {"a": {"shards": 4}, "b": {"shards": 3}})
    receiver.respond = lambda _: Reply(delay=0.01)
    relays = []
    with Producers(database, 8, pause=0.2) as producers:
        for _ in range(3):
            relays.append(outboxd.start())
            shares = wait_for_even_shares(database, relays)
            producers.wait_for_more(20)
        assert len(shares) == 9
        stays_true(lambda: wait_for_even_shares(database, relays) == shares, 1, "the leases staying where they are")
        while len(relays) > 1:
            holder = shares["sequencer"]
            holder.stop()
            assert holder.pid not in holders(database).values()
            relays.remove(holder)
            kept = {lease: relay for lease, relay in shares.items() if relay is not holder}
            shares = wait_for_even_shares(database, relays)
            assert kept.items() <= shares.items()
            producers.wait_for_more(20)
    for path in ("/a", "/b"):
        assert_delivered(receiver, producers.committed, path)
    assert len(receiver.requests) == 2 * len(producers.committed)


def test_status_shows_each_instance_and_what_it_holds(lab, database, receiver, outboxd):
    def shown():
        report = outboxd.run("status", "--json").json()
        [route], [own] = report["routes"], report["databases"]
        leases = {lease: instance["name"] for instance in own["instances"] for lease in instance["leases"]}
        return route["state"], set(route["holders"]), leases

    def expected(relays):
        shares = wait_for_even_shares(database, relays)
        names = {lease: f"{socket.gethostname()}:{relay.pid}" for lease, relay in shares.items()}
        return "running", set(names.values()), names

    lab.configure(database, receiver, {"hook": {"shards": 7}})
    relays = outboxd.start_many(3)
    wait_until(lambda: expected(relays) == shown(), "three instances in the status")
    table = outboxd.run("status").stdout
    assert all(f":{relay.pid}" in table for relay in relays)
    relays.pop().stop()
    wait_until(lambda: expected(relays) == shown(), "two instances in the status")


def test_survivors_take_over_from_a_killed_holder(lab, database, receiver, outboxd):
    lab.configure(database, receiver, {"hook": {"shards": 4, "retry": QUICK_RETRY}})
    chance = random.Random(1)
    receiver.respond = lambda _: Reply(500 if chance.random() < 0.05 else 200, delay=0.01)
    relays = outboxd.start_many(3)
    victim = wait_for_even_shares(database, relays)["sequencer"]
    with Producers(database, 8, pause=0.3) as producers:
        backlog = database.enqueue_many(400, keys=40)
        receiver.wait_for_requests(100)
        victim.kill()
        relays.remove(victim)
        wait_for_even_shares(database, relays)
        producers.wait_for_more(20)
    assert_delivered(receiver, backlog + producers.committed)
    assert database.count("outbox_log") == len(backlog + producers.committed)


@with_a_server
def test_frozen_holder_is_replaced_and_rejoins(lab, database, receiver, outboxd):
    lab.configure(database, receiver, {"hook": {"shards": 4}})
    receiver.respond = lambda _: Reply(delay=0.01)
    relays = outboxd.start_many(2)
    frozen = wait_for_even_shares(database, relays)["sequencer"]
    with Producers(database, 8, pause=0.3) as producers:
        backlog = database.enqueue_many(400, keys=40)
        receiver.wait_for_requests(100)
        frozen.signal(signal.SIGSTOP)
        receiver.wait_for(backlog + database.enqueue_many(40, keys=40))
        frozen.signal(signal.SIGCONT)
        wait_for_even_shares(database, relays)
        producers.wait_for_more(20)
    assert_delivered(receiver, backlog + producers.committed)
    assert database.count("outbox_log") == len(backlog + producers.committed) + 40


@with_a_server
@pytest.mark.parametrize("statement", [b"INSERT INTO outbox_log", b"throttled_by = "], ids=["sequencing", "checkpoint"])
def test_holder_frozen_with_its_lease_locked_blocks_nobody(lab, database, receiver, outboxd, statement):
    """Each statement comes in the middle of a transaction that has locked the lease's row."""
    proxy = lab.proxy(database.address.port)
    lab.configure(database.url_with(port=proxy.port), receiver, {"hook": {}})
    is_frozen = threading.Event()

    def freeze(packet):
        if statement in packet.data and not is_frozen.is_set():
            frozen.signal(signal.SIGSTOP)
            is_frozen.set()

    frozen = outboxd.start()
    proxy.rule = freeze
    messages = database.enqueue_many(20, keys=4)
    wait_until(is_frozen.is_set, "the statement")
    successor = outboxd.start()
    messages += database.enqueue_many(20, keys=4)
    database.wait_for_status(len(messages), status="SUCCESS")

    sent = len(receiver.requests)
    frozen.signal(signal.SIGCONT)
    successor.stop()
    messages += database.enqueue_many(20, keys=4)
    assert_delivered(receiver, messages)
    assert len(receiver.requests) == sent + 20
    assert database.count("outbox_log") == len(messages)


@with_a_server
def test_holder_with_half_open_connections_is_replaced(lab, database, receiver, outboxd):
    proxy = lab.proxy(database.address.port)
    lab.configure(database.url_with(port=proxy.port), receiver, {"hook": {"shards": 4}})
    cut_off = outboxd.start()
    lab.configure(database, receiver, {"hook": {"shards": 4}})
    other = outboxd.start()
    wait_for_even_shares(database, [cut_off, other])
    with Producers(database, 8, pause=0.3) as producers:
        receiver.wait_for_requests(20)
        proxy.refusing = True
        proxy.black_hole()
        wait_for_even_shares(database, [other])
        producers.wait_for_more(20)
    assert_delivered(receiver, producers.committed)
    proxy.refusing = False
    proxy.cut()
    wait_for_even_shares(database, [cut_off, other])
    assert_delivered(receiver, database.enqueue_many(40, keys=20))


def test_each_key_stays_with_one_shard_and_in_order(lab, database, receiver, outboxd):
    route = {"shards": 6, "retry": QUICK_RETRY, "http": {"headers": {"x-relay": "${RELAY}"}}}
    lab.configure(database, receiver, {"hook": route})
    chance = random.Random(2)
    receiver.respond = lambda _: 500 if chance.random() < 0.1 else 200
    wait_for_even_shares(database, [outboxd.start(env={"RELAY": name}) for name in "ab"])
    messages = database.enqueue_many(400, keys=50) + database.enqueue_many(100)
    assert_delivered(receiver, messages)
    senders = {(request.key, request.headers["x-relay"]) for request in receiver.requests}
    assert len(senders) == 50 + 2
    assert {name for key, name in senders if key} == {name for key, name in senders if not key} == {"a", "b"}
    assert sum(request.acknowledged for request in receiver.requests) == len(messages)


def test_resharding_under_load_keeps_order_and_held_keys(lab, database, receiver, outboxd):
    def configure(shards):
        lab.configure(database, receiver, {"hook": {"shards": shards, "retry": QUICK_RETRY, "throttle": False}})

    stuck = {"key-1", "key-2", "key-3"}
    receiver.respond = lambda request: Reply(500 if request.key in stuck else 200, delay=0.01)
    configure(2)
    relays = outboxd.start_many(2)
    messages = []
    for shards in (5, 1, 3):
        messages += database.enqueue_many(200, keys=20)
        receiver.wait_for(messages[-200])
        configure(shards)
        outboxd.run("route", "apply", "hook")
        assert len(wait_for_even_shares(database, relays)) == shards + 2
    stuck.clear()
    assert_delivered(receiver, messages)
    database.wait_for_status(len(messages), status="SUCCESS")
