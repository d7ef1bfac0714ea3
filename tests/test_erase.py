"""erase --key."""

import pytest

from tests.support import HANG, Reply, wait_until
from tests.support.operating import DIES_AT_ONCE, REJECTED, cut_short, report, snapshot, totals, wait_for_rows
from tests.support.scenarios import QUICK_RETRY, Producers

TABLES = ("message", "log", "archive", "retry", "dead", "history")


def tables_with(database, text):
    return [table for table, rows in zip(TABLES, snapshot(database, TABLES), strict=True) if text in repr(rows)]


def test_content_goes_from_every_table_and_other_keys_keep_theirs(lab, database, receiver, outboxd):
    def answer(request):
        first_try = len(receiver.attempts(request.body, request.path)) == 0
        status = {"/dead": REJECTED, "/failing": 500, "/flaky": 500 if first_try else 200}[request.path]
        return Reply(status, body=request.body)

    receiver.respond = answer
    routes = {"dead": DIES_AT_ONCE, "failing": {}, "flaky": {"retry": QUICK_RETRY}}
    lab.configure(database, receiver, routes)
    private = {"key": "user-1", "idempotency_key": "secret", "headers": '{"x-name":"secret"}'}
    others = [database.enqueue(f"public {n}", key=key) for n, key in enumerate(("user-1 ", "USER-1", "user-10"))]
    database.enqueue("secret 1", **private)
    database.enqueue(b"secret 2", **private)
    relay = outboxd.start()
    database.wait_for_status(5, status="SUCCESS")
    relay.stop()
    outboxd.run("run", "--drain")
    outboxd.run("archive", "--older-than", "0")
    database.enqueue("secret 3", **private)
    assert tables_with(database, "secret") == list(TABLES)

    before = snapshot(database)
    assert totals(outboxd, "erase", "--key", "user-1", "--dry-run") == {"erased": 3, "discarded": 4}
    assert snapshot(database) == before
    assert totals(outboxd, "erase", "--key", "user-1") == {"erased": 3, "discarded": 4}
    assert totals(outboxd, "erase", "--key", "user-1") == {"erased": 0, "discarded": 0}
    assert tables_with(database, "secret") == []
    assert all("archive" in tables_with(database, other.body.decode()) for other in others)
    assert database.value("SELECT size FROM outbox_log") == len("test.event" + "user-1" + "erased")

    requests = len(receiver.requests)
    outboxd.run("run", "--drain")
    assert len(receiver.requests) == requests
    messages = report(outboxd, "show", "--key", "user-1")["messages"]
    assert all(message["erased"] for message in messages)
    assert [[route["status"] for route in message["routes"]] for message in messages] == [
        ["DISCARDED", "DISCARDED", "SUCCESS"],
        ["DISCARDED", "DISCARDED", "SUCCESS"],
        ["DISCARDED"] * 3,
    ]
    later = database.enqueue(key="user-1")
    outboxd.run("run", "--drain")
    assert {request.path for request in receiver.attempts(later)} == {"/dead", "/failing", "/flaky"}


def test_rewind_keeps_erased_messages_delivered(lab, database, receiver, outboxd):
    receiver.script("retried", 500)
    receiver.script("rejected", 500, 500)
    lab.configure(
        database,
        receiver,
        {"hook": {"retry": {**QUICK_RETRY, "max_retries": 1}, "on_dead": "continue"}, "idle": {"topics": ["x"]}},
    )
    for payload in "archived", "retried", "rejected":
        database.enqueue(payload, key="user-1")
    database.enqueue("kept", key="user-2")
    relay = outboxd.start()
    database.wait_for_status(3, status="SUCCESS")
    database.wait_for_status(status="DEAD")
    relay.stop()
    outboxd.run("archive", "--older-than", "0")
    database.enqueue("logged", key="user-1")
    outboxd.run("run", "--drain")
    database.enqueue("unsent", key="user-1")
    outboxd.run("erase", "--key", "user-1")
    requests = len(receiver.requests)

    outboxd.run("route", "rewind", "hook", "earliest")
    outboxd.run("run", "--drain")
    assert [request.body for request in receiver.requests[requests:]] == [b"kept"]
    expected = ["SUCCESS", "SUCCESS", "DISCARDED", "SUCCESS", "DISCARDED"]
    messages = report(outboxd, "show", "--key", "user-1")["messages"]
    assert [route["status"] for message in messages for route in message["routes"]] == expected
    assert sorted(row.status for row in database.status() if row.msg_key == "user-1") == sorted(expected)


