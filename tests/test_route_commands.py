"""route pause, resume, rewind, apply and drop; renamed_from and start."""

import json
import signal
from collections import Counter

from tests.support import stays_true, wait_until
from tests.support.operating import (
    DIES_AT_ONCE,
    REJECTED,
    UNKNOWN_ID,
    cut_short,
    message_id,
    report,
    snapshot,
    wait_for_rows,
)
from tests.support.scenarios import QUICK_RETRY, Producers, assert_in_order


def logged_at(outboxd, message):
    lines = map(json.loads, outboxd.run("archive", "export").stdout.splitlines())
    return next(line["logged_at"] for line in lines if line["payload"] == message.body.decode())


def deliver(database, outboxd, count, **columns):
    messages = database.enqueue_many(count, **columns)
    outboxd.run("run", "--drain")
    return messages


def test_pause_stops_one_route_on_every_instance(database, receiver, start_relay, outboxd):
    """G6"""
    routes = {"paused": {"shards": 4}, "other": {}}
    first = start_relay(routes)
    start_relay(routes)
    receiver.wait_for(database.enqueue_many(20, keys=20), "/paused")
    database.wait_for_status(40, status="SUCCESS")
    assert report(outboxd, "route", "pause", "paused")["routes"][0]["changed"]
    assert not report(outboxd, "route", "pause", "paused")["routes"][0]["changed"]
    messages = database.enqueue_many(40, keys=10)
    receiver.wait_for(messages, "/other")
    first.stop()
    start_relay(routes)
    stays_true(lambda: not any(receiver.attempts(message, "/paused") for message in messages), 1.5)
    outboxd.run("route", "resume", "paused")
    receiver.wait_for(messages, "/paused")
    assert_in_order(receiver, messages, "/paused")


def test_rewind_delivers_again_but_not_the_dead_or_discarded(database, receiver, start_relay, outboxd):
    """G3"""
    receiver.script("retried", 500)
    receiver.script("dead", REJECTED)
    receiver.script("discarded", REJECTED)
    start_relay({"hook": {**DIES_AT_ONCE, "retry": QUICK_RETRY, "shards": 2}, "other": {"topics": ["x"]}})
    _, target, _, _, discarded = (database.enqueue(each) for each in ("old", "plain", "retried", "dead", "discarded"))
    database.wait_for_status(3, status="SUCCESS")
    wait_for_rows(database, "outbox_dead", 2)
    outboxd.run("dead", "discard", message_id(database, discarded))
    outboxd.run("archive", "--older-than", "0")
    outboxd.run("route", "rewind", "hook", message_id(database, target))
    database.wait_for_status(3, status="SUCCESS")
    assert Counter(receiver.bodies()) == {b"old": 1, b"plain": 2, b"retried": 3, b"dead": 1, b"discarded": 1}
    assert [row.status for row in database.status()][3:] == ["DEAD", "DISCARDED"]


def test_rewind_clears_history_in_batches_and_can_be_cut_short(lab, database, receiver, outboxd):
    lab.configure(database, receiver, {"hook": DIES_AT_ONCE})
    receiver.respond = lambda _: REJECTED
    messages = deliver(database, outboxd, 2100)
    receiver.respond = lambda _: 200
    outboxd.run("dead", "replay", "--all", "--rate", "1000000")
    outboxd.run("run", "--drain")
    assert database.count("outbox_history") == 2100
    cut_short(outboxd, database, ("route", "rewind", "hook", "earliest"), "outbox_history", leaving=100)
    assert len(database.status(status="SUCCESS")) == 2100
    assert report(outboxd, "route", "rewind", "hook", "earliest")["routes"][0]["entries"] == 2100
    outboxd.run("run", "--drain")
    assert {len(receiver.attempts(message)) for message in messages} == {3}


