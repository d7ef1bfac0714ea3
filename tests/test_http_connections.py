"""The HTTP sink's connections: TLS, HTTP/2, proxies, and services that misbehave (G2, G6)."""

import asyncio
import threading
from contextlib import ExitStack, closing

import pytest

from tests.support import HANG, Authority, Reply, wait_until
from tests.support.http_servers import Http2Front, RawServer
from tests.support.ports import HOST
from tests.support.scenarios import QUICK_RETRY

pytestmark = pytest.mark.engines("sqlite")

OK = b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n"
CHUNKED = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n"
LARGE = bytes(16 * 2**20)


@pytest.fixture
def keep():
    """Closes a server after the test."""
    with ExitStack() as stack:
        yield lambda server: stack.enter_context(closing(server))


@pytest.fixture(params=["plain", "tls"])
def raw_endpoint(request, keep, authority):
    """Makes a RawServer, and returns the settings that reach it."""

    def make(serve):
        if request.param == "plain":
            return {"url": keep(RawServer(serve)).url}
        return {"url": keep(RawServer(serve, authority.issue().server_context())).url, "ca_file": authority.ca_file}

    return make


def wait_for_outcomes(database, count):
    """The error of each route or key; None for a success."""
    rows = wait_until(lambda: len(rows := [r for r in database.status() if r.status != "INIT"]) == count and rows)
    assert all((row.status == "SUCCESS") == (row.last_error is None) for row in rows)
    return {row.msg_key or row.route: row.last_error for row in rows}


def test_server_certificate_is_verified(lab, database, start_relay, authority, tmp_path):
    good = lab.receiver(authority.issue().server_context())
    misnamed = lab.receiver(authority.issue("other", "DNS:other.test").server_context())
    trust = {"ca_file": authority.ca_file}
    routes = {
        "address": {"url": f"{good.url}/good", **trust},
        "name": {"url": f"https://localhost:{good.port}/good", **trust},
        "other_ca": {"url": good.url, "ca_file": Authority(tmp_path).ca_file},
        "system_ca": {"url": good.url},
        "wrong_address": {"url": misnamed.url, **trust},
        "wrong_name": {"url": f"https://localhost:{misnamed.port}", **trust},
        "no_http2": {"url": good.url, "version": "2", **trust},
    }
    start_relay({name: {"http": http} for name, http in routes.items()})
    database.enqueue()
    assert wait_for_outcomes(database, len(routes)) == {
        "address": None,
        "name": None,
        "other_ca": "TLS failed: unable to get local issuer certificate",
        "system_ca": "TLS failed: unable to get local issuer certificate",
        "wrong_address": "TLS failed: IP address mismatch",
        "wrong_name": "TLS failed: hostname mismatch",
        "no_http2": "no connection: the service does not offer HTTP/2",
    }
    assert [request.path for request in good.requests + misnamed.requests] == ["/good", "/good"]


def test_system_authorities_are_the_default(lab, database, authority):
    receiver = lab.receiver(authority.issue().server_context())
    lab.configure(database, receiver, {"hook": {}})
    lab.outboxd.start(env={"SSL_CERT_FILE": str(authority.ca_file)})
    receiver.wait_for(database.enqueue())


def test_client_certificate_is_presented(lab, database, authority, tmp_path):
    receiver = lab.receiver(authority.issue().server_context(require_client=True))
    client = authority.issue("client")
    (tmp_path / "both.pem").write_text(client.cert_file.read_text() + client.key_file.read_text())
    routes = {
        "two_files": {"cert_file": client.cert_file, "key_file": client.key_file},
        "one_file": {"cert_file": tmp_path / "both.pem"},
        "none": {},
    }
    lab.configure(database, receiver, {n: {"http": {"ca_file": authority.ca_file, **h}} for n, h in routes.items()})
    lab.outboxd.start()
    database.enqueue()
    assert [route for route, error in wait_for_outcomes(database, 3).items() if error] == ["none"]


def test_bad_certificate_files_are_refused_at_the_start(lab, database, receiver, authority, tmp_path):
    one, other = authority.issue(), authority.issue()
    for files, complaint in [
        ({"ca_file": tmp_path / "missing"}, "No such file"),
        ({"ca_file": one.key_file}, "holds no certificate"),
        ({"cert_file": one.cert_file}, "holds no unencrypted private key"),
        ({"cert_file": one.key_file}, "holds no usable certificate"),
        ({"cert_file": one.cert_file, "key_file": other.key_file}, "does not match"),
    ]:
        lab.configure(database, receiver, {"hook": {"http": {"url": f"https://{HOST}:{receiver.port}", **files}}})
        assert complaint in lab.outboxd.run("run", expect=2).stderr


