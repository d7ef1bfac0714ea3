"""A destination that is down with a large backlog waiting, a healthy route beside it, and its recovery."""

import math
import time
from collections.abc import Iterator
from functools import partial

from tests.support import Database

from .. import meters, workload
from ..figures import Figure, share
from ..nginx import Arrival, Nginx, deliveries, rate
from ..trial import Bench, Trial

DOWN_TOPIC = "parcel.sent"
FULL_SPEED = 0.9  # Of the healthy route's rate when it is alone.


def measure(bench: Bench) -> Iterator[Figure]:
    waiting, seconds = bench.size(workload.LARGE_BACKLOG), bench.seconds(60)
    with Trial(bench) as trial, Trial(bench) as control:
        healthy, down = trial.nginx(), trial.nginx(failing_with=503)
        routes = {"healthy": {"topics": [workload.TOPIC], "http": {"url": healthy.url}}}
        control.write_routes(quiet_database := control.fresh_database(), routes)
        routes["down"] = {"topics": [DOWN_TOPIC], "http": {"url": down.url}}
        trial.write_routes(database := trial.fresh_database(), routes)
        workload.enqueue(database, waiting, topic=DOWN_TOPIC)
        workload.settle(database)

        control.outboxd.start()
        relay = trial.outboxd.start()
        ends_at = time.time() + seconds
        workload.wait_for_position(database, waiting, "healthy")
        workload.settle(database)
        deliver = partial(_deliver_burst, healthy, bench.size(workload.BACKLOG))
        rates = bench.interleave({"alone": partial(deliver, quiet_database), "beside": partial(deliver, database)})
        control.outboxd.finish()
        time.sleep(max(ends_at - time.time(), 0))

        refused = down.take()
        attempts = sum(arrival.at <= ends_at for arrival in refused)
        yield Figure(f"attempts in {seconds:g} s, {waiting:,} waiting", [attempts], "", ("under", 300))
        yield (alone := Figure("healthy route, alone", rates["alone"], "/s"))
        yield (beside := Figure("healthy route, beside the outage", rates["beside"], "/s"))
        yield share("share of its rate alone", beside, alone, ("at least", 90))

        recovered_at = time.time()
        down.recover()
        workload.wait_for_position(database, workload.head(database))
        yield Figure("peak memory", [meters.peak_resident_mb(relay.pid)], "MB", ("at most", 50))
        trial.outboxd.finish()
        yield Figure("dead letters", [database.count("outbox_dead")], "", ("at most", 0))
        # Those that were refused may still be waiting for their retry.
        arrivals = deliveries(down, waiting - database.count("outbox_retry") - database.count("outbox_dead"))
        yield Figure("delivery after recovery", [rate(arrivals)], "/s")
        recovery_seconds = _reaches(arrivals, FULL_SPEED * alone.value) - recovered_at
        yield Figure("from recovery to full speed", [recovery_seconds], "s", ("at most", 10))


def _deliver_burst(nginx: Nginx, count: int, database: Database) -> float:
    """The rate of a relay that is already running."""
    workload.enqueue(database, count)
    return rate(deliveries(nginx, count))


def _reaches(arrivals: list[Arrival], wanted_rate: float) -> float:
    """The end of the first half second's worth of messages that came at that rate; infinite if there is none."""
    window = min(round(wanted_rate / 2), len(arrivals) // 2)
    pairs = zip(arrivals, arrivals[window:], strict=False)
    return next((last.at for first, last in pairs if last.at - first.at <= window / wanted_rate), math.inf)
