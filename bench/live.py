"""Queues whose worker is already running when producers start, and the statement by which each takes a message."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from tests.support import Database, wait_until

from . import workload
from .drain import ROUTE
from .peer import Peer, load_peer, starter
from .trial import Trial


def payload_sql(order: str) -> str:
    """order is SQL for a number of ten digits."""
    return f"'{workload.BEFORE_ORDER}' || CAST({order} AS BIGINT) || '{workload.AFTER_ORDER}'"


def insert_message(order: str) -> str:
    return f"INSERT INTO outbox_message (topic, payload) VALUES ('{workload.TOPIC}', {payload_sql(order)})"


def add_job(order: str) -> str:
    """With no job key the mode has no effect, but this one runs fewer statements inside add_job."""
    payload = f"CAST({payload_sql(order)} AS JSON)"
    return f"SELECT id FROM graphile_worker.add_job('post', {payload}, job_key_mode => 'unsafe_dedupe')"


@dataclass(frozen=True)
class Queue:
    database: Database
    statement: Callable[[str], str]  # Given SQL for an order's number.


Serve = Callable[[Trial, str], AbstractContextManager[Queue]]  # Given the receiver's URL.


@contextmanager
def serve_outboxd(trial: Trial, url: str) -> Iterator[Queue]:
    database = trial.fresh_database()
    trial.write_routes(database, {ROUTE: {"http": {"url": url}}})
    trial.outboxd.start()
    yield Queue(database, insert_message)
    trial.outboxd.finish()


@contextmanager
def serve_graphile(peer: Peer, trial: Trial, url: str) -> Iterator[Queue]:
    database = load_peer(trial, peer, 0)
    listeners = "pg_stat_activity WHERE datname = current_database() AND starts_with(query, 'LISTEN')"
    with starter(trial, peer, database, url) as start:
        start()
        wait_until(lambda: database.count(listeners) == peer.processes, "the workers to listen")
        yield Queue(database, add_job)
