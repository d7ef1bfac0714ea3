"""A backlog in order for each of 1,000 keys: outboxd against Graphile Worker's named queues."""

from collections.abc import Iterator
from functools import partial

from ..drain import drain_fresh, rate_figure
from ..figures import Figure
from ..peer import drain_peer, graphile, load_peer
from ..trial import Bench, Trial
from ..workload import BACKLOG, KEYS

PEER_BACKLOG = 40_000
GRAPHILE = graphile(
    1, concurrentJobs=64, maxPoolSize=4, localQueue={"size": 500}, completeJobBatchDelay=0, pollInterval=5
)


def measure(bench: Bench) -> Iterator[Figure]:
    count = bench.size(PEER_BACKLOG)
    with Trial(bench) as trial:
        loaded = load_peer(trial, GRAPHILE, count, KEYS)
        drains = bench.interleave(
            {
                "outboxd": partial(drain_fresh, bench, bench.size(BACKLOG), keys=KEYS),
                GRAPHILE.name: partial(drain_peer, bench, GRAPHILE, loaded, count, KEYS),
            }
        )
    ours, theirs = (rate_figure(f"delivery in order, {name}", runs) for name, runs in drains.items())
    yield from (ours, theirs)
    yield Figure(f"against {GRAPHILE.name}", [ours.value / theirs.value], "x", ("at least", 20))
    for name, runs in drains.items():
        yield Figure(f"database CPU per message, {name}", [run.database_cpu_us for run in runs], "µs")