@pytest.mark.parametrize("directives", ["", "keepalive_requests 20;", "http2_max_concurrent_streams 3;"])
def test_http2_shares_connections_within_the_service_limits(
    database, receiver, start_relay, authority, keep, tmp_path, directives
):
    front = keep(Http2Front(tmp_path, receiver, authority.issue(), directives))
    database.enqueue_many(300)
    start_relay(http={"url": front.url, "ca_file": authority.ca_file})
    assert {row.retry_count for row in database.wait_for_status(300, status="SUCCESS")} == {0}
    assert {request.headers["x-protocol"] for request in receiver.requests} == {"HTTP/2.0"}
    assert len({request.headers["x-connection"] for request in receiver.requests}) < 60


def test_http2_can_be_turned_off(database, receiver, start_relay, authority, keep, tmp_path):
    front = keep(Http2Front(tmp_path, receiver, authority.issue()))
    start_relay(http={"url": front.url, "ca_file": authority.ca_file, "version": "1.1"})
    database.enqueue()
    assert receiver.wait_for_requests()[0].headers["x-protocol"] == "HTTP/1.1"


def test_bad_answers_spoil_no_other_request(database, receiver, start_relay, endpoint):
    replies = {
        "hanging": HANG,
        "huge": Reply(body=bytes(33 * 2**20)),
        "short": Reply(headers={"content-length": "9", "connection": "close"}),
        "echo": Reply(body=LARGE),
        "fine": Reply(),
    }
    receiver.respond = lambda request: replies[request.key]
    start_relay(http={**endpoint, "timeout": "12s"})  # The large answers must be through by then.
    for key in replies:
        database.enqueue(key=key)
    errors = wait_for_outcomes(database, len(replies))
    assert errors["hanging"] == errors["short"] == "timed out: no whole answer within 12s"
    assert errors["huge"] == "answer too large: the limit is 32 MiB"
    assert errors["echo"] is errors["fine"] is None


def test_answer_that_breaks_off_is_no_acknowledgement(database, receiver, start_relay, endpoint):
    receiver.respond = lambda _: Reply(headers={"content-length": "9"}, body=b"ok")
    start_relay(http=endpoint)
    database.enqueue()
    wait_until(lambda: receiver.requests and receiver.requests[0].acknowledged, "the start of the answer")
    receiver.stop()
    [row] = database.wait_for_status(status="FAIL")
    assert row.last_error.startswith(("connection lost", "stream reset"))


def test_service_without_http2_is_not_sent_to(database, start_relay, keep):
    async def serve(peer):
        await peer.read_head()
        await peer.write(OK)

    start_relay(http={"url": keep(RawServer(serve)).url, "version": "2"})
    database.enqueue()
    database.wait_for_status(status="FAIL", last_error="no connection: the service did not take up HTTP/2")


def test_silently_cut_connection_is_replaced(lab, database, receiver, start_relay, endpoint):
    address, port = endpoint["url"].rsplit(":", 1)
    proxy = lab.proxy(int(port))
    start_relay(http={**endpoint, "url": f"{address}:{proxy.port}", "timeout": "1s"}, retry=QUICK_RETRY)
    database.enqueue()
    database.wait_for_status(status="SUCCESS")
    proxy.black_hole()
    receiver.wait_for(database.enqueue())


def test_only_a_whole_answer_acknowledges(database, start_relay, raw_endpoint):
    whole = {
        "chunked": CHUNKED + b"2\r\nok\r\n0\r\nx-trailer: 1\r\n\r\n",
        "until close": b"HTTP/1.0 200 OK\r\n\r\nok",
        "after hints": b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nlink: </a>\r\n\r\n" + OK,
        "no reason": b"HTTP/1.1 200\r\ncontent-length: 0\r\n\r\n",
        "bare line feeds": b"HTTP/1.1 200 OK\ncontent-length: 0\n\n",
        "204 with a length": b"HTTP/1.1 204 No Content\r\ncontent-length: 5\r\n\r\n",
    }
    broken = {
        "nothing": b"",
        "half a head": b"HTTP/1.1 200 OK\r\ndate: now\r\n",
        "half a body": b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nok",
        "no last chunk": CHUNKED + b"2\r\nok\r\n",
        "only hints": b"HTTP/1.1 100 Continue\r\n\r\n",
        "upgrade": b"HTTP/1.1 101 Switching\r\nconnection: upgrade\r\nupgrade: x\r\n\r\n" + OK,
        "not HTTP": b"SSH-2.0-x\r\n",
    }
    answers = whole | broken

    async def serve(peer):
        await peer.write(answers[(await peer.read_request()).decode()])

    start_relay(http=raw_endpoint(serve))
    for key in answers:
        database.enqueue(key, key=key)
    errors = {key: error for key, error in wait_for_outcomes(database, len(answers)).items() if error}
    assert set(errors) == set(broken), errors


