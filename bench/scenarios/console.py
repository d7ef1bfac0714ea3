"""The time of /metrics and of the console's reads, and what watching costs delivery, with ten million messages."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

from tests.support import Database
from tests.support.api import Api
from tests.support.metrics import wait_for_metrics

from .. import workload
from ..drain import ROUTE, Drain, rate_figure, timed_drain
from ..figures import Figure, share
from ..load import seconds_to_get
from ..trial import Bench, Trial
from .history import OLDEST_KEY, ROWS, with_history

BACKLOG = 500_000  # Long enough for several readings.
POLL_SECONDS = 2  # As in web/activity.js.
SCRAPES = 8
SCRAPE_GAP_SECONDS = 1.1  # So that each starts a new reading.


def measure(bench: Bench) -> Iterator[Figure]:
    with Trial(bench) as trial:
        database, oldest_id = with_history(trial, bench.size(ROWS))
        drains = bench.interleave(
            {
                "unwatched": partial(_drain, bench, database, watched=False),
                "watched": partial(_drain, bench, database, watched=True),
            }
        )
        yield (unwatched := rate_figure("delivery, no console", drains["unwatched"]))
        yield (watched := rate_figure("delivery, with the console's polling", drains["watched"]))
        yield share("share of the rate without it", watched, unwatched, ("at least", 95))
        yield from _reads(bench, database, oldest_id)


def _drain(bench: Bench, database: Database, *, watched: bool) -> Drain:
    count = bench.size(BACKLOG)
    with Trial(bench) as trial, closing(Api()) as api, ThreadPoolExecutor() as pool:
        nginx, drained, polls = trial.nginx(), threading.Event(), []
        trial.write_routes(database, {ROUTE: {"http": {"url": nginx.url}}}, api=api.settings)
        last_seq = workload.head(database) + count
        workload.enqueue(database, count)

        def poll() -> None:
            api.wait_up()
            while not drained.is_set():
                api.get("/v1/activity")
                drained.wait(POLL_SECONDS)

        def start() -> list[int]:
            relay = trial.outboxd.spawn("run")
            if watched:
                polls.append(pool.submit(poll))
            return [relay.pid]

        try:
            drain, _ = timed_drain(
                bench, database, nginx, count, start, lambda: workload.position(database) == last_seq
            )
        finally:
            drained.set()
        for each in polls:
            each.result()
        trial.outboxd.finish()
        return drain


def _reads(bench: Bench, database: Database, oldest_id: str) -> Iterator[Figure]:
    with Trial(bench) as trial, closing(Api()) as api:
        trial.write_routes(database, {ROUTE: {"http": {"url": trial.nginx().url}}}, api=api.settings)
        trial.outboxd.start()
        wait_for_metrics(api, {"database_up{database=main}": 1})
        yield _slowest_scrape("`/metrics`", api, "outboxd_route_backlog_messages")
        for page, path, mention in [
            ("routes", "/v1/activity", ROUTE),
            ("dead letters", "/v1/dead/summary", "causes"),
            ("search by id", f"/v1/messages/{oldest_id}", OLDEST_KEY),
            ("search by key", f"/v1/messages?key={OLDEST_KEY}", oldest_id),
            ("half messages", "/v1/half", "half"),
            ("checklist", "/v1/doctor", "findings"),
        ]:
            seconds = [seconds_to_get(api, path, mention) for _ in range(bench.runs)]
            yield Figure(f"the read behind {page}", seconds, "s", ("at most", 1))
        with database.begin() as holder:
            holder.query("LOCK outbox_schema")
            yield _slowest_scrape("`/metrics` while the database hangs", api, "outboxd_attempts_total")
        trial.outboxd.finish()


def _slowest_scrape(name: str, api: Api, mention: str) -> Figure:
    seconds = []
    for _ in range(SCRAPES):
        time.sleep(SCRAPE_GAP_SECONDS)
        seconds.append(seconds_to_get(api, "/metrics", mention))
    return Figure(f"{name}, the slowest of {SCRAPES}", [max(seconds) * 1000], "ms", ("at most", 50))
