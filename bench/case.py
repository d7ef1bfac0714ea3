"""The messages, routes and surroundings of one run to HTTP."""

import base64
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, Self

from tests.support import Database

from . import workload
from .nginx import PROMPT, Manner, Nginx

PRODUCERS = 4
MESSAGES_PER_COMMIT = 20
STEADY_RATE = 10_000  # Messages a second, from all producers.

SECRET = f"whsec_{base64.b64encode(bytes(range(32))).decode()}"
QUICK_RETRIES = {"backoff": ["10ms"], "max_retries": 100}


@dataclass(frozen=True)
class Case:
    """By default a backlog with no keys, for one route with default settings."""

    count: int
    keys: int = 0
    scattered: bool = False
    routes: int = 1
    own_topics: bool = False  # Or every route takes every message.
    receiver: Manner = PROMPT
    distance_ms: int = 0  # Added to each round trip to the database.
    steady: bool = False  # Enqueued while the relay runs.
    archiving: bool = False

    @property
    def deliveries(self) -> int:
        return self.count if self.own_topics else self.count * self.routes

    def resized(self, count: int) -> Self:
        step = PRODUCERS * MESSAGES_PER_COMMIT if self.steady else 1
        return replace(self, count=max(count // step, 4) * step)

    def config(self, database_url: str, nginx: Nginx) -> dict[str, Any]:
        routes = {f"{workload.ROUTE}{number or ''}": self._route(number, nginx) for number in range(self.routes)}
        retention = {"retention": {"log": "0s"}} if self.archiving else {}
        return {"databases": {"main": {"url": database_url}}, "routes": routes, **retention}

    def enqueue(self, database: Database, count: int) -> None:
        workload.enqueue(
            database,
            count,
            topics=self.routes if self.own_topics else 0,
            keys=self.keys,
            scattered=self.scattered,
            payload_bytes=self.receiver.payload_bytes,
        )

    def produce(self, database: Database) -> None:
        round_size = PRODUCERS * MESSAGES_PER_COMMIT

        def producer() -> None:
            for _ in workload.paced(self.count // round_size, STEADY_RATE / round_size):
                self.enqueue(database, MESSAGES_PER_COMMIT)

        with ThreadPoolExecutor(PRODUCERS) as pool:
            for future in [pool.submit(producer) for _ in range(PRODUCERS)]:
                future.result()

    def _route(self, number: int, nginx: Nginx) -> dict[str, Any]:
        route: dict[str, Any] = {"http": {"url": f"{nginx.url}?{number}" if number else nginx.url}}
        if self.own_topics:
            route["topics"] = [f"{workload.TOPIC}.{number}"]
        if self.receiver.https:
            route["http"] |= {"ca_file": nginx.ca_file, "secret": SECRET}
        if self.receiver.failing_percent:
            route["retry"] = QUICK_RETRIES
        return route
