"""G1: a bad row fails alone, is kept as a dead letter with its reason, and is never sent."""

import json

import pytest

from tests.support import stays_true

MIB = 1024 * 1024

# For each cause, rows that have it.
BAD_ROWS = {
    "bad headers": [
        {"headers": "{not JSON"},
        {"headers": '["a"]'},
        {"headers": '{"a": "b"} trailing'},
        {"headers": '{"a": 1}'},
        {"headers": '{"a": {"b": "c"}}'},
        {"headers": "[" * 20000},
        {"headers": '{"a": "one\\r\\nx-injected: two"}'},
        {"headers": '{"a\\nb": "c"}'},
        {"headers": '{"a b": "c"}'},
        {"headers": '{"": "c"}'},
        {"headers": '{"a\\u0000b": "c"}'},
        {"headers": json.dumps({"a": "x" * 33000})},
    ],
    "bad msg_key": [{"key": "one\r\nx-injected: two"}, {"key": "\x1b[2J"}, {"key": "k" * 513}, {"key": "键" * 20000}],
    "bad idempotency_key": [{"idempotency_key": "one\ntwo"}, {"idempotency_key": "k" * 513}],
    "bad topic": [{"topic": ""}, {"topic": "one\r\nx-injected: two"}, {"topic": "t" * 256}, {"topic": "题" * 20000}],
    "bad payload": [{"payload_bytes": b"as well as text"}],
}


@pytest.mark.parametrize("cause", BAD_ROWS)
def test_bad_row_fails_alone(database, receiver, start_relay, cause):
    good = []
    with database.begin() as transaction:
        for columns in BAD_ROWS[cause]:
            good += [transaction.enqueue(key=f"good-{n}") for n in range(5)]
            transaction.enqueue("bad", **columns)
    relay = start_relay()
    good.append(database.enqueue())
    receiver.wait_for(good)
    relay.stop()

    dead = database.status(status="DEAD")
    assert [row.last_error.partition(":")[0] for row in dead] == [cause] * len(BAD_ROWS[cause])
    assert {row.route for row in dead} == {None if cause == "bad topic" else "hook"}
    assert len(database.status()) == len(good) + len(dead)
    assert database.query("SELECT payload FROM outbox_dead") in ([("bad",)] * len(dead), [(b"bad",)] * len(dead))
    assert len(receiver.requests) == len(good)
    assert "\x1b" not in relay.log
    assert "\nx-injected" not in relay.log


@pytest.mark.parametrize("size", [16 * MIB + 1, 20 * MIB], ids=["by-one-byte", "by-far"])
def test_oversized_payload_fails_alone_and_is_kept_whole(database, receiver, start_relay, size):
    good = [database.enqueue()]
    database.enqueue("x" * size)
    good.append(database.enqueue())
    start_relay()
    receiver.wait_for(good)
    [dead] = database.wait_for_status(status="DEAD")
    assert "16 MiB" in dead.last_error
    assert database.value("SELECT LENGTH(payload) FROM outbox_dead") == size
    assert len(receiver.requests) == 2


@pytest.mark.engines("postgres")
@pytest.mark.no_audit
def test_oversized_payloads_are_not_all_copied_in_one_transaction(lab, database, receiver, outboxd):
    """Enough of them would outlast any deadline, and stop the route for good."""
    lab.configure(database, receiver, {"hook": {}})
    outboxd.run("run", "--drain")
    outboxd.run("route", "pause", "hook")
    database.query(
        f"INSERT INTO outbox_message (topic, payload) SELECT 't', repeat('x', {17 * MIB}) FROM generate_series(1, 6)"
    )
    outboxd.run("run", "--drain")
    outboxd.run("route", "resume", "hook")
    outboxd.run("run", "--drain")
    copied_together = [count for (count,) in database.query("SELECT COUNT(*) FROM outbox_dead GROUP BY xmin::text")]
    assert sum(copied_together) == 6
    assert max(copied_together) <= 3


def test_values_at_the_limits_are_delivered(database, receiver, start_relay):
    start_relay()
    at_the_limits = {"topic": "题" * 85, "key": "k" * 512, "idempotency_key": "i" * 512}
    message = database.enqueue(**at_the_limits, headers='{"a":"' + "x" * (32 * 1024 - 8) + '"}')
    receiver.wait_for([message, *(database.enqueue(headers=nothing) for nothing in ("", "null", "{}"))])
    [request] = receiver.attempts(message)
    assert (request.topic, request.key, len(request.headers["a"])) == ("题" * 85, "k" * 512, 32 * 1024 - 8)
    database.wait_for_status(4, status="SUCCESS")


@pytest.mark.parametrize("defect", [{"headers": "{"}, {"payload": "x" * 20 * MIB}], ids=["headers", "unread"])
def test_bad_row_holds_its_key(database, receiver, start_relay, defect):
    """G4"""
    database.enqueue("before", key="k")
    database.enqueue(defect.get("payload"), key="k", headers=defect.get("headers"))
    database.enqueue("after", key="k")
    start_relay()
    database.wait_for_status(status="DEAD")
    receiver.wait_for(database.enqueue("other", key="other"))
    database.wait_for_status(2, status="SUCCESS")
    stays_true(lambda: sorted(receiver.bodies()) == [b"before", b"other"], 1, "the key being held")
    assert [row.status for row in database.status(msg_key="k")] == ["SUCCESS", "DEAD", "INIT"]


def test_bad_row_is_a_dead_letter_on_each_of_its_routes(database, start_relay):
    start_relay({"a": {}, "b": {}, "other": {"topics": ["other"]}})
    database.enqueue(headers="{")
    database.wait_for_status(2, status="DEAD")
    assert [row.route for row in database.status()] == ["a", "b"]


@pytest.mark.engines("mysql", "sqlite")
@pytest.mark.parametrize(
    ("column", "cause"), [("topic", "bad topic"), ("key", "bad msg_key"), ("headers", "bad headers")]
)
def test_text_is_not_cut_short_at_a_nul(database, receiver, start_relay, column, cause):
    database.enqueue(**{column: "{}\0rest"})
    whole = database.enqueue("before\0after")
    start_relay()
    receiver.wait_for(whole)
    [dead] = database.wait_for_status(status="DEAD")
    assert dead.last_error.startswith(cause)
    assert receiver.bodies() == [b"before\0after"]


@pytest.mark.engines("sqlite")
def test_values_of_the_wrong_type_stop_nothing(database, receiver, start_relay):
    """SQLite stores any value in any column."""
    database.query("INSERT INTO outbox_message (topic, payload, deliver_at) VALUES ('t', 'bad time', 'tomorrow')")
    database.query("INSERT INTO outbox_message (topic, msg_key, payload) VALUES ('t', x'ff', 'bad key')")
    database.query("INSERT INTO outbox_message (topic, payload, created_at) VALUES ('t', 'odd created_at', 'never')")
    database.query("INSERT INTO outbox_message (topic, msg_key, payload) VALUES (x'74', 42, x'00ff')")
    database.query("INSERT INTO outbox_message (topic, payload_bytes) VALUES ('t', 'text as bytes')")
    start_relay()
    database.wait_for_status(3, status="SUCCESS")
    dead = database.wait_for_status(2, status="DEAD")
    assert {row.last_error.partition(":")[0] for row in dead} == {"bad deliver_at", "bad msg_key"}
    assert sorted(receiver.bodies()) == [b"\0\xff", b"odd created_at", b"text as bytes"]
