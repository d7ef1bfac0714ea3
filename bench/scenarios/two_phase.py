"""Two-phase transfers by 64 clients, against an embedded Narayana and against the bare prepare and commit."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from tests.brokers.broker import maven_classpath
from tests.support import Database, wait_until
from tests.support.api import Api
from tests.support.connections import PASSWORD, USER
from tests.support.ports import HOST
from tests.support.processes import ROOT

from .. import meters, workload
from ..figures import Figure, share
from ..load import CLIENTS, run_load
from ..transfers import ACCOUNTS, Transfers, open_fund, total
from ..trial import Bench, Trial

SECONDS = 8
JVM_WARM_UP_SECONDS = 20

TRANSFER = [
    {"database": name, "statements": [{"run": f"UPDATE account SET amount = amount {change}", "expect_rows": 1}]}
    for name, change in [("a", "- :amount WHERE id = :from"), ("b", "+ :amount WHERE id = :to")]
]
CALLS = f"""
local count = 0
function request()
  count = count + 1
  local body = '{{"name":"transfer","params":{{"amount":1,"from":%d,"to":%d}}}}'
  return wrk.format('PUT', string.format('%s-%09d', wrk.path, count), nil,
    string.format(body, math.random({ACCOUNTS}) - 1, math.random({ACCOUNTS}) - 1))
