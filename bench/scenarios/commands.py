"""The time of each command, on a small and a large database of each kind."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from tests.support import Database

from .. import workload
from ..figures import Figure
from ..nginx import deliveries
from ..trial import EVERY_ENGINE, Bench, Trial
from ..workload import ROUTE, TOPIC

SMALL, LARGE = 160, 160_000  # Messages delivered. A quarter as many are dead letters, half messages and transactions.
TOPICS = 8  # The route that rejects takes two of them.
UNFINISHED = 10  # Of the transactions.
REJECTED = 422


def measure(bench: Bench) -> Iterator[Figure]:
    yield from bench.cells({engine: partial(_cell, bench) for engine in EVERY_ENGINE})


def _cell(bench: Bench, engine: str) -> Iterator[Figure]:
    count = bench.size(LARGE // TOPICS) * TOPICS
    large, small = ([_time_commands(bench, engine, size) for _ in range(bench.runs)] for size in (count, SMALL))
    for command in large[0]:
        details = [Figure("small", [run[command] for run in small], "ms")]
        yield Figure(f"{engine}, {command}", [run[command] for run in large], "ms", details=details)


def _time_commands(bench: Bench, engine: str, count: int) -> dict[str, float]:
    """In an order that leaves each its work. No relay runs meanwhile."""
    milliseconds: dict[str, float] = {}

    def run(name: str, command: str, mention: str, times: int = 1, stdin: str = "") -> None:
        """Its JSON output must have the mention that many times or more."""
        started = time.monotonic()
        result = trial.outboxd.run(*command.split(), "--json", stdin=stdin, expect=None if command == "doctor" else 0)
        milliseconds[name] = 1000 * (time.monotonic() - started)
        if result.stdout.count(mention) < times:
            raise AssertionError(f"{name} did not print {mention} {times:,} times:\n{result.stdout[:3000]}")

    with Trial(bench) as trial:
        database = trial.fresh_database(engine, init=False)
        run("`init` of an empty database", f"init --db {database.url}", '"changed": true')
        first_id, config = _fill(trial, database, count)
        of_topic = count // TOPICS
        run("`init` again", "init", '"changed": false')
        run("`status`", "status", '"dead":', 2)
        run("`show ID`", f"show {first_id}", "SUCCESS")
        run("`show --key`", "show --key order-1", "DEAD")
        run("`doctor`", "doctor", "found by index")
        run("`half list`", "half list", "reserved-", min(2 * of_topic, 100))
        run("`transaction list`", "transaction list", "transfer-", UNFINISHED)
        run("`dead list`", "dead list", "HTTP 422", min(2 * of_topic, 100))
        run("`dead list --summary`", "dead list --summary", f": {2 * of_topic},")
        run("`route pause`", f"route pause {ROUTE}", '"changed": true')
        run("`route resume`", f"route resume {ROUTE}", '"changed": true')
        run("`erase`", "erase --key order-2", '"erased": 1,')
        run("`dead replay` of half", f"dead replay --topic {TOPIC}.0 --rate 1000000", f'"replayed": {of_topic},')
        run("`dead discard` of half", f"dead discard --topic {TOPIC}.1", f'"discarded": {of_topic},')
        run("`archive` of all", "archive --older-than 0", f'"archived": {count - 1},')
        run("`archive export` of all", "archive export", "\n", count)
        run("`route rewind`", f"route rewind {ROUTE} earliest", f'"entries": {count}')
        config["routes"]["rejected"]["shards"] = 4
        trial.outboxd.write_config(config)
        run("`route apply`, resharding", "route apply rejected", '"changed": true')
        run("`route drop`", "route drop rejected", '"abandoned":')
        run("`send` of one", f"send {TOPIC} {workload.payload(0)}", '"count": 1,')
        run("`send` of as many again", f"send {TOPIC}", f'"count": {count},', stdin=f"{workload.payload(0)}\n" * count)
    return milliseconds


def _fill(trial: Trial, database: Database, count: int) -> tuple[str, dict[str, Any]]:
    """Returns the id of a delivered message, and the config."""
    nginx, rejecting = trial.nginx(), trial.nginx(failing_with=REJECTED)
    rejected = {"topics": [f"{TOPIC}.0", f"{TOPIC}.1"], "http": {"url": rejecting.url, "dead_on": [REJECTED]}}
    config = {
        "databases": {"main": {"url": database.url}},
        "routes": {ROUTE: {"http": {"url": nginx.url}}, "rejected": {**rejected, "throttle": False}},
        "transactions": {"database": "main"},
    }
    trial.outboxd.write_config(config)
    workload.enqueue(database, count, topics=TOPICS, keys=count)
    trial.outboxd.start()
    workload.wait_for_position(database, count)
    trial.outboxd.finish()

    joined, now = partial(workload.joined, database), time.time_ns() // 1000
    series = workload.SERIES[database.dialect].format(count=count // 4)
    database.query(
        f"""INSERT INTO outbox_half (id, state, state_at, reserved_at, fingerprint, decided_by, checker, topic, payload)
        SELECT {joined("'reserved-'", "n")}, 1, {now} + n, {now}, n, 0, 'orders', '{TOPIC}', ? FROM {series}""",
        workload.payload(0),
    )
    database.query(
        f"""INSERT INTO outbox_transaction
            (id, attempt, name, request_hash, participants, state, due_after, finished_at)
        SELECT {joined("'transfer-'", "n")}, n, 'move', ?, 'main', 1, 0,
            CASE WHEN n > {UNFINISHED} THEN {now} ELSE 0 END FROM {series}""",
        bytes(32),
    )
    workload.settle(database)
    return deliveries(nginx, count)[0].id, config
