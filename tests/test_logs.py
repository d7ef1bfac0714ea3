"""The daemon's log."""

import json
import signal
from datetime import datetime
from pathlib import Path

import pytest

from tests.support import wait_until
from tests.support.receiver import Reply

pytestmark = pytest.mark.engines("sqlite")


def lines_of(relay):
    return [json.loads(line) for line in relay.log.splitlines()]


def test_healthy_relay_is_quiet(database, receiver, start_relay):
    relay = start_relay()
    receiver.wait_for(database.enqueue_many(500, keys=20))
    assert [line.split(" ", 1)[1] for line in relay.log.splitlines()] == ["info: database main: ready"]


def test_json_lines_name_their_subject_and_hold_no_secret(lab, database, receiver):
    receiver.respond = lambda _: Reply(500, body=b"no such card 4111-SECRET")
    http = {"url": f"{receiver.url}/hook?key=SECRET", "headers": {"authorization": "Bearer SECRET"}}
    lab.configure(database, receiver, {"hook": {"http": http, "retry": {"max_retries": 0}}}, log_format="json")
    relay = lab.outboxd.start()
    database.enqueue('{"card": "4111-SECRET"}')
    relay.wait_for_log("alert: ")
    relay.stop()

    lines = lines_of(relay)
    assert all(datetime.fromisoformat(line.pop("time")).tzname() == "UTC" for line in lines)
    assert lines[0] == {"level": "info", "message": "database main: ready", "database": "main"}
    assert {"level": "warning", "message": "route hook: a delivery failed: HTTP 500", "route": "hook"} in lines
    assert "SECRET" not in relay.log


def test_error_that_ends_the_run_is_json_too(lab, empty_database, receiver):
    lab.configure(empty_database, receiver, {}, log_format="json")
    [line] = map(json.loads, lab.outboxd.run("run", expect=1).stderr.splitlines())
    assert line["level"] == "error"
    assert "outboxd init" in line["message"]


def test_reload_changes_the_format(lab, database, receiver, start_relay):
    relay = start_relay()
    lab.configure(database, receiver, {"hook": {}}, log_format="json")
    relay.signal(signal.SIGHUP)
    relay.wait_for_log(r'^\{.*"message":"reloaded ')


def test_fault_that_repeats_is_limited_and_counted(lab, database, receiver, start_relay):
    relay = start_relay()
    lab.outboxd.write_config("databases: [")

    def refusals():
        return [line for line in relay.log.splitlines() if "keeping the old config" in line]

    def refuse_again():
        """Signals merge, so each waits until the last has been taken."""
        relay.signal(signal.SIGHUP)
        status = Path(f"/proc/{relay.pid}/status")
        wait_until(lambda: "ShdPnd:\t0000000000000000" in status.read_text(), "the signal to be taken")

    for _ in range(30):
        refuse_again()
    relay.stop()
    assert len(refusals()) == 21
    assert refusals()[-1].endswith("(9 like it left out)")
