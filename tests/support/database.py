"""A fresh database, as an application sees it. It remembers what was enqueued, for the audit."""

import itertools
import re
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

from .connections import DATABASE_ERRORS, PASSWORD, USER, Address, Connection, Row
from .ports import HOST
from .waiting import wait_until

Fate = Literal["open", "committed", "rolled back", "unknown"]

MYSQL_CANNOT_CONVERT_STRING = 3854

_serial_numbers = itertools.count(1)


@dataclass(eq=False)
class Message:
    row_id: int
    topic: str
    key: str | None
    body: bytes
    fate: Fate = "open"


class StatusRow(NamedTuple):
    message_id: str
    route: str | None
    topic: str
    msg_key: str | None
    status: str
    retry_count: int
    next_attempt_at: Any
    last_error: str | None


class Transaction:
    """Open on a connection of its own. As a context manager it commits, or rolls back on an exception."""

    def __init__(self, database: "Database", *, two_phase: bool = False) -> None:
        self._database = database
        self._connection = database.connect()
        self._messages: list[Message] = []
        self._branch = f"'{secrets.token_hex(8)}'"
        self._is_xa = two_phase and database.dialect == "mysql"
        self._ending = "{}"
        self.is_open = True
        self.query(
            f"XA START {self._branch}"
            if self._is_xa
            else "BEGIN IMMEDIATE"
            if database.dialect == "sqlite"
            else "BEGIN"
        )

    def query(self, sql: str, *arguments: object) -> list[Row]:
        return self._connection.query(sql, *arguments)

    def enqueue(self, payload: str | bytes | None = None, /, **columns: Any) -> Message:
        """One plain INSERT. `key` is short for msg_key, and bytes go in payload_bytes.

        Without a payload it makes up a unique one; without a topic it uses test.event.
        """
        return self._insert([_row(payload, **columns)])[0]

    def enqueue_many(self, count: int, *, keys: int = 0, **columns: Any) -> list[Message]:
        """Messages with unique payloads, dealt out over that many keys."""
        rows = [_row(None, **({"key": f"key-{n % keys}"} if keys else {}), **columns) for n in range(count)]
        return [message for start in range(0, count, 500) for message in self._insert(rows[start : start + 500])]

    @contextmanager
    def undone(self) -> Iterator[None]:
        """What the block does is rolled back to a savepoint."""
        kept = len(self._messages)
        self.query("SAVEPOINT undone")
        yield
        self.query("ROLLBACK TO SAVEPOINT undone")
        self._settle(self._messages[kept:], "rolled back")
        del self._messages[kept:]

    def prepare(self) -> None:
        """The first phase, after begin(two_phase=True)."""
        if self._is_xa:
            self.query(f"XA END {self._branch}")
            self.query(f"XA PREPARE {self._branch}")
            self._ending = f"XA {{}} {self._branch}"
        else:
            self.query(f"PREPARE TRANSACTION {self._branch}")
            self._ending = f"{{}} PREPARED {self._branch}"

    def commit(self) -> None:
        self._settle(self._messages, "unknown")
        self._end("COMMIT")
        self._settle(self._messages, "committed")

    def rollback(self) -> None:
        self._settle(self._messages, "rolled back")
        with suppress(*DATABASE_ERRORS):  # Losing the connection rolls back too.
            self._end("ROLLBACK")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if self.is_open:
            self.commit() if error_type is None else self.rollback()

    def _insert(self, rows: list[dict[str, Any]]) -> list[Message]:
        messages = [
            Message(
                row_id,
                row["topic"],
                row["msg_key"],
                row["payload"].encode() if "payload" in row else row["payload_bytes"],
            )
            for row_id, row in zip(self._connection.insert("outbox_message", rows), rows, strict=True)
        ]
        self._messages += messages
        self._database.messages.extend(messages)
        return messages

    def _end(self, verb: str) -> None:
        self.is_open = False
        with closing(self._connection):
            self.query(self._ending.format(verb))

    @staticmethod
    def _settle(messages: Iterable[Message], fate: Fate) -> None:
        for message in messages:
            message.fate = fate


