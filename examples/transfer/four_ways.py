"""One transfer from a wallet to a fund account, four ways. Each returns False if the wallet has too little.

`wallets` is a connection in autocommit mode. `serial` names the transfer, and is never used for another.
"""

import json
import os
import urllib.request
from contextlib import suppress
from http.client import HTTPException
from typing import Any

from psycopg import Connection


def call(method: str, path: str, body: Any = None) -> Any:
    """Raises unless the answer is a 2xx. Each of these calls is safe to repeat."""
    request = urllib.request.Request(
        f"http://{os.environ['OUTBOXD_LISTEN']}{path}",
        None if body is None else json.dumps(body).encode(),
        {"Authorization": f"Bearer {os.environ['OUTBOXD_TOKEN']}", "Content-Type": "application/json"},
        method=method,
    )
    with urllib.request.urlopen(request, timeout=30) as answer:
        return json.load(answer)


class TooLittleError(Exception):
    """Rolls the transaction back."""


def debit(wallets: Connection[Any], user_id: int, cents: int) -> None:
    sql = "UPDATE wallet SET cents = cents - %s WHERE user_id = %s AND cents >= %s"
    if wallets.execute(sql, (cents, user_id, cents)).rowcount == 0:
        raise TooLittleError


def local_transaction(wallets: Connection[Any], _serial: str, user_id: int, cents: int) -> bool:
    """Only possible while both tables are in one database."""
    try:
        with wallets.transaction():
            debit(wallets, user_id, cents)
            wallets.execute("UPDATE account SET cents = cents + %s WHERE user_id = %s", (cents, user_id))
    except TooLittleError:
        return False
    return True


def two_phase_commit(_wallets: Connection[Any], serial: str, user_id: int, cents: int) -> bool:
    """Both balances have changed when it returns, or neither. A timeout also aborts; the answer has the reason."""
    body = {"name": "transfer", "params": {"user_id": user_id, "cents": cents}}
    return bool(call("PUT", f"/v1/transactions/{serial}", body)["state"] == "committed")


def message_table(wallets: Connection[Any], serial: str, user_id: int, cents: int) -> bool:
    """The credit follows. It does not need outboxd to be up."""
    try:
        with wallets.transaction():
            wallets.execute(
                "INSERT INTO outbox_message (topic, idempotency_key, payload) VALUES ('transfer.debited', %s, %s)",
                (serial, json.dumps({"user_id": user_id, "cents": cents})),
            )
            debit(wallets, user_id, cents)  # Last, so that the row is locked for the least time.
    except TooLittleError:
        return False
    return True


def report(serial: str, verb: str) -> None:
    """The transfer's outcome is settled, so a failure here must not look like its own. The check will find out."""
    with suppress(OSError, HTTPException):
        call("POST", f"/v1/half/{serial}/{verb}")


def half_message(wallets: Connection[Any], serial: str, user_id: int, cents: int) -> bool:
    """The credit follows. If this process dies after the reserve, the check confirms or cancels in its place."""
    message = {"topic": "transfer.debited", "idempotency_key": serial, "payload": {"user_id": user_id, "cents": cents}}
    call("PUT", f"/v1/half/{serial}", {**message, "check": "debits"})
    try:
        with wallets.transaction():
            wallets.execute("INSERT INTO outbox_decision (id, outcome) VALUES (%s, 'commit')", (serial,))
            debit(wallets, user_id, cents)
    except TooLittleError:
        report(serial, "cancel")
        return False
    report(serial, "confirm")
    return True


WAYS = [local_transaction, two_phase_commit, message_table, half_message]
