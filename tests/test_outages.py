"""G1, G4: when the database goes away the relay backs off, reconnects and loses nothing."""

import random
import re

import pytest

from tests.support import HANG, Fault, Reply, stays_true, wait_until
from tests.support.connections import PASSWORD
from tests.support.scenarios import LEASE_SECONDS, QUICK_RETRY, Producers, assert_in_order

with_a_server = pytest.mark.engines("postgres", "mysql")


@with_a_server
@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_database_restart_in_mid_flight_loses_nothing(lab, server, receiver, outboxd, ending):
    database = lab.database(server)
    chance = random.Random(4)
    receiver.respond = lambda _: Reply(500 if chance.random() < 0.05 else 200, delay=0.01)
    receiver.script("in flight", HANG)
    backlog = [database.enqueue("in flight", key="key-0"), *database.enqueue_many(600, keys=20)]
    lab.configure(database, receiver, {"hook": {"retry": QUICK_RETRY}})
    relay = outboxd.start()
    with Producers(database, 2, pause=0.05, through_outages=True) as producers:
        receiver.wait_for_requests(200)
        getattr(server, ending)()
        receiver.release()
        server.start()
        producers.wait_for_more(20)
    messages = backlog + producers.committed
    receiver.wait_for(messages)
    assert_in_order(receiver, messages)
    wait_until(lambda: {row.status for row in database.status()} == {"SUCCESS"})
    assert PASSWORD not in relay.log


@with_a_server
def test_relay_waits_for_a_database_that_is_down_at_start(lab, server, receiver, outboxd):
    database = lab.database(server)
    message = database.enqueue()
    server.stop()
    lab.configure(database, receiver, {"hook": {}})
    relay, impatient = outboxd.spawn("run"), outboxd.spawn("run")
    for each in (relay, impatient):
        each.wait_for_log("(?i)connect")
    impatient.stop()
    server.start()
    receiver.wait_for(message)
    assert PASSWORD not in relay.log


@with_a_server
def test_relay_backs_off_from_an_unreachable_database(lab, database, proxy, receiver, outboxd):
    lab.configure(database.url_with(port=proxy.port), receiver, {"hook": {}})
    relay = outboxd.start()
    receiver.wait_for(database.enqueue())
    proxy.refusing = True
    proxy.cut()
    message = database.enqueue()
    stays_true(lambda: proxy.connection_count < 100, LEASE_SECONDS + 1, "few attempts to connect")
    assert len(relay.log.splitlines()) < 20
    proxy.refusing = False
    receiver.wait_for(message)


@with_a_server
def test_relay_that_cannot_renew_its_lease_stops_sending(lab, database, proxy, receiver, outboxd):
    receiver.script("first", HANG)
    messages = [database.enqueue("first", key="k"), database.enqueue("second", key="k")]
    lab.configure(database.url_with(port=proxy.port), receiver, {"hook": {"http": {"timeout": "2m"}}})
    outboxd.start()
    receiver.wait_for_attempts("first")
    proxy.refusing = True
    proxy.black_hole()
    stays_true(lambda: len(receiver.requests) == 1, LEASE_SECONDS + 0.5)
    receiver.release()
    stays_true(lambda: len(receiver.requests) == 1, 1, "nothing being sent without a lease")
    proxy.refusing = False
    proxy.cut()
    receiver.wait_for(messages)


@with_a_server
def test_half_open_connections_are_replaced(lab, database, proxy, receiver, outboxd):
    lab.configure(database.url_with(port=proxy.port), receiver, {"hook": {}})
    outboxd.start()
    with Producers(database, 2, pause=0.05) as producers:
        receiver.wait_for_requests(20)
        proxy.black_hole()
        producers.wait_for_more(20)
    receiver.wait_for(producers.committed)
    assert_in_order(receiver, producers.committed)
    database.wait_for_status(len(producers.committed), status="SUCCESS")


class EachStatementOnce:
    """A proxy rule that breaks the connection the first time that it sees each statement.

    A statement such as COMMIT is the same in every transaction, so it counts once for each statement that it follows.
    """

    def __init__(self, fault):
        self.fault = fault
        self.seen = set()
        self._previous = {}

    def __call__(self, packet):
        words = tuple(re.findall(rb"\b(?:[A-Z]{4,}|outbox_[a-z_]+)\b", packet.data))
        if any(word.startswith(b"outbox_") for word in words):
            statement = self._previous[packet.connection] = frozenset(words)
        elif b"COMMIT" in words:
            statement = (b"COMMIT", self._previous.get(packet.connection))
        else:
            return None
        if statement in self.seen:
            return None
        self.seen.add(statement)
        return self.fault


@with_a_server
@pytest.mark.parametrize("fault", [Fault.CUT, Fault.LOSE_REPLY], ids=["before-it-runs", "after-it-ran"])
def test_connection_cut_at_each_statement_loses_nothing(lab, database, proxy, receiver, outboxd, fault):
    proxy.rule = rule = EachStatementOnce(fault)
    receiver.script("flaky", 500, 500)
    receiver.script("slow", Reply(delay=1.5))
    routes = {"hook": {"topics": ["test.#"], "retry": QUICK_RETRY}}
    lab.configure(database.url_with(port=proxy.port), receiver, routes)

    good = [database.enqueue("flaky", key="key-0"), database.enqueue("slow", key="key-1")]
    good += database.enqueue_many(20, keys=4)
    database.enqueue(topic="unrouted")
    database.enqueue(headers="not JSON")
    outboxd.spawn("run")
    wait_until(lambda: len(database.status(status="SUCCESS")) == len(good), "the first messages", timeout=150)
    good += database.enqueue_many(20, keys=4)
    database.wait_for_status(len(good), status="SUCCESS")
    database.wait_for_status(2, status="DEAD")
    proxy.rule = lambda _: None

    assert len(rule.seen) >= 20
    assert_in_order(receiver, good)
    assert database.count("outbox_log") == len(database.status()) == len(good) + 2
    wait_until(lambda: database.value("SELECT SUM(total + untold) FROM outbox_alert") == 2, "the alerts")


@pytest.mark.engines("sqlite")
def test_relay_outlasts_an_application_that_keeps_the_write_lock(database, receiver, start_relay):
    relay = start_relay()
    with database.begin() as transaction:
        message = transaction.enqueue()
        stays_true(lambda: relay.running and not receiver.requests, 12, "the relay waiting")
    receiver.wait_for(message)


@pytest.mark.engines("sqlite")
@pytest.mark.no_audit
def test_route_stopped_by_a_hole_in_the_log_says_so(lab, database, receiver, outboxd):
    lab.configure(database, receiver, {"hook": {}})
    outboxd.run("run", "--drain")
    outboxd.run("route", "pause", "hook")
    database.enqueue_many(3)
    outboxd.run("run", "--drain")
    database.query("DELETE FROM outbox_log WHERE seq = 2")
    outboxd.run("route", "resume", "hook")
    outboxd.start().wait_for_log("warning: .* the log has no entry 2")