class Database:
    """Any thread may use it, also across restarts of its server."""

    def __init__(self, address: Address, options: str = "") -> None:
        """Creates it, empty. The options end its CREATE DATABASE statement."""
        self.address = address
        self.engine = address.engine
        self.dialect = self.engine.dialect
        self.name = f"test_{secrets.token_hex(6)}"
        self.messages: list[Message] = []
        self._transactions: list[Transaction] = []
        self._idle: list[Connection] = []
        if self.dialect != "sqlite":
            self._administer(f"CREATE DATABASE {self.name} {options}")

    @property
    def url(self) -> str:
        return self.url_with()

    def url_with(
        self,
        *,
        host: str = HOST,
        port: int | None = None,
        user: str = USER,
        password: str = PASSWORD,
        options: Mapping[str, object] | None = None,
    ) -> str:
        """For going through a proxy, as another user or with TLS. Values are not escaped."""
        if self.dialect == "sqlite":
            return f"sqlite:{self.address.sqlite_file(self.name)}"
        scheme = "postgresql" if self.dialect == "postgres" else "mysql"
        query = "&".join(f"{name}={value}" for name, value in (options or {}).items())
        return f"{scheme}://{user}:{password}@{host}:{port or self.address.port}/{self.name}{'?' * bool(query)}{query}"

    def connect(self) -> Connection:
        """A session for the caller to close."""
        return Connection(self.address, self.name)

    def query(self, sql: str, *arguments: object) -> list[Row]:
        """Commits by itself. Each ? stands for an argument."""
        connection = self._live_connection()
        try:
            return connection.query(sql, *arguments)
        finally:
            self._idle.append(connection)

    def sessions(self, sql: str, *arguments: object) -> list[Row]:
        """For a query on the server's sessions, which MySQL 9 fails while any runs a statement with binary data."""

        def attempt() -> list[list[Row]]:
            try:
                return [self.query(sql, *arguments)]
            except DATABASE_ERRORS as error:
                if error.args[:1] != (MYSQL_CANNOT_CONVERT_STRING,):
                    raise
                return []

        return wait_until(attempt, "the server to list its sessions")[0]

    def value(self, sql: str, *arguments: object) -> Any:
        """The result of a query for one row and one column."""
        [(value,)] = self.query(sql, *arguments)
        return value

    def count(self, table: str) -> int:
        return int(self.value(f"SELECT COUNT(*) FROM {table}"))

    def begin(self, *, two_phase: bool = False) -> Transaction:
        transaction = Transaction(self, two_phase=two_phase)
        self._transactions.append(transaction)
        return transaction

    def enqueue(self, payload: str | bytes | None = None, /, **columns: Any) -> Message:
        """Commits one message; see Transaction.enqueue."""
        with self.begin() as transaction:
            return transaction.enqueue(payload, **columns)

    def enqueue_many(self, count: int, **columns: Any) -> list[Message]:
        """Commits messages in one transaction; see Transaction.enqueue_many."""
        with self.begin() as transaction:
            return transaction.enqueue_many(count, **columns)

    def status(self, **wanted: object) -> list[StatusRow]:
        """The rows of outbox_status, oldest first; only those with the wanted values, such as status="DEAD"."""
        rows = self.query(f"SELECT {', '.join(StatusRow._fields)} FROM outbox_status")
        found = [StatusRow(*map(as_text, row)) for row in rows]
        found = [row for row in found if all(getattr(row, name) == value for name, value in wanted.items())]
        return sorted(found, key=lambda row: (row.message_id, row.route or ""))

    def wait_for_status(self, count: int = 1, **wanted: object) -> list[StatusRow]:
        """Waits until at least that many rows have the wanted values, and returns them."""
        try:
            return wait_until(
                lambda: rows if len(rows := self.status(**wanted)) >= count else None, f"{count} {wanted}"
            )
        except TimeoutError as error:
            error.add_note("\n".join(map(str, self.status()[:20])))
            raise

    def wait_for_error(self, pattern: str) -> list[StatusRow]:
        """Waits until the regular expression is found in a last_error, and returns the rows that have it."""
        return wait_until(
            lambda: [row for row in self.status() if re.search(pattern, row.last_error or "")],
            f"an error like {pattern!r}",
        )

    def row_id_decoder(self) -> Callable[[str], int]:
        """Finds the id in outbox_message that a message id was made from."""
        installation = int(self.value("SELECT installation FROM outbox_schema"))

        def decode(message_id: str) -> int:
            bits = int(message_id.replace("-", ""), 16)
            row_id = (bits >> 64 & 3) << 62 | (bits ^ installation) & (2**62 - 1)
            return row_id - 2**64 if row_id >= 2**63 else row_id

        return decode

    def close(self) -> None:
        """Rolls back what is still open."""
        for transaction in self._transactions:
            if transaction.is_open:
                transaction.rollback()
        while self._idle:
            self._idle.pop().close()

    def drop(self) -> None:
        self.close()
        if self.dialect == "postgres":
            self._administer(f"DROP DATABASE IF EXISTS {self.name} WITH (FORCE)")
        elif self.dialect == "mysql":
            self._administer("SET lock_wait_timeout = 30", f"DROP DATABASE IF EXISTS {self.name}")

    def _live_connection(self) -> Connection:
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                return self.connect()
            try:
                connection.query("SELECT 1")
            except DATABASE_ERRORS:
                connection.close()
            else:
                return connection

    def _administer(self, *statements: str) -> None:
        with closing(Connection(self.address)) as connection:
            for statement in statements:
                connection.query(statement)


def _row(
    payload: str | bytes | None, /, topic: str = "test.event", key: str | None = None, **columns: Any
) -> dict[str, Any]:
    if payload is None:
        payload = f'{{"n":{next(_serial_numbers)}}}'
    return {
        "topic": topic,
        "msg_key": key,
        "payload" if isinstance(payload, str) else "payload_bytes": payload,
        **columns,
    }


def as_text(value: Any) -> Any:
    """MySQL gives the columns that compare as bytes as bytes."""
    return value.decode(errors="replace") if isinstance(value, bytes) else value
