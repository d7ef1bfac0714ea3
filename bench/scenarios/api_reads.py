"""How long the API's reads take with a million dead letters."""

import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial

from tests.support import Database
from tests.support.api import Api

from .. import workload
from ..drain import ROUTE
from ..figures import Figure
from ..load import seconds_to_get
from ..trial import EVERY_ENGINE, Bench, Trial

LETTERS = 1_000_000
RARE = 100_000  # One letter in this many has another topic and error.

# Each read, and what its answer must mention.
READS = {
    "/v1/status": '"dead":',
    "/v1/dead": "HTTP 500",
    "/v1/dead/summary": "HTTP 422",
    "/v1/dead/summary?topic=order.*": "HTTP 500",
    "/v1/dead?cause=HTTP+500": "order.created",
    "/v1/dead?cause=HTTP+422": "refund.made",
    "/v1/dead?error=no+such+account": "refund.made",
    "/v1/dead?topic=refund.*": "HTTP 422",
    "/v1/dead?until=-1d": '"dead":[]',
    "/v1/messages?key=order-7": "DEAD",
}


def measure(bench: Bench) -> Iterator[Figure]:
    for engine in EVERY_ENGINE:
        with Trial(bench) as trial, closing(Api()) as api:
            database = trial.fresh_database(engine)
            trial.write_routes(database, {ROUTE: {"http": {"url": trial.nginx().url}}}, api=api.settings)
            trial.outboxd.run("run", "--drain")
            bury(database, max(bench.size(LETTERS), RARE))
            trial.outboxd.start()
            for path, mention in READS.items():
                seconds = [seconds_to_get(api, path, mention) for _ in range(bench.runs)]
                yield Figure(f"`{path}`, {engine}", seconds, "s", ("at most", 1))
            trial.outboxd.finish()


def bury(database: Database, count: int) -> None:
    """Dead letters that each hold a key, and whose errors all differ after the cause."""

    joined = partial(workload.joined, database)

    def rarely(rare: str, usual: str) -> str:
        return f"CASE WHEN n % {RARE} = 0 THEN '{rare}' ELSE '{usual}' END"

    then = f"{time.time_ns() // 1000 - 3_600_000_000} + n"
    error = joined(rarely("HTTP 422: no such account, request ", "HTTP 500: internal error, request "), "n")
    key = joined("'order-'", "n")
    database.query(
        "INSERT INTO outbox_dead (route_id, seq, key_hash, holds, died_at, retry_count, attempts, last_error, trail,"
        " id, created_at, logged_at, deliver_at, size, topic, msg_key, payload)"
        f" SELECT {database.value('SELECT route_id FROM outbox_route')}, n, n, 1, {then}, 0, 1, {error},"
        f" {joined(f'({then})', repr(' '), error)}, n, {then}, {then}, 0, {workload.PAYLOAD_BYTES},"
        f" {rarely('refund.made', workload.TOPIC)}, {key}, '{workload.payload(0)}'"
        f" FROM {workload.SERIES[database.dialect].format(count=count)}"
    )
    workload.settle(database)
