"""The messages that everybody delivers, and the state in which everybody finds the tables."""

from contextlib import closing
from functools import partial

from tests.support import Database, Transaction, wait_until

BACKLOG = 200_000
LARGE_BACKLOG = 1_000_000
KEYS = 1000
TOPIC = "order.created"

PAYLOAD_BYTES = 250
FIRST_ORDER = 1_000_000_000  # So that every order number has ten digits.
BEFORE_ORDER = '{"order":'
AFTER_ORDER = ',"status":"created","amount":"129.90","note":"'.ljust(PAYLOAD_BYTES - len(BEFORE_ORDER) - 12, "x") + '"}'

# The numbers n from 1.
SERIES = {
    "postgres": "generate_series(1, {count}) n",
    "mysql": "(SELECT seq AS n FROM seq_1_to_{count}) series",
    "sqlite": "(WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < {count}) SELECT n FROM s)",
}


def payload(number: int) -> str:
    return f"{BEFORE_ORDER}{FIRST_ORDER + number}{AFTER_ORDER}"


def enqueue(
    database: Database,
    count: int,
    *,
    topic: str = TOPIC,
    keys: int = 0,
    key_prefix: str = "order-",
    within: Transaction | None = None,
) -> None:
    """In one statement. Keys are dealt out in turn, and end in a number from 0."""

    def joined(*parts: str) -> str:
        return f"CONCAT({', '.join(parts)})" if database.dialect == "mysql" else " || ".join(parts)

    key = joined(f"'{key_prefix}'", f"(n % {keys})") if keys else "NULL"
    body = joined(f"'{BEFORE_ORDER}'", f"({FIRST_ORDER} + n)", f"'{AFTER_ORDER}'")
    series = SERIES[database.dialect].format(count=count)
    (within or database).query(
        f"INSERT INTO outbox_message (topic, msg_key, payload) SELECT '{topic}', {key}, {body} FROM {series}"
    )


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
