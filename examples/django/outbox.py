"""The outbox and the inbox, in the caller's transaction.atomic() block."""

import json
from hashlib import sha256

from django.core.serializers.json import DjangoJSONEncoder
from django.db import connection
from django.db.transaction import TransactionManagementError


class Conflict(Exception):
    """The key came before with another payload."""


def enqueue(topic: str, key: str, payload: object) -> None:
    """Sends the payload if the transaction commits."""
    _require_transaction()
    with connection.cursor() as cursor:
        cursor.execute(
            "INSERT INTO outbox_message (topic, msg_key, payload) VALUES (%s, %s, %s)",
            [topic, key, json.dumps(payload, cls=DjangoJSONEncoder)],
        )


def claim(consumer: str, key: str, payload: bytes) -> bool:
    """True for a first delivery, False for a duplicate."""
    _require_transaction()
    payload_hash = sha256(payload).digest()
    with connection.cursor() as cursor:
        cursor.execute(
            "INSERT INTO outbox_inbox (consumer, idempotency_key, payload_hash) VALUES (%s, %s, %s)"
            " ON CONFLICT (consumer, idempotency_key) DO NOTHING",
            [consumer, key, payload_hash],
        )
        if cursor.rowcount == 1:
            return True
        cursor.execute(
            "SELECT payload_hash FROM outbox_inbox WHERE consumer = %s AND idempotency_key = %s", [consumer, key]
        )
        [(stored,)] = cursor.fetchall()
    if stored != payload_hash:
        raise Conflict
    return False


def _require_transaction() -> None:
    if not connection.in_atomic_block:
        raise TransactionManagementError("call this inside transaction.atomic()")