def test_start_and_rewind_reach_into_the_archive(lab, database, receiver, outboxd):
    lab.configure(database, receiver, {"hook": {}})
    old, recent = deliver(database, outboxd, 3), deliver(database, outboxd, 3)
    outboxd.run("archive", "--older-than", "0")
    time = logged_at(outboxd, recent[0])
    starts = {"head": {}, "earliest": {"start": "earliest"}, "time": {"start": time}, "rewound": {}}
    lab.configure(database, receiver, {"hook": {}, **starts})
    new = deliver(database, outboxd, 1)
    outboxd.run("route", "rewind", "rewound", time)
    outboxd.run("run", "--drain")
    for name, expected in {"head": new, "earliest": old + recent + new, "time": recent + new}.items():
        assert sorted(receiver.bodies(f"/{name}")) == sorted(message.body for message in expected)
    assert sorted(receiver.bodies("/rewound")) == sorted(message.body for message in recent + new + new)
    assert len(database.status(route="rewound", status="SUCCESS")) == 4


def test_refusals_and_dry_runs_change_nothing(lab, database, receiver, outboxd):
    lab.configure(database, receiver, {"hook": {}})
    deliver(database, outboxd, 2)
    outboxd.run("route", "pause", "hook")
    ahead = deliver(database, outboxd, 3)[-1]
    lab.configure(database, receiver, {"hook": {"topics": ["a"], "shards": 3}, "unborn": {}})
    before = snapshot(database)
    for arguments, status, named in [
        *(((verb, "hok"), 2, '"hok"') for verb in ("pause", "resume", "apply", "drop")),
        (("rewind", "hok", "earliest"), 2, '"hok"'),
        (("apply", "unborn"), 2, "once a relay has started"),
        (("rewind", "hook", "2030-01-31T09:00"), 2, "2030-01-31T09:00"),
        (("rewind", "hook", "+1h"), 2, "in the future"),
        (("rewind", "hook", UNKNOWN_ID), 1, UNKNOWN_ID),
        (("rewind", "hook", message_id(database, ahead)), 1, "has not come that far"),
    ]:
        assert named in outboxd.run("route", *arguments, expect=status).stderr
    assert report(outboxd, "route", "rewind", "hook", "-1h", "--dry-run")["routes"][0]["entries"] == 2
    assert report(outboxd, "route", "apply", "hook", "--dry-run")["routes"][0]["changed"]
    assert report(outboxd, "route", "drop", "hook", "--dry-run")["routes"][0]["abandoned"] == 3
    assert "nothing was changed" in outboxd.run("route", "resume", "hook", "--dry-run").stdout
    assert snapshot(database) == before


def test_only_apply_narrows_a_route(lab, database, receiver, outboxd):
    lab.configure(database, receiver, {"hook": {"topics": ["a", "b"]}})
    outboxd.run("run", "--drain")
    lab.configure(database, receiver, {"hook": {"topics": ["a"]}})
    outboxd.run("route", "pause", "hook")
    [before] = deliver(database, outboxd, 1, topic="b")
    [row] = report(outboxd, "route", "apply", "hook")["routes"]
    assert (row["former_topics"], row["topics"]) == (["a", "b"], ["a"])
    assert not report(outboxd, "route", "apply", "hook")["routes"][0]["changed"]
    outboxd.run("route", "resume", "hook")
    deliver(database, outboxd, 1, topic="b")
    assert receiver.bodies() == [before.body]
    assert [(row.route, row.status) for row in database.status()] == [("hook", "SUCCESS"), (None, "DEAD")]


def test_resharding_under_load_loses_and_reorders_nothing(lab, database, receiver, start_relay, outboxd):
    """G1, G4"""
    receiver.respond = lambda _: 500 if len(receiver.requests) % 10 == 0 else 200
    start_relay(retry=QUICK_RETRY)
    start_relay(retry=QUICK_RETRY)
    with Producers(database) as producers:
        for shards in (4, 2):
            producers.wait_for_more(30)
            receiver.wait_for(list(producers.committed))
            lab.configure(database, receiver, {"hook": {"retry": QUICK_RETRY, "shards": shards}})
            outboxd.run("route", "apply", "hook")
            assert database.value("SELECT COUNT(*) FROM outbox_lease WHERE route_id = 1") == shards
        producers.wait_for_more(30)
    database.wait_for_status(len(producers.committed), status="SUCCESS")
    assert_in_order(receiver, producers.committed)


