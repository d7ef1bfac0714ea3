"""Messages enqueued through the API by many clients, and delivered meanwhile."""

import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from tests.support.api import Api

from .. import meters, workload
from ..figures import Figure
from ..load import CLIENTS, Load, repeat, run_load
from ..nginx import Manner
from ..trial import EVERY_ENGINE, Bench, Trial


@dataclass(frozen=True)
class Calls:
    engine: str
    messages: int = 1
    payload_bytes: int = workload.PAYLOAD_BYTES
    clients: int = CLIENTS
    seconds: int = 10


# Large payloads have fewer clients, since the API refuses calls while 16 MiB are waiting for the database.
CASES = {
    **{f"{engine}, one a call": Calls(engine) for engine in EVERY_ENGINE},
    "postgres, 100 a call": Calls("postgres", messages=100),
    **{f"{engine}, 256 KB": Calls(engine, payload_bytes=256_000, clients=16, seconds=3) for engine in EVERY_ENGINE},
    "postgres, 16 MiB": Calls("postgres", payload_bytes=16 << 20, clients=1, seconds=3),
}


def measure(bench: Bench) -> Iterator[Figure]:
    yield from bench.cells({name: partial(_cell, bench, calls) for name, calls in CASES.items()})


def _cell(bench: Bench, calls: Calls, name: str) -> Iterator[Figure]:
    loads, peaks_mb, cpu_us = zip(*(_send(bench, calls) for _ in range(bench.runs)), strict=True)
    rates = [load.rate * calls.messages for load in loads]
    details = [
        Figure("payloads", [rate * calls.payload_bytes / 1e6 for rate in rates], "MB/s"),
        Figure("p99 of a call", [load.p99_ms for load in loads], "ms"),
        Figure("outboxd CPU", cpu_us, "µs"),
        Figure("memory", peaks_mb, "MB"),
    ]
    yield Figure(f"messages enqueued, {name}", rates, "/s", details=details)


def _send(bench: Bench, calls: Calls) -> tuple[Load, float, float]:
    """Also returns the relay's peak memory, and its CPU time for each message."""
    message = {"topic": workload.TOPIC, "payload": json.loads(workload.noise(calls.payload_bytes))}
    script = repeat("POST", message if calls.messages == 1 else [message] * calls.messages)
    with Trial(bench) as trial, closing(Api()) as api:
        database, nginx = trial.fresh_database(calls.engine), trial.nginx(manner=Manner(calls.payload_bytes))
        trial.write_routes(database, {workload.ROUTE: {"http": {"url": nginx.url}}}, api=api.settings)
        relay = trial.outboxd.start()
        load = run_load(api, "/v1/messages", script, bench.seconds(calls.seconds), calls.clients)
        workload.wait_for_position(database, load.calls * calls.messages)
        nginx.wait_for(load.calls * calls.messages)
        peak_mb = meters.peak_resident_mb(relay.pid)
        cpu_us = meters.cpu_seconds(relay.pid) * 1e6 / (load.calls * calls.messages)
        trial.outboxd.finish()
    return load, peak_mb, cpu_us
