"""Credits to accounts: by outboxd's sql sink from a backlog, and by the textbook consumer."""

import subprocess
import time
from dataclasses import dataclass

from tests.support import Database, wait_until
from tests.support.connections import PASSWORD, USER
from tests.support.processes import ROOT

from . import meters, workload
from .trial import Bench, Trial

ACCOUNTS = 100_000
TEXTBOOK = ROOT / "build/bench/textbook"
CREDIT = {"run": "UPDATE account SET amount = amount + :amount WHERE id = :id", "expect_rows": 1}
RANDOM = {"postgres": "abs(hashint8extended(n, 0))", "mysql": "CONV(LEFT(MD5(n), 8), 16, 10)"}  # For each n.


@dataclass(frozen=True)
class Transfers:
    rate: float
    peak_mb: float = 0

    def __format__(self, _: str) -> str:
        return f"{self.rate:,.0f}/s"


def open_fund(trial: Trial, engine: str) -> Database:
    fund = trial.fresh_database(engine)
    fund.query("CREATE TABLE account (id INTEGER PRIMARY KEY, amount BIGINT NOT NULL)")
    fund.query(f"INSERT INTO account SELECT n - 1, 0 FROM {workload.SERIES[fund.dialect].format(count=ACCOUNTS)}")
    fund.query("VACUUM (ANALYZE) account" if fund.dialect == "postgres" else "ANALYZE TABLE account")
    return fund


def total(fund: Database) -> int:
    return int(fund.value("SELECT SUM(amount) FROM account"))


def by_textbook(bench: Bench, engine: str, accounts: int, clients: int) -> Transfers:
    with Trial(bench) as trial:
        fund = open_fund(trial, engine)
        workload.settle(fund)
        login = [fund.dialect, fund.address.port, USER, PASSWORD, fund.name]
        command = [TEXTBOOK, *login, clients, accounts, round(1000 * bench.seconds(4))]
        count, seconds = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=True).stdout.split()
        if total(fund) != int(count):
            raise AssertionError(f"the textbook consumer credited {total(fund):,} of {int(count):,}")
        return Transfers(int(count) / float(seconds))


def by_outboxd(
    bench: Bench,
    engine: str,
    accounts: int,
    count: int,
    fund: Database | None = None,
    *,
    keyed: bool = True,
    serial: str = "NULL",
) -> Transfers:
    """With default settings, from another database of the same server. A message's key, if any, is its account.

    serial is SQL for the idempotency key of message n.
    """
    with Trial(bench) as trial:
        wallet, fund = trial.fresh_database(engine), fund or open_fund(trial, engine)
        account = f"{RANDOM[wallet.dialect]} % {accounts}"
        key = "CONCAT(id)" if keyed else "NULL"
        wallet.query(
            f"""INSERT INTO outbox_message (topic, msg_key, idempotency_key, payload)
            SELECT 'transfer.debited', {key}, {serial},
                CONCAT('{{"id":', id, ',"amount":1,"serial":', n, '}}')
            FROM (SELECT n, {account} AS id FROM {workload.SERIES[wallet.dialect].format(count=count)}) transfers"""
        )
        workload.settle(wallet)
        trial.outboxd.write_config(
            {
                "databases": {"wallet": {"url": wallet.url}, "fund": {"url": fund.url}},
                "routes": {"credit": {"from": "wallet", "sql": {"database": "fund", "statements": [CREDIT]}}},
            }
        )
        expected = total(fund) + count
        relay = trial.outboxd.spawn("run")
        wait_until(lambda: workload.head(wallet), "the first messages to be read")
        started = time.monotonic()
        workload.wait_for_position(wallet, count)
        wait_until(lambda: total(fund) >= expected, "the last credits")
        transfers = Transfers(count / (time.monotonic() - started), meters.peak_resident_mb(relay.pid))
        trial.outboxd.finish()
        if total(fund) != expected:
            raise AssertionError(f"{total(fund) - expected:,} credits too many")
        return transfers
