"""The producer: a debit and its message commit together, or neither does."""

import json
import sqlite3


def transfer(wallets: sqlite3.Connection, serial: int, user_id: int, cents: int) -> bool:
    """False if the wallet has too little."""
    with wallets:
        wallets.execute("BEGIN IMMEDIATE")
        debit = wallets.execute(
            "UPDATE wallet SET cents = cents - ? WHERE user_id = ? AND cents >= ?", (cents, user_id, cents)
        )
        if debit.rowcount == 0:
            return False
        wallets.execute(
            "INSERT INTO outbox_message (topic, idempotency_key, payload) VALUES ('transfer.debited', ?, ?)",
            (str(serial), json.dumps({"user_id": user_id, "cents": cents})),
        )
    return True
