"""Steady business transactions, some of which roll back or commit late."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

from tests.support import Database
from tests.support.connections import DATABASE_ERRORS, Connection

from .books import ACCOUNTS, LEDGERS, MESSAGES, STEPS, Posting

THREADS = 3
LATE_LEDGER = 0  # No other thread uses it, so none waits for a late commit.
LATE_SECONDS = 6  # Longer than a lease, and than the sequencer keeps a gap open unasked.


class Producers:
    def __init__(self, database: Database, messages_per_second: float, seed: str) -> None:
        self.committed = 0  # Messages, as far as is known here; only the business table knows for sure.
        self._database = database
        self._gap = MESSAGES / messages_per_second
        self._due = time.monotonic()
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._pool = ThreadPoolExecutor(THREADS + 1)
        self._threads = [
            self._pool.submit(self._produce, random.Random(f"{seed} producer {number}"), late=number == THREADS)
            for number in range(THREADS + 1)
        ]

    @property
    def running(self) -> bool:
        return not any(thread.done() for thread in self._threads)

    def close(self) -> None:
        self._stopping.set()
        self._pool.shutdown()
        for thread in self._threads:
            thread.result()

    def _produce(self, chance: random.Random, *, late: bool) -> None:
        while not self._stopping.wait(0.1):
            with suppress(*DATABASE_ERRORS), closing(self._database.connect()) as connection:
                while not self._stopping.wait(0 if late else self._pause()):
                    ledger = LATE_LEDGER if late else chance.randrange(LATE_LEDGER + 1, LEDGERS)
                    self._post(connection, chance, ledger)

    def _pause(self) -> float:
        """The schedule counts commits, so the threads make up for rollbacks and outages."""
        with self._lock:
            return self._due - time.monotonic()

    def _post(self, connection: Connection, chance: random.Random, ledger: int) -> None:
        connection.query("BEGIN")
        connection.query(f"UPDATE ledger SET version = version + 1 WHERE id = {ledger}")
        [(version,)] = connection.query(f"SELECT version FROM ledger WHERE id = {ledger}")
        posting = Posting(ledger, version, time.time_ns() // 1000)
        connection.query(f"INSERT INTO posting VALUES ({ledger}, {version}, {posting.written_us})")
        for step in range(STEPS):
            _enqueue(connection, posting, step)
            if chance.random() < 0.02:
                connection.query("SAVEPOINT undone")
                _enqueue(connection, posting, STEPS)
                connection.query("ROLLBACK TO SAVEPOINT undone")
            if ledger == LATE_LEDGER:
                self._stopping.wait(chance.uniform(0, LATE_SECONDS / STEPS))
        if chance.random() < 0.05:
            connection.query("ROLLBACK")
            return
        connection.query("COMMIT")
        with self._lock:
            self.committed += MESSAGES
            self._due += self._gap


def _enqueue(connection: Connection, posting: Posting, step: int) -> None:
    rows = ", ".join(str(posting.columns(account, step)) for account in range(ACCOUNTS))
    connection.query(f"INSERT INTO outbox_message (topic, msg_key, idempotency_key, payload) VALUES {rows}")
