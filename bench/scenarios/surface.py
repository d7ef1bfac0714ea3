"""Short runs to HTTP on every database, each with one thing changed: payloads, keys, routes, receiver or producers."""

import json
import math
from collections.abc import Iterator
from functools import cache, partial

from .. import workload
from ..case import STEADY_RATE, Case
from ..drain import cost_figure, drain_case
from ..figures import Figure
from ..load import repeat, run_wrk
from ..nginx import Manner
from ..trial import EVERY_ENGINE, Bench, Trial

CONCURRENCY = 64  # A route's default.

CASES = {
    "no key": Case(120_000),
    "50 B": Case(120_000, receiver=Manner(payload_bytes=50)),
    "4 KB": Case(30_000, receiver=Manner(payload_bytes=4000)),
    "256 KB": Case(800, receiver=Manner(payload_bytes=256_000)),
    "16 MiB": Case(10, receiver=Manner(payload_bytes=16 << 20)),
    "one hot key": Case(40_000, keys=1),
    "a million keys": Case(100_000, keys=1_000_000, scattered=True),
    "10 routes, fan-out": Case(15_000, routes=10),
    "10 routes, own topics": Case(100_000, routes=10, own_topics=True),
    "200 routes, fan-out": Case(500, routes=200),
    "200 routes, own topics": Case(50_000, routes=200, own_topics=True),
    "HTTPS, signed, HTTP/1.1": Case(80_000, receiver=Manner(https="1.1")),
    "HTTPS, signed, HTTP/2": Case(80_000, receiver=Manner(https="2")),
    "receiver takes 50 ms": Case(2_560, receiver=Manner(delay_ms=50)),
    "database 2 ms away": Case(100_000, distance_ms=2),
    "1% failures": Case(100_000, receiver=Manner(failing_percent=1)),
    "1% failures, 1,000 keys": Case(30_000, keys=workload.KEYS, receiver=Manner(failing_percent=1)),
    "50% failures": Case(15_000, receiver=Manner(failing_percent=50)),
    "steady producers": Case(20_000, steady=True),
    "archival running": Case(100_000, archiving=True),
}


def measure(bench: Bench) -> Iterator[Figure]:
    yield from bench.cells(
        {
            f"{engine}, {name}": partial(_cell, bench, engine, case.resized(bench.size(case.count)))
            for engine in EVERY_ENGINE
            for name, case in CASES.items()
            if not (engine == "sqlite" and case.distance_ms)
        }
    )


def _cell(bench: Bench, engine: str, case: Case, name: str) -> Iterator[Figure]:
    drains, archived = [], []
    for _ in range(bench.runs):
        with Trial(bench) as trial:
            database = trial.fresh_database(engine)
            if case.archiving:  # So that the archiver has work from the start.
                drain_case(bench, database, Case(case.count))
            drains.append(drain_case(bench, database, case))
            archived.append(100 * database.count("outbox_archive") / workload.head(database))
    more = [Figure("archived by the end", archived, "%")] if case.archiving else []
    if bound := _bound(bench, case):
        more.append(Figure("share of its bound", [100 * drain.rate / bound for drain in drains], "%"))
    if latencies := [drain.latency_ms for drain in drains if drain.latency_ms]:
        p50, p99 = zip(*latencies, strict=True)
        more += [Figure("p50", p50, "ms"), Figure("p99", p99, "ms")]
    yield cost_figure(name, drains, case.receiver.payload_bytes, more)


def _bound(bench: Bench, case: Case) -> float | None:
    """The rate that no relay could pass."""
    if case.receiver.delay_ms:
        waits = max(math.ceil(case.count / CONCURRENCY) - 1, 1)  # The first is over when a rate's time starts.
        return (case.count - 1) * 1000 / (waits * case.receiver.delay_ms)
    if case.keys == 1:
        return _round_trips_per_second(bench)
    return STEADY_RATE if case.steady else None


@cache
def _round_trips_per_second(bench: Bench) -> float:
    with Trial(bench) as trial:
        return run_wrk(trial.nginx().url, repeat("POST", json.loads(workload.payload(0))), seconds=1, clients=1).rate
