"""Half messages from 64 clients, and the two transactions of each as pgbench does them."""

import json
import re
import subprocess
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from tests.support import Database
from tests.support.api import Api

from . import meters, workload
from .nginx import deliveries, rate
from .trial import Bench, Trial

CLIENTS = 64
SECONDS = 10
SCRIPT = Path(__file__).with_name("half.lua")

PGBENCH_TABLE = "CREATE TABLE half (id BIGINT PRIMARY KEY, state SMALLINT NOT NULL, topic TEXT NOT NULL, payload TEXT)"
PGBENCH_SCRIPT = f"""\\set id random(1, 9000000000000000000)
INSERT INTO half VALUES (:id, 1, '{workload.TOPIC}', '{workload.payload(0).replace(":", "=")}');
UPDATE half SET state = 2 WHERE id = :id;
"""


@dataclass(frozen=True)
class Halves:
    rate: float  # Delivered a second.
    reserves: float = 0  # A second.
    database_cpu_us: float = 0  # For each message.
    peak_mb: float = 0
    relay_cpu_us: float = 0
    harness_cpu_us: float = 0  # Of wrk and nginx.

    def __format__(self, _: str) -> str:
        return f"{self.rate:,.0f}/s, database {self.database_cpu_us:.0f} µs each"


def by_pgbench(bench: Bench, protocol: str) -> Halves:
    with Trial(bench) as trial:
        database, server = trial.fresh_database(init=False), bench.server("postgres")
        database.query(PGBENCH_TABLE)
        (script := trial.directory / "half.sql").write_text(PGBENCH_SCRIPT)
        workload.settle(database)
        options = f"-n -M {protocol} -c {CLIENTS} -j 2 -T {bench.seconds(SECONDS):.0f}".split()
        cpu_before = meters.server_cpu_seconds(server)
        output = subprocess.check_output(["pgbench", *options, "-f", script, database.url], text=True)
        cpu_us = (meters.server_cpu_seconds(server) - cpu_before) * 1e6 / database.count("half")
        return Halves(float(re.findall(r"tps = ([\d.]+)", output)[0]), database_cpu_us=cpu_us)


def leave_undecided(database: Database, count: int) -> None:
    """All overdue, so that the reconciler works on them throughout. Their ids lie among those of the run."""
    database.query(
        f"""INSERT INTO outbox_half (id, state, state_at, reserved_at, fingerprint, decided_by, checker, topic, payload)
        SELECT md5(CAST(n AS TEXT)), 1, at, at, n, 0, 'orders', '{workload.TOPIC}', '{workload.payload(0)}'
        FROM generate_series(1, {count}) n,
            LATERAL (SELECT CAST(extract(epoch FROM now()) * 1000000 AS BIGINT) - {count} + n AS at) reserved"""
    )


def by_outboxd(bench: Bench, undecided: int = 0) -> Halves:
    """With default settings. The check's service answers 204, which is no verdict."""
    with Trial(bench) as trial, closing(Api()) as api:
        database, server, nginx = trial.fresh_database(), bench.server("postgres"), trial.nginx()
        if undecided:
            leave_undecided(database, undecided)
        workload.settle(database)
        half = {"checks": {"orders": {"http": {"url": trial.nginx().url}}}}
        trial.write_routes(database, {"orders": {"http": {"url": nginx.url}}}, api=api.settings, half=half)
        relay = trial.outboxd.start()
        body = json.dumps({"topic": workload.TOPIC, "payload": workload.payload(0), "check": "orders"})
        seconds = round(bench.seconds(SECONDS))

        def cpu_seconds() -> tuple[float, float, float]:
            harness = meters.cpu_seconds(nginx.pid) + meters.ended_children_cpu_seconds()
            return meters.server_cpu_seconds(server), meters.cpu_seconds(relay.pid), harness

        cpu_before = cpu_seconds()
        output = subprocess.check_output(
            ["wrk", "-t1", f"-c{CLIENTS}", f"-d{seconds}", "-s", SCRIPT, api.url, "--", api.token, body], text=True
        )
        spent = [after - before for after, before in zip(cpu_seconds(), cpu_before, strict=True)]
        if "Non-2xx" in output or "Socket errors" in output:
            raise AssertionError(f"some calls failed:\n{output}")
        api.post("/v1/half/last/cancel")  # Calls that wrk left open are committed no later than this one.
        confirmed = database.count("outbox_half WHERE state = 2")
        reserved = database.count("outbox_half") - 1 - undecided
        if undecided and database.count("outbox_half WHERE checks > 0") == 0:
            raise AssertionError("no undecided message was checked")
        database_us, relay_us, harness_us = (each * 1e6 / confirmed for each in spent)
        delivered = rate(deliveries(nginx, confirmed))
        peak_mb = meters.peak_resident_mb(relay.pid)
        result = Halves(delivered, reserved / seconds, database_us, peak_mb, relay_us, harness_us)
        trial.outboxd.finish()
        return result
