"""200 routes over 16 databases: what they cost, and whether one hung database slows the others."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import NamedTuple

from tests.support import Database, Fault

from .. import meters, workload
from ..figures import Figure, share
from ..nginx import deliveries, rate
from ..trial import Bench, Trial

DATABASES = 16
ROUTES = 200
HANG_SECONDS = 4  # Longer than a lease.


class Usage(NamedTuple):
    threads: int
    connections: int


class Fleet:
    """A relay whose routes are dealt out over the databases, a topic each. The first database is behind a proxy."""

    def __init__(self, bench: Bench, trial: Trial, databases: list[Database], routes: int) -> None:
        self._count = bench.size(workload.BACKLOG)
        self._nginx = trial.nginx()
        self._databases = databases
        self._proxy = trial.proxy(self._databases[0].address.port)
        self._topics = {f"topic.{number}": number % DATABASES for number in range(routes)}
        urls = [self._databases[0].url_with(port=self._proxy.port), *(each.url for each in self._databases[1:])]
        trial.outboxd.write_config(
            {
                "databases": {f"db{number}": {"url": url} for number, url in enumerate(urls)},
                "routes": {
                    topic: {"from": f"db{number}", "topics": [topic], "http": {"url": self._nginx.url}}
                    for topic, number in self._topics.items()
                },
            }
        )
        self.relay = trial.outboxd.start(databases=DATABASES)
        time.sleep(meters.QUIETING_SECONDS)

    def deliver(self) -> float:
        """The rate of a burst that all databases but the first commit together."""
        topics = {topic: number for topic, number in self._topics.items() if number != 0}
        each = self._count // len(topics)
        with ExitStack() as commits:
            transactions = {n: commits.enter_context(self._databases[n].begin()) for n in range(1, DATABASES)}
            for topic, number in topics.items():
                workload.enqueue(self._databases[number], each, topic=topic, within=transactions[number])
        return rate(deliveries(self._nginx, each * len(topics)))

    def deliver_beside_hung_database(self) -> float:
        self._proxy.rule = lambda _: Fault.BLACK_HOLE
        self._proxy.black_hole()
        time.sleep(HANG_SECONDS)
        messages_per_second = self.deliver()
        self._proxy.rule = lambda _: None
        self._proxy.cut()
        workload.enqueue(self._databases[0], 1, topic="topic.0")
        deliveries(self._nginx, 1)
        return messages_per_second

    def usage(self) -> Usage:
        # Only the relay connects over TCP.
        connections = self._databases[0].value("SELECT COUNT(*) FROM pg_stat_activity WHERE client_addr IS NOT NULL")
        return Usage(meters.thread_count(self.relay.pid), connections)


def measure(bench: Bench) -> Iterator[Figure]:
    with Trial(bench) as trial:
        # They go with the server; dropping each one would cost a checkpoint.
        databases = [trial.database(bench.server("postgres")) for _ in range(DATABASES)]
        fleet = Fleet(bench, trial, databases, DATABASES)
        fleet.deliver()
        few = fleet.usage()
        fleet.relay.stop()

        fleet = Fleet(bench, trial, databases, ROUTES)
        idle = meters.cpu_percent(fleet.relay.pid, bench.seconds(10))
        yield Figure("idle CPU, of one core", [idle], "%", ("under", 5))
        fleet.deliver()
        for name, with_few, with_many in zip(Usage._fields, few, fleet.usage(), strict=True):
            yield Figure(f"{name}, {DATABASES} routes", [with_few])
            yield Figure(f"{name}, {ROUTES} routes", [with_many], "", ("at most", with_few))

        rates = bench.interleave({"healthy": fleet.deliver, "one hung": fleet.deliver_beside_hung_database})
        yield (healthy := Figure("delivery, all databases healthy", rates["healthy"], "/s"))
        yield (hung := Figure("delivery, one database hung", rates["one hung"], "/s"))
        yield share("share of the healthy rate", hung, healthy, ("at least", 90))
        yield Figure("peak memory", [meters.peak_resident_mb(fleet.relay.pid)], "MB", ("at most", 100))
