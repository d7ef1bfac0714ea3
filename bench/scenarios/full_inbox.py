"""The sql sink with ten million rows in the inbox, against an empty one."""

from collections.abc import Iterator
from functools import partial

from tests.support import Database

from .. import workload
from ..figures import Figure, share
from ..transfers import ACCOUNTS, by_outboxd, open_fund
from ..trial import Bench, Trial

ROWS = 10_000_000

# Keys rise evenly over the whole range of the hash, so that new ones fall between them everywhere.
FILL = {
    "postgres": "SELECT 'credit', decode(lpad(to_hex(n * CAST({step} AS BIGINT)), 12, '0'), 'hex')"
    " || substring(sha256(int4send(n)) FOR 26), sha256(int4send(n))",
    "mysql": "SELECT 'credit', UNHEX(CONCAT(LPAD(HEX(n * {step}), 12, '0'), LEFT(SHA2(n, 256), 52))),"
    " UNHEX(SHA2(n, 256))",
}


def measure(bench: Bench) -> Iterator[Figure]:
    rows, count = bench.size(ROWS), bench.size(workload.BACKLOG)
    for engine in ["postgres", "mariadb"]:
        with Trial(bench) as trial:
            fund = open_fund(trial, engine)
            _fill(fund, rows)
            runs = bench.interleave(
                {
                    "empty inbox": partial(by_outboxd, bench, engine, ACCOUNTS, count),
                    f"{rows:,} rows": partial(by_outboxd, bench, engine, ACCOUNTS, count, fund),
                }
            )
        empty, full = (Figure(f"{engine}, {name}", [run.rate for run in each], "/s") for name, each in runs.items())
        yield from (empty, full, share("share of the empty inbox's rate", full, empty, ("at least", 50)))


def _fill(fund: Database, rows: int) -> None:
    select = FILL[fund.dialect].format(step=2**48 // (rows + 1))
    series = workload.SERIES[fund.dialect].format(count=rows)
    fund.query(f"INSERT INTO outbox_inbox (consumer, key_hash, payload_hash) {select} FROM {series}")
    workload.settle(fund)
