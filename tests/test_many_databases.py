"""G1, G6: one route over several databases, of which any may hang or be down."""

import pytest

from tests.support import HANG, Fault, stays_true
from tests.support.leases import wait_for_even_shares
from tests.support.scenarios import assert_delivered


def configure(outboxd, receiver, urls, **settings):
    databases = {f"shop_{number}": {"url": url} for number, url in enumerate(urls)}
    route = {"from": list(databases), "http": {"url": f"{receiver.url}/hook", "timeout": "2m"}, **settings}
    outboxd.write_config({"databases": databases, "routes": {"hook": route}})


def test_route_takes_from_each_of_its_databases(lab, engine, receiver, outboxd):
    databases = [lab.database(engine) for _ in range(3)]
    configure(outboxd, receiver, [database.url for database in databases], shards=2)
    relays = outboxd.start_many(2, databases=3)
    for database in databases:
        wait_for_even_shares(database, relays)
    backlogs = [database.enqueue_many(100, keys=10) for database in databases]
    relays[0].stop()
    for backlog in backlogs:
        assert_delivered(receiver, backlog)
    assert len({request.id for request in receiver.requests}) == len(receiver.requests) == 300


def test_concurrency_holds_over_all_databases(lab, engine, receiver, outboxd):
    databases = [lab.database(engine) for _ in range(2)]
    configure(outboxd, receiver, [database.url for database in databases], concurrency=6)
    relays = outboxd.start_many(2, databases=2)
    receiver.respond = lambda _: HANG
    for database in databases:
        wait_for_even_shares(database, relays)
    for database in databases:
        database.enqueue_many(20)
    receiver.wait_for_requests(6)
    stays_true(lambda: len(receiver.requests) == 6, 1, "six requests in flight")


@pytest.mark.engines("postgres", "mysql")
@pytest.mark.parametrize("fault", [Fault.BLACK_HOLE, Fault.CUT], ids=["hung", "down"])
def test_lost_database_stops_no_other(lab, engine, receiver, outboxd, fault):
    lost, sound = lab.database(engine), lab.database(engine)
    proxy = lab.proxy(lost.address.port)
    configure(outboxd, receiver, [lost.url_with(port=proxy.port), sound.url])
    first = outboxd.start(databases=2)
    waiting = lost.enqueue_many(20, keys=4)
    lost.wait_for_status(20, status="SUCCESS")

    proxy.rule = lambda _: fault
    first.wait_for_log("warning: database shop_0: ")
    waiting += lost.enqueue_many(20, keys=4)
    assert_delivered(receiver, sound.enqueue_many(100, keys=4))
    # Neither starting nor stopping needs every database.
    second = outboxd.start(databases=1)
    first.stop()
    assert_delivered(receiver, sound.enqueue_many(100, keys=4))
    assert len(receiver.requests) == 220
    assert "warning: database shop_1" not in second.log

    proxy.rule = lambda _: None
    proxy.cut()
    assert_delivered(receiver, waiting)
    assert len(receiver.requests) == 240


@pytest.mark.engines("mysql")
def test_threads_that_log_in_at_once_all_succeed(database, outboxd):
    """On MySQL each of them has the client library load the same login plugin."""
    outboxd.write_config({"databases": {f"same_{number}": {"url": database.url} for number in range(8)}})
    for _ in range(20):
        outboxd.run("status")
