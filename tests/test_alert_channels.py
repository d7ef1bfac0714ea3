"""What each kind of channel is sent. Alertmanager is real; the chat services are stand-ins."""

import base64
import hmac
import json
from contextlib import closing
from itertools import pairwise
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support import Reply, wait_until
from tests.support.alerts import Alertmanager

pytestmark = pytest.mark.engines("sqlite")

ACCEPTED = {
    "slack": Reply(body=b"ok"),
    "dingtalk": Reply(body=b'{"errcode":0,"errmsg":"ok"}'),
    "wecom": Reply(body=b'{"errcode":0,"errmsg":"ok"}'),
    "feishu": Reply(body=b'{"code":0,"msg":"success"}'),
}
REFUSED = {
    "slack": Reply(404, body=b"channel_not_found at /hook/t0ps3cret"),
    "dingtalk": Reply(body=b'{"errcode":310000,"errmsg":"bad token t0ps3cret"}'),
    "wecom": Reply(body=b"<html>a proxy's page for t0ps3cret</html>"),
    "feishu": Reply(body=b'{"code":19021,"StatusCode":0,"msg":"t0ps3cret"}'),
}


def text_of(kind, request):
    body = json.loads(request.body)
    if kind == "slack":
        assert body["blocks"] == [{"type": "section", "text": {"type": "plain_text", "text": body["text"]}}]
        return body["text"]
    assert body["msg_type" if kind == "feishu" else "msgtype"] == "text"
    return body["content"]["text"] if kind == "feishu" else body["text"]["content"]


def sign(key, message):
    return base64.b64encode(hmac.digest(key, message, "sha256")).decode()


@pytest.fixture
def start(lab, database, receiver):
    def start_with(kind, settings, **top_level):
        lab.configure(database, receiver, {}, alerts={"oncall": {kind: settings}}, **top_level)
        return lab.outboxd.start()

    return start_with


def add_events(database, causes):
    """As if from dead letters; one is real, so that the alerts do not end."""
    database.enqueue()
    wait_until(lambda: database.count("outbox_dead"))
    with database.begin() as transaction:
        for cause in causes:
            transaction.query(
                "INSERT INTO outbox_alert_event (route_id, cause, dead_count, created_at) VALUES (0, ?, 1, 0)", cause
            )


def test_webhook_is_signed_and_a_repeat_has_the_same_id(database, start, channel):
    key = b"0123456789abcdef0123456789abcdef"
    channel.respond = lambda _: 200 if channel.requests else 500
    start("webhook", {"url": channel.url, "secret": f"whsec_{base64.b64encode(key).decode()}"})
    database.enqueue()
    first, second = channel.wait_for_requests(2)
    assert (first.id, first.body) == (second.id, second.body)
    assert second.headers["content-type"] == "application/json"
    signed = f"{second.id}.{second.headers['webhook-timestamp']}.".encode() + second.body
    assert second.headers["webhook-signature"] == f"v1,{sign(key, signed)}"


def test_alertmanager_is_reminded_and_told_the_end(database, start, outboxd, tmp_path):
    with closing(Alertmanager(tmp_path)) as alertmanager:
        relay = start("alertmanager", {"url": f"{alertmanager.url}/", "resend": "1s"})
        database.enqueue()
        [alert] = wait_until(alertmanager.firing)
        labels = {"alertname": "OutboxDeadLetters", "service": "outboxd", "database": "main", "cause": "no route"}
        assert alert["labels"] == labels
        assert alert["annotations"]["command"] == "outboxd dead list --no-route"

        alertmanager.restart()
        [before] = wait_until(alertmanager.firing)
        assert before["startsAt"] == alert["startsAt"]

        # With an expiry that is hours away, only a notice can end it.
        relay.stop()
        settings = {"url": f"{alertmanager.url}/api/v2/alerts", "resend": "1h"}
        start("alertmanager", settings, alert_after={"backlog": "1s"})
        wait_until(lambda: any(each["endsAt"][:13] > before["endsAt"][:13] for each in alertmanager.firing()))
        outboxd.run("dead", "discard", "--all")
        wait_until(lambda: not alertmanager.firing(), "the alert to end")


