"""The sql sink with ten million rows in the inbox, against an empty one."""

from collections.abc import Iterator
from functools import partial

from tests.support import Database

from .. import workload
from ..figures import Figure, share
from ..transfers import ACCOUNTS, by_outboxd, open_fund
from ..trial import Bench, Trial

ROWS = 10_000_000

# For each kind of key, SQL for: the key of old row n, and the idempotency key of new message n.
KEYS = {
    "message ids": ("CONCAT('0000', {spread}, LEFT({noise}, 20))", "NULL"),
    "random serials": ("CONCAT('transfer.debited:', {spread}, LEFT({noise}, 20))", "MD5(CONCAT(n, NOW()))"),
}
# Twelve hexadecimal digits that rise evenly over their whole range, so that random ones fall between them everywhere.
SPREAD = {
    "postgres": "lpad(to_hex(n * CAST({step} AS BIGINT)), 12, '0')",
    "mysql": "LOWER(LPAD(HEX(n * {step}), 12, '0'))",
}
DIGEST = {"postgres": "sha256(int4send(n))", "mysql": "UNHEX(SHA2(n, 256))"}


def measure(bench: Bench) -> Iterator[Figure]:
    rows, count = bench.size(ROWS), bench.size(workload.BACKLOG)
    for engine in ["postgres", "mariadb"]:
        for kind, (old_key, serial) in KEYS.items():
            with Trial(bench) as trial:
                fund = open_fund(trial, engine)
                _fill(fund, old_key, rows)
                transfer = partial(by_outboxd, bench, engine, ACCOUNTS, count, serial=serial)
                runs = bench.interleave({"empty inbox": transfer, f"{rows:,} rows": partial(transfer, fund)})
            empty, full = (
                Figure(f"{engine}, {kind}, {name}", [run.rate for run in each], "/s") for name, each in runs.items()
            )
            yield from (empty, full, share("share of the empty inbox's rate", full, empty, ("at least", 50)))


def _fill(fund: Database, key: str, rows: int) -> None:
    key = key.format(spread=SPREAD[fund.dialect].format(step=2**48 // (rows + 1)), noise="MD5(CONCAT(n))")
    fund.query(
        f"INSERT INTO outbox_inbox (consumer, idempotency_key, payload_hash) SELECT 'credit', {key},"
        f" {DIGEST[fund.dialect]} FROM {workload.SERIES[fund.dialect].format(count=rows)}"
    )
    workload.settle(fund)
