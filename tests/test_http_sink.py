"""What the HTTP sink sends, and what it makes of the answer. None of it depends on the database."""

import base64
import json
import time
from datetime import UTC, datetime, timedelta
from email.utils import formatdate

import pytest
from cloudevents.core.bindings.http import HTTPMessage, from_binary_event
from cloudevents.core.formats.json import JSONFormat
from standardwebhooks import Webhook, WebhookVerificationError

from tests.support import Reply
from tests.support.scenarios import QUICK_RETRY

pytestmark = pytest.mark.engines("sqlite")

OLD_SECRET, NEW_SECRET, OTHER_SECRET = (f"whsec_{base64.b64encode(bytes([n]) * 32).decode()}" for n in range(3))
TRACEPARENT = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"


def test_signatures_pass_with_either_key_of_a_rotation(database, receiver, start_relay, endpoint):
    start_relay(http={**endpoint, "secret": [NEW_SECRET, OLD_SECRET]})
    database.enqueue('{"text": "订单 🎉"}')
    [request] = receiver.wait_for_requests()
    for secret in (OLD_SECRET, NEW_SECRET):
        assert Webhook(secret).verify(request.body, request.headers) == {"text": "订单 🎉"}
    with pytest.raises(WebhookVerificationError):
        Webhook(OTHER_SECRET).verify(request.body, request.headers)


def test_message_is_a_cloudevent_in_binary_mode(database, receiver, start_relay, endpoint):
    start_relay(http=endpoint)
    database.enqueue('{"id":42}', topic="订单.created", key='a "b" 100%', idempotency_key="no. 7")
    [request] = receiver.wait_for_requests()
    event = from_binary_event(HTTPMessage(request.headers, request.body))
    assert (event.get_type(), event.get_subject(), event.get_data()) == ("订单.created", 'a "b" 100%', {"id": 42})
    assert event.get_id() == request.id == database.status()[0].message_id
    assert event.get_source() == f"urn:outboxd:{database.value('SELECT installation FROM outbox_schema'):016x}"
    assert abs(event.get_time() - datetime.now(UTC)) < timedelta(minutes=5)
    assert request.headers["idempotency-key"] == '"%E8%AE%A2%E5%8D%95.created:no.%207"'
    assert "webhook-signature" not in request.headers


def test_payloads_and_their_types_arrive_unchanged(database, receiver, start_relay, endpoint):
    start_relay(http=endpoint)
    types = {
        database.enqueue(""): "application/json",
        database.enqueue(bytes(range(256)) * 65536): "application/octet-stream",
        database.enqueue("a,b", headers='{"Content-Type": "text/csv"}'): "text/csv",
    }
    receiver.wait_for(types)
    for message, content_type in types.items():
        [request] = receiver.attempts(message)
        assert request.headers["content-type"] == content_type
        assert request.headers["idempotency-key"] == f'"{request.id}"'
        assert "expect" not in request.headers


def test_message_headers_override_nothing(database, receiver, start_relay, endpoint):
    url = endpoint["url"].replace("//", "//ann:p%40ss@")
    start_relay(http={**endpoint, "url": url, "headers": {"X-Team": "route", "content-type": "text/plain"}})
    taken = ["Host", "content-length", "Transfer-Encoding", "connection", "expect", "upgrade", "te", "accept-encoding"]
    taken += ["authorization", "x-team", "user-agent", "content-type", "idempotency-key"]
    taken += ["webhook-id", "webhook_id", "webhook-signature", "ce-id", "ce-subject", "ce-datacontenttype"]
    own = {"x-empty": "", "x-padded": " 值 ", "traceparent": TRACEPARENT, "ce-tenant": "7"}
    database.enqueue(headers=json.dumps(dict.fromkeys(taken, "forged") | own))
    [request] = receiver.wait_for_requests()
    assert "forged" not in request.headers.values()
    assert len(request.header_lines) == len(request.headers)
    expected = {name: value.strip() for name, value in own.items()}
    expected |= {"x-team": "route", "content-type": "text/plain", "authorization": "Basic YW5uOnBAc3M="}
    assert expected.items() <= request.headers.items()


def test_path_and_query_go_as_written(database, receiver, start_relay):
    start_relay(http={"url": f"http://localhost:{receiver.port}/a%2Fb/订?x=1%202+3&y=a/b=单#fragment"})
    database.enqueue()
    [request] = receiver.wait_for_requests()
    assert request.path == "/a%2Fb/%e8%ae%a2?x=1%202+3&y=a/b=%e5%8d%95"
    assert request.headers["host"] == f"localhost:{receiver.port}"


