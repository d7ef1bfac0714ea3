"""liboutbox's calls, against what an application would write by hand."""

import subprocess
from collections.abc import Iterator
from functools import partial

from tests.support.connections import PASSWORD, USER
from tests.support.processes import ROOT

from .. import workload
from ..figures import Figure
from ..trial import EVERY_ENGINE, Bench, Trial

PROGRAM = ROOT / "build/bench/library"
SIZES = {"250 B": (250, 4000), "256 KB": (256_000, 100)}  # The payload's bytes, and the number of calls.
TABLES = {"enqueue": "outbox_message", "inbox": "outbox_inbox"}


def measure(bench: Bench) -> Iterator[Figure]:
    calls = {f"{engine}, {call}": (engine, call) for engine in EVERY_ENGINE for call in TABLES}
    calls["verify"] = ("sqlite", "verify")  # It uses no database.
    yield from bench.cells(
        {
            f"{name}, {size}": partial(_cell, bench, *call, *SIZES[size])
            for name, call in calls.items()
            for size in SIZES
        }
    )


def _cell(bench: Bench, engine: str, call: str, payload_bytes: int, count: int, name: str) -> Iterator[Figure]:
    count = max(bench.size(count), 10)

    def microseconds(way: str) -> float:
        with Trial(bench) as trial:
            database = trial.fresh_database(engine)
            place = database.address.sqlite_file(database.name) if engine == "sqlite" else database.name
            command = [PROGRAM, database.dialect, database.address.port, USER, PASSWORD, place, call, way, count]
            output = subprocess.check_output(list(map(str, command)), input=workload.noise(payload_bytes), text=True)
            if call in TABLES and (rows := database.count(TABLES[call])) != count:
                raise AssertionError(f"{count:,} calls made {rows:,} rows")
            return float(output)

    runs = bench.interleave({way: partial(microseconds, way) for way in ("library", "hand")})
    ours, by_hand = Figure(name, runs["library"], "µs"), Figure("by hand", runs["hand"], "µs")
    yield Figure(name, ours.samples, "µs", details=[by_hand, Figure("ratio", [ours.value / by_hand.value], "x")])
