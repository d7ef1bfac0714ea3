"""The HTTP API's server: the token, bad requests, limits, TLS, reloads and stopping."""

import http.client
import os
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing, suppress

import pytest

from tests.support import wait_until
from tests.support.ports import HOST

pytestmark = pytest.mark.engines("sqlite")

MESSAGE = {"topic": "order.created", "payload": "x"}


@pytest.fixture
def configure(lab, database, receiver, api):
    return lambda **settings: lab.configure(database, receiver, {"hook": {}}, api=api.settings | settings)


def problem(answer, status):
    assert (answer.status, answer.headers["Content-Type"]) == (status, "application/problem+json"), answer.body
    assert answer.json()["status"] == status
    return answer.json()


def raw(api, text):
    connection = socket.create_connection((HOST, api.port), timeout=60)
    connection.sendall(text.encode())
    return connection


def head(api, *lines):
    return "\r\n".join(["POST /v1/messages HTTP/1.1", "Host: x", f"Authorization: Bearer {api.token}", *lines, "\r\n"])


def test_every_call_but_the_probes_needs_the_token(configure, outboxd, database, api):
    configure()
    relay = outboxd.start()
    paths = api.call("GET", "/openapi.json", headers={}).json()["paths"]
    calls = [(method.upper(), path, "security" in each) for path in paths for method, each in paths[path].items()]
    assert {path for _, path, is_open in calls if is_open} <= {"/healthz", "/readyz", "/openapi.json", "/metrics"}
    wrong = [
        "",
        "Bearer",
        f"Basic {api.token}",
        f"Bearer {api.token}x",
        f"Bearer {api.token[:-1]}",
        "Bearer " + "x" * 999,
    ]
    for method, path, is_open in [*calls, ("GET", "/v1/nothing", False)]:
        if is_open:
            assert api.call(method, path, headers={}).status == 200
            continue
        for headers in [{}, *({"Authorization": each} for each in wrong)]:
            answer = api.call(method, path, MESSAGE, headers=headers)
            assert problem(answer, 401)["detail"] == "the token is missing or wrong"
            assert answer.headers["WWW-Authenticate"] == "Bearer"
    assert database.status() == []
    assert api.call("POST", "/v1/messages", MESSAGE, headers={"authorization": f"bearer  {api.token}"}).status == 201
    assert api.token not in relay.log


def test_bad_requests_name_their_cause_and_store_nothing(configure, outboxd, database, api):
    configure(max_body_mib=1)
    outboxd.start()
    large = b'{"topic": "t", "payload": "' + b"x" * 2**20 + b'"}'
    cases = [
        (b"", 400, "body is empty"),
        (b'{"topic": "t",}', 400, "not valid JSON"),
        (b'{"topic": "t", "payload": NaN}', 400, "not valid JSON"),
        (b'{"topic": "t"} {"topic": "t"}', 400, "not valid JSON"),
        (b'{"topic": "t"}\0', 400, "not UTF-8"),
        (b'{"topic": "t", "payload": ' + b"[" * 100_000 + b"]" * 100_000 + b"}", 400, "nested more than 30 deep"),
        ('{"topic": "t"}'.encode("utf-16"), 400, "not UTF-8"),
        (b'{"topic": "t", "topic": "u"}', 400, "given twice"),
        (b"7", 400, "not a JSON object"),
        ({"topik": "t"}, 400, 'unknown column "topik"'),
        ([MESSAGE, {"topic": ""}], 400, "message 2: bad topic"),
        ([{"topic": "t"}] * 10_001, 400, "too many messages"),
        (large, 413, "the limit is 1 MiB"),
    ]
    with closing(api.connect()) as connection:
        for body, status, cause in cases:
            assert cause in problem(api.call("POST", "/v1/messages", body, on=connection), status)["detail"]
        connection.request("POST", "/v1/messages", iter([large]), {"Authorization": f"Bearer {api.token}"})
        assert connection.getresponse().status == 413
    with raw(api, head(api, f"Content-Length: {2**40}")) as connection:
        assert b" 413 " in connection.recv(100)
    assert api.post("/v1/messages?database=mian", MESSAGE, expect=400)["hint"] == 'did you mean "main"?'
    assert "unknown argument" in api.post("/v1/messages?db=main", MESSAGE, expect=400)["detail"]
    assert "NUL" in api.post("/v1/messages?database=main%00x", MESSAGE, expect=400)["detail"]
    problem(api.call("GET", "/v1/nothing"), 404)
    wrong_method = api.call("POST", "/healthz")
    assert problem(wrong_method, 405)
    assert wrong_method.headers["Allow"] == "GET, HEAD"
    assert database.status() == []


