"""Whether archival keeps up with a steady producer."""

import time
from collections.abc import Iterator

from .. import workload
from ..drain import ROUTE
from ..figures import Figure
from ..nginx import deliveries, rate
from ..trial import Bench, Trial

MESSAGES_PER_SECOND = 20_000
COMMITS_PER_SECOND = 20
RETENTION_SECONDS = 1


def measure(bench: Bench) -> Iterator[Figure]:
    commits, batch = round(bench.seconds(30) * COMMITS_PER_SECOND), MESSAGES_PER_SECOND // COMMITS_PER_SECOND
    with Trial(bench) as trial:
        database, nginx = trial.fresh_database(), trial.nginx()
        trial.write_routes(database, {ROUTE: {"http": {"url": nginx.url}}}, retention={"log": f"{RETENTION_SECONDS}s"})
        trial.outboxd.start()
        for _ in workload.paced(commits, COMMITS_PER_SECOND):
            workload.enqueue(database, batch)
        ended_at = time.time()
        archived = database.value("SELECT COALESCE(MAX(seq), 0) FROM outbox_archive")

        arrivals = deliveries(nginx, commits * batch)
        trial.outboxd.finish()
        if (kept := database.count("outbox_log") + database.count("outbox_archive")) != len(arrivals):
            raise AssertionError(f"the log and the archive hold {kept:,} rows for {len(arrivals):,} messages")
        due = sum(arrival.at <= ended_at - RETENTION_SECONDS for arrival in arrivals)
        yield Figure(f"delivery, with {MESSAGES_PER_SECOND:,}/s offered", [rate(arrivals)], "/s")
        yield Figure("archived at the end, of what was due", [100 * archived / due], "%", ("at least", 90))
