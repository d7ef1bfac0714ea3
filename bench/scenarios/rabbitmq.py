"""A backlog from PostgreSQL to RabbitMQ, against its Java client."""

import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from tests.brokers.broker import maven_classpath
from tests.brokers.rabbitmq import RabbitMQ

from .. import workload
from ..broker import against_client
from ..figures import Figure
from ..trial import Bench

CLIENT = ["com.rabbitmq:amqp-client:5.25.0", "org.slf4j:slf4j-nop:1.7.36"]
PUBLISHER = Path(__file__).parents[1] / "RabbitPublisher.java"
UNBOUND_EXCHANGE = "amq.fanout"  # For the JVM to warm up on.


@dataclass(frozen=True)
class Queue:
    broker: RabbitMQ
    name: str

    @property
    def sink(self) -> Mapping[str, Any]:
        return self.broker.sink(self.name)

    def publish_with_client(self, count: int) -> float:
        place = [self.broker.url(), self.name, UNBOUND_EXCHANGE, workload.TOPIC]
        messages = [workload.payload(1), str(count), str(workload.KEYS)]
        java = ["java", "-XX:+UseSerialGC", "-cp", maven_classpath(*CLIENT), str(PUBLISHER)]
        return float(subprocess.run([*java, *place, *messages], stdout=subprocess.PIPE, check=True).stdout)

    def stored(self) -> int:
        return self.broker.ready(self.name)


@contextmanager
def new_queue(broker: RabbitMQ) -> Iterator[Queue]:
    queue = Queue(broker, broker.destination())
    yield queue
    with broker.channel() as channel:
        channel.queue_delete(queue.name)


def measure(bench: Bench) -> Iterator[Figure]:
    with (
        tempfile.TemporaryDirectory(prefix="outboxd-bench-") as directory,
        closing(RabbitMQ(Path(directory))) as broker,
    ):
        broker.start()
        yield from against_client(bench, partial(new_queue, broker), bench.size(workload.BACKLOG))
