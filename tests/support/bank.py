"""A source database, a target with accounts, and a route that credits them through the sql sink."""

import json
from collections.abc import Mapping
from typing import Any

from .database import Database, StatusRow
from .lab import Lab
from .outboxd import Relay
from .waiting import wait_until

CREDIT = {"run": "UPDATE account SET amount = amount + :amount WHERE id = :id", "expect_rows": 1}
ACCOUNTS = 50


class Bank:
    def __init__(self, lab: Lab, source: Database, target: Database) -> None:
        self.outboxd = lab.outboxd
        self.source, self.target = source, target
        self.urls = {"source": source.url, "target": target.url}
        target.query("CREATE TABLE account (id INTEGER PRIMARY KEY, amount BIGINT NOT NULL CHECK (amount >= 0))")
        target.query("INSERT INTO account VALUES " + ", ".join(f"({n}, 0)" for n in range(ACCOUNTS)))
        self.configure()

    @staticmethod
    def route(*statements: str | Mapping[str, Any], sql: Mapping[str, Any] | None = None, **settings: Any) -> Any:
        """With no statements, it credits."""
        runs = [{"run": each} if isinstance(each, str) else each for each in statements or [CREDIT]]
        return {"from": "source", "sql": {"database": "target", "statements": runs, **(sql or {})}, **settings}

    def configure(self, routes: Mapping[str, Any] | None = None, **top_level: Any) -> None:
        databases = {name: {"url": url} for name, url in self.urls.items()}
        self.outboxd.write_config({"databases": databases, "routes": routes or {"credit": self.route()}, **top_level})

    def credit(self, *amounts: int, account: int | None = None, **columns: Any) -> None:
        """In one transaction; unless an account is named, to one after another."""
        with self.source.begin() as transaction:
            for n, amount in enumerate(amounts):
                payload = {"id": n % ACCOUNTS if account is None else account, "amount": amount}
                transaction.enqueue(json.dumps(payload), **columns)

    def start(self) -> Relay:
        return self.outboxd.start(databases=len(self.urls))

    def drain(self) -> str:
        """Returns the log."""
        return self.outboxd.run("run", "--drain").stderr

    def total(self) -> int:
        return int(self.target.value("SELECT SUM(amount) FROM account"))

    def wait_for_total(self, total: int) -> None:
        wait_until(lambda: self.total() >= total, f"a total of {total}")

    def status(self) -> list[StatusRow]:
        """In the order of the inserts."""
        row_id = self.source.row_id_decoder()
        return sorted(self.source.status(), key=lambda row: row_id(row.message_id))

    def outcomes(self) -> list[str]:
        """For each message, its status or the cause of its last failure."""
        return [
            row.status if row.last_error is None else f"{row.status} {row.last_error.partition(':')[0]}"
            for row in self.status()
        ]
