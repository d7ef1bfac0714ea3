"""One way to run SQL on every engine."""

import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg
import pymysql

from .engines import ENGINES, Engine

Row = tuple[Any, ...]

DATABASE_ERRORS = (psycopg.Error, pymysql.Error, sqlite3.Error)
USER = "outbox"
PASSWORD = "s3cret-of-the-tests"


@dataclass(frozen=True)
class Address:
    """Where a server is. Plain values, so that it can be passed to another process."""

    engine_name: str
    directory: str  # Holds its Unix socket; for SQLite, the database files.
    port: int = 0

    @property
    def engine(self) -> Engine:
        return ENGINES[self.engine_name]

    def sqlite_file(self, database: str) -> Path:
        return Path(self.directory, f"{database}.db")


class Connection:
    """A superuser's session, in autocommit, over the Unix socket, so that no TLS or login setting gets in its way."""

    def __init__(self, address: Address, database: str | None = None) -> None:
        self.dialect = address.engine.dialect
        self._driver: Any
        if self.dialect == "postgres":
            self._driver = psycopg.connect(
                host=address.directory,
                port=address.port,
                user=USER,
                dbname=database or "postgres",
                client_encoding="utf8",
                autocommit=True,
                prepare_threshold=None,
            )
        elif self.dialect == "mysql":
            self._driver = pymysql.connect(
                unix_socket=f"{address.directory}/mysql.sock",
                user="root",
                database=database,
                charset="utf8mb4",
                autocommit=True,
                ssl_disabled=True,
            )
        else:
            file = address.sqlite_file(database or "main")
            self._driver = sqlite3.connect(file, timeout=30, isolation_level=None, check_same_thread=False)
            self._driver.text_factory = lambda data: data.decode(errors="replace")

    def query(self, sql: str, *arguments: object) -> list[Row]:
        """Each ? stands for an argument. A statement without a result gives no rows."""
        cursor = self._execute(sql, arguments)
        return [tuple(row) for row in cursor.fetchall()] if cursor.description else []

    def insert(self, table: str, rows: Sequence[Mapping[str, object]]) -> list[int]:
        """One statement for rows that have the same columns. Returns their ids."""
        values = ", ".join([f"({', '.join('?' * len(rows[0]))})"] * len(rows))
        sql = f"INSERT INTO {table} ({', '.join(rows[0])}) VALUES {values}"
        arguments = tuple(value for row in rows for value in row.values())
        if self.dialect != "mysql":
            return sorted(row_id for (row_id,) in self.query(f"{sql} RETURNING id", *arguments))
        first = int(self._execute(sql, arguments).lastrowid)
        first -= 2**64 if first >= 2**63 else 0  # It is reported without a sign.
        return list(range(first, first + len(rows)))

    def close(self) -> None:
        if self.dialect != "mysql" or self._driver.open:
            self._driver.close()

    def _execute(self, sql: str, arguments: tuple[object, ...]) -> Any:
        cursor = self._driver.cursor()
        if not arguments:
            cursor.execute(sql)
        elif self.dialect == "sqlite":
            cursor.execute(sql, arguments)
        else:
            cursor.execute(sql.replace("%", "%%").replace("?", "%s"), arguments)
        return cursor
