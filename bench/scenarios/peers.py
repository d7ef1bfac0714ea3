"""A backlog in PostgreSQL: outboxd against Graphile Worker and pg-boss."""

from collections.abc import Iterator
from functools import partial

from ..drain import drain_fresh, rate_figure
from ..figures import Figure, share
from ..peer import PEERS, drain_peer, load_peer
from ..trial import Bench, Trial
from ..workload import BACKLOG


def measure(bench: Bench) -> Iterator[Figure]:
    count = bench.size(BACKLOG)
    with Trial(bench) as trial:
        peers = {peer.name: partial(drain_peer, bench, peer, load_peer(trial, peer, count), count) for peer in PEERS}
        drains = bench.interleave({"outboxd": partial(drain_fresh, bench, count), **peers})

    ours, *theirs = (rate_figure(f"delivery, {name}", runs) for name, runs in drains.items())
    yield from (ours, *theirs)
    yield Figure("against the faster peer", [ours.value / max(peer.value for peer in theirs)], "x", ("at least", 2))

    ours, *theirs = (
        Figure(f"database CPU per message, {name}", [run.database_cpu_us for run in runs], "µs")
        for name, runs in drains.items()
    )
    yield from (ours, *theirs)
    yield share("share of the better peer's", ours, min(theirs, key=lambda peer: peer.value), ("at most", 50))

    for name, runs in drains.items():
        yield Figure(f"peak memory, {name}", [run.peak_mb for run in runs], "MB")
