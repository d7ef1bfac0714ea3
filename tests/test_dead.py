"""dead list, replay and discard."""

import signal
import time

import pytest

from tests.support import ENGINES, Reply
from tests.support.operating import (
    DIES_AT_ONCE,
    REJECTED,
    UNKNOWN_ID,
    message_id,
    report,
    snapshot,
    totals,
    wait_for_rows,
)
from tests.support.scenarios import assert_in_order

FAST = ("--rate", "1000000")


def listed(outboxd, *filters):
    return sorted(
        (row["route"] or "", row["topic"], row["msg_key"]) for row in report(outboxd, "dead", "list", *filters)["dead"]
    )


@pytest.fixture
def bury(database, receiver, start_relay):
    """Makes that many dead letters, and returns them with the relay. The destination then works again."""

    def make(count, keys=0, **settings):
        receiver.respond = lambda _: REJECTED
        relay = start_relay(**DIES_AT_ONCE, **settings)
        messages = database.enqueue_many(count, keys=keys)
        wait_for_rows(database, "outbox_dead", count)
        receiver.respond = lambda _: 200
        return messages, relay

    return make


def test_filters_choose_letters(database, receiver, start_relay, outboxd):
    receiver.respond = lambda request: Reply(REJECTED, body=b"100% wrong" if request.key == "k" else b"no")
    start_relay({"a": {**DIES_AT_ONCE, "topics": ["order.#"]}, "b": {**DIES_AT_ONCE, "topics": ["*.paid"]}})
    paid = database.enqueue(topic="order.paid", key="k")
    database.enqueue(topic="order.item.added", key="k ")
    database.enqueue(topic="stray", key="K")
    wait_for_rows(database, "outbox_dead", 4)
    stray, added = ("", "stray", "K"), ("a", "order.item.added", "k ")
    on_a, on_b = ("a", "order.paid", "k"), ("b", "order.paid", "k")
    for filters, expected in {
        (): [stray, added, on_a, on_b],
        ("--route", "a"): [added, on_a],
        ("--no-route",): [stray],
        ("--topic", "order.*"): [on_a, on_b],
        ("--topic", "#.added"): [added],
        ("--topic", "#.order.#.#.paid.#"): [on_a, on_b],
        ("--topic", "order"): [],
        ("--topic", "order.pai_"): [],
        ("--topic", "*"): [stray],
        ("--key", "k"): [on_a, on_b],
        ("--key", "k "): [added],
        ("--error", "no route"): [stray],
        ("--error", "%"): [on_a, on_b],
        ("--error", "WRONG"): [],
        ("--cause", "HTTP 422"): [added, on_a, on_b],
        ("--cause", "HTTP 42"): [],
        ("--cause", "http 422"): [],
        ("--since", "-1h", "--route", "b"): [on_b],
        ("--since", "+1h"): [],
        ("--until", "-1h"): [],
        (message_id(database, paid).upper(),): [on_a, on_b],
    }.items():
        assert listed(outboxd, *filters) == expected, filters
        causes = report(outboxd, "dead", "list", "--summary", *filters)["causes"]
        assert sum(row["count"] for row in causes) == len(expected), filters
    causes = report(outboxd, "dead", "list", "--summary")["causes"]
    assert [(row["route"], row["cause"], row["count"], row["holding_keys"]) for row in causes] == [
        ("a", "HTTP 422", 2, 2),
        ("b", "HTTP 422", 1, 1),
        (None, "no route", 1, 0),
    ]
    assert listed(outboxd, "--no-route", "--until", causes[-1]["until"]) == [stray]
    assert listed(outboxd, "--no-route", "--since", causes[-1]["until"]) == []
    assert totals(outboxd, "dead", "replay", "--no-route") == {"replayed": 0, "unrouted": 1}
    assert totals(outboxd, "dead", "discard", "--no-route") == {"discarded": 1}
    assert listed(outboxd) == [added, on_a, on_b]


def test_pages_give_every_letter_once(database, bury, outboxd):
    bury(1100)
    assert len(report(outboxd, "dead", "list")["dead"]) == 100
    assert "--after main/1/100" in outboxd.run("dead", "list").stdout
    first = report(outboxd, "dead", "list", "--limit", "1050")
    rest = report(outboxd, "dead", "list", "--limit", "50", "--after", first["databases"][0]["next"])
    assert rest["databases"][0]["next"] is None
    ids = [row["message_id"] for row in first["dead"] + rest["dead"]]
    assert sorted(ids) == [row.message_id for row in database.status()]