@pytest.mark.engines("sqlite")
def test_erasing_goes_by_the_position_of_the_keys_own_shard(lab, database, receiver, outboxd):
    def statuses():
        return [report(outboxd, "show", "--key", key)["messages"][0]["routes"][0]["status"] for key in keys]

    lab.configure(database, receiver, {"hook": {"shards": 2}})
    keys = []
    while len(set(before := statuses())) < 2:
        keys.append(f"user-{len(keys)}")
        database.enqueue(key=keys[-1])
        outboxd.run("run", "--drain")
        database.query("UPDATE outbox_lease SET position_seq = 0 WHERE route_id = 1 AND shard = 1")
    for key in keys:
        outboxd.run("erase", "--key", key)
    outboxd.run("route", "rewind", "hook", "earliest")
    outboxd.run("run", "--drain")
    assert statuses() == [status.replace("INIT", "DISCARDED") for status in before]


def test_message_erased_before_it_found_no_route_is_no_dead_letter(lab, database, receiver, outboxd):
    lab.configure(database, receiver, {"hook": {"topics": ["other"]}})
    database.enqueue(key="user-1")
    database.enqueue(key="user-2")
    outboxd.run("erase", "--key", "user-1")
    outboxd.run("run", "--drain")
    assert [(row.msg_key, row.status) for row in database.status()] == [("user-1", "DISCARDED"), ("user-2", "DEAD")]
    assert totals(outboxd, "erase", "--key", "user-1") == {"erased": 0, "discarded": 0}


def test_erase_that_was_cut_short_is_finished_by_the_next(lab, database, receiver, outboxd):
    lab.configure(database, receiver, {"hook": {"topics": ["other"]}})
    with database.begin() as transaction:
        for n in range(520):
            transaction.enqueue(f"secret {n}", key="user-1")
    outboxd.run("run", "--drain")
    cut_short(outboxd, database, ("erase", "--key", "user-1"), "outbox_dead", leaving=20)
    assert sorted(row.status for row in database.status()) == ["DEAD"] * 20 + ["DISCARDED"] * 500
    assert totals(outboxd, "erase", "--key", "user-1") == {"erased": 20, "discarded": 20}
    assert tables_with(database, "secret") == []


def test_relay_forgets_what_it_had_in_memory(database, receiver, start_relay, outboxd):
    receiver.script("blocker", HANG)
    start_relay({"hook": {"concurrency": 1}, "unconcerned": {"topics": ["other"]}})
    with database.begin() as transaction:
        transaction.enqueue("blocker")
        transaction.enqueue("secret", key="user-1")
    receiver.wait_for_attempts("blocker")

    def token(route_id):
        return database.value("SELECT token FROM outbox_lease WHERE route_id = ?", route_id)

    tokens = token(1), token(2)
    outboxd.run("erase", "--key", "user-1")
    wait_until(lambda: token(1) >= tokens[0] + 2, "the route to be taken up again")
    receiver.release()
    database.wait_for_status(status="DISCARDED")
    assert not receiver.attempts("secret")
    assert token(2) == tokens[1]


def test_no_row_escapes_by_moving(lab, database, receiver, outboxd):
    receiver.respond = lambda request: Reply(500 if len(receiver.requests) % 3 else 200, body=request.body)
    route = {"retry": {"backoff": ["5ms"], "max_retries": 1}, "throttle": False, "on_dead": "continue", "shards": 2}
    lab.configure(database, receiver, {"a": route, "b": route}, retention={"log": "0s"})
    relays = [outboxd.start(), outboxd.start()]
    for turn in range(3):
        with database.begin() as transaction:
            for n in range(600):
                transaction.enqueue(f"secret {turn} {n}", key=f"user-{turn}")
        if turn > 0:
            receiver.wait_for_attempts(f"secret {turn} {turn}")
        outboxd.run("erase", "--key", f"user-{turn}")
        assert tables_with(database, "secret") == []
    wait_until(lambda: not database.status(status="INIT"), "every message to end")
    wait_for_rows(database, "outbox_retry", 0)
    for relay in relays:
        relay.stop()
    assert tables_with(database, "secret") == []


@pytest.mark.engines("postgres", "mysql")
def test_erase_and_producers_do_not_wait_for_each_other(database, outboxd):
    """G5"""
    database.enqueue("secret", key="user-1")
    with database.begin() as still_open:
        still_open.enqueue("uncommitted", key="user-1")
        database.enqueue("secret", key="user-1")
        with Producers(database, impatient=True) as producers:
            producers.wait_for_more(4)
            assert totals(outboxd, "erase", "--db", database.url, "--key", "user-1")["erased"] == 2
    assert (tables_with(database, "secret"), tables_with(database, "uncommitted")) == ([], ["message"])
