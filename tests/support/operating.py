"""What tests of the operator's commands share."""

from collections.abc import Iterable
from typing import Any

from .database import Database, Message
from .outboxd import Outboxd
from .waiting import wait_until

REJECTED = 422
UNKNOWN_ID = "01900000-0000-7000-8000-000000000001"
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


def cut_short(
    outboxd: Outboxd, database: Database, command: Iterable[str], table: str, leaving: int, watched: str = ""
) -> None:
    """Ends the command inside the batch that deletes the table's last row, with that many rows left in `watched`."""
    [(route_id, seq)] = database.query(f"SELECT route_id, seq FROM {table} ORDER BY seq DESC LIMIT 1")
    if database.dialect == "sqlite":  # It has no row locks to wait for, so the batch fails instead.
        database.query(
            f"CREATE TRIGGER cut BEFORE DELETE ON {table} WHEN old.seq = {seq} BEGIN SELECT RAISE(ABORT, 'cut'); END"
        )
        outboxd.run(*command, expect=1)
        database.query("DROP TRIGGER cut")
    else:
        with database.begin() as holder:
            holder.query(f"SELECT 1 FROM {table} WHERE route_id = {route_id} AND seq = {seq} FOR UPDATE")
            process = outboxd.spawn(*command)
            wait_for_rows(database, watched or table, leaving)
            process.kill()
    assert database.count(watched or table) == leaving


def snapshot(database: Database, tables: Iterable[str] = ()) -> list[object]:
    """For showing that a command changed nothing. No relay may be running."""
    names = tables or ("message", "log", "archive", "retry", "dead", "history", "lease", "route", "filter")
    return [sorted(map(repr, database.query(f"SELECT * FROM outbox_{name}"))) for name in names]
