"""PostgreSQL's CPU and WAL over a message's whole life: outboxd against PgQ, and ten routes against one."""

from collections.abc import Iterator
from functools import partial

from ..figures import Figure
from ..lifetime import PER_COMMIT, STAGES, in_outboxd, in_pgq
from ..trial import Bench

MESSAGES = 100_000
ROUTES = 10


def measure(bench: Bench) -> Iterator[Figure]:
    count = bench.size(MESSAGES // PER_COMMIT) * PER_COMMIT
    lives = bench.interleave(
        {
            "outboxd": partial(in_outboxd, bench, count, 1),
            "PgQ": partial(in_pgq, bench, count),
            f"{ROUTES} routes": partial(in_outboxd, bench, count, ROUTES),
        }
    )
    one, many = lives["outboxd"], lives.pop(f"{ROUTES} routes")
    for name, runs in lives.items():
        for what, unit, costs in [
            ("database CPU", "µs", [run.cpu_us for run in runs]),
            ("WAL", "B", [run.wal_bytes for run in runs]),
        ]:
            for stage in STAGES:
                yield Figure(f"{what} per message, {name}, {stage}", [cost[stage] for cost in costs], unit)
            yield Figure(f"{what} per message, {name}, in all", [sum(cost.values()) for cost in costs], unit)

    for what, part in [("delivery", ["delivery"]), ("in all", STAGES)]:
        single, fanned = (
            Figure(
                f"database CPU per message, {ROUTES} routes, {what}",
                [sum(run.cpu_us[stage] for stage in part) for run in runs],
                "µs",
            )
            for runs in (one, many)
        )
        yield fanned
        yield Figure(f"against one route, {what}", [fanned.value / single.value], "x", ("at most", 1.5))
