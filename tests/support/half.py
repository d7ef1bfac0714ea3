"""An application that sends half messages, and its check-back service."""

import json
from collections.abc import Callable
from typing import Any

from .api import Answer, Api
from .database import Database, Transaction
from .receiver import Receiver, Reply, Request
from .waiting import wait_until


class Halves:
    """Each message's payload is its id, unless another is given."""

    def __init__(self, api: Api, check: str) -> None:
        self.api = api
        self._check = check

    def reserve(self, half_id: str, **columns: Any) -> Answer:
        body = {"topic": "test.event", "payload": half_id, "check": self._check, **columns}
        return self.api.call("PUT", f"/v1/half/{half_id}", body)

    def confirm(self, half_id: str) -> Answer:
        return self.api.call("POST", f"/v1/half/{half_id}/confirm")

    def cancel(self, half_id: str) -> Answer:
        return self.api.call("POST", f"/v1/half/{half_id}/cancel")

    def show(self, half_id: str) -> Any:
        return self.api.get(f"/v1/half/{half_id}")

    def wait_for(self, half_id: str, state: str) -> Any:
        return wait_until(lambda: row if (row := self.show(half_id))["state"] == state else None, f"{half_id} {state}")


def begin_business(database: Database, half_id: str) -> Transaction:
    """As an application with a database check does. It raises if a check or a cancel came first."""
    transaction = database.begin()
    try:
        transaction.query("INSERT INTO outbox_decision (id, outcome) VALUES (?, 'commit')", half_id)
    except BaseException:
        transaction.rollback()
        raise
    return transaction


def asked_id(request: Request) -> str:
    return str(json.loads(request.body)["id"])


def verdict(half_id: str, outcome: str, **reply: Any) -> Reply:
    return Reply(body=json.dumps({"id": half_id, "outcome": outcome}).encode(), **reply)


def answering(outcome: str, **reply: Any) -> Callable[[Request], Reply]:
    return lambda request: verdict(asked_id(request), outcome, **reply)


def assert_released(database: Database, receiver: Receiver, *payloads: str) -> None:
    """G9: these were enqueued once each and arrive, and nothing else was enqueued."""
    wanted = sorted(payload.encode() for payload in payloads)
    wait_until(lambda: set(wanted) <= set(receiver.bodies()), "the confirmed messages")
    assert sorted({request.id: request.body for request in receiver.requests}.values()) == wanted
    assert len(database.status()) == len(wanted)