def test_batch_is_signed_cloudevents_that_keep_every_byte(database, receiver, start_relay, endpoint):
    raw = ['{ "amount": 1.10, "id": 123456789012345678901234567890 }', json.dumps(["x" * 200_000]), '"文"']
    encoded = ["", "{}\n", "NaN", '1},{"id":"forged"', bytes(range(256))]
    headers = json.dumps({"traceparent": TRACEPARENT, "tracestate": "a=1", "x-tenant": '"7"', "host": "forged"})
    with database.begin() as transaction:
        messages = [transaction.enqueue(payload) for payload in raw + encoded]
        transaction.enqueue("12", headers='{"content-type": "text/plain"}')
        transaction.enqueue("{}", key='k"\\', idempotency_key="7", headers=headers)
    start_relay(http={**endpoint, "batch": 100, "secret": NEW_SECRET})
    database.wait_for_status(len(messages) + 2, status="SUCCESS")

    events = []
    for request in receiver.requests:
        assert request.headers["content-type"].startswith("application/cloudevents-batch+json")
        events += Webhook(NEW_SECRET).verify(request.body, request.headers)
    row_id_of = database.row_id_decoder()
    events.sort(key=lambda event: row_id_of(event["id"]))
    *plain, text, full = (JSONFormat().read(None, json.dumps(event)) for event in events)
    assert [event.get_data() for event in plain] == [*map(json.loads, raw), *(m.body for m in messages[len(raw) :])]
    assert all(f'"data":{payload}}}'.encode() in b"".join(receiver.bodies()) for payload in raw)
    assert (text.get_data(), text.get_datacontenttype()) == (b"12", "text/plain")
    assert full.get_subject() == 'k"\\'
    extensions = [full.get_extension(name) for name in ("idempotencykey", "traceparent", "tracestate", "headers")]
    assert extensions == ["test.event:7", TRACEPARENT, "a=1", r'{"x-tenant":"\"7\""}']


def test_batch_of_one_is_a_batch_and_repeats_with_its_id(database, receiver, start_relay):
    receiver.respond = lambda _: 200 if receiver.requests else 500
    start_relay(http={"batch": 10}, retry=QUICK_RETRY)
    database.enqueue()
    first, repeat = receiver.wait_for_requests(2)
    database.enqueue()
    other = receiver.wait_for_requests(3)[2]
    assert len(json.loads(first.body)) == 1
    assert (first.id, first.body) == (repeat.id, repeat.body)
    assert first.headers["idempotency-key"] == f'"{first.id}"'
    assert other.id != first.id


def test_answers_are_judged(database, receiver, start_relay, endpoint):
    cases = {
        "met": (Reply(200, body=b'{"code": 0}'), "SUCCESS", ""),
        "unmet": (Reply(200, body=b'{"code": 7}'), "FAIL", 'another value (HTTP 200: {"code": 7})'),
        "page": (Reply(200, body=b"<html>"), "FAIL", "not JSON"),
        "long": (Reply(200, body=b'{"code": 0}' + b" " * 2**20), "FAIL", "larger than 1 MiB"),
        "refused": (Reply(500, body=b'{"code": 0}'), "FAIL", "HTTP 500"),
        "moved": (Reply(307, {"location": f"{receiver.url}/moved"}), "FAIL", "HTTP 307"),
        "hopeless": (Reply(422, body=b"no\r\nsuch\x1b user"), "DEAD", "HTTP 422: no  such  user"),
    }
    receiver.respond = lambda request: cases[request.key][0]
    start_relay(http={**endpoint, "success": {"json": "/code", "equals": 0}, "dead_on": [422]})
    for key in cases:
        database.enqueue(key=key)
    for key, (_, status, error) in cases.items():
        [row] = database.wait_for_status(msg_key=key, status=status)
        assert error in (row.last_error or "")
    assert len(receiver.requests) == len(cases)


def test_retry_after_sets_the_next_attempt(database, receiver, start_relay, endpoint):
    waits = {"seconds": "7200", "date": formatdate(time.time() + 7200, usegmt=True)}
    receiver.respond = lambda request: Reply(429, {"Retry-After": waits[request.key]})
    start_relay(http=endpoint)
    for key in waits:
        database.enqueue(key=key)
    for row in database.wait_for_status(2, status="FAIL"):
        due = datetime.fromisoformat(row.next_attempt_at).replace(tzinfo=UTC)
        assert due.timestamp() == pytest.approx(time.time() + 7200, abs=120)


def test_error_does_not_repeat_the_url_or_a_header(database, receiver, start_relay):
    receiver.respond = lambda r: Reply(404, body=f"Cannot POST {r.path} {r.headers['authorization']}".encode())
    relay = start_relay(
        http={"url": f"{receiver.url}/in/hush-path?t=hush-query", "headers": {"authorization": "Bearer hush-token"}}
    )
    database.enqueue()
    [row] = database.wait_for_status(status="FAIL")
    assert row.last_error.startswith("HTTP 404: Cannot POST *")
    assert "hush" not in row.last_error + relay.log
