"""The checks that other tests and CI rely on can fail."""

import subprocess
import sys
from http.client import HTTPConnection

import pytest

from tests.support import Message
from tests.support.audit import audit
from tests.support.processes import ROOT
from tests.support.scenarios import assert_in_order


def post(receiver, body, headers=None):
    connection = HTTPConnection("127.0.0.1", receiver.port)
    connection.request("POST", "/hook", body, headers or {})
    connection.getresponse()
    connection.close()


@pytest.mark.no_audit
@pytest.mark.engines("sqlite")
@pytest.mark.parametrize(
    "fault",
    [
        "not in outbox_status",
        "never committed",
        "different content",
        "in no database",
        "never acknowledged",
        "arrived as",
    ],
)
def test_audit_finds_each_kind_of_fault(database, receiver, outboxd, start_relay, fault):
    relay = start_relay()
    message = database.enqueue()
    receiver.wait_for(message)
    relay.stop()
    [request] = receiver.requests
    assert audit([database], [receiver], outboxd.route_urls) == []

    match fault:
        case "not in outbox_status":
            database.enqueue()
            database.query("DELETE FROM outbox_message")
        case "never committed":
            message.fate = "rolled back"
        case "different content":
            post(receiver, request.body, request.headers | {"idempotency-key": "other"})
        case "in no database":
            post(receiver, "invented", {"ce-id": "0" * 32, "webhook-id": "0" * 32})
        case "never acknowledged":
            request.status = 500
        case "arrived as":
            request.body = b"mangled"
    [found] = audit([database], [receiver], outboxd.route_urls)
    assert fault in found


def test_order_check_finds_a_message_offered_before_its_predecessor_was_accepted(receiver):
    receiver.script("1", 500)
    for body in "121":
        post(receiver, body)
    with pytest.raises(AssertionError, match="overtook"):
        assert_in_order(receiver, [Message(1, "t", "k", b"1"), Message(2, "t", "k", b"2")])


@pytest.mark.parametrize(
    ("layer", "header", "allowed"),
    [
        ("store", "db/db.h", True),
        ("db", "store/log.h", False),
        ("db", "http/client.h", False),
        ("db", "../cli/a.h", False),
    ],
)
def test_includes_may_only_point_down(tmp_path, layer, header, allowed):
    (tmp_path / "src" / layer).mkdir(parents=True)
    (tmp_path / "src" / layer / "a.c").write_text(f'#include "{header}"\n')
    check = subprocess.run([sys.executable, ROOT / "tools/check_includes.py", f"src/{layer}/a.c"], cwd=tmp_path)
    assert check.returncode == (0 if allowed else 1)
