"""One run: a backlog, a worker started on it, and what it took to deliver."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from tests.support import Database, wait_until

from . import meters, workload
from .figures import Figure
from .nginx import Arrival, Nginx, deliveries, rate
from .trial import Bench, Trial

ROUTE = "orders"
RECORDING_SECONDS = 0.4  # Longer than any contender puts off recording a delivery.


@dataclass(frozen=True)
class Drain:
    rate: float  # Messages a second.
    database_cpu_us: float  # For each message; 0 for SQLite, which has no server.
    peak_mb: float  # Summed over the worker's processes.

    def __format__(self, _: str) -> str:
        return f"{self.rate:,.0f}/s, database {self.database_cpu_us:.1f} µs each, {self.peak_mb:.0f} MB"


def rate_figure(name: str, drains: list[Drain]) -> Figure:
    return Figure(name, [drain.rate for drain in drains], "/s")


def timed_drain(
    bench: Bench,
    database: Database,
    nginx: Nginx,
    count: int,
    start: Callable[[], list[int]],
    is_recorded: Callable[[], bool],
) -> tuple[Drain, list[Arrival]]:
    """The same for every contender. `start` returns process ids; `is_recorded` asks the database if all is done."""

    def database_cpu_seconds() -> float:
        return 0 if database.dialect == "sqlite" else meters.server_cpu_seconds(bench.server(database.engine.name))

    def cpu_once_recorded() -> list[float]:
        time.sleep(RECORDING_SECONDS)
        seconds = database_cpu_seconds()  # First, so that the question is not charged to the contender.
        return [seconds] if is_recorded() else []

    workload.settle(database)
    cpu_before = database_cpu_seconds()
    pids = start()
    nginx.wait_for(count)
    cpu_us = (wait_until(cpu_once_recorded, "the deliveries to be recorded")[0] - cpu_before) * 1e6 / count
    arrivals = deliveries(nginx, count)
    return Drain(rate(arrivals), cpu_us, sum(map(meters.peak_resident_mb, pids))), arrivals


def drain_database(bench: Bench, database: Database, count: int, keys: int = 0) -> Drain:
    """outboxd with default settings, on a database that may have a past."""
    with Trial(bench) as trial:
        nginx = trial.nginx()
        trial.write_routes(database, {ROUTE: {"http": {"url": nginx.url}}})
        last_seq = workload.head(database) + count
        workload.enqueue(database, count, keys=keys)
        drain, arrivals = timed_drain(
            bench,
            database,
            nginx,
            count,
            start=lambda: [trial.outboxd.spawn("run").pid],
            is_recorded=lambda: workload.position(database) == last_seq,
        )
        trial.outboxd.finish()
        if keys:
            check_order(map(database.row_id_decoder(), (arrival.id for arrival in arrivals)), keys)
        return drain


def drain_fresh(bench: Bench, count: int, engine: str = "postgres", keys: int = 0) -> Drain:
    with Trial(bench) as trial:
        return drain_database(bench, trial.fresh_database(engine), count, keys)


def check_order(row_ids: Iterable[int], keys: int) -> None:
    """One statement gave out consecutive row ids, so those of one key are `keys` apart."""
    latest: dict[int, int] = {}
    for row_id in row_ids:
        if row_id < latest.get(row_id % keys, 0):
            raise AssertionError(f"row {row_id} arrived after row {latest[row_id % keys]} of the same key")
        latest[row_id % keys] = row_id
