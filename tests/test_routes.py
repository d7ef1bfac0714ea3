"""G1: a message goes to every route that matches it."""

import pytest

from tests.support import ENGINES, HANG, wait_until
from tests.support.scenarios import QUICK_RETRY

FILTERS = {
    "exact": (["order.created"], {"order.created"}),
    "one-word": (["order.*"], {"order.created", "order.paid"}),
    "any-words": (["order.#"], {"order", "order.created", "order.paid", "order.item.added"}),
    "suffix": (["#.created"], {"order.created", "user.created", "Order.created", "orders.created"}),
    "overlapping": (["order.paid", "*.paid", "user.*"], {"order.paid", "user.created"}),
    "none": (["refund.#"], set()),
}


def test_each_route_gets_exactly_the_topics_of_its_filter(database, receiver, start_relay):
    expected = sorted((name, topic) for name, (_, topics) in FILTERS.items() for topic in topics)
    relay = start_relay({name: {"topics": patterns} for name, (patterns, _) in FILTERS.items()})
    for topic in {topic for _, topic in expected}:
        database.enqueue(topic=topic)
    database.wait_for_status(len(expected), status="SUCCESS")
    relay.stop()
    assert sorted((request.path[1:], request.topic) for request in receiver.requests) == expected
    assert sorted((row.route, row.topic) for row in database.status()) == expected


def test_fan_out_gives_every_route_the_same_message_from_one_log_entry(database, receiver, start_relay):
    """G3"""
    start_relay({"a": {}, "b": {}, "c": {}})
    messages = database.enqueue_many(100, keys=10)
    for path in ("/a", "/b", "/c"):
        receiver.wait_for(messages, path)
    assert len(receiver.requests) == 300
    assert all(len({request.id for request in receiver.attempts(message)}) == 1 for message in messages)
    assert database.count("outbox_log") == 100


def test_failure_on_one_route_is_retried_on_that_route_alone(database, receiver, start_relay):
    receiver.respond = lambda request: 500 if request.path == "/flaky" and len(receiver.bodies("/flaky")) < 3 else 200
    start_relay({"flaky": {"retry": QUICK_RETRY}, "steady": {}})
    database.enqueue()
    database.wait_for_status(2, status="SUCCESS")
    assert (len(receiver.bodies("/flaky")), len(receiver.bodies("/steady"))) == (4, 1)


def test_hanging_route_delays_no_other(database, receiver, start_relay):
    """G6"""
    receiver.respond = lambda request: HANG if request.path == "/hanging" else 200
    start_relay({"hanging": {"http": {"timeout": "2m"}}, "steady": {}})
    receiver.wait_for(database.enqueue_many(300, keys=100), "/steady")
    database.wait_for_status(300, route="steady", status="SUCCESS")
    assert {row.status for row in database.status(route="hanging")} == {"INIT"}


@pytest.mark.engines("postgres")
def test_routes_save_their_positions_in_one_commit(database, start_relay):
    start_relay({"a": {}, "b": {}, "c": {}})

    def shared():
        database.enqueue()
        database.wait_for_status(3 * len(database.messages), status="SUCCESS")
        return database.value("SELECT COUNT(DISTINCT xmin::text) FROM outbox_lease WHERE route_id > 0") == 1

    wait_until(shared, "a shared commit")


@pytest.mark.engines("postgres", "mysql")
def test_locked_route_keeps_no_other_from_saving_its_position(database, receiver, start_relay):
    """G6"""
    start_relay({"a": {}, "b": {}, "locked": {}})
    database.enqueue()
    database.wait_for_status(3, status="SUCCESS")
    locked = database.value("SELECT route_id FROM outbox_route WHERE name = 'locked'")
    with database.begin() as holder:
        holder.query(f"SELECT 1 FROM outbox_lease WHERE route_id = {locked} AND shard = 0 FOR UPDATE")
        for count in (2, 3, 4):
            database.enqueue()
            for route in "ab":
                database.wait_for_status(count, route=route, status="SUCCESS")
        assert len(database.status(route="locked", status="SUCCESS")) == 1
    database.wait_for_status(12, status="SUCCESS")


def test_message_that_no_route_matches_is_a_dead_letter(database, receiver, start_relay):
    start_relay(topics=["order.#"])
    database.enqueue(topic="odrer.created")
    receiver.wait_for(database.enqueue(topic="order.created"))
    [dead] = database.wait_for_status(status="DEAD")
    assert (dead.route, dead.topic) == (None, "odrer.created")
    assert "no route" in dead.last_error
    assert len(receiver.requests) == 1


def test_added_route_starts_with_what_is_not_sequenced_yet(database, receiver, start_relay):
    relay = start_relay({"old": {}})
    receiver.wait_for(database.enqueue("before"))
    relay.stop()
    waiting = database.enqueue("waiting")
    relay = start_relay({"old": {}, "new": {}})
    receiver.wait_for(waiting, "/new")
    receiver.wait_for(waiting, "/old")
    relay.stop()
    assert receiver.bodies("/new") == [b"waiting"]
    assert [row.status for row in database.status(route="new")] == ["SUCCESS"]


def test_route_that_nobody_serves_keeps_its_backlog(database, receiver, start_relay):
    start_relay({"kept": {}, "absent": {}}).stop()
    relay = start_relay({"kept": {}})
    messages = database.enqueue_many(5)
    receiver.wait_for(messages, "/kept")
    relay.stop()
    assert [row.status for row in database.status(route="absent")] == ["INIT"] * 5
    start_relay({"kept": {}, "absent": {}})
    receiver.wait_for(messages, "/absent")


def test_widened_filter_applies_from_then_on(database, receiver, start_relay):
    relay = start_relay({"all": {}, "widened": {"topics": ["a"]}})
    receiver.wait_for(database.enqueue("before", topic="b"))
    relay.stop()
    relay = start_relay({"all": {}, "widened": {"topics": ["a", "b"]}})
    receiver.wait_for(database.enqueue("after", topic="b"), "/widened")
    relay.stop()
    assert receiver.bodies("/widened") == [b"after"]
    assert [row.status for row in database.status(route="widened")] == ["SUCCESS"]


def test_two_urls_are_enough_to_run(database, receiver, outboxd):
    for _ in range(2):
        relay = outboxd.start("--db", database.url, "--to", f"{receiver.url}/quick")
        receiver.wait_for(database.enqueue(), "/quick")
        relay.stop()
    assert [(row.route, row.status) for row in database.status()] == [("default", "SUCCESS")] * 2


def test_two_urls_are_refused_where_other_routes_are_registered(database, receiver, outboxd, start_relay):
    start_relay({"sms": {}}).stop()
    database.enqueue()
    result = outboxd.run("run", "--db", database.url, "--to", receiver.url, expect=None)
    assert result.returncode in (1, 2)
    assert "sms" in result.stderr
    assert not receiver.requests
    assert database.count("outbox_route") == 1
    assert database.count("outbox_message") == 1


@pytest.mark.engines("postgres", "mysql")
def test_one_relay_serves_databases_of_different_kinds(lab, database, receiver, outboxd):
    other = lab.database(ENGINES["sqlite"])
    outboxd.write_config(
        {
            "databases": {"shop": {"url": database.url}, "till": {"url": other.url}},
            "routes": {name: {"from": name, "http": {"url": f"{receiver.url}/{name}"}} for name in ("shop", "till")},
        }
    )
    outboxd.start(databases=2)
    receiver.wait_for(database.enqueue("from the shop"), "/shop")
    receiver.wait_for(other.enqueue("from the till"), "/till")
    assert len({request.id for request in receiver.requests}) == len(receiver.requests) == 2
