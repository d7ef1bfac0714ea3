"""What tests of the operator's commands share."""

from collections.abc import Iterable
from typing import Any

from .database import Database, Message
from .outboxd import Outboxd
from .waiting import wait_until

REJECTED = 422
DIES_AT_ONCE: dict[str, Any] = {"http": {"dead_on": [REJECTED]}, "throttle": False}


def report(outboxd: Outboxd, *arguments: str) -> Any:
    return outboxd.run(*arguments, "--json").json()


def totals(outboxd: Outboxd, *arguments: str) -> Any:
    """The figures of the only database."""
    [entry] = report(outboxd, *arguments)["databases"]
    return {name: value for name, value in entry.items() if name not in ("name", "error")}


def message_id(database: Database, message: Message) -> str:
    row_id_of = database.row_id_decoder()
    return next(row.message_id for row in database.status() if row_id_of(row.message_id) == message.row_id)


def wait_for_rows(database: Database, table: str, count: int) -> None:
    wait_until(lambda: database.count(table) == count, f"{count} rows in {table}")


def snapshot(database: Database, tables: Iterable[str] = ()) -> list[object]:
    """For showing that a command changed nothing. No relay may be running."""
    names = tables or ("message", "log", "archive", "retry", "dead", "history", "lease", "route", "filter")
    return [sorted(map(repr, database.query(f"SELECT * FROM outbox_{name}"))) for name in names]