@pytest.mark.parametrize("kind", ACCEPTED)
def test_chat_refusal_is_retried_and_its_url_stays_secret(database, start, channel, kind):
    channel.respond = lambda _: ACCEPTED[kind] if channel.requests else REFUSED[kind]
    relay = start(kind, {"url": f"{channel.url}/hook/t0ps3cret", "prefix": "报警"})
    database.enqueue()
    _, second = channel.wait_for_requests(2)
    assert text_of(kind, second) == (
        "报警\noutboxd alert: database main: 1 new dead letter: no route; see: outboxd dead list --no-route"
    )
    relay.stop()
    assert len(channel.requests) == 2
    assert "sending failed" in relay.log
    assert "t0ps3cret" not in relay.log


@pytest.mark.parametrize(("kind", "refusal"), [("feishu", REFUSED["feishu"]), ("webhook", Reply(400))])
def test_alert_refused_for_its_text_blocks_no_other(database, start, channel, kind, refusal):
    taken = []

    def answer(request):
        if b"banned" in request.body:
            return refusal
        taken.append(request.body.decode())
        return ACCEPTED["feishu"]

    channel.respond = answer
    relay = start(kind, {"url": channel.url})
    add_events(database, ["earlier", "banned", "later"])
    wait_until(lambda: "later" in "".join(taken), "the alert behind the refused one")
    assert "earlier" in "".join(taken)
    assert sum("WITHHELD" in body for body in taken) == 1
    assert "1 new dead letter: banned" in relay.log


@pytest.mark.parametrize("kind", ACCEPTED)
def test_markup_stays_text(database, start, channel, kind):
    channel.respond = lambda _: ACCEPTED[kind]
    start(kind, {"url": channel.url})
    add_events(database, ['<!channel> <@all> <at user_id="all"></at> &lt;\nhttps://example.invalid marked'])
    text = wait_until(lambda: next((text_of(kind, each) for each in channel.requests if b"marked" in each.body), None))
    assert not [mark for mark in ("<", ">", "@", "&", "://", "\nhttps") if mark in text]


def test_dingtalk_signature(database, start, channel):
    channel.respond = lambda _: ACCEPTED["dingtalk"]
    start("dingtalk", {"url": f"{channel.url}/robot/send?access_token=T", "secret": "SECexample"})
    database.enqueue()
    query = parse_qs(urlsplit(channel.wait_for_requests()[0].path).query)
    assert query["access_token"] == ["T"]
    assert query["sign"] == [sign(b"SECexample", f"{query['timestamp'][0]}\nSECexample".encode())]


def test_many_alerts_keep_to_wecoms_size_and_rate(database, start, channel):
    channel.respond = lambda _: ACCEPTED["wecom"]
    causes = [f"原因 {number:03} of many" for number in range(40)]
    start("wecom", {"url": channel.url})
    add_events(database, causes)

    def texts():
        return [text_of("wecom", request) for request in channel.requests]

    wait_until(lambda: causes[-1] in "".join(texts()))
    assert ["".join(texts()).count(cause) for cause in causes] == [1] * 40
    assert 2 <= len(texts()) <= 4
    assert max(len(text.encode()) for text in texts()) <= 2048
    assert min(later.arrived_at - earlier.arrived_at for earlier, later in pairwise(channel.requests)) >= 3


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({}, "exactly one kind"),
        ({"slack": {"url": "http://127.0.0.1:1"}, "wecom": {"url": "http://127.0.0.1:1"}}, "exactly one kind"),
        ({"slak": {}}, 'did you mean "slack"'),
        ({"wecom": {"url": "http://127.0.0.1:1", "prefix": "x" * 101}}, "longer than 100 bytes"),
        ({"webhook": {"url": "https://127.0.0.1:1", "ca_file": "missing.pem"}}, "alert channel oncall"),
    ],
)
def test_bad_channel_is_refused(lab, database, receiver, outboxd, settings, complaint):
    lab.configure(database, receiver, {}, alerts={"oncall": settings})
    assert complaint in outboxd.run("run", expect=2).stderr
