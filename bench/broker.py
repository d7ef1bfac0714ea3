"""A backlog from PostgreSQL to a broker, against what bounds it: the sequencer, and the broker's own client."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from tests.support import Database
from tests.support.waiting import TIMEOUT_SECONDS

from . import meters, workload
from .drain import ROUTE, Drain
from .figures import Figure, share
from .trial import Bench, Trial

POLL_SECONDS, LONGEST_POLL_SECONDS = 0.01, 0.25


class Destination(Protocol):
    """An empty queue or topic that takes messages of workload.TOPIC."""

    @property
    def sink(self) -> Mapping[str, Any]:
        """The part of a route's config that delivers to it."""

    def publish_with_client(self, count: int) -> float:
        """Sends messages like outboxd's, of workload.KEYS keys, all confirmed. Returns how many a second."""

    def stored(self) -> int:
        """How many messages the broker says that it has."""


NewDestination = Callable[[], AbstractContextManager[Destination]]


@dataclass(frozen=True)
class Run:
    rate: float  # Messages a second.
    peak_mb: float = 0

    def __format__(self, _: str) -> str:
        return f"{self.rate:,.0f}/s" + (f", {self.peak_mb:.0f} MB" if self.peak_mb else "")


def against_client(bench: Bench, new_destination: NewDestination, count: int) -> Iterator[Figure]:
    """The figures of a broker's scenario."""

    def by_client() -> Run:
        with new_destination() as destination:
            run = Run(destination.publish_with_client(count))
            check_stored(destination.stored(), count)
            return run

    def by_outboxd() -> Run:
        with new_destination() as destination:
            run = _drain(bench, destination.sink, count, delivered)
            check_stored(destination.stored(), count)
            return run

    def by_sequencer() -> Run:
        with new_destination() as destination:
            return _drain(bench, {**destination.sink, "rate_limit": 1}, count, workload.head)

    for warm_up in by_client, by_outboxd:  # Nobody is to pay for the broker's compiler, or for memory that is new.
        warm_up()
    runs = bench.interleave({"outboxd": by_outboxd, "the broker's client": by_client, "the sequencer": by_sequencer})
    ours, *bounds = (Figure(f"rate, {name}", [run.rate for run in each], "/s") for name, each in runs.items())
    yield from (ours, *bounds)
    yield share("share of the lower of the two", ours, min(bounds, key=lambda bound: bound.value), ("at least", 80))
    yield Figure("peak memory", [run.peak_mb for run in runs["outboxd"]], "MB", ("at most", 100))


def _drain(bench: Bench, route: Mapping[str, Any], count: int, progress: Callable[[Database], int]) -> Run:
    with Trial(bench) as trial:
        database = trial.fresh_database()
        trial.write_routes(database, {ROUTE: route})
        workload.enqueue(database, count, keys=workload.KEYS)
        drain = drain_by_progress(bench, trial, database, count, progress)
        return Run(drain.rate, drain.peak_mb)


def delivered(database: Database) -> int:
    """A position also passes messages that failed or are slow, and leaves rows for them."""
    return workload.position(database) - database.count("outbox_retry")


def drain_by_progress(
    bench: Bench, trial: Trial, database: Database, count: int, progress: Callable[[Database], int]
) -> Drain:
    """Runs the trial's relay on a backlog. Timed from the first batch in the log until `progress` shows all."""
    workload.settle(database)
    cpu_before = bench.database_cpu_seconds(database.engine.name)
    relay = trial.outboxd.spawn("run")
    started = _time_of(lambda: workload.head(database), 1)
    ended = _time_of(lambda: progress(database), count)
    drain = Drain(
        rate=count / (ended - started),
        database_cpu_us=(bench.database_cpu_seconds(database.engine.name) - cpu_before) * 1e6 / count,
        peak_mb=meters.peak_resident_mb(relay.pid),
        worker_cpu_us=meters.cpu_seconds(relay.pid) * 1e6 / count,
    )
    trial.outboxd.finish()
    return drain


def _time_of(read: Callable[[], int], wanted: int) -> float:
    """Waits for as long as the number keeps rising."""
    reached = 0
    risen_at = started = time.monotonic()
    while (number := read()) < wanted:
        if number > reached:
            reached, risen_at = number, time.monotonic()
        elif time.monotonic() - risen_at > TIMEOUT_SECONDS:
            raise TimeoutError(f"stuck at {reached:,} of {wanted:,}")
        # Asking takes CPU from what is measured, so it is frequent only near the end.
        seconds_left = (wanted - reached) * (risen_at - started) / reached if reached else 0
        time.sleep(min(max(seconds_left / 10, POLL_SECONDS), LONGEST_POLL_SECONDS))
    return time.monotonic()


def check_stored(stored: int, count: int) -> None:
    if stored != count:
        raise AssertionError(f"{stored:,} messages are stored, not {count:,}")
