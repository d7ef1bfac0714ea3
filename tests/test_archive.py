"""Archival, retention and export."""

import base64
import json

import pytest

from tests.support import wait_until
from tests.support.operating import DIES_AT_ONCE, REJECTED, report, snapshot, totals, wait_for_rows
from tests.support.scenarios import QUICK_RETRY, Producers

NOTHING = {"archived": 0, "deleted": 0, "discarded": 0, "inbox_deleted": 0, "half_deleted": 0, "decisions_deleted": 0}


def kept(database):
    """The seqs of the log and the archive, in one snapshot."""
    return sorted(
        seq for (seq,) in database.query("SELECT seq FROM outbox_log UNION ALL SELECT seq FROM outbox_archive")
    )


def exported(outboxd, *arguments):
    return [json.loads(line) for line in outboxd.run("archive", "export", *arguments).stdout.splitlines()]


def test_only_old_entries_that_every_route_has_passed_are_archived(lab, database, receiver, outboxd):
    lab.configure(database, receiver, {"fast": {}, "slow": {}})
    database.enqueue_many(10)
    outboxd.run("run", "--drain")
    outboxd.run("route", "pause", "slow")
    database.enqueue_many(5)
    outboxd.run("run", "--drain")
    statuses, before = database.status(), snapshot(database)
    assert totals(outboxd, "archive") == totals(outboxd, "archive", "--dry-run") == NOTHING
    assert '"soon" is not a duration' in outboxd.run("archive", "--older-than", "soon", expect=2).stderr
    assert totals(outboxd, "archive", "--older-than", "0", "--dry-run") == NOTHING | {"archived": 9}
    assert snapshot(database) == before
    assert totals(outboxd, "archive", "--older-than", "0") == NOTHING | {"archived": 9}
    assert (database.count("outbox_archive"), database.status()) == (9, statuses)


def test_kills_leave_each_row_in_exactly_one_place(lab, database, receiver, outboxd):
    route = {"hook": {**DIES_AT_ONCE, "topics": ["test.#"]}}
    lab.configure(database, receiver, route)
    receiver.script("dead", REJECTED)
    receiver.script("pending", 500)
    database.enqueue("dead")
    database.enqueue("pending")
    outboxd.run("run", "--drain")
    # Entries that the route does not take, written straight into the log: a large backlog at little cost.
    head = 2
    while head < 30_000:
        columns = "created_at, logged_at, deliver_at, size"
        database.query(
            f"INSERT INTO outbox_log (seq, id, {columns}, topic)"
            f" SELECT seq + {head}, -seq - {head}, {columns}, 'other' FROM outbox_log"
        )
        head *= 2
    database.query(f"UPDATE outbox_lease SET position_seq = {head} WHERE route_id <> -2")
    exceptions = snapshot(database, ("retry", "dead"))
    lab.configure(database, receiver, route, retention={"log": "0s"})

    def archiver():
        holder = "SELECT name FROM outbox_instance JOIN outbox_lease ON owner_id = instance_id WHERE route_id = -2"
        return next(
            (each for (name,) in database.query(holder) for each in relays if name.endswith(f":{each.pid}")), None
        )

    command = outboxd.spawn("archive")
    wait_until(lambda: database.count("outbox_archive"), "the first batch")
    command.kill()
    assert kept(database) == list(range(1, head + 1))
    relays = [outboxd.start() for _ in range(3)]
    with Producers(database) as producers:
        wait_until(archiver, "an archiver").kill()
        outboxd.run("archive")
        producers.wait_for_more(20)
    database.wait_for_status(len(producers.committed), status="SUCCESS")
    wait_for_rows(database, "outbox_log", 1)
    assert kept(database) == list(range(1, head + len(producers.committed) + 1))
    assert snapshot(database, ("retry", "dead")) == exceptions


