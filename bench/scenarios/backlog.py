"""The same backlog with ordering keys, and in MariaDB and SQLite."""

from collections.abc import Iterator
from functools import partial

from ..drain import drain_fresh, rate_figure
from ..figures import Figure, share
from ..trial import Bench
from ..workload import BACKLOG, KEYS


def measure(bench: Bench) -> Iterator[Figure]:
    drain = partial(drain_fresh, bench, bench.size(BACKLOG))
    drains = bench.interleave(
        {
            "PostgreSQL": drain,
            f"{KEYS:,} keys": partial(drain, keys=KEYS),
            "MariaDB": partial(drain, engine="mariadb"),
            "SQLite": partial(drain, engine="sqlite"),
        }
    )
    yield (plain := rate_figure("delivery, PostgreSQL", drains.pop("PostgreSQL")))
    for name, runs in drains.items():
        yield (variant := rate_figure(f"delivery, {name}", runs))
        yield share(f"{name}, share of PostgreSQL's rate", variant, plain, ("at least", 80))
