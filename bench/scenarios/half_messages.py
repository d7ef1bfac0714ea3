"""Half messages reserved, confirmed and delivered: against pgbench, and beside a million undecided ones."""

from collections.abc import Iterator
from functools import partial

from ..figures import Figure, share
from ..half import by_outboxd, by_pgbench
from ..trial import Bench
from ..workload import LARGE_BACKLOG

BASELINES = {"pgbench as it comes": "simple", "pgbench with prepared statements": "prepared"}


def measure(bench: Bench) -> Iterator[Figure]:
    undecided = bench.size(LARGE_BACKLOG)
    runs = bench.interleave(
        {
            **{name: partial(by_pgbench, bench, protocol) for name, protocol in BASELINES.items()},
            "fresh": partial(by_outboxd, bench),
            "burdened": partial(by_outboxd, bench, undecided),
        }
    )
    fresh = runs["fresh"]
    costs = [
        Figure("outboxd CPU", [run.relay_cpu_us for run in fresh], "µs"),
        Figure("database CPU", [run.database_cpu_us for run in fresh], "µs"),
        Figure("wrk and nginx CPU", [run.harness_cpu_us for run in fresh], "µs"),
    ]
    yield (ours := Figure("reserved, confirmed and delivered", [run.rate for run in fresh], "/s", details=costs))
    for name in BASELINES:
        yield (theirs := Figure(f"an insert and an update, {name}", [run.rate for run in runs[name]], "/s"))
        yield Figure(f"against {name}", [ours.value / theirs.value], "x", ("at least", 2))
    yield (burdened := Figure(f"the same with {undecided:,} undecided", [run.rate for run in runs["burdened"]], "/s"))
    yield share("share of the fresh rate of delivery", burdened, ours, ("at least", 90))
    reserves = [Figure(name, [run.reserves for run in runs[name]]) for name in ("burdened", "fresh")]
    yield share("share of the fresh rate of reserving", reserves[0], reserves[1], ("at least", 90))
    yield Figure("peak memory with them", [max(run.peak_mb for run in runs["burdened"])], "MB", ("at most", 60))