@pytest.mark.no_audit
def test_archive_retention_deletes_only_what_has_ended(lab, database, receiver, outboxd):
    routes = {"hook": {**DIES_AT_ONCE, "retry": QUICK_RETRY}}
    lab.configure(database, receiver, routes)
    receiver.script("dead", REJECTED)
    receiver.script("retried", 500)
    receiver.script("discarded last", REJECTED)
    dead = database.enqueue("dead", key="k")
    held = database.enqueue("held", key="k")
    database.enqueue("retried")
    database.enqueue("discarded last", key="last")
    relay = outboxd.start()
    database.wait_for_status(status="SUCCESS")
    wait_for_rows(database, "outbox_dead", 2)
    relay.stop()
    outboxd.run("dead", "discard", "--key", "last")
    dead_id = database.status(status="DEAD")[0].message_id

    lab.configure(database, receiver, routes, retention={"log": "0s", "archive": "1h"})
    assert totals(outboxd, "archive") == NOTHING | {"archived": 3}
    assert database.count("outbox_history") == 2
    lab.configure(database, receiver, routes, retention={"log": "0s", "archive": "1ms"})
    assert totals(outboxd, "archive", "--dry-run") == totals(outboxd, "archive") == NOTHING | {"deleted": 3}
    assert kept(database) == [4]
    assert [row.status for row in database.status()] == ["DEAD", "INIT", "DISCARDED"]

    for target in ("-1h", dead_id):
        assert "has deleted" in outboxd.run("route", "rewind", "hook", target, expect=1).stderr
    assert report(outboxd, "route", "rewind", "hook", "earliest")["routes"][0]["entries"] == 1
    assert [each["kept_in"] for each in report(outboxd, "show", "--key", "k")["messages"]] == [None, None]
    outboxd.run("dead", "replay", dead_id)
    outboxd.run("run", "--drain")
    assert receiver.bodies()[-2:] == [dead.body, held.body]


@pytest.mark.no_audit
def test_archive_retention_spares_what_a_rewound_route_needs(lab, database, receiver, outboxd):
    lab.configure(database, receiver, {"hook": {}})
    messages = database.enqueue_many(10)
    outboxd.run("run", "--drain")
    outboxd.run("archive", "--older-than", "0")
    outboxd.run("route", "rewind", "hook", exported(outboxd)[4]["message_id"])
    lab.configure(database, receiver, {"hook": {}}, retention={"log": "0s", "archive": "1ms"})
    assert totals(outboxd, "archive")["deleted"] == 3
    outboxd.start()
    wait_until(lambda: kept(database) == [10], "the relay to delete the rest")
    assert [len(receiver.attempts(message)) for message in messages] == [1] * 4 + [2] * 6


def test_dead_retention_discards_old_letters_and_frees_their_keys(lab, database, receiver, outboxd):
    routes = {"hook": {**DIES_AT_ONCE, "topics": ["test.#"]}}
    receiver.script("dead", REJECTED)
    database.enqueue("dead", key="k")
    held = database.enqueue(key="k")
    database.enqueue(topic="stray")
    lab.configure(database, receiver, routes, retention={"dead": "1h"})
    outboxd.run("run", "--drain")
    assert totals(outboxd, "archive") == NOTHING
    lab.configure(database, receiver, routes, retention={"dead": "1ms"})
    assert totals(outboxd, "archive", "--dry-run")["discarded"] == 2
    outboxd.start()
    receiver.wait_for(held)
    assert len(database.wait_for_status(2, status="DISCARDED")) == 2


def test_export_has_every_byte_of_a_time_range(lab, database, receiver, outboxd):
    lab.configure(database, receiver, {"hook": {}})
    database.enqueue('{"amount":1.10}\n\u2028é', key="k", idempotency_key="i", headers='{"x-a":"b"}')
    database.enqueue(bytes(range(256)))
    large = database.enqueue("x" * 5_000_000)
    outboxd.run("run", "--drain")
    database.enqueue_many(1200)
    outboxd.run("run", "--drain")
    outboxd.run("archive", "--older-than", "0")
    text, binary, big, *rest = lines = exported(outboxd)
    assert [line["seq"] for line in lines] == list(range(1, 1204))
    assert {line["message_id"] for line in lines} == {request.id for request in receiver.requests}
    assert [text[name] for name in ("payload", "msg_key", "idempotency_key", "headers")] == [
        '{"amount":1.10}\n\u2028é',
        "k",
        "i",
        {"x-a": "b"},
    ]
    assert (binary["payload"], base64.b64decode(binary["payload_bytes"])) == (None, bytes(range(256)))
    assert big["payload"].encode() == large.body
    assert exported(outboxd, "--since", rest[0]["logged_at"]) == rest
    assert exported(outboxd, "--until", rest[0]["logged_at"]) == [text, binary, big]
    assert "yesterday" in outboxd.run("archive", "export", "--since", "yesterday", expect=2).stderr
