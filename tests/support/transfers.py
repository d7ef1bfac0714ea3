"""Two databases with accounts, and coordinators that move money between them by two-phase commit."""

import json
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from .api import Answer, Api
from .database import Database, as_text
from .lab import Lab
from .outboxd import Relay
from .receiver import Receiver
from .waiting import wait_until

ACCOUNTS = 50
BALANCE = 1000
DEBIT = {"run": "UPDATE account SET amount = amount - :amount WHERE id = :from AND amount >= :amount", "expect_rows": 1}
CREDIT = {"run": "UPDATE account SET amount = amount + :amount WHERE id = :to", "expect_rows": 1}
TRANSFER = [{"database": "a", "statements": [DEBIT]}, {"database": "b", "statements": [CREDIT]}]


@dataclass(frozen=True)
class Coordinator:
    relay: Relay
    api: Api

    def call(self, transaction: str, name: str = "transfer", **params: Any) -> Answer:
        body = {"name": name, "params": {"from": 0, "to": 0, "amount": 1, **params}}
        return self.api.call("PUT", f"/v1/transactions/{transaction}", body)

    def run(self, transaction: str, name: str = "transfer", **params: Any) -> Any:
        """The outcome, asked for again while it is not known."""
        answer = wait_until(lambda: (got := self.call(transaction, name, **params)).status != 503 and got, "an outcome")
        if not answer or answer.status != 200:
            raise AssertionError(f"{transaction} got {answer}")
        return answer.json()


class Transfers:
    def __init__(self, lab: Lab, a: Database, b: Database, log: Database | None = None) -> None:
        self.lab = lab
        self.a, self.b, self.log = a, b, log or a
        self.urls = {"a": a.url, "b": b.url} | ({"log": log.url} if log else {})
        self.define: dict[str, Any] = {"transfer": TRANSFER}
        self._apis: list[Api] = []
        for database in (a, b):
            database.query("CREATE TABLE account (id INTEGER PRIMARY KEY, amount DECIMAL(30, 2) NOT NULL)")
            database.query("INSERT INTO account VALUES " + ", ".join(f"({n}, {BALANCE})" for n in range(ACCOUNTS)))

    def config(self, urls: Mapping[str, str] | None = None, **settings: Any) -> dict[str, Any]:
        return {
            "databases": {name: {"url": url} for name, url in (self.urls | dict(urls or {})).items()},
            "transactions": {"database": "log" if "log" in self.urls else "a", "define": self.define, **settings},
        }

    def start(
        self, urls: Mapping[str, str] | None = None, top_level: Mapping[str, Any] | None = None, **settings: Any
    ) -> Coordinator:
        """Commands then use its config too. No test should meet the timeout unless it sets one."""
        self._apis.append(api := Api())
        config = self.config(urls, **{"timeout": "30s", **settings}) | {"api": api.settings, **(top_level or {})}
        self.lab.outboxd.write_config(config)
        return Coordinator(self.lab.outboxd.start(databases=len(self.urls)), api)

    def moved(self, account: int = 0) -> tuple[Any, Any]:
        """What has left that account in a, and what has reached it in b."""
        in_a, in_b = (each.value("SELECT amount FROM account WHERE id = ?", account) for each in (self.a, self.b))
        return BALANCE - in_a, in_b - BALANCE

    def prepared(self) -> list[str]:
        """The branches of this installation."""
        return sorted({*self._prepared_in(self.a), *self._prepared_in(self.b)})

    def wait_settled(self) -> None:
        def settled() -> bool:
            return not self.log.query("SELECT 1 FROM outbox_transaction WHERE finished_at = 0") and not self.prepared()

        wait_until(settled, "every transaction to finish")

    def close(self) -> None:
        """A prepared branch would keep its database from being dropped."""
        self.lab.outboxd.close()
        for api in self._apis:
            api.close()
        for database in (self.a, self.b):
            for name in self._prepared_in(database):
                roll_back(database, name)

    def _prepared_in(self, database: Database) -> list[str]:
        prefix = f"outboxd:{self.log.value('SELECT installation FROM outbox_schema'):x}:"
        return [name for name in prepared_in(database) if name.startswith(prefix)]


def prepared_in(database: Database) -> list[str]:
    if database.dialect == "mysql":
        return [as_text(row[3]) for row in database.query("XA RECOVER")]
    return [gid for (gid,) in database.query("SELECT gid FROM pg_prepared_xacts WHERE database = current_database()")]


def prepare_by_hand(database: Database, name: str, sql: str) -> None:
    """Any session may end it once this returns. MariaDB can lose the branch if one does so sooner: see db/branch.c."""
    xid = _xid(name)
    detaching = "SET STATEMENT pseudo_slave_mode = 1 FOR " if database.engine.name == "mariadb" else ""
    with closing(database.connect()) as connection:
        for statement in (
            (f"XA START {xid}", sql, f"XA END {xid}", f"{detaching}XA PREPARE {xid}")
            if database.dialect == "mysql"
            else ("BEGIN", sql, f"PREPARE TRANSACTION '{name}'")
        ):
            connection.query(statement)


def commit(database: Database, name: str) -> None:
    _end(database, name, "COMMIT")


def roll_back(database: Database, name: str) -> None:
    _end(database, name, "ROLLBACK")


def _end(database: Database, name: str, verb: str) -> None:
    mysql = database.dialect == "mysql"
    database.query(f"XA {verb} {_xid(name)}" if mysql else f"{verb} PREPARED '{name}'")


def _xid(name: str) -> str:
    return f"'{name[:64]}', '{name[64:]}'"


class Service:
    """An HTTP participant. `replies` has, by action, what it answers in place of 200."""

    def __init__(self) -> None:
        self.receiver = Receiver()
        self.replies: dict[str, Any] = {}
        self.receiver.respond = lambda request: self.replies.get(json.loads(request.body)["action"], 200)

    def branch(self, **settings: Any) -> dict[str, Any]:
        return {"http": {"url": self.receiver.url, "name": "stock", **settings}}

    def actions(self) -> list[str]:
        return [json.loads(body)["action"] for body in self.receiver.bodies()]

    def wait_for(self, action: str, count: int = 1) -> None:
        wait_until(lambda: self.actions().count(action) >= count, f"{count} calls to {action}")

    def close(self) -> None:
        self.receiver.close()
