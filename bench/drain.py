"""One run: a backlog, a worker started on it, and what it took to deliver."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

from tests.support import Database, wait_until

from . import meters, workload
from .case import Case
from .distance import distant
from .figures import Figure, share
from .nginx import Arrival, Nginx, deliveries, latency_percentiles_ms, rate
from .trial import Bench, Trial

ROUTE = workload.ROUTE
SAME_MEMORY = 1.1  # Peaks differ by up to this factor between equal runs.
RECORDING_SECONDS = 0.4  # Longer than any contender puts off recording a delivery.


@dataclass(frozen=True)
class Drain:
    rate: float  # Messages a second.
    database_cpu_us: float  # For each message; 0 for SQLite, which has no server.
    peak_mb: float  # Summed over the worker's processes.
    worker_cpu_us: float  # For each message, starting up included.
    latency_ms: tuple[float, float] | None = None  # p50 and p99, unless it was a backlog.

    def __format__(self, _: str) -> str:
        return f"{self.rate:,.0f}/s, database {self.database_cpu_us:.1f} µs each, {self.peak_mb:.0f} MB"


def rate_figure(name: str, drains: list[Drain]) -> Figure:
    return Figure(name, [drain.rate for drain in drains], "/s")


def cost_figure(name: str, drains: list[Drain], payload_bytes: int = 0, more: Iterable[Figure] = ()) -> Figure:
    """The rate, with what it cost as its details."""
    details = [
        Figure("outboxd CPU", [drain.worker_cpu_us for drain in drains], "µs"),
        Figure("database CPU", [drain.database_cpu_us for drain in drains], "µs"),
        Figure("memory", [drain.peak_mb for drain in drains], "MB"),
    ]
    if payload_bytes > workload.PAYLOAD_BYTES:
        details.insert(0, Figure("payloads", [drain.rate * payload_bytes / 1e6 for drain in drains], "MB/s"))
    return replace(rate_figure(name, drains), details=[*(detail for detail in details if detail.value), *more])


def against_usual(name: str, drains: list[Drain], usual: list[Drain]) -> Iterator[Figure]:
    """Most of the usual rate, in the same memory."""
    ours, theirs = cost_figure("rate", drains), rate_figure("usual", usual)
    figure = share(f"{name}: share of the usual rate", ours, theirs, ("at least", 80))
    yield replace(figure, details=[theirs, ours, *ours.details])
    yield same_memory(name, drains, usual)


def same_memory(name: str, drains: list[Drain], usual: list[Drain]) -> Figure:
    theirs = Figure("usual", [drain.peak_mb for drain in usual], "MB")
    peaks = [drain.peak_mb for drain in drains]
    return Figure(f"{name}: peak memory", peaks, "MB", ("at most", SAME_MEMORY * theirs.value), [theirs])


def timed_drain(
    bench: Bench,
    database: Database,
    nginx: Nginx,
    count: int,
    start: Callable[[], list[int]],
    is_recorded: Callable[[], bool],
) -> tuple[Drain, list[Arrival]]:
    """The same for every contender. `start` returns process ids; `is_recorded` asks the database if all is done."""
    database_cpu_seconds = partial(bench.database_cpu_seconds, database.engine.name)

    def cpu_once_recorded() -> list[float]:
        time.sleep(RECORDING_SECONDS)
        seconds = database_cpu_seconds()  # First, so that the question is not charged to the contender.
        return [seconds] if is_recorded() else []

    workload.settle(database)
    cpu_before = database_cpu_seconds()
    pids = start()
    nginx.wait_for(count)
    cpu_us = (wait_until(cpu_once_recorded, "the deliveries to be recorded")[0] - cpu_before) * 1e6 / count
    worker_cpu_us = sum(map(meters.cpu_seconds, pids)) * 1e6 / count
    arrivals = deliveries(nginx, count)
    return Drain(rate(arrivals), cpu_us, sum(map(meters.peak_resident_mb, pids)), worker_cpu_us), arrivals


def drain_case(bench: Bench, database: Database, case: Case) -> Drain:
    """outboxd, on a database that may have a past."""
    with Trial(bench) as trial, ExitStack() as stack:
        nginx = trial.nginx(manner=case.receiver)
        url = database.url
        if case.distance_ms:
            url = database.url_with(port=stack.enter_context(distant(database.address.port, case.distance_ms)))
        trial.outboxd.write_config(case.config(url, nginx))
        last_seq = workload.head(database) + case.count
        retries = database.count("outbox_retry") if case.receiver.failing_percent else None

        def start() -> list[int]:
            if not case.steady:
                return [trial.outboxd.spawn("run").pid]
            relay = trial.outboxd.start()
            case.produce(database)
            return [relay.pid]

        def is_recorded() -> bool:
            return workload.position(database) == last_seq and (
                retries is None or database.count("outbox_retry") == retries
            )

        if not case.steady:
            case.enqueue(database, case.count)
        drain, arrivals = timed_drain(bench, database, nginx, case.deliveries, start, is_recorded)
        trial.outboxd.finish()
        if 0 < case.keys < case.count:
            check_order(map(database.row_id_decoder(), (arrival.id for arrival in arrivals)), case.keys)
        return replace(drain, latency_ms=latency_percentiles_ms(arrivals)) if case.steady else drain


def drain_database(bench: Bench, database: Database, count: int, keys: int = 0) -> Drain:
    return drain_case(bench, database, Case(count, keys=keys))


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
