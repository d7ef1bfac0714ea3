"""Half messages: the calls, the commands, retention and erasure. G9."""

import base64
import itertools
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.half import Halves, assert_released, begin_business
from tests.support.waiting import wait_until


@pytest.fixture
def start(lab, database, receiver, new_api):
    """Starts a relay whose checks never come due."""
    checks = {"own": {"database": "main"}, "web": {"http": {"url": f"{receiver.url}/check"}}}

    def start(**top_level):
        api = new_api()
        half = {"check_after": "1d", "checks": checks}
        lab.configure(database, receiver, {"hook": {}}, api=api.settings, half=half, **top_level)
        lab.outboxd.start()
        return Halves(api, "web")

    return start


def test_only_a_confirmed_message_is_delivered_and_with_all_its_columns(database, receiver, start):
    halves = start()
    later = (datetime.now(UTC) + timedelta(days=400)).replace(microsecond=123456)
    binary = bytes(range(256))
    answers = [
        halves.reserve("full", payload="naïve 🎉", msg_key="k", idempotency_key="i", headers={"x-trace": "7"}),
        halves.reserve("Full", payload=None, payload_bytes=base64.b64encode(binary).decode()),
        halves.reserve("delayed", deliver_at=later.isoformat()),
        halves.reserve("dropped"),
        halves.reserve("undecided"),
    ]
    assert [answer.status for answer in answers] == [201] * 5
    assert database.status() == []

    assert halves.cancel("dropped").json() == {"id": "dropped", "state": "cancelled"}
    for half_id in ("full", "Full", "delayed"):
        assert halves.confirm(half_id).json() == {"id": half_id, "state": "confirmed"}
    database.wait_for_status(2, status="SUCCESS")
    [full] = receiver.attempts("naïve 🎉")
    assert (full.key, full.headers["x-trace"]) == ("k", "7")
    assert full.headers["idempotency-key"] == '"test.event:i"'
    assert receiver.attempts(binary)
    wait_until(lambda: database.count("outbox_retry") == 1)
    assert database.value("SELECT deliver_at FROM outbox_retry") == int(later.timestamp()) * 10**6 + 123456
    assert (len(database.status()), len(receiver.requests)) == (3, 2)

    shown = halves.show("full")
    assert (shown["state"], shown["decided_by"], shown["msg_key"]) == ("confirmed", "caller", "k")
    assert database.count("outbox_half WHERE payload IS NOT NULL OR payload_bytes IS NOT NULL") == 1


@pytest.mark.engines("sqlite")
def test_messages_of_a_key_arrive_in_the_order_of_their_confirms(receiver, start):
    """G4"""
    halves = start()
    ids = [f"m{n}" for n in range(10)]
    for half_id in ids:
        halves.reserve(half_id, msg_key="k")
    for half_id in reversed(ids):
        halves.confirm(half_id)
    assert [request.body.decode() for request in receiver.wait_for_requests(10)] == ids[::-1]


def test_first_decision_stands_also_across_instances(database, receiver, start):
    instances = [start(), start()]
    ids = [f"m{n}" for n in range(30)]
    with ThreadPoolExecutor(8) as pool:
        for half_id in ids:
            reserves = pool.map(lambda each, i=half_id: each.reserve(i).status, instances * 2)
            assert sorted(reserves) == [200, 200, 200, 201]
        calls = list(itertools.product(ids, instances, ["confirm", "cancel"]))
        calls.sort(key=lambda call: (call[0], (call[2] == "confirm") == (int(call[0][1:]) % 2 == 0)))
        statuses = list(pool.map(lambda call: getattr(call[1], call[2])(call[0]).status, calls))

    states = dict(database.query("SELECT id, state FROM outbox_half"))
    confirmed = [half_id for half_id in ids if states.get(half_id, states.get(half_id.encode())) == 2]
    for (half_id, _, verb), status in zip(calls, statuses, strict=True):
        assert status == (200 if (verb == "confirm") == (half_id in confirmed) else 409)
    assert_released(database, receiver, *confirmed)


