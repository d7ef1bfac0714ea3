"""The shop. It writes an order and its messages in one transaction, and never calls another service."""

import json
import sqlite3
from pathlib import Path

TABLES = """
CREATE TABLE stock (item TEXT PRIMARY KEY, quantity INTEGER NOT NULL CHECK (quantity >= 0));
CREATE TABLE orders (id INTEGER PRIMARY KEY, item TEXT NOT NULL);
INSERT INTO stock VALUES ('tea', 100), ('teapot', 3);
"""


def open_shop(file: Path) -> sqlite3.Connection:
    # SQLite has one writer at a time, so wait for a turn, and ask for it at the start of each transaction.
    db = sqlite3.connect(file, timeout=10, isolation_level="IMMEDIATE")
    db.executescript(TABLES)
    return db


def place_order(db: sqlite3.Connection, order_id: int, item: str) -> bool:
    """False if the item is sold out: then the order and its messages are rolled back together."""
    try:
        with db:
            db.execute("INSERT INTO orders VALUES (?, ?)", (order_id, item))
            for topic in ("order.created", "order.paid"):
                db.execute(
                    "INSERT INTO outbox_message (topic, msg_key, payload) VALUES (?, ?, ?)",
                    (topic, f"order-{order_id}", json.dumps({"order_id": order_id, "item": item})),
                )
            db.execute("UPDATE stock SET quantity = quantity - 1 WHERE item = ?", (item,))
    except sqlite3.IntegrityError:
        return False
    return True
