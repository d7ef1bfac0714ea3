"""One transfer as a local transaction, by two-phase commit, through the message table and as a half message."""

import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from tests.support import ENGINES, Database, Server, wait_until
from tests.support.api import Api
from tests.support.four_ways import start_four_ways
from tests.support.processes import ROOT

from .. import workload
from ..figures import Figure
from ..transfers import ACCOUNTS
from ..trial import SERVER_SETTINGS, Bench, Trial

CLIENT = ROOT / "build/bench/four_ways"
CLIENTS = 64
SECONDS = 8
SAMPLE_GAP_SECONDS = 0.025
OPENING_CENTS = 10**9
WAYS = {"local": "local transaction", "two-phase": "two-phase commit", "table": "message table", "half": "half message"}

# pg_locks does not show row locks. So each debit also takes a lock that it does show, and that makes nobody wait.
MARK_HOLDERS = [
    """CREATE FUNCTION mark() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN PERFORM pg_advisory_xact_lock_shared(64); RETURN NULL; END $$""",
    "CREATE TRIGGER mark AFTER UPDATE ON wallet FOR EACH ROW EXECUTE FUNCTION mark()",
]
HOLDERS = "SELECT COUNT(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = 64"


@dataclass(frozen=True)
class Run:
    rate: float
    median_ms: float
    p99_ms: float
    lock_ms: float
    aborted: int

    def __format__(self, _: str) -> str:
        return f"{self.rate:,.0f}/s, {self.median_ms:.1f} ms, locked {self.lock_ms:.2f} ms, {self.aborted} aborted"


def open_accounts(database: Database, table: str, cents: int) -> None:
    database.query(f"CREATE TABLE {table} (user_id INTEGER PRIMARY KEY, cents BIGINT NOT NULL)")
    database.query(f"INSERT INTO {table} SELECT generate_series(0, {ACCOUNTS - 1}), {cents}")
    database.query(f"VACUUM (ANALYZE) {table}")


def count_holders(wallet: Database, until: float) -> float:
    samples = []
    with closing(wallet.connect()) as connection:
        while time.monotonic() < until:
            samples.append(connection.query(HOLDERS)[0][0])
            time.sleep(SAMPLE_GAP_SECONDS)
    return float(statistics.mean(samples))


def run(bench: Bench, server: Server, way: str, accounts: int) -> Run:
    with Trial(bench) as trial, closing(Api()) as api:
        wallet, fund = trial.database(server), trial.database(server)
        open_accounts(wallet, "wallet", OPENING_CENTS)
        for statement in MARK_HOLDERS:
            wallet.query(statement)
        open_accounts(wallet, "account", 0)
        open_accounts(fund, "account", 0)
        workload.settle(wallet)
        environment = os.environ | start_four_ways(trial.outboxd, wallet, fund, api)
        seconds = bench.seconds(SECONDS)
        command = [str(each) for each in (CLIENT, way, CLIENTS, accounts, round(1000 * seconds))]
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as client:
            assert client.stdout is not None
            client.stdout.readline()
            started = time.monotonic()
            holders = count_holders(wallet, started + seconds)
            made, aborted, median_us, p99_us = map(int, client.stdout.readline().split())
        debiting = time.monotonic() - started

        credited = partial((wallet if way == "local" else fund).value, "SELECT SUM(cents) FROM account")
        wait_until(lambda: credited() >= made, "the last credits")
        rate = made / (time.monotonic() - started)
        trial.outboxd.finish()
        debited = ACCOUNTS * OPENING_CENTS - wallet.value("SELECT SUM(cents) FROM wallet")
        if not debited == credited() == made:
            raise AssertionError(f"{made:,} transfers debited {debited:,} and credited {credited():,}")
    wallet.drop()
    fund.drop()
    lock_seconds = holders * debiting / (made + aborted)  # By Little's law.
    return Run(rate, median_us / 1000, p99_us / 1000, lock_seconds * 1000, aborted)


def measure(bench: Bench) -> Iterator[Figure]:
    settings = {**SERVER_SETTINGS["postgres"], "max_prepared_transactions": 200}
    with Server.launch(ENGINES["postgres"], settings, durable=True) as server:
        for accounts, spread in [(ACCOUNTS, f"{ACCOUNTS:,} accounts"), (1, "one account")]:
            contenders = {f"{spread}, {name}": partial(run, bench, server, way, accounts) for way, name in WAYS.items()}
            for name, runs in bench.interleave(contenders).items():
                yield Figure(name, [each.rate for each in runs], "/s")
                yield Figure(f"{name}: median wait", [each.median_ms for each in runs], "ms")
                yield Figure(f"{name}: 99th percentile", [each.p99_ms for each in runs], "ms")
                yield Figure(f"{name}: wallet locked", [each.lock_ms for each in runs], "ms")
                if any(each.aborted for each in runs):
                    yield Figure(f"{name}: aborted", [each.aborted for each in runs])