def test_endless_answers_are_cut_off(database, start_relay, raw_endpoint):
    starts = {"body": b"HTTP/1.1 200 OK\r\n\r\n", "header": b"HTTP/1.1 200 OK\r\nretry-after: "}

    async def serve(peer):
        await peer.write(starts[(await peer.read_request()).decode()])
        while not peer.writer.is_closing():
            await peer.write(b"1" * 2**20)
            await asyncio.sleep(0)

    start_relay(http=raw_endpoint(serve))
    for key in starts:
        database.enqueue(key, key=key)
    assert set(wait_for_outcomes(database, 2).values()) == {"answer too large: the limit is 32 MiB"}


@pytest.mark.parametrize("when", ["idle", "at the next request"])
def test_kept_connection_that_closes_costs_no_retry(database, start_relay, raw_endpoint, when):
    async def serve(peer):
        await peer.read_request()
        await peer.write(OK)
        if when != "idle":
            await peer.read_head()

    start_relay(http=raw_endpoint(serve))
    for count in (1, 2, 3):
        database.enqueue()
        database.wait_for_status(count, status="SUCCESS", retry_count=0)


def test_spare_answer_does_not_acknowledge_the_next_message(database, start_relay, raw_endpoint):
    async def serve(peer):
        while True:
            first = await peer.read_request() == b"1"
            await peer.write(OK + OK if first else OK.replace(b"200", b"500"))

    start_relay(http=raw_endpoint(serve))
    database.enqueue("1", key="same")
    database.enqueue("2", key="same")
    database.wait_for_status(status="FAIL", last_error="HTTP 500")


def test_early_acknowledgement_still_gets_the_whole_payload(database, start_relay, raw_endpoint):
    whole = threading.Event()

    async def serve(peer):
        head = await peer.read_head()
        await peer.write(OK)
        if await peer.read_body(head) == LARGE:
            whole.set()

    start_relay(http=raw_endpoint(serve))
    database.enqueue(LARGE)
    database.wait_for_status(status="SUCCESS")
    wait_until(whole.is_set, "the whole payload")


def test_early_refusal_is_heard(database, receiver, start_relay, authority, keep, tmp_path):
    front = keep(Http2Front(tmp_path, receiver, authority.issue(), "client_max_body_size 1k;"))
    http = {"url": front.url, "ca_file": authority.ca_file, "dead_on": [413]}
    start_relay({f"http{version}": {"http": {**http, "version": version}} for version in ("1.1", "2")})
    database.enqueue(LARGE)
    database.wait_for_status(2, status="DEAD")


def test_many_hanging_routes_cost_no_threads_and_delay_no_other(lab, database, receiver, start_relay):
    receiver.respond = lambda request: 200 if request.path == "/fine" else HANG
    relay = start_relay({"fine": {}} | {f"stuck{n}": {"http": {"timeout": "1h"}} for n in range(200)})
    before = len(relay.threads("sender"))
    database.enqueue(key="same")
    receiver.wait_for_requests(201)
    receiver.wait_for(database.enqueue_many(20, key="same"), "/fine")
    assert len(relay.threads("sender")) == before > 0


def test_proxy_tunnels_to_all_but_loopback(lab, database, receiver, authority, keep):
    secure = lab.receiver(authority.issue(alt_names="DNS:secure.test").server_context())
    ports = {b"plain.test:80": receiver.port, b"secure.test:443": secure.port}

    async def carry(reader, writer):
        while data := await reader.read(2**16):
            writer.write(data)
        writer.close()

    async def serve(peer):
        head = await peer.read_head()
        if head.split()[1] not in ports or b"Basic YW5uOmh1c2g=" not in head:
            await peer.write(b"HTTP/1.1 403 Forbidden\r\n\r\n")
            return
        reader, writer = await asyncio.open_connection(HOST, ports[head.split()[1]])
        await peer.write(b"HTTP/1.1 200 Connected\r\n\r\n")
        await asyncio.gather(carry(peer.reader, writer), carry(reader, peer.writer))

    proxy = f"http://ann:hush@{HOST}:{keep(RawServer(serve)).port}"
    routes = {
        "plain": {"http": {"url": "http://plain.test"}},
        "secure": {"http": {"url": "https://secure.test", "ca_file": authority.ca_file}},
        "denied": {"http": {"url": "http://denied.test"}},
        "loopback": {},
    }
    lab.configure(database, receiver, routes)
    lab.outboxd.start(env={"http_proxy": proxy, "https_proxy": proxy, "no_proxy": "", "NO_PROXY": ""})
    database.enqueue()
    expected = dict.fromkeys(routes) | {"denied": "no connection: the proxy answered 403"}
    assert wait_for_outcomes(database, len(routes)) == expected


def test_service_that_closes_after_every_answer_without_saying_so_fails_nothing(database, start_relay, raw_endpoint):
    async def serve(peer):
        await peer.read_request()
        await peer.write(OK)
        await asyncio.sleep(0.002)

    database.enqueue_many(300, keys=300)
    start_relay(http=raw_endpoint(serve), concurrency=8)
    assert not any(wait_for_outcomes(database, 300).values())