def test_connections_past_the_limit_get_503(configure, outboxd, api):
    configure(max_connections=3)
    outboxd.start()
    with ExitStack() as held:
        for _ in range(3):
            api.call("GET", "/v1/status", on=held.enter_context(closing(api.connect())))
        answer = api.call("POST", "/v1/messages", MESSAGE)
        assert "too many connections" in problem(answer, 503)["detail"]
        assert answer.headers["Retry-After"] == "1"
        assert api.call("GET", "/healthz").status == 200
        problem(api.call("GET", "/v1/status", headers={}), 401)
    wait_until(lambda: api.call("POST", "/v1/messages", MESSAGE).status == 201, "room for a connection")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "GET /v1/sta",
        "GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n",
        "GET /readyz HTTP/1.1\r\nHost: x\r\n\r\n",
        "GET /v1/status HTTP/1.1\r\nHost: x\r\n\r\n",
        "POST /v1/messages HTTP/1.1\r\nHost: x\r\nContent-Length: 50\r\n\r\n{",
    ],
    ids=["silent", "half a head", "probed", "waiting", "refused", "half a body"],
)
def test_connections_without_the_token_keep_nobody_out(configure, outboxd, api, text):
    configure(max_connections=2, timeout="1h")
    outboxd.start()
    with ExitStack() as held:
        trusted = held.enter_context(closing(api.connect()))
        assert api.call("POST", "/v1/messages", MESSAGE, on=trusted).status == 201
        strangers = [held.enter_context(raw(api, text)) for _ in range(100)]
        assert api.call("GET", "/healthz").status == 200
        assert api.call("POST", "/v1/messages", MESSAGE).status == 201
        assert api.call("POST", "/v1/messages", MESSAGE, on=trusted).status == 201
        for closed in strangers[: -(1 + 64)]:
            with suppress(ConnectionResetError):
                while closed.recv(1000):
                    pass


def test_healthz_fails_while_the_control_thread_is_stuck(configure, outboxd, api):
    """A reload reads the config on that thread, and a pipe in its place stands for a disk that hangs."""
    configure()
    relay = outboxd.start()
    config = outboxd.directory / "outboxd.yaml"
    text = config.read_text()
    config.unlink()
    os.mkfifo(config)
    relay.signal(signal.SIGHUP)
    with config.open("w") as pipe:
        wait_until(lambda: api.call("GET", "/healthz").status != 200, "the probe to fail")
        assert "stopped making progress" in problem(api.call("GET", "/healthz"), 503)["detail"]
        pipe.write(text)
    wait_until(lambda: api.call("GET", "/healthz").status == 200, "the probe to pass again")


def test_writes_past_the_queues_limit_get_503_and_store_nothing(configure, outboxd, database, api):
    configure()
    outboxd.start()
    body = b'{"topic": "t"' + b" " * 9 * 2**20 + b"}"
    with ThreadPoolExecutor(4) as pool, database.begin() as writer:
        writer.enqueue()
        calls = [pool.submit(api.call, "POST", "/v1/messages", body) for _ in range(4)]
        refusal = next(as_completed(calls)).result()
    assert problem(refusal, 503)["detail"] == "nothing was enqueued: too many writes are waiting for the database"
    accepted = sum(call.result().status == 201 for call in calls)
    assert accepted >= 2
    assert len(database.status(topic="t")) == accepted


def test_bodies_past_the_limit_on_memory_get_503(configure, outboxd, api):
    configure(max_body_mib=1)
    outboxd.start()
    body = b'{"topic": "t"}'.ljust(2**20)
    with ExitStack() as unfinished:

        def is_refused():
            unfinished.enter_context(raw(api, head(api, f"Content-Length: {2**20}") + " " * (2**20 - 1)))
            answer = api.call("POST", "/v1/messages", body)
            return answer.status != 201 and "large bodies" in problem(answer, 503)["detail"]

        wait_until(is_refused, "a refusal")
    wait_until(lambda: api.call("POST", "/v1/messages", body).status == 201, "room for a body")


def test_slow_clients_are_cut_off(configure, outboxd, api):
    configure(timeout="300ms")
    outboxd.start()
    stalled = [raw(api, text) for text in ["", "POST /v1/mes", head(api, "Content-Length: 50") + "{"]]
    for connection in stalled:
        with connection, suppress(ConnectionResetError):
            assert connection.recv(100) == b""