end
"""

NARAYANA = [
    "org.jboss.narayana.jta:narayana-jta:7.0.2.Final",
    "jakarta.transaction:jakarta.transaction-api:2.0.1",
    "org.jboss:jboss-transaction-spi:8.0.0.Final",
    "org.jboss.logging:jboss-logging:3.5.3.Final",
    "org.apache.activemq:artemis-journal:2.33.0",
    "org.slf4j:slf4j-nop:2.0.13",
    "org.postgresql:postgresql:42.7.4",
    "org.mariadb.jdbc:mariadb-java-client:3.4.1",
]
# The journal shares its syncs between transactions, where the default store writes and syncs a file for each.
JVM = [
    "-Xms512m",
    "-Xmx512m",
    "-XX:+UseParallelGC",
    "-DObjectStoreEnvironmentBean.objectStoreType="
    "com.arjuna.ats.internal.arjuna.objectstore.hornetq.HornetqObjectStoreAdaptor",
    "-DHornetqJournalEnvironmentBean.asyncIO=false",
    "-DHornetqJournalEnvironmentBean.syncDeletes=false",
    "-DHornetqJournalEnvironmentBean.bufferFlushesPerSecond=1000",
    "-DCoordinatorEnvironmentBean.transactionStatusManagerEnable=false",
    "-DCoordinatorEnvironmentBean.defaultTimeout=0",
]

# Two round trips. The name cannot be a parameter, so this takes the simple protocol.
BARE_BRANCH = f"""
\\set account random(0, {ACCOUNTS - 1})
BEGIN\\; UPDATE account SET amount = amount + 1 WHERE id = :account\\; PREPARE TRANSACTION 'bare-:side-:client_id';
COMMIT PREPARED 'bare-:side-:client_id';
"""


def measure(bench: Bench) -> Iterator[Figure]:
    for engine, by_bare_branches in [("postgres", _by_pgbench), ("mariadb", _by_bare_xa)]:
        contenders = {"outboxd": _by_outboxd, "Narayana": _by_narayana, "two bare branches": by_bare_branches}
        runs = bench.interleave({name: partial(each, bench, engine) for name, each in contenders.items()})
        ours, java, bare = (Figure(f"{engine}, {name}", [run.rate for run in runs[name]], "/s") for name in runs)
        yield from (ours, java, bare)
        yield Figure(f"{engine}, against Narayana", [ours.value / java.value], "x", ("at least", 2))
        yield share(f"{engine}, against the bare branches", ours, bare, ("at least", 85))
        yield Figure(f"{engine}, peak memory", [max(run.peak_mb for run in runs["outboxd"])], "MB")


def _open_accounts(trial: Trial, engine: str) -> tuple[Database, Database]:
    a, b = open_fund(trial, engine), open_fund(trial, engine)
    workload.settle(b)
    return a, b


def _check_totals(a: Database, b: Database, count: int) -> None:
    if (-total(a), total(b)) != (count, count):
        raise AssertionError(f"{count:,} transfers took {-total(a):,} and gave {total(b):,}")


def _by_outboxd(bench: Bench, engine: str) -> Transfers:
    with Trial(bench) as trial, closing(Api()) as api:
        a, b = _open_accounts(trial, engine)
        transactions = {"database": "a", "define": {"transfer": TRANSFER}, "connections": CLIENTS, "timeout": "30s"}
        databases = {"a": {"url": a.url}, "b": {"url": b.url}}
        trial.outboxd.write_config({"databases": databases, "transactions": transactions, "api": api.settings})
        relay = trial.outboxd.start(databases=2)
        run_load(api, "/v1/transactions/warm-up", CALLS, 3)
        load = run_load(api, "/v1/transactions/measured", CALLS, bench.seconds(SECONDS))
        wait_until(lambda: not api.get("/v1/transactions")["transactions"], "the last transfers")
        peak_mb = meters.peak_resident_mb(relay.pid)
        trial.outboxd.finish()
        _check_totals(a, b, a.count("outbox_transaction"))
        return Transfers(load.rate, peak_mb)


def _jdbc_url(database: Database) -> str:
    scheme, options = ("postgresql", "") if database.dialect == "postgres" else ("mariadb", "&useServerPrepStmts=true")
    return f"jdbc:{scheme}://{HOST}:{database.address.port}/{database.name}?user={USER}&password={PASSWORD}{options}"


def _by_narayana(bench: Bench, engine: str) -> Transfers:
    with Trial(bench) as trial:
        a, b = _open_accounts(trial, engine)
        seconds = bench.seconds(SECONDS)
        source = Path(__file__).parents[1] / "java" / "XaTransfers.java"
        java = [ROOT / "tools/toolchain", "java", "java", *JVM, "-cp", maven_classpath(*NARAYANA), source]
        times_ms = [round(1000 * each) for each in (bench.seconds(JVM_WARM_UP_SECONDS), seconds)]
        command = map(str, [*java, _jdbc_url(a), _jdbc_url(b), CLIENTS, ACCOUNTS, *times_ms])
        output = subprocess.run(list(command), cwd=trial.directory, stdout=subprocess.PIPE, check=True).stdout
        measured, in_all = map(int, output.split()[-2:])
        _check_totals(a, b, in_all)
        return Transfers(measured / seconds)


def _by_pgbench(bench: Bench, engine: str) -> Transfers:
    """Both databases at once, with nothing to tie their branches together: no log, no decision and no HTTP."""
    with Trial(bench) as trial:
        databases = _open_accounts(trial, engine)
        script = trial.directory / "branch.sql"
        script.write_text(BARE_BRANCH)
        options = ["--no-vacuum", f"--client={CLIENTS}", f"--time={round(bench.seconds(SECONDS))}", f"--file={script}"]
        runs = [
            subprocess.Popen(
                [each.engine.program("pgbench"), *options, f"--define=side={side}", each.url],
                stdout=subprocess.PIPE,
                text=True,
            )
            for side, each in enumerate(databases)
        ]
        rates = [float(rate) for run in runs for rate in re.findall(r"^tps = ([\d.]+)", run.communicate()[0], re.M)]
        if any(run.returncode for run in runs):
            raise AssertionError("pgbench failed")
        return Transfers(sum(rates) / 2)


def _by_bare_xa(bench: Bench, engine: str) -> Transfers:
    """The same on MariaDB."""
    with Trial(bench) as trial:
        a, b = _open_accounts(trial, engine)
        load = [CLIENTS, ACCOUNTS, round(1000 * bench.seconds(SECONDS))]
        command = [ROOT / "build/bench/bare_xa", a.address.port, USER, PASSWORD, *load, a.name, b.name]
        branches, seconds = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=True).stdout.split()
        if total(a) + total(b) != int(branches):
            raise AssertionError(f"{int(branches):,} branches gave {total(a) + total(b):,}")
        return Transfers(int(branches) / 2 / float(seconds))