def test_cancels_before_the_reserve_all_succeed_and_refuse_it(database, start):
    instances = [start(), start()]
    with ThreadPoolExecutor(8) as pool:
        for half_id in map(str, range(5)):
            assert list(pool.map(lambda each, i=half_id: each.cancel(i).status, instances * 4)) == [200] * 8
            assert [instances[0].reserve(half_id).status, instances[1].confirm(half_id).status] == [409, 409]
    assert database.status() == []


@pytest.mark.engines("sqlite")
def test_bad_calls_name_the_cause_and_store_nothing(database, start):
    halves = start()
    api = halves.api
    halves.reserve("taken")
    halves.reserve("done")
    halves.confirm("done")
    stored = database.query("SELECT * FROM outbox_half")
    for answer, status, cause in [
        (halves.reserve("taken", payload="other"), 409, "another body"),
        (halves.reserve("taken", msg_key="k"), 409, "another body"),
        (halves.reserve("taken", check="own"), 409, "another body"),
        (halves.reserve("taken", deliver_at="2040-01-01T00:00:00Z"), 409, "another body"),
        (halves.reserve("done", payload="other"), 409, "another body"),
        (halves.cancel("done"), 409, "was confirmed by a call"),
        (halves.reserve("a", check="wbe"), 400, 'unknown check "wbe"'),
        (halves.reserve("a", check=None), 400, '"check" is missing'),
        (halves.reserve("a", check={"url": "x"}), 400, '"check" must be a name'),
        (halves.reserve("a", check="web\0"), 400, '"check" must be a name'),
        (halves.reserve("a", database="main"), 400, 'takes no "database"'),
        (halves.reserve("a", check="own", database="other"), 400, 'no database "other"'),
        (halves.reserve("a", topic=""), 400, "bad topic"),
        (halves.reserve("a", headers={"a": 1}), 400, "bad headers"),
        (halves.reserve("a", deliver_at="soon"), 400, "bad deliver_at"),
        (halves.reserve("a", paylod=1), 400, "paylod"),
        (halves.reserve("a" * 129), 400, "bad id"),
        (halves.reserve("a%20b"), 400, "bad id"),
        (halves.cancel("it%27s"), 400, "bad id"),
        (api.call("PUT", "/v1/half/a", b'{"topic":"t","check":"web","check":"own"}'), 400, "twice"),
        (api.call("PUT", "/v1/half/a", b'{"topic":'), 400, "JSON"),
        (api.call("PUT", "/v1/half/a", []), 400, "not a JSON object"),
        (halves.confirm("a"), 404, "no half message"),
        (api.call("GET", "/v1/half/a"), 404, "no half message"),
        (api.call("GET", "/v1/half?after=x"), 400, "after"),
    ]:
        assert answer.status == status, answer.body
        assert cause in answer.json()["detail"]
    assert [halves.reserve("taken").status, halves.reserve("done").json()["state"]] == [200, "confirmed"]
    assert database.query("SELECT * FROM outbox_half") == stored


@pytest.mark.engines("sqlite")
def test_calls_and_config_say_what_is_missing(lab, database, receiver, outboxd, api):
    for half, cause in [
        ({}, '"checks" is missing'),
        ({"checks": {"a": {}}}, "exactly one of"),
        ({"checks": {"a": {"database": "mian"}}}, 'unknown database "mian"'),
    ]:
        lab.configure(database, receiver, {}, half=half)
        assert cause in outboxd.run("half", "list", expect=2).stderr
    lab.configure(database, receiver, {}, api=api.settings)
    outboxd.start()
    assert "half messages are off" in Halves(api, "a").reserve("a").json()["detail"]