def test_replay_goes_before_the_messages_that_it_held(database, receiver, bury, outboxd):
    """G3, G4"""
    dead, _ = bury(5, keys=5)
    held = database.enqueue_many(20, keys=5)
    wait_for_rows(database, "outbox_retry", 20)
    assert totals(outboxd, "dead", "replay", "--all") == {"replayed": 5, "unrouted": 0}
    database.wait_for_status(25, status="SUCCESS")
    assert_in_order(receiver, dead + held)
    assert len(receiver.requests) == 30


def test_replay_gives_the_retries_back_and_ends_though_all_die_again(database, receiver, start_relay, outboxd):
    receiver.respond = lambda _: 500
    start_relay(retry={"backoff": ["1ms"], "max_retries": 2}, throttle=False)
    database.enqueue_many(30)
    wait_for_rows(database, "outbox_dead", 30)
    assert totals(outboxd, "dead", "replay", "--all", "--rate", "15")["replayed"] == 30
    wait_for_rows(database, "outbox_dead", 30)
    assert {row["attempts"] for row in report(outboxd, "dead", "list")["dead"]} == {6}
    assert len(receiver.requests) == 180


def test_replay_is_no_faster_than_its_rate(receiver, bury, outboxd):
    messages, _ = bury(40, keys=40)
    started_at = time.monotonic()
    outboxd.run("dead", "replay", "--all", "--rate", "20")
    receiver.wait_for(messages)
    arrivals = sorted(request.arrived_at - started_at for request in receiver.requests[40:])
    assert all(at >= (n - 2) / 20 - 0.01 for n, at in enumerate(arrivals))


def test_replay_starts_expiry_again(database, receiver, start_relay, outboxd):
    relay = start_relay(expire_after="1h")
    message = database.enqueue(created_at="2020-01-01 00:00:00")
    database.wait_for_status(status="DEAD")
    relay.stop()
    outboxd.run("dead", "replay", "--error", "expired")
    outboxd.run("run", "--drain")
    assert receiver.bodies() == [message.body]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["interrupt", "kill"])
def test_stopped_replay_is_finished_by_the_next(database, receiver, bury, outboxd, stop):
    messages, _ = bury(600, shards=2)
    replay = outboxd.spawn("dead", "replay", "--all", "--rate", "10")
    replay.wait_for_log(r"database main: \d+ replayed so far")
    replay.signal(stop)
    assert replay.wait() != 0
    assert stop == signal.SIGKILL or "run the same command again" in replay.log
    assert 0 < totals(outboxd, "dead", "replay", "--all", *FAST)["replayed"] < 600
    database.wait_for_status(600, status="SUCCESS")
    assert sorted(receiver.bodies()[600:]) == sorted(message.body for message in messages)


def test_racing_replay_and_discard_end_each_letter_once(database, receiver, bury, outboxd):
    bury(1500, keys=1500)
    racers = [outboxd.spawn("dead", *each, "--all") for each in (("replay", *FAST), ("replay", *FAST), ("discard",))]
    assert [racer.wait() for racer in racers] == [0, 0, 0]
    wait_for_rows(database, "outbox_history", 1500)
    assert len(receiver.requests) - 1500 == len(database.status(status="SUCCESS"))
    assert database.count("outbox_dead") == database.count("outbox_retry") == 0


def test_discard_lets_the_key_go_on(database, receiver, bury, outboxd):
    [dead, other], _ = bury(2, keys=2)
    held = database.enqueue(key=dead.key)
    wait_for_rows(database, "outbox_retry", 1)
    assert totals(outboxd, "dead", "discard", message_id(database, dead)) == {"discarded": 1}
    database.wait_for_status(status="SUCCESS")
    assert [row.msg_key for row in database.status(status="DISCARDED")] == [dead.key]
    assert receiver.bodies()[2:] == [held.body]
    assert listed(outboxd) == [("hook", other.topic, other.key)]


