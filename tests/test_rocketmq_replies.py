"""The RocketMQ sink's settings, and replies that a real broker cannot be made to give. See also tests/brokers."""

from contextlib import closing

import pytest

from tests.support import wait_until
from tests.support.remoting import ScriptedServer, frame, reply, route_body, stored

pytestmark = [pytest.mark.engines("sqlite"), pytest.mark.no_audit]

SECRETS = {"access_key": "the-user", "secret_key": "the-s3cret", "security_token": "the-t0ken"}


@pytest.fixture
def scripted():
    with closing(ScriptedServer()) as server:
        yield server


@pytest.fixture
def start(outboxd, database, scripted):
    def start(policy=None, **settings):
        route = {"rocketmq": {"name_servers": scripted.address, "topic": "t", **settings}} | (policy or {})
        outboxd.write_config({"databases": {"main": {"url": database.url}}, "routes": {"out": route}})
        return outboxd.start()

    return start


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (reply, "bad reply: it does not say"),
        (lambda request: stored(request, flag=0), "timeout"),
        (lambda request: stored(request, opaque=request["opaque"] + 1000), "timeout"),
        (lambda request: stored(request)[:-1], "timeout"),
        (lambda _: frame({"opaque": 1}), "bad reply"),
        (lambda _: b"HTTP/1.1 400 Bad Request\r\n\r\n", "bad reply"),
        (lambda _: None, "connection lost"),
        (lambda request: reply(request, 10, extFields={"queueOffset": "0"}), "stored, but not flushed"),
        (lambda request: reply(request, 2, remark="flow\ncontrol"), "broker busy: flow control"),
        (lambda request: reply(request, 999, remark="new"), "broker error 999: new"),
    ],
    ids=["no-offset", "no-reply", "other-id", "cut", "no-code", "http", "closed", "unflushed", "busy", "unknown"],
)
def test_only_a_full_acknowledgement_counts(database, scripted, start, answer, error):
    """G2"""
    scripted.answer = answer
    database.enqueue()
    start({"retry": {"backoff": ["200ms"], "max_retries": 1000}}, timeout="1s")
    wait_until(lambda: (database.status()[0].last_error or "").startswith(error), "the error")
    assert database.status()[0].status == "FAIL"


def test_busy_broker_costs_no_attempt(database, scripted, start):
    notice = frame({"code": 40, "opaque": 2, "flag": 2})
    scripted.answer = lambda request: reply(request, 2) if len(scripted.sends) < 4 else notice + stored(request)
    database.enqueue()
    start(timeout="60s")
    [row] = database.wait_for_status(status="SUCCESS")
    assert (row.retry_count, len(scripted.sends)) == (0, 4)


def test_new_master_is_found_within_the_attempt(database, scripted, start):
    with closing(ScriptedServer()) as successor:

        def step_down(request):
            scripted.route = route_body({"a": successor.address})
            return reply(request, 14, remark="messages are put to the slave")

        scripted.answer = step_down
        database.enqueue(key="k")
        start(timeout="60s")
        [row] = database.wait_for_status(status="SUCCESS")
        assert row.retry_count == 0
        assert successor.sends[0]["extFields"]["e"] == scripted.sends[0]["extFields"]["e"]


def test_route_of_an_old_name_server_is_read(database, scripted, start):
    scripted.route = scripted.route.replace(b'"0":', b"0:")
    database.enqueue()
    start()
    database.wait_for_status(status="SUCCESS")


@pytest.mark.parametrize(
    ("route", "error"),
    [
        (route_body({"a": "user@127.0.0.1:1/path"}), "name server, bad reply"),
        (b"{", "name server, bad reply"),
        (route_body({}), "no queue takes writes"),
        (
            route_body({"a": "127.0.0.1:1"}).replace(b'"0":', b'"1":'),
            "broker not available: it is down, or has no master",
        ),
    ],
    ids=["address", "json", "empty", "replica"],
)
def test_useless_route_is_named(database, scripted, start, route, error):
    scripted.route = route
    database.enqueue(key="k")
    start()
    assert database.wait_for_status(status="FAIL")[0].last_error.startswith(error)


def test_quoted_request_shows_no_secret(database, scripted, start):
    def quote(request):
        fields = ", ".join(f"{name}={value}" for name, value in request["extFields"].items() if name[0].isupper())
        return reply(request, 1, remark=f"AclException: {fields}")

    scripted.answer = quote
    database.enqueue()
    relay = start(**SECRETS)
    [row] = database.wait_for_status(status="FAIL")
    wait_until(lambda: "wrong credentials" in relay.log)
    for secret in [*SECRETS.values(), scripted.sends[0]["extFields"]["Signature"]]:
        assert secret not in row.last_error + relay.log


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"topic": "order.created"}, "no dots"),
        ({"name_servers": "tcp://user:the-s3cret@host:9876"}, "not the address of a name server"),
        ({"name_servers": "host:98765"}, "not the address of a name server"),
        ({"secret_key": "the-s3cret"}, "access_key and secret_key go together"),
        ({"ca_file": "outboxd.yaml"}, "add tls: true"),
        ({"ca_file": "outboxd.yaml", "tls": True}, "holds no certificate"),
    ],
)
def test_bad_setting_is_refused(outboxd, database, scripted, settings, complaint):
    route = {"rocketmq": {"name_servers": scripted.address} | settings}
    outboxd.write_config({"databases": {"main": {"url": database.url}}, "routes": {"out": route}})
    stderr = outboxd.run("run", expect=2).stderr
    assert complaint in stderr
    assert "the-s3cret" not in stderr
