"""Settings, load and checks that tests of the guarantees share."""

import itertools
import threading
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from .connections import DATABASE_ERRORS
from .database import Database, Message
from .receiver import Receiver
from .waiting import wait_until

QUICK_RETRY = {"backoff": ["50ms"], "max_retries": 100_000}  # More than any test has time for.
PATIENT = {"timeout": "2m"}  # For a request that hangs until it is released.
LEASE_SECONDS = 3

# The least that MySQL allows. PostgreSQL's limit also covers the brief lock under which a table grows.
NO_WAITING = {
    "postgres": "SET lock_timeout = '1s'",
    "mysql": "SET innodb_lock_wait_timeout = 1, lock_wait_timeout = 1",
}


def assert_in_order(receiver: Receiver, messages: Iterable[Message], path: str | None = None) -> None:
    """G4: no message was offered until the one before it with the same key had been acknowledged."""
    by_key: dict[str, list[Message]] = defaultdict(list)
    for message in messages:
        if message.key:
            by_key[message.key].append(message)
    for key, queue in by_key.items():
        for earlier, later in itertools.pairwise(queue):
            offered_at = receiver.attempts(later, path)[0].arrived_at
            answers = (request.answered_at for request in receiver.attempts(earlier, path) if request.acknowledged)
            if not any(at is not None and at <= offered_at for at in answers):
                raise AssertionError(f"on key {key}, {later.body!r} overtook {earlier.body!r}")


def assert_delivered(receiver: Receiver, messages: Iterable[Message], path: str | None = None) -> None:
    """G1, G4: waits for them all, and checks their order."""
    messages = list(messages)
    receiver.wait_for(messages, path)
    assert_in_order(receiver, messages, path)


class Producers:
    """Threads that commit small transactions for as long as the block lasts, each on a key of its own."""

    def __init__(
        self,
        database: Database,
        count: int = 4,
        *,
        pause: float = 0.02,
        through_outages: bool = False,
        impatient: bool = False,
    ) -> None:
        """A database error fails the block, unless through_outages is set. If impatient, so does a wait for a lock."""
        self._preamble = NO_WAITING.get(database.dialect) if impatient else None
        self.committed: list[Message] = []
        self._database = database
        self._pause = pause
        self._tolerated = DATABASE_ERRORS if through_outages else ()
        self._stopping = threading.Event()
        self._pool = ThreadPoolExecutor(count)
        self._threads = [self._pool.submit(self._produce, f"producer-{number}") for number in range(count)]

    def wait_for_more(self, count: int) -> None:
        goal = len(self.committed) + count
        wait_until(lambda: len(self.committed) >= goal or any(each.done() for each in self._threads), "commits")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._pool.shutdown()
        for thread in self._threads:
            thread.result()

    def _produce(self, key: str) -> None:
        for turn in itertools.count():
            if self._stopping.wait(self._pause):
                return
            try:
                with self._database.begin() as transaction:
                    if self._preamble:
                        transaction.query(self._preamble)
                    messages = [transaction.enqueue(key=key) for _ in range(2)]
                    if turn % 5 == 4:
                        transaction.rollback()
                        continue
            except self._tolerated:
                continue
            self.committed += messages
