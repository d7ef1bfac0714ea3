"""show: what happened to a message, and what helps."""

import shlex

from tests.support.operating import DIES_AT_ONCE, REJECTED, UNKNOWN_ID, message_id, report, wait_for_rows


def routes_of(message):
    return {route["route"]: route for route in message["routes"]}


def test_story_agrees_with_the_view_and_its_advice_works(database, receiver, start_relay, outboxd):
    answers = {"/fine": 200, "/failing": 500, "/sms": REJECTED, "/paused": 200}
    receiver.respond = lambda request: answers[request.path]
    start_relay({"fine": {"shards": 3}, "failing": {}, "sms": DIES_AT_ONCE, "paused": {}})
    outboxd.run("route", "pause", "paused")
    database.enqueue("private payload", key="order-123", idempotency_key="serial-1")
    database.enqueue(key="order-123")
    wait_for_rows(database, "outbox_retry", 3)
    wait_for_rows(database, "outbox_dead", 1)
    database.wait_for_status(2, status="SUCCESS")

    first, second = messages = report(outboxd, "show", "--key", "order-123")["messages"]
    told = [
        (each["message_id"], r["route"], r["status"], r["retry_count"]) for each in messages for r in each["routes"]
    ]
    assert sorted(told) == [(row.message_id, row.route, row.status, row.retry_count) for row in database.status()]
    assert report(outboxd, "show", first["message_id"])["messages"] == [first]
    assert (first["idempotency_key"], first["kept_in"]) == ("serial-1", "log")
    failing = routes_of(first)["failing"]
    assert failing["errors"][0]["error"].startswith("HTTP 500")
    assert failing["next_attempt_at"] is not None
    assert routes_of(second)["failing"]["blocked_by"] == routes_of(second)["sms"]["blocked_by"] == first["message_id"]
    text = outboxd.run("show", "--key", "order-123").stdout
    assert f"held by the dead letter {first['message_id']}" in text
    assert "private" not in text

    answers["/sms"] = 200
    for route in ("sms", "paused"):
        outboxd.run(*shlex.split(routes_of(second)[route]["commands"][0])[1:])
        database.wait_for_status(2, route=route, status="SUCCESS")
    sms = routes_of(report(outboxd, "show", first["message_id"])["messages"][0])["sms"]
    assert (sms["status"], sms["attempts"], len(sms["errors"])) == ("SUCCESS", 2, 1)


def test_message_is_found_wherever_it_is_kept(lab, database, receiver, outboxd):
    lab.configure(database, receiver, {"hook": {"topics": ["test.#"]}})
    message = database.enqueue(key="k")
    database.enqueue(key="k", topic="stray")
    database.enqueue(key="k", deliver_at="2999-01-01 00:00:00")
    for other in ("k ", "K", "k" * 200):
        database.enqueue(key=other)

    def story():
        messages = report(outboxd, "show", "--key", "k")["messages"]
        return [(each["kept_in"], r["route"], r["status"]) for each in messages for r in each["routes"]]

    assert story() == [("intake", None, "INIT")] * 3
    assert "no relay is running" in outboxd.run("show", message_id(database, message)).stdout
    outboxd.run("run", "--drain")
    assert story() == [("log", "hook", "SUCCESS"), ("log", None, "DEAD"), ("log", "hook", "INIT")]
    outboxd.run("archive", "--older-than", "0")
    assert story() == [("archive", "hook", "SUCCESS"), ("archive", None, "DEAD"), ("archive", "hook", "INIT")]
    latest = report(outboxd, "show", "--key", "k", "--limit", "1")
    assert latest["databases"][0]["more"]
    assert "deliver_at has not come" in latest["messages"][0]["routes"][0]["reason"]


def test_unknown_id_or_key_is_named(database, outboxd):
    database.enqueue(key="k" * 200)
    for arguments, status, named in [
        ((UNKNOWN_ID,), 1, UNKNOWN_ID),
        (("--key", "k" * 199), 1, "k" * 199),
        (("order-1",), 2, '"order-1" is not a message id'),
        ((), 2, "either a message id or --key"),
    ]:
        assert named in outboxd.run("show", "--db", database.url, *arguments, expect=status).stderr


def test_message_is_found_by_its_id_however_far_from_its_neighbours_it_was_sequenced(lab, database, receiver, outboxd):
    lab.configure(database, receiver, {"hook": {"http": {"batch": 500}}})
    relay = outboxd.start()
    database.enqueue(key="first")
    database.enqueue_many(2100)
    database.enqueue(key="last")
    database.wait_for_status(msg_key="last", status="SUCCESS")
    for row_id in (-5000, 7, 2**40):
        database.enqueue(key=f"id {row_id}", id=row_id)
        database.wait_for_status(msg_key=f"id {row_id}", status="SUCCESS")
    relay.stop()
    keyed = [row for row in database.status() if row.msg_key]
    assert len(keyed) == 5
    for row in keyed:
        [message] = report(outboxd, "show", row.message_id)["messages"]
        assert (message["kept_in"], routes_of(message)["hook"]["status"]) == ("log", "SUCCESS")
