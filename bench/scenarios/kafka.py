"""A backlog in PostgreSQL to Kafka, against Debezium's outbox router; and from Kafka back into PostgreSQL."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

from tests.brokers.kafka import Kafka
from tests.support import Database, wait_until

from .. import debezium, meters, workload
from ..broker import Run
from ..figures import Figure, share
from ..trial import Bench, Trial

TRANSACTION_ROWS = 10_000  # One huge transaction would make logical decoding spill to disk.
BROKER_JVM = ["java", "-Xmx1g", "-XX:+UseParallelGC"]
POLL_SECONDS = 0.5


def measure(bench: Bench) -> Iterator[Figure]:
    count = max(bench.size(workload.LARGE_BACKLOG) // TRANSACTION_ROWS, 1) * TRANSACTION_ROWS
    with Trial(bench) as trial, closing(Kafka(trial.directory, BROKER_JVM)) as kafka:
        kafka.start()
        server = bench.server("postgres")
        server.settings["wal_level"] = "logical"
        server.restart()
        # These also warm up the database's memory, and the broker, whose compiler is busy for two million records.
        for _ in range(2):
            _, topic = relay(bench, kafka, count, start_outboxd)
        feeds = bench.interleave({"feed": partial(feed, bench, kafka, topic, count)})["feed"]
        runs = bench.interleave(
            {
                "outboxd": lambda: relay(bench, kafka, count, start_outboxd)[0],
                "Debezium": lambda: relay(bench, kafka, count, start_debezium, debezium.prepare)[0],
            }
        )
    ours, theirs = (Figure(f"to Kafka, {name}", [run.rate for run in each], "/s") for name, each in runs.items())
    yield from (ours, theirs, Figure("against Debezium", [ours.value / theirs.value], "x", ("at least", 2)))
    ours, theirs = (Figure(f"peak memory, {name}", [run.peak_mb for run in each], "MB") for name, each in runs.items())
    yield from (ours, theirs, share("share of Debezium's", ours, theirs, ("at most", 20)))
    yield Figure("feed from Kafka into the log", [run.rate for run in feeds], "/s")
    yield Figure("peak memory, feed", [run.peak_mb for run in feeds], "MB")


def start_outboxd(trial: Trial, database: Database, kafka: Kafka, topic: str) -> int:
    trial.write_routes(database, {"orders": kafka.sink(topic)})
    return trial.outboxd.spawn("run").pid


def start_debezium(trial: Trial, database: Database, kafka: Kafka, topic: str) -> int:
    return trial.adopt(debezium.start(trial.directory, database, kafka.address(), topic))


def relay(
    bench: Bench,
    kafka: Kafka,
    count: int,
    start: Callable[[Trial, Database, Kafka, str], int],
    prepare: Callable[[Database], None] | None = None,
) -> tuple[Run, str]:
    """The rate runs from the broker's first append to its last. Also returns the topic."""
    topic = kafka.destination(settings={"message.timestamp.type": "LogAppendTime"})
    with Trial(bench) as trial:
        database = trial.fresh_database()
        if prepare is not None:
            prepare(database)
        for _ in range(0, count, TRANSACTION_ROWS):
            workload.enqueue(database, min(TRANSACTION_ROWS, count), keys=workload.KEYS)
        workload.settle(database)
        pid = start(trial, database, kafka, topic)
        try:
            while_it_grows(lambda: int(kafka.ask("count", topic)[0]), count)
        except TimeoutError as error:
            error.add_note("".join(log.read_text()[:6000] for log in trial.directory.glob(debezium.LOG)))
            raise
        peak_mb = meters.peak_resident_mb(pid)
        os.kill(pid, signal.SIGKILL)  # A database cannot be dropped while its slot is in use.
        wait_until(lambda: database.count("pg_replication_slots WHERE active") == 0, "the slot to be let go")
    different, milliseconds = map(int, kafka.ask("survey", topic, str(workload.PAYLOAD_BYTES)))
    if different < count:
        raise AssertionError(f"{different:,} of {count:,} messages arrived whole")
    return Run(different * 1000 / milliseconds, peak_mb), topic


def feed(bench: Bench, kafka: Kafka, topic: str, count: int) -> Run:
    with Trial(bench) as trial:
        database = trial.fresh_database()
        routes = {"orders": kafka.sink(topic)}  # Paused: records without a route would become dead letters.
        trial.write_routes(database, routes)
        trial.outboxd.run("run", "--drain")
        trial.outboxd.run("route", "pause", "orders")
        trial.write_routes(database, routes, feeds={"in": kafka.feed(topic, group=database.name, properties={})})
        pid = trial.outboxd.spawn("run").pid
        while_it_grows(lambda: workload.head(database), count)
        rows, microseconds = database.query("SELECT COUNT(*), MAX(logged_at) - MIN(created_at) FROM outbox_log")[0]
        return Run(rows * 1e6 / microseconds, meters.peak_resident_mb(pid))


def while_it_grows(progress: Callable[[], int], count: int) -> None:
    def is_past(earlier: int) -> bool:
        time.sleep(POLL_SECONDS)  # Asking takes CPU from the contenders.
        return progress() > earlier

    while (reached := progress()) < count:
        wait_until(partial(is_past, reached), f"more than {reached:,} of {count:,} messages")