def test_call_that_outlasts_the_timeout_gets_504(configure, outboxd, database, api):
    configure(timeout="2s")
    outboxd.start()
    with database.begin() as writer:
        writer.enqueue()
        assert "may or may not" in api.post("/v1/messages", MESSAGE, expect=504)["detail"]
    database.wait_for_status(2, status="SUCCESS")


def test_reload_keeps_connections_and_changes_the_token(configure, outboxd, api):
    configure()
    relay = outboxd.start()
    with closing(api.connect()) as connection:
        assert api.call("POST", "/v1/messages", MESSAGE, on=connection).status == 201
        kept = connection.sock
        configure(token="another-token-for-the-tests")
        relay.reload()
        wait_until(lambda: api.call("POST", "/v1/messages", [], on=connection).status == 401, "the old token to fail")
        api.token = "another-token-for-the-tests"
        assert api.call("POST", "/v1/messages", MESSAGE, on=connection).status == 201
        assert connection.sock is kept


def test_reload_moves_the_port_unless_it_is_busy(lab, configure, outboxd, database, receiver, api, new_api):
    configure()
    relay = outboxd.start()
    assert f"cannot listen on {HOST}:{api.port}: Address already in use" in outboxd.run("run", expect=1).stderr
    other = new_api()
    lab.configure(database, receiver, {"hook": {}}, api=other.settings)
    with socket.create_server((HOST, other.port)):
        relay.signal(signal.SIGHUP)
        relay.wait_for_log("keeping the old config: the API cannot listen")
    api.post("/v1/messages", MESSAGE)
    relay.reload()
    other.post("/v1/messages", MESSAGE)


def test_tls_takes_a_renewed_certificate_on_reload(lab, outboxd, database, receiver, authority, new_api):
    certificate, renewed = authority.issue("first"), authority.issue("second")
    api = new_api(certificate)
    lab.configure(database, receiver, {"hook": {}}, api=api.settings)
    relay = outboxd.start()

    def subject():
        with closing(api.connect()) as connection:
            assert api.call("POST", "/v1/messages", MESSAGE | {"payload": "x" * 99_999}, on=connection).status == 201
            return connection.sock and connection.sock.getpeercert()["subject"][0][0][1]

    shutil.copy(renewed.cert_file, certificate.cert_file)
    relay.signal(signal.SIGHUP)
    relay.wait_for_log("keeping the old config: .* not a certificate and its key")
    assert subject() == "first"
    shutil.copy(renewed.key_file, certificate.key_file)
    relay.reload()
    relay.wait_for_log("the API listens on https://", 2)

    def has_renewed():
        try:
            return subject() == "second"
        except OSError:  # The old server took the connection just as it closed.
            return False

    wait_until(has_renewed, "the new certificate")


def test_sigterm_answers_calls_that_have_begun(configure, outboxd, database, api):
    configure()
    relay = outboxd.start()
    with raw(api, head(api, "Content-Length: 13", "Expect: 100-continue")) as connection:
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        relay.signal(signal.SIGTERM)
        relay.wait_for_log("stopping")
        connection.sendall(b'{"topic":"t"}')
        with http.client.HTTPResponse(connection) as answer:
            answer.begin()
            assert answer.status == 201
    assert relay.wait() == 0
    assert len(database.status()) == 1


def test_no_call_is_lost_across_reloads(configure, outboxd, database, api):
    configure()
    relay = outboxd.start()

    def send(_):
        with closing(api.connect()) as connection:
            return [api.call("POST", "/v1/messages", MESSAGE, on=connection).json()["message_id"] for _ in range(40)]

    with ThreadPoolExecutor(4) as pool:
        sent = pool.map(send, range(4))
        for _ in range(3):
            relay.reload()
        ids = sorted(each for ids in sent for each in ids)
    assert ids == [row.message_id for row in database.status()]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, '"token" is missing'),
        ({"token": "hunter2"}, "16 to 256"),
        ({"token": "hunter2" * 3, "listen": "7480"}, "an IP address and a port"),
        ({"token": "hunter2" * 3, "cert_file": "a.pem"}, "go together"),
    ],
)
def test_bad_settings_are_refused(outboxd, settings, cause):
    outboxd.write_config({"databases": {"main": {"url": "sqlite:none.db"}}, "api": settings})
    said = outboxd.run("status", expect=2).stderr
    assert cause in said
    assert "hunter2" not in said
