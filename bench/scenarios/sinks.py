"""Short runs to the sql, Kafka, RabbitMQ and RocketMQ sinks, with small and large payloads and one hot key."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from tests.brokers.kafka import Kafka
from tests.brokers.rabbitmq import RabbitMQ
from tests.brokers.rocketmq import RocketMQ

from .. import workload
from ..broker import check_stored, delivered, drain_by_progress
from ..case import Case
from ..drain import Drain, cost_figure
from ..figures import Figure
from ..nginx import Manner
from ..trial import EVERY_ENGINE, Bench, Trial
from . import kafka, rabbitmq, rocketmq

SMALL = Manner(payload_bytes=50)
CASES = {
    "50 B": Case(60_000, receiver=SMALL),
    "256 KB": Case(500, receiver=Manner(payload_bytes=256_000)),
    "one hot key": Case(1_500, keys=1, receiver=SMALL),
}


@dataclass(frozen=True)
class Target:
    """An empty table, topic or queue."""

    sink: Mapping[str, Any]
    stored: Callable[[], int]
    databases: Mapping[str, Any] = field(default_factory=dict)


NewTarget = Callable[[Trial], Target]


def measure(bench: Bench) -> Iterator[Figure]:
    for engine in EVERY_ENGINE:
        yield from _cells(bench, f"sql on {engine}", engine, partial(_new_table, engine))
    for name, start in {"kafka": _kafka, "rabbitmq": _rabbitmq, "rocketmq": _rocketmq}.items():
        if any(bench.wants(f"{name}, {case}") for case in CASES):
            with Trial(bench) as trial, start(trial) as new_target:
                _drain(bench, "postgres", new_target, CASES["50 B"])  # To warm the broker up.
                yield from _cells(bench, name, "postgres", new_target)


def _cells(bench: Bench, sink: str, engine: str, new_target: NewTarget) -> Iterator[Figure]:
    def cell(case: Case, name: str) -> Iterator[Figure]:
        drains = [_drain(bench, engine, new_target, case) for _ in range(bench.runs)]
        yield cost_figure(name, drains, case.receiver.payload_bytes)

    return bench.cells({f"{sink}, {name}": partial(cell, case) for name, case in CASES.items()})


def _drain(bench: Bench, engine: str, new_target: NewTarget, case: Case) -> Drain:
    case = case.resized(bench.size(case.count))
    with Trial(bench) as trial:
        database, target = trial.fresh_database(engine), new_target(trial)
        databases = {"main": {"url": database.url}, **target.databases}
        trial.outboxd.write_config(
            {"databases": databases, "routes": {workload.ROUTE: {"from": "main", **target.sink}}}
        )
        case.enqueue(database, case.count)
        drain = drain_by_progress(bench, trial, database, case.count, delivered)
        check_stored(target.stored(), case.count)
        return drain


def _new_table(engine: str, trial: Trial) -> Target:
    database = trial.fresh_database(engine)
    database.query(f"CREATE TABLE received (data {'LONGTEXT' if database.dialect == 'mysql' else 'TEXT'} NOT NULL)")
    sink = {"sql": {"database": "target", "statements": [{"run": "INSERT INTO received (data) VALUES (:data)"}]}}
    return Target(sink, partial(database.count, "received"), {"target": {"url": database.url}})


@contextmanager
def _kafka(trial: Trial) -> Iterator[NewTarget]:
    def new_topic(_: Trial) -> Target:
        topic = broker.destination()
        return Target(broker.sink(topic), lambda: int(broker.ask("count", topic)[0]))

    with closing(Kafka(trial.directory, kafka.BROKER_JVM)) as broker:
        broker.start()
        yield new_topic


@contextmanager
def _rabbitmq(trial: Trial) -> Iterator[NewTarget]:
    def new_queue(_: Trial) -> Target:
        queue = rabbitmq.Queue(broker, broker.destination())
        return Target(queue.sink, queue.stored)

    with closing(RabbitMQ(trial.directory)) as broker:
        broker.start()
        yield new_queue


@contextmanager
def _rocketmq(trial: Trial) -> Iterator[NewTarget]:
    def new_topic(_: Trial) -> Target:
        topic = rocketmq.Topic(cluster)
        return Target(topic.sink, topic.stored)

    with closing(RocketMQ(trial.directory, rocketmq.JVM, rocketmq.STORE, secured=False)) as cluster:
        cluster.start()
        yield new_topic
