"""Half messages: check-backs, the database check, and the alert. G9."""

import base64
import hmac
import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import ENGINES
from tests.support.connections import DATABASE_ERRORS
from tests.support.half import Halves, answering, asked_id, assert_released, begin_business, verdict
from tests.support.receiver import DROP, HANG, Reply
from tests.support.waiting import wait_until

KEY = b"a signing key for check-backs"


@pytest.fixture
def service(new_channel):
    return new_channel()


@pytest.fixture
def start(lab, receiver, service, new_api):
    """Starts a relay that keeps half messages in `home`, with the check "web", and "own" on the other databases."""

    def start(home, *others, half=None, **top_level):
        api = new_api()
        names = [f"shop{n}" for n in range(len(others))]
        web = {"url": service.url, "secret": "whsec_" + base64.b64encode(KEY).decode(), "timeout": "1m"}
        checks = {"web": {"http": web}, **({"own": {"database": names}} if others else {})}
        lab.outboxd.write_config(
            {
                "databases": {
                    name: {"url": db.url} for name, db in zip(["home", *names], [home, *others], strict=True)
                },
                "routes": {"hook": {"from": "home", "http": {"url": receiver.url}}},
                "api": api.settings,
                "half": {"database": "home", "check_after": "20ms", "max_checks": 1000, "checks": checks}
                | (half or {}),
                **top_level,
            }
        )
        lab.outboxd.start(databases=1 + len(others))
        return Halves(api, "own" if others else "web")

    return start


@pytest.fixture
def home(lab):
    return lab.database(ENGINES["sqlite"])


def test_instances_share_the_check_backs_which_are_signed(database, receiver, service, start):
    service.respond = lambda request: verdict(asked_id(request), asked_id(request).split("-")[0])
    instances = [start(database), start(database)]
    ids = [f"{outcome}-{n}" for outcome in ("commit", "rollback") for n in range(50)]
    with ThreadPoolExecutor(8) as pool:
        assert {answer.status for answer in pool.map(instances[0].reserve, ids)} == {201}
    wait_until(lambda: database.count("outbox_half WHERE state >= 2") == len(ids))
    assert_released(database, receiver, *ids[:50])
    assert sorted(map(asked_id, service.requests)) == sorted(ids)
    assert instances[1].show("rollback-0")["decided_by"] == "check"

    request = service.requests[0]
    signed = f"{request.id}.{request.headers['webhook-timestamp']}.".encode() + request.body
    assert request.headers["webhook-signature"] == "v1," + base64.b64encode(hmac.digest(KEY, signed, "sha256")).decode()
    assert json.loads(request.body) == {"id": asked_id(request), "check": "web", "attempt": 1}


@pytest.mark.engines("postgres")
def test_only_an_explicit_verdict_decides_and_the_rest_alert(database, receiver, outboxd, service, channel, start):
    replies = {
        "unknown": (verdict("unknown", "unknown"), "does not know"),
        "empty": (Reply(), "not JSON"),
        "page": (Reply(body=b"<html>commit</html>"), "not JSON"),
        "trailing": (Reply(body=verdict("trailing", "commit").body + b"x"), "not JSON"),
        "other": (verdict("another", "commit"), "does not repeat"),
        "anonymous": (Reply(body=b'{"outcome":"rollback"}'), "does not repeat"),
        "missing": (verdict("missing", "rollback", status=404), "HTTP 404"),
        "failing": (verdict("failing", "commit", status=500), "HTTP 500"),
        "dropped": (DROP, ""),
    }
    service.respond = lambda request: replies[asked_id(request)][0]
    halves = start(database, half={"max_checks": 3}, alerts={"ops": {"webhook": {"url": channel.url}}})
    for half_id in replies:
        halves.reserve(half_id)
    for half_id, (_, cause) in replies.items():
        row = halves.wait_for(half_id, "unanswered")
        assert row["checks"] == 3
        assert cause in row["last_error"]
    assert Counter(map(asked_id, service.requests))["unknown"] == 3
    alert = channel.wait_for_alert(kind="undecided_half", status="firing")
    assert (alert["cause"], alert["command"]) == ("check web gave no verdict", "outboxd half list")
    assert database.status() == []

    assert halves.cancel("empty").status == 200
    service.respond = lambda request: Reply(body=b"\xef\xbb\xbf " + verdict(asked_id(request), "commit").body + b"\r\n")
    assert halves.api.post("/v1/half/recheck", {"check": "own"})["databases"][0]["rechecked"] == 0
    assert outboxd.run("half", "recheck", "--json").json()["databases"][0]["rechecked"] == len(replies) - 1
    assert_released(database, receiver, *set(replies) - {"empty"})
    channel.wait_for_alert(kind="undecided_half", status="resolved")