def test_letter_with_no_route_is_routed_afresh(database, receiver, start_relay, outboxd):
    relay = start_relay(topics=["order.#"])
    refund, stray = database.enqueue(topic="refund.made", key="k"), database.enqueue(topic="stray")
    wait_for_rows(database, "outbox_dead", 2)
    assert "stay dead" in outboxd.run("dead", "replay", "--all").stdout
    relay.stop()
    refunds = {"topics": ["refund.*"]}
    start_relay({"hook": {"topics": ["order.#", "refund.#"]}, "new": refunds, "past": {**refunds, "start": "earliest"}})
    receiver.wait_for(refund, "/past")
    assert totals(outboxd, "dead", "replay", "--all", "--dry-run") == {"replayed": 1, "unrouted": 1}
    assert totals(outboxd, "dead", "replay", "--all") == {"replayed": 1, "unrouted": 1}
    database.wait_for_status(3, status="SUCCESS")
    assert sorted(request.path for request in receiver.requests) == ["/hook", "/new", "/past"]
    assert listed(outboxd) == [("", stray.topic, None)]

    outboxd.run("route", "rewind", "hook", "earliest")
    assert len(database.status(route="hook", status="SUCCESS")) == 1


def test_refusals_and_dry_runs_change_nothing(database, bury, outboxd):
    [message], relay = bury(1, keys=1)
    relay.stop()
    before = snapshot(database)
    for verb, figure in (("replay", "replayed"), ("discard", "discarded")):
        for arguments, status, named in [
            ((), 2, "--all"),
            (("--route", "hok"), 2, 'unknown route "hok"\nhint: did you mean "hook"?'),
            (("--route", "hook", "--no-route"), 2, "either --route or --no-route"),
            (("order-42",), 2, '"order-42" is not a message id'),
            ((message_id(database, message), UNKNOWN_ID), 1, UNKNOWN_ID),
            (("--since", "2030-01-31 09:00"), 2, "2030-01-31 09:00"),
            (("--since", "-1h", "--until", "-2h"), 2, "--since must be before"),
            (("--topic", "order*"), 2, "not a topic pattern"),
            (("--all", "--database", "mian"), 2, "mian"),
        ]:
            assert named in outboxd.run("dead", verb, *arguments, expect=status).stderr
        assert totals(outboxd, "dead", verb, "--all", "--dry-run")[figure] == 1
    assert '"0" is not a whole number' in outboxd.run("dead", "replay", "--all", "--rate", "0", expect=2).stderr
    assert snapshot(database) == before


def test_message_text_cannot_steer_the_terminal(database, receiver, start_relay, outboxd):
    key = "a\x1b[2J\n\x9b\u202eb"
    start_relay()
    database.enqueue(key=key, idempotency_key=key)
    [row] = database.wait_for_status(status="DEAD")
    for command in (("dead", "list"), ("show", row.message_id), ("show", "--key", key), ("archive", "export")):
        for output in (outboxd.run(*command).stdout, outboxd.run(*command, "--json").stdout):
            assert "[2J" in output
            assert not set(output) & set("\x1b\x9b\u202e")
    assert report(outboxd, "dead", "list")["dead"][0]["msg_key"] == key
    assert not receiver.requests


def test_commands_cover_every_database_and_name_one_that_fails(lab, database, receiver, outboxd):
    second = lab.database(ENGINES["sqlite"])
    databases = {"one": {"url": database.url}, "two": {"url": second.url}}
    route = {**DIES_AT_ONCE, "from": ["one", "two"], "http": {"url": receiver.url, "dead_on": [REJECTED]}}
    outboxd.write_config({"databases": databases, "routes": {"hook": route}})
    receiver.respond = lambda _: REJECTED
    database.enqueue(key="k")
    second.enqueue(key="k", id=1000)
    outboxd.run("run", "--drain")
    assert [row["database"] for row in report(outboxd, "dead", "list")["dead"]] == ["one", "two"]
    assert [row["database"] for row in report(outboxd, "show", "--key", "k")["messages"]] == ["one", "two"]
    assert len(outboxd.run("archive", "export").stdout.splitlines()) == 2
    assert len(report(outboxd, "route", "pause", "hook")["routes"]) == 2

    gone = {"gone": {"url": f"sqlite:{lab.directory}/gone.db"}}
    outboxd.write_config({"databases": databases | gone, "routes": {"hook": route}})
    done = outboxd.run("dead", "replay", "--route", "hook", "--json", expect=1)
    assert [entry.get("replayed") for entry in done.json()["databases"]] == [1, 1, None]
    assert "database gone" in done.stderr
    assert database.count("outbox_retry") == second.count("outbox_retry") == 1
