"""The release checklist: the config, the relays and the opt-in actions. test_doctor_databases.py has the servers."""

import json
from contextlib import closing

import pytest

from tests.support import Reply, wait_until
from tests.support.api import Api
from tests.support.connections import PASSWORD
from tests.support.doctor import Checklist, wait_for_finding
from tests.support.operating import DIES_AT_ONCE, REJECTED

any_one_engine = pytest.mark.engines("sqlite")

CREDIT = {"sql": {"database": "main", "statements": [{"run": "UPDATE orders SET paid = 1 WHERE id = :id"}]}}


def webhook(channel):
    return {"webhook": {"url": channel.url}}


def configure(outboxd, database, routes, **settings):
    outboxd.write_config({"databases": {"main": {"url": database.url}}, "routes": routes, **settings})


def test_sound_installation_passes_and_a_lone_instance_fails(outboxd, database, receiver, channel):
    database.query("CREATE TABLE orders (id BIGINT PRIMARY KEY, paid INTEGER)")
    routes = {"hook": {"http": {"url": receiver.url}}, "credit": CREDIT}
    patient = {"old_snapshot": "1d", "stale_prepared": "1d"}  # Other tests share the server.
    configure(outboxd, database, routes, alerts={"oncall": webhook(channel)}, doctor=patient)
    before = Checklist(outboxd)
    before.expect("instances", "fail", "0")
    before.expect("leases", "fail", "sequencer")

    _, second = outboxd.start_many(2)
    unseen = {"probe", "outside_consumer", "test_alert", "reconcile"}
    unseen |= {"sqlite": {"old_snapshots"}, "mysql": {"plans"}}.get(database.dialect, set())

    def all_else_passes():
        run = Checklist(outboxd, "--strict")
        others = {(each["check"], each["status"]) for each in run.findings if each["status"] != "pass"}
        return run if others == {(check, "not_checked") for check in unseen} else None

    checklist = wait_until(all_else_passes, "every check that can be made to pass")
    assert checklist.ok
    assert [group["line"] for group in checklist.report["groups"]] == [1, 2, 3, 4, 5, 6, None]
    assert sum(checklist.report["counts"].values()) == len(checklist.findings)
    checklist.expect("standby", "pass", route="credit", database="main", line=4)
    checklist.expect("inbox", "pass", route="credit")
    assert not receiver.requests
    assert not channel.requests

    second.stop()
    alone = wait_for_finding(outboxd, "leases", "warn")
    alone.expect("instances", "fail", "1")
    alone.expect("standby", "fail", "1")


@any_one_engine
def test_retry_policy_and_retention_are_judged(outboxd, database):
    http = {"http": {"url": "http://127.0.0.1:1"}}
    routes = {
        "good": http,
        "flat": {**http, "retry": {"backoff": ["1m"]}},
        "falling": {**http, "retry": {"backoff": ["1m", "1h", "2m"]}},
        "cut-short": {**http, "retry": {"backoff": ["1m", "1m", "1h"], "max_retries": 2}},
        "endless": {**http, "retry": {"max_retries": 1000000}},
        "expiring": {**http, "retry": {"max_retries": 1000000}, "expire_after": "1d"},
        "hasty": {**http, "retry": {"max_retries": 0}},
        "credit": CREDIT,
    }
    configure(outboxd, database, routes, retention={"dead": "1h", "inbox": "2h", "log": "forever"})
    checklist = Checklist(outboxd)
    checklist.expect("backoff", "pass", "1m, 3m, 10m, 30m", route="good")
    checklist.expect("backoff", "fail", route="flat")
    checklist.expect("backoff", "fail", route="falling")
    checklist.expect("backoff", "fail", route="cut-short")
    checklist.expect("retry_cap", "pass", "2h44m", route="good")
    checklist.expect("retry_cap", "fail", route="endless")
    checklist.expect("retry_cap", "pass", "1d", route="expiring")
    checklist.expect("retry_cap", "warn", route="hasty")
    checklist.expect("dead_retention", "fail", "1h")
    checklist.expect("inbox_retention", "fail", "3h44m", route="credit")
    checklist.expect("inbox_retention", "warn", route="good")
    checklist.expect("inbox", "fail", "orders")
    checklist.expect("archival", "fail", "forever")
    checklist.expect("alert_channel", "fail")

    configure(outboxd, database, routes, retention={"dead": "30d", "inbox": "31d"})
    checklist = Checklist(outboxd)
    checklist.expect("dead_retention", "warn")
    checklist.expect("inbox_retention", "pass", route="credit")
    configure(outboxd, database, routes, retention={"inbox": "365d"})
    Checklist(outboxd).expect("inbox_retention", "fail", "forever", route="credit")


@any_one_engine
def test_without_a_config_its_checks_are_not_passed(outboxd, database):
    checklist = Checklist(outboxd, "--db", database.url)
    for check in ["backoff", "dead_retention", "inbox_retention", "archival", "alert_channel", "reconcile"]:
        checklist.expect(check, "not_checked")
    checklist.expect("indexes", "pass")
    checklist.expect("business_tables", "warn", "no table but")


