"""A backlog from PostgreSQL to RocketMQ, against the sequencer and the official Java client."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any

from tests.brokers.rocketmq import RocketMQ

from .. import workload
from ..broker import against_client
from ..figures import Figure
from ..trial import Bench

JVM = ["java", "-Xms256m", "-Xmx2g", "-XX:+UseParallelGC"]
# The broker's defaults, but that it queues requests where it would turn them away: the Java client gives up on those.
STORE = {"waitTimeMillsInSendQueue": 60_000, "osPageCacheBusyTimeOutMills": 60_000}
CLIENT_BATCH = 256
CLIENT_BATCHES_IN_FLIGHT = 32


class Topic:
    def __init__(self, cluster: RocketMQ) -> None:
        self._cluster = cluster
        self._name = cluster.destination()

    @property
    def sink(self) -> Mapping[str, Any]:
        return self._cluster.sink(self._name)

    def publish_with_client(self, count: int) -> float:
        """It keeps no order, since several batches for one queue are in flight."""
        messages = {"count": count, "keys": workload.KEYS, "tag": workload.TOPIC, "payload": workload.payload(1)}
        tuning = {"batch": CLIENT_BATCH, "in_flight": CLIENT_BATCHES_IN_FLIGHT}
        return count / float(self._cluster.client.call("publish", topic=self._name, **messages, **tuning))

    def stored(self) -> int:
        return int(self._cluster.client.call("count", topic=self._name))


def measure(bench: Bench) -> Iterator[Figure]:
    with (
        tempfile.TemporaryDirectory(prefix="outboxd-rocketmq-") as directory,
        closing(RocketMQ(Path(directory), JVM, STORE, secured=False)) as cluster,
    ):
        cluster.start()
        yield from against_client(bench, lambda: nullcontext(Topic(cluster)), bench.size(workload.LARGE_BACKLOG // 2))
