"""How soon a dead letter is told of, how many alerts a flood of them makes, and how fast it is replayed."""

import time
from collections.abc import Iterator
from functools import partial

from tests.support import Database, Receiver, wait_until

from .. import workload
from ..drain import ROUTE
from ..figures import Figure
from ..nginx import deliveries
from ..trial import Bench, Trial

REJECTED = 422
FLOOD = 200_000
AFTERMATH_SECONDS = 15  # Alerts are counted until this long after the last death.


def measure(bench: Bench) -> Iterator[Figure]:
    [latencies] = bench.interleave({"alert latency": partial(_alert_latency, bench)}).values()
    yield Figure("from rejection to alert", latencies, "s", ("at most", 1))

    count = bench.size(FLOOD)
    with Trial(bench) as trial:
        database, nginx = trial.fresh_database(), trial.nginx(failing_with=REJECTED)
        workload.enqueue(database, count)
        channel = _start(trial, database, nginx.url)
        workload.wait_for_position(database, count)
        wait_until(lambda: database.count("outbox_dead") == count, "every message to be dead")
        time.sleep(AFTERMATH_SECONDS)
        yield Figure(f"alerts for {count:,} dead letters", [len(channel.wait_for_requests())], "", ("at most", 5))

        nginx.wait_for(count)
        nginx.take()
        nginx.recover()
        workload.settle(database)
        started_at = time.time()
        replay = trial.outboxd.spawn("dead", "replay", "--all", "--rate", "1000000")
        arrivals = deliveries(nginx, count)
        if replay.wait() != 0:
            raise AssertionError("dead replay failed")
        yield Figure("replay", [count / (arrivals[-1].at - started_at)], "/s", ("at least", 10_000))
        trial.outboxd.finish()


def _start(trial: Trial, database: Database, url: str) -> Receiver:
    """Returns the alert channel. The throttle is off, or it would stop a flood after twenty messages."""
    channel = trial.receiver()
    route = {"http": {"url": url, "dead_on": [REJECTED]}, "throttle": False}
    trial.write_routes(database, {ROUTE: route}, alerts={"oncall": {"webhook": {"url": channel.url}}})
    trial.outboxd.start()
    return channel


def _alert_latency(bench: Bench) -> float:
    with Trial(bench) as trial:
        database, destination = trial.fresh_database(), trial.receiver()
        destination.respond = lambda _: REJECTED
        channel = _start(trial, database, destination.url)
        workload.enqueue(database, 1)
        [rejection] = destination.wait_for_requests()
        alert = wait_until(lambda: next((r for r in channel.requests if b"dead" in r.body.lower()), None), "the alert")
        return alert.arrived_at - rejection.arrived_at