@any_one_engine
def test_test_alert_goes_to_every_channel(outboxd, database, new_channel):
    working, broken, robot = new_channel(), new_channel(), new_channel()
    broken.respond = lambda _: Reply(403, body=f"bad token {PASSWORD} \x1b[2J".encode())
    robot.respond = lambda _: Reply(body=b'{"errcode": 310000}')
    channels = {
        "working": webhook(working),
        "broken": {"webhook": {"url": f"{broken.url}/?token={PASSWORD}"}},
        "robot": {"dingtalk": {"url": robot.url}},
    }
    configure(outboxd, database, {}, alerts=channels)
    checklist = Checklist(outboxd, "--test-alert")
    checklist.expect("test_alert", "pass", subject="working")
    checklist.expect("test_alert", "fail", "403", subject="broken")
    checklist.expect("test_alert", "fail", "310000", subject="robot")
    assert [alert["kind"] for alert in working.alerts()] == ["test"]


@any_one_engine
def test_alert_that_a_channel_does_not_take_is_found(lab, outboxd, database, receiver, channel):
    channel.respond = lambda _: 503
    receiver.respond = lambda _: REJECTED
    settings = {"alerts": {"oncall": webhook(channel)}, "doctor": {"unsent_alert": "1ms"}}
    lab.configure(database, receiver, {"hook": DIES_AT_ONCE}, **settings)
    database.enqueue()
    outboxd.start()
    wait_for_finding(outboxd, "unsent_alerts", "fail")
    channel.respond = lambda _: 200
    wait_for_finding(outboxd, "unsent_alerts", "pass")


@any_one_engine
@pytest.mark.no_audit
def test_probe_sends_one_message_twice_and_claims_no_more_than_it_saw(lab, outboxd, database, receiver):
    def respond(request):
        is_repeat = any(each.path == request.path and each.acknowledged for each in receiver.requests)
        return {"/careful": 200, "/naive": 409 if is_repeat else 200, "/picky": 400}[request.path]

    receiver.respond = respond
    lab.configure(database, receiver, {name: {} for name in ["careful", "naive", "picky", "spared"]})
    probes = ["--probe", "careful", "--probe", "naive", "--probe", "picky"]
    checklist = Checklist(outboxd, *probes, "--topic", "order.test", "--payload", '{"id":0}')
    first, repeat = (request for request in receiver.requests if request.path == "/careful")
    assert (first.topic, first.body) == ("order.test", b'{"id":0}')
    assert (first.id, first.headers["idempotency-key"]) == (repeat.id, repeat.headers["idempotency-key"])
    checklist.expect("probe", "pass", first.id, route="careful")
    checklist.expect("outside_consumer", "not_checked", route="careful")
    checklist.expect("probe", "fail", "409", route="naive")
    checklist.expect("probe", "not_checked", "400", route="picky")
    checklist.expect("probe", "not_checked", route="spared")
    assert len(receiver.requests) == 5
    assert database.status() == []

    for arguments in [["--probe", "nobody"], ["--topic", "a"], ["--probe", "naive", "--topic", "a\nb"]]:
        outboxd.run("doctor", *arguments, expect=2)
    assert len(receiver.requests) == 5


@pytest.mark.engines("postgres")
def test_text_shows_every_finding_and_cannot_steer_a_terminal(lab, outboxd, database, receiver):
    database.query('CREATE UNLOGGED TABLE "a\x1b[2J\nb\u202e" (id INTEGER)')
    lab.configure(database, receiver, {"hook": {}})
    text = outboxd.run("doctor", expect=1).stdout
    assert "a [2J b  (unlogged)" in text
    assert all(character.isprintable() for character in text.replace("\n", ""))
    assert "FAIL         instances, database main: live instances: 0\n               fix: start" in text
    assert all(each["check"] in text for each in Checklist(outboxd).findings)


@any_one_engine
@pytest.mark.no_audit
def test_api_gives_the_same_report_and_sends_only_on_post(lab, outboxd, database, receiver, channel):
    with closing(Api()) as api:
        lab.configure(database, receiver, {"hook": {}}, api=api.settings, alerts={"oncall": webhook(channel)})
        outboxd.start()
        wait_until(lambda: api.get("/v1/doctor") == Checklist(outboxd).report, "the same report")
        assert api.call("GET", "/v1/doctor", headers={}).status == 401
        api.get("/v1/doctor", test_alert="true", expect=400)
        api.post("/v1/doctor", {"probe": ["nobody"]}, expect=400)
        assert not receiver.requests
        assert not channel.requests

        report = api.post("/v1/doctor", {"test_alert": True, "probe": ["hook"], "payload": "{}"})
        statuses = {each["check"]: each["status"] for each in report["findings"]}
        assert (statuses["test_alert"], statuses["probe"], report["ok"]) == ("pass", "pass", False)
        assert receiver.bodies() == [b"{}", b"{}"]
        assert json.loads(channel.requests[0].body)["kind"] == "test"