def test_commands_list_by_pages_and_decide(database, receiver, outboxd, start):
    halves = start()
    for n in range(7):
        halves.reserve(f"m{n}", check="own" if n < 3 else "web")
    database.query("UPDATE outbox_half SET state_at = 4000000000000000")  # So that pages end in ties.
    database.query("UPDATE outbox_half SET state = 0 WHERE id = 'm6'")
    listed, after = [], []
    while after is not None:
        page = outboxd.run("half", "list", "--json", "--limit", "2", *after).json()
        listed += [row["id"] for row in page["half"]]
        after = ["--after", place] if (place := page["databases"][0]["next"]) else None
    assert listed == ["m6", "m0", "m1", "m2", "m3", "m4", "m5"]
    assert [row["id"] for row in halves.api.get("/v1/half")["half"]] == listed
    assert "unanswered" in outboxd.run("half", "list").stdout

    begin_business(database, "m0").commit()
    assert "confirmed by its check" in outboxd.run("half", "cancel", "m0", expect=1).stderr
    outboxd.run("half", "cancel", "m1", "m3")
    outboxd.run("half", "cancel", "m2", "--force")
    assert database.count("outbox_decision") == 2
    decided = outboxd.run("half", "confirm", "m4", "m4", "m6", "--json").json()["half"]
    assert [row["changed"] for row in decided] == [True, False, True]
    assert "cancelled by an operator" in outboxd.run("half", "confirm", "m3", "m5", expect=1).stderr
    assert "no half message" in outboxd.run("half", "cancel", "typo", expect=1).stderr
    assert [row["id"] for row in outboxd.run("half", "list", "--json").json()["half"]] == ["m5"]
    assert database.count("outbox_half") == 7
    assert_released(database, receiver, "m0", "m4", "m6")


def test_erase_reaches_undecided_messages(database, receiver, outboxd, start):
    halves = start()
    halves.reserve("private", msg_key="user-1", idempotency_key="i", headers={"a": "b"})
    halves.reserve("other", msg_key="user-1 ")
    assert outboxd.run("erase", "--key", "user-1", "--dry-run", "--json").json()["databases"][0]["erased"] == 1
    assert database.count("outbox_half WHERE payload IS NULL") == 0
    for erased in (1, 0):
        assert outboxd.run("erase", "--key", "user-1", "--json").json()["databases"][0]["erased"] == erased
    assert database.count("outbox_half WHERE payload IS NULL AND idempotency_key IS NULL") == 1
    halves.confirm("private")
    halves.confirm("other")
    database.wait_for_status(status="DISCARDED")
    database.wait_for_status(status="SUCCESS")
    assert receiver.bodies() == [b"other"]


def test_retention_deletes_only_old_decided_rows_and_only_when_set(lab, database, receiver, outboxd, start):
    halves = start()
    for half_id in ("confirmed", "cancelled", "unanswered", "reserved", "young"):
        halves.reserve(half_id, check="own")
    begin_business(database, "confirmed").commit()
    halves.confirm("confirmed")
    halves.cancel("cancelled")
    database.query("UPDATE outbox_half SET state_at = 1, state = 0, reserved_at = 1 WHERE id = 'unanswered'")
    database.query("UPDATE outbox_half SET state_at = 1 WHERE state >= 2")
    database.query("UPDATE outbox_decision SET decided_at = 1")
    halves.cancel("young")

    def deleted(*options):
        [entry] = outboxd.run("archive", "--json", *options).json()["databases"]
        return entry["half_deleted"], entry["decisions_deleted"]

    assert deleted() == (0, 0)
    lab.configure(database, receiver, {"hook": {}}, retention={"half": "1d", "decision": "1d"})
    assert [deleted("--dry-run"), deleted(), deleted()] == [(2, 2), (2, 2), (0, 0)]
    assert (database.count("outbox_half"), database.count("outbox_decision")) == (3, 1)
    assert "may have deleted" in outboxd.run("half", "cancel", "unanswered", expect=1).stderr
    assert halves.show("unanswered")["state"] == "unanswered"
