"""From commit to arrival, under steady traffic and from idle: outboxd against Graphile Worker."""

import itertools
import math
import random
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from tests.support import Port
from tests.support.ports import HOST
from tests.support.processes import ROOT

from ..figures import Figure, share
from ..live import Serve, serve_graphile, serve_outboxd
from ..peer import graphile
from ..trial import Bench, Trial

STOPWATCH = ROOT / "build/bench/stopwatch"
GRAPHILE = graphile(1, concurrentJobs=16, maxPoolSize=4, localQueue={"size": 100}, completeJobBatchDelay=250)

IDLE = 1
SECONDS_AT_RATE = {1000: 6, 100: 12, IDLE: 16}
WARM_UP_RATE, WARM_UP_SECONDS = 1000, 4  # For Node's compiler, connections and plans.
PAUSE_SECONDS = 0.5  # After warming up, so that nothing is left over from it.


@dataclass(frozen=True)
class Latency:
    p50_ms: float
    p99_ms: float
    commit_ms: float  # The median of COMMIT alone.
    late_ms: float  # The median of how far behind the schedule COMMIT was sent.

    def __format__(self, _: str) -> str:
        return f"p50 {self.p50_ms:.2f} ms, p99 {self.p99_ms:.2f}, COMMIT {self.commit_ms:.2f} after {self.late_ms:.2f}"


def measure(bench: Bench) -> Iterator[Figure]:
    contenders: dict[str, Serve] = {"outboxd": serve_outboxd, GRAPHILE.name: partial(serve_graphile, GRAPHILE)}
    for rate in SECONDS_AT_RATE:
        load = "from idle" if rate == IDLE else f"at {rate:,}/s"
        runs = bench.interleave(
            {f"{load}, {name}": partial(time_messages, bench, serve, rate) for name, serve in contenders.items()}
        )
        for percentile in ("p50", "p99"):
            ours, theirs = (_figure(name, percentile, each) for name, each in runs.items())
            yield from (ours, theirs)
            if rate != IDLE:
                yield share(f"{percentile} {load}, share of the peer's", ours, theirs, ("at most", 100))


def _figure(name: str, percentile: str, runs: list[Latency]) -> Figure:
    details = [
        Figure("COMMIT", [run.commit_ms for run in runs], "ms"),
        Figure("behind schedule", [run.late_ms for run in runs], "ms"),
    ]
    samples = [getattr(run, f"{percentile}_ms") for run in runs]
    return Figure(f"{percentile} {name}", samples, "ms", details=details if percentile == "p50" else [])


def time_messages(bench: Bench, serve: Serve, rate: int) -> Latency:
    warm_up = _gaps(WARM_UP_RATE, bench.seconds(WARM_UP_SECONDS))
    gaps = _gaps(rate, bench.seconds(SECONDS_AT_RATE[rate]))
    gaps[0] += PAUSE_SECONDS
    schedule = "".join(f"{at * 1e6:.0f}\n" for at in itertools.accumulate(warm_up + gaps))
    with Trial(bench) as trial, closing(Port()) as port, serve(trial, f"http://{HOST}:{port.number}/hook") as queue:
        command = [str(STOPWATCH), queue.database.url, queue.statement("$1"), str(port.number)]
        lines = subprocess.check_output(command, input=schedule, text=True).splitlines()
    late, commit, arrival = zip(*(map(int, line.split()) for line in lines[len(warm_up) :]), strict=True)
    return Latency(_ms_at(arrival, 0.5), _ms_at(arrival, 0.99), _ms_at(commit, 0.5), _ms_at(late, 0.5))


def _gaps(rate: int, seconds: float) -> list[float]:
    """The same for everybody, and in step with nobody's polling. From idle no two messages are close."""
    chance = random.Random(rate)
    draw = partial(chance.uniform, 0.75, 1.25) if rate == IDLE else partial(chance.expovariate, rate)
    return [draw() for _ in range(round(rate * seconds))]


def _ms_at(times_us: Sequence[int], quantile: float) -> float:
    return sorted(times_us)[math.ceil(quantile * len(times_us)) - 1] / 1000
