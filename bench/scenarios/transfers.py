"""The sql sink against the textbook consumer, on spread accounts and on one."""

from collections.abc import Iterator
from functools import partial

from ..figures import Figure
from ..transfers import ACCOUNTS, by_outboxd, by_textbook
from ..trial import Bench, progress
from ..workload import BACKLOG

CLIENTS = [1, 2, 4, 8, 16, 32, 64]


def measure(bench: Bench) -> Iterator[Figure]:
    peaks_mb = []
    for engine in ["postgres", "mariadb"]:
        for accounts, spread in [(ACCOUNTS, f"{ACCOUNTS:,} accounts"), (1, "one account")]:
            trials = {clients: by_textbook(bench, engine, accounts, clients).rate for clients in CLIENTS}
            progress(f"  {engine}, {spread}: " + ", ".join(f"{n} clients {rate:,.0f}/s" for n, rate in trials.items()))
            best = max(CLIENTS, key=trials.__getitem__)
            runs = bench.interleave(
                {
                    "outboxd": partial(by_outboxd, bench, engine, accounts, bench.size(BACKLOG)),
                    "outboxd without keys": partial(
                        by_outboxd, bench, engine, accounts, bench.size(BACKLOG), keyed=False
                    ),
                    f"textbook, {best} clients": partial(by_textbook, bench, engine, accounts, best),
                }
            )
            keyed, keyless, theirs = (
                Figure(f"{engine}, {spread}, {name}", [run.rate for run in each], "/s") for name, each in runs.items()
            )
            yield from (keyed, keyless, theirs)
            for name, ours in [("against the textbook", keyed), ("the same without keys", keyless)]:
                yield Figure(name, [ours.value / theirs.value], "x", ("at least", 5))
            peaks_mb += [run.peak_mb for each in runs.values() for run in each]
    yield Figure("peak memory, highest of all runs", [max(peaks_mb)], "MB", ("at most", 50))