def test_drop_abandons_the_route_and_frees_the_log(lab, database, receiver, start_relay, outboxd):
    receiver.respond = lambda request: REJECTED if request.path == "/old" else 200
    relay = start_relay({"hook": {}, "old": DIES_AT_ONCE})
    database.enqueue_many(4, keys=2)
    wait_for_rows(database, "outbox_dead", 2)
    wait_for_rows(database, "outbox_retry", 2)
    outboxd.run("route", "pause", "old")
    database.enqueue_many(3)
    database.wait_for_status(7, status="SUCCESS")
    [row] = report(outboxd, "route", "drop", "old")["routes"]
    assert (row["abandoned"], row["dead"]) == (7, 2)
    assert "dropped before" in outboxd.run("route", "drop", "old").stdout
    database.enqueue()
    database.wait_for_status(8, status="SUCCESS")
    assert {row.route for row in database.status()} == {"hook"}
    assert report(outboxd, "archive", "--older-than", "0")["databases"][0]["archived"] == 7

    relay.signal(signal.SIGHUP)
    wait_until(lambda: database.count("outbox_route") == 3, "the route to be added anew")
    latest = database.enqueue()
    wait_for_rows(database, "outbox_dead", 1)
    assert receiver.bodies("/old")[2:] == [latest.body]


def test_drop_that_was_cut_short_is_finished_by_the_next(lab, database, receiver, outboxd):
    receiver.respond = lambda request: REJECTED if request.path == "/old" else 200
    lab.configure(database, receiver, {"hook": {}, "old": DIES_AT_ONCE})
    deliver(database, outboxd, 4, keys=2)
    outboxd.run("dead", "discard", report(outboxd, "dead", "list")["dead"][0]["message_id"])
    assert database.count("outbox_retry") == 2
    lab.configure(database, receiver, {"hook": {}})
    cut_short(outboxd, database, ("route", "drop", "old"), "outbox_dead", leaving=0, watched="outbox_retry")
    assert database.count("outbox_history") == 1
    assert [(row.route, row.status) for row in database.status()] == [("hook", "SUCCESS")] * 4
    assert report(outboxd, "dead", "list")["dead"] == []
    outboxd.run("route", "drop", "old")
    assert database.count("outbox_dead") == database.count("outbox_history") == 0


def test_renamed_route_keeps_its_backlog_and_dead_letters(lab, database, receiver, outboxd):
    lab.configure(database, receiver, {"old": DIES_AT_ONCE})
    receiver.script("dead", REJECTED)
    dead = database.enqueue("dead")
    deliver(database, outboxd, 2)
    outboxd.run("route", "pause", "old")
    backlog = deliver(database, outboxd, 2)
    lab.configure(database, receiver, {"new": {"renamed_from": "old", "http": {"url": f"{receiver.url}/old"}}})
    outboxd.run("run", "--drain")
    assert 'unknown route "old"' in outboxd.run("route", "drop", "old", expect=2).stderr
    outboxd.run("route", "resume", "new")
    outboxd.run("dead", "replay", "--route", "new")
    outboxd.run("run", "--drain")
    assert sorted(receiver.bodies()[3:]) == sorted(message.body for message in [dead, *backlog])
    assert [(row.route, row.status) for row in database.status()] == [("new", "SUCCESS")] * 5


def test_alert_that_fires_across_a_rename_takes_the_new_name(lab, database, receiver, outboxd):
    receiver.respond = lambda _: REJECTED
    lab.configure(database, receiver, {"old": DIES_AT_ONCE})
    deliver(database, outboxd, 1)
    http = {"url": f"{receiver.url}/old", "dead_on": [REJECTED]}
    lab.configure(database, receiver, {"new": {"renamed_from": "old", "http": http}})
    database.enqueue()
    assert "2 in all: HTTP 422; see: outboxd dead list --route new" in outboxd.run("run", "--drain").stderr
