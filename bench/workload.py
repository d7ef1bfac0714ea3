"""The messages that everybody delivers, and the state in which everybody finds the tables."""

import base64
import random
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial

from tests.support import Database, Transaction, wait_until
from tests.support.connections import Connection

BACKLOG = 200_000
LARGE_BACKLOG = 1_000_000
KEYS = 1000
TOPIC = "order.created"
ROUTE = "orders"

PAYLOAD_BYTES = 250
FIRST_ORDER = 1_000_000_000  # So that every order number has ten digits.
BEFORE_ORDER = '{"order":'
AFTER_ORDER = ',"status":"created","amount":"129.90","note":"'.ljust(PAYLOAD_BYTES - len(BEFORE_ORDER) - 12, "x") + '"}'

SCATTERING_PRIME = 2_654_435_761

# The numbers n from 1.
SERIES = {
    "postgres": "generate_series(1, {count}) n",
    "mysql": "(SELECT seq AS n FROM seq_1_to_{count}) series",
    "sqlite": "(WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < {count}) SELECT n FROM s)",
}


def payload(number: int) -> str:
    return f"{BEFORE_ORDER}{FIRST_ORDER + number}{AFTER_ORDER}"


def noise(size: int, start: str = '{"data":"') -> str:
    """JSON of that many bytes, which compresses no further than its base64 does."""
    return (start + base64.b64encode(random.Random(size).randbytes(size)).decode())[: size - 2] + '"}'


def joined(database: Database, *parts: str) -> str:
    return f"CONCAT({', '.join(parts)})" if database.dialect == "mysql" else " || ".join(parts)


def enqueue(
    database: Database,
    count: int,
    *,
    topic: str = TOPIC,
    topics: int = 0,
    keys: int = 0,
    scattered: bool = False,
    payload_bytes: int = PAYLOAD_BYTES,
    key_prefix: str = "order-",
    within: Transaction | Connection | None = None,
) -> None:
    """In one statement. Keys, and topics if there are several, are dealt out in turn and end in a number from 0.

    Scattered keys take their turns in an order that jumps all over an index.
    """
    full_topic = joined(database, f"'{topic}.'", f"(n % {topics})") if topics else f"'{topic}'"
    turn = f"n * {SCATTERING_PRIME}" if scattered else "n"
    key = joined(database, f"'{key_prefix}'", f"({turn} % {keys})") if keys else "NULL"
    body, arguments = joined(database, f"'{BEFORE_ORDER}'", f"({FIRST_ORDER} + n)", f"'{AFTER_ORDER}'"), []
    if payload_bytes != PAYLOAD_BYTES:
        body, arguments = "?", [noise(payload_bytes)]
    series = SERIES[database.dialect].format(count=count)
    (within or database).query(
        f"INSERT INTO outbox_message (topic, msg_key, payload) SELECT {full_topic}, {key}, {body} FROM {series}",
        *arguments,
    )


def paced(count: int, per_second: float) -> Iterator[int]:
    """The numbers from 0, each at its time. A caller that falls behind catches up."""
    started = time.monotonic()
    for number in range(count):
        time.sleep(max(started + number / per_second - time.monotonic(), 0))
        yield number


def settle(database: Database) -> None:
    """Gathers statistics and writes out what loading left in memory, so that no run pays for its own loading."""
    statements = {
        "postgres": ["VACUUM (ANALYZE)", "CHECKPOINT"],
        "mysql": ["ANALYZE TABLE outbox_message", "FLUSH TABLES outbox_message FOR EXPORT", "UNLOCK TABLES"],
        "sqlite": ["ANALYZE", "PRAGMA wal_checkpoint(TRUNCATE)"],
    }
    with closing(database.connect()) as connection:
        for statement in statements[database.dialect]:
            connection.query(statement)


def head(database: Database) -> int:
    """The last seq of the log."""
    return int(database.value("SELECT position_seq FROM outbox_lease WHERE route_id = -1"))


def position(database: Database, route: str | None = None) -> int:
    """How far a route, or every route, has checkpointed."""
    sql = "SELECT MIN(position_seq) FROM outbox_lease JOIN outbox_route USING (route_id)"
    return int(database.value(f"{sql} WHERE name = '{route}'" if route else sql) or 0)


def wait_for_position(database: Database, seq: int, route: str | None = None) -> None:
    """For as long as it keeps moving."""

    def is_past(earlier: int) -> bool:
        return position(database, route) > earlier

    while (reached := position(database, route)) < seq:
        wait_until(partial(is_past, reached), f"a position past {reached:,}, of {seq:,}")
