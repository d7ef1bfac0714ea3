"""Memory under a large backlog, and CPU when there is nothing to do."""

import time
from collections.abc import Iterator

from .. import meters
from ..drain import ROUTE, drain_database
from ..figures import Figure
from ..trial import Bench, Trial
from ..workload import LARGE_BACKLOG


def measure(bench: Bench) -> Iterator[Figure]:
    count = bench.size(LARGE_BACKLOG)
    with Trial(bench) as trial:
        database = trial.fresh_database()
        drain = drain_database(bench, database, count)
        yield Figure(f"delivery, backlog of {count:,}", [drain.rate], "/s")
        yield Figure("peak memory", [drain.peak_mb], "MB", ("at most", 50))

        trial.write_routes(database, {ROUTE: {"http": {"url": trial.nginx().url}}})
        relay = trial.outboxd.start()
        time.sleep(meters.QUIETING_SECONDS)
        yield Figure("idle CPU, of one core", [meters.cpu_percent(relay.pid, bench.seconds(10))], "%", ("under", 1))
        trial.outboxd.finish()