@pytest.mark.engines("postgres")
def test_error_that_the_database_cannot_encode_holds_back_no_verdict(lab, engine, receiver, service, start):
    database = lab.database(engine, "ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    refusal = Reply(status=500, body="无法连接".encode())
    service.respond = lambda request: refusal if asked_id(request) == "bad" else verdict("good", "commit")
    halves = start(database, half={"max_checks": 2})
    halves.reserve("bad")
    halves.reserve("good")
    assert halves.wait_for("bad", "unanswered")["last_error"] == "HTTP 500: ????"
    assert_released(database, receiver, "good")


def test_messages_whose_check_is_in_no_config_alert(home, channel, start):
    home.query(
        "INSERT INTO outbox_half (id, state, state_at, reserved_at, fingerprint, decided_by, checker, topic)"
        " VALUES ('old', 1, 1, 1, 0, 0, 'removed', 't')"
    )
    halves = start(home, alerts={"ops": {"webhook": {"url": channel.url}}}, alert_after={"backlog": "1s"})
    assert "check removed" in channel.wait_for_alert(kind="undecided_half")["cause"]
    assert halves.show("old")["state"] == "reserved"


@pytest.mark.parametrize("verb", ["confirm", "cancel"])
@pytest.mark.parametrize("outcome", ["commit", "rollback"])
def test_first_of_a_call_and_a_verdict_stands(home, receiver, service, start, verb, outcome):
    service.respond = answering(outcome, hang=True)
    halves = start(home)
    halves.reserve("call-first")
    service.wait_for_requests()
    assert getattr(halves, verb)("call-first").status == 200
    service.respond = answering(outcome)
    service.release()

    halves.reserve("verdict-first")
    halves.wait_for("verdict-first", "confirmed" if outcome == "commit" else "cancelled")
    agree = (verb == "confirm") == (outcome == "commit")
    assert getattr(halves, verb)("verdict-first").status == (200 if agree else 409)
    assert halves.show("call-first")["decided_by"] == "caller"
    assert_released(home, receiver, *["call-first"] * (verb == "confirm"), *["verdict-first"] * (outcome == "commit"))


def test_hanging_check_back_delays_no_other_check_and_no_stop(lab, home, service, start):
    service.respond = lambda request: HANG if asked_id(request) == "hangs" else answering("commit")(request)
    halves = start(home, lab.database(ENGINES["sqlite"]))
    halves.reserve("hangs", check="web")
    service.wait_for_requests()
    halves.reserve("same-check", check="web")
    halves.reserve("other-check")
    halves.wait_for("same-check", "confirmed")
    halves.wait_for("other-check", "cancelled")
    lab.outboxd.relays[0].stop()
    assert home.query("SELECT state, checks FROM outbox_half WHERE id = 'hangs'") == [(1, 0)]


def test_database_check_waits_for_a_running_transaction_and_shuts_out_a_late_one(home, database, receiver, start):
    halves = start(home, database)
    for half_id, state in [("commits", "confirmed"), ("fails", "cancelled")]:
        transaction = begin_business(database, half_id)
        halves.reserve(half_id)
        row = wait_until(lambda i=half_id: row if (row := halves.show(i))["checks"] > 0 else None)
        assert (row["state"], row["last_error"]) == ("reserved", "the business transaction is still running")
        transaction.commit() if state == "confirmed" else transaction.rollback()
        halves.wait_for(half_id, state)

    halves.reserve("late")
    halves.wait_for("late", "cancelled")
    with pytest.raises(DATABASE_ERRORS):
        begin_business(database, "late")
    assert_released(home, receiver, "commits")


def test_cancel_asks_the_database_that_the_reserve_named(lab, home, database, receiver, start):
    other = lab.database(ENGINES["sqlite"])
    halves = start(home, other, database, half={"check_after": "1d"})
    assert '"database" is missing' in halves.reserve("a").json()["detail"]
    for half_id in ("committed", "late", "running"):
        halves.reserve(half_id, database="shop1")

    begin_business(database, "committed").commit()
    assert halves.cancel("committed").status == 409
    assert halves.cancel("late").status == 200
    with pytest.raises(DATABASE_ERRORS):
        begin_business(database, "late")

    with begin_business(database, "running"):
        refused = halves.cancel("running")
        assert refused.status == 503
        assert "still running" in refused.json()["detail"]
    assert halves.cancel("running").status == 409
    assert other.count("outbox_decision") == 0
    assert_released(home, receiver, "committed", "running")


def test_database_that_fails_gives_no_verdict(lab, home, start):
    shop = lab.database(ENGINES["sqlite"])
    halves = start(home, shop, half={"max_checks": 2})
    shop.query("DROP TABLE outbox_decision")
    halves.reserve("a")
    assert "outbox_decision" in halves.wait_for("a", "unanswered")["last_error"]
    assert halves.cancel("a").status == 500
    assert halves.show("a")["state"] == "unanswered"


def test_reloads_fail_no_call(lab, home, receiver, start):
    halves = start(home, lab.database(ENGINES["sqlite"]), half={"check_after": "1d"})

    def send(n):
        return halves.reserve(f"m{n}").status, (halves.confirm if n % 2 else halves.cancel)(f"m{n}").status

    with ThreadPoolExecutor(4) as pool:
        statuses = pool.map(send, range(100))
        for _ in range(4):
            lab.outboxd.relays[0].reload()
        assert set(statuses) == {(201, 200)}
    assert_released(home, receiver, *(f"m{n}" for n in range(1, 100, 2)))
