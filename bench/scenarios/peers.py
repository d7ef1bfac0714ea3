"""A backlog in PostgreSQL: outboxd against Graphile Worker, pg-boss and River."""

from collections.abc import Iterator
from functools import partial

from ..batches import BATCH, drain_in_batches
from ..drain import drain_fresh, rate_figure
from ..figures import Figure, share
from ..peer import PEERS, drain_peer, load_peer
from ..trial import Bench, Trial
from ..workload import BACKLOG


def measure(bench: Bench) -> Iterator[Figure]:
    count = bench.size(BACKLOG)
    with Trial(bench) as trial:
        drains = bench.interleave(
            {
                "outboxd": partial(drain_fresh, bench, count),
                f"outboxd with `batch: {BATCH}`": partial(drain_in_batches, bench, count),
                **{peer.name: partial(drain_peer, bench, peer, load_peer(trial, peer, count), count) for peer in PEERS},
            }
        )

    ours, batched, *theirs = (rate_figure(f"delivery, {name}", runs) for name, runs in drains.items())
    yield from (ours, batched, *theirs)
    fastest = max(peer.value for peer in theirs)
    yield Figure("against the fastest peer", [ours.value / fastest], "x", ("at least", 2))
    yield Figure("the same in batches", [batched.value / fastest], "x", ("at least", 5))

    ours, batched, *theirs = (
        Figure(f"database CPU per message, {name}", [run.database_cpu_us for run in runs], "µs")
        for name, runs in drains.items()
    )
    yield from (ours, batched, *theirs)
    yield share("share of the best peer's", ours, min(theirs, key=lambda peer: peer.value), ("at most", 50))

    for name, runs in drains.items():
        yield Figure(f"peak memory, {name}", [run.peak_mb for run in runs], "MB")
