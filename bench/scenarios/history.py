"""Delivery, `status`, `show` and `doctor` with ten million messages in the log and the archive."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from tests.support import Database

from .. import workload
from ..burden import measure_burden, seconds_to_answer
from ..drain import ROUTE
from ..figures import Figure
from ..nginx import deliveries
from ..trial import Bench, Trial

ROWS = 10_000_000
OLDEST_KEY = "old-0"
RECONCILED_ROWS = 10_000

# Copies of the log's first row, each with a key of its own, too young to be archived during the measurement.
COPY_FIRST_ROW = """
    INSERT INTO {table} (seq, id, created_at, logged_at, deliver_at, size, topic, msg_key, payload)
    SELECT n, n, created_at, logged_at, deliver_at, size, topic,
        CASE n WHEN 1 THEN msg_key ELSE msg_key || n END, payload
    FROM (SELECT * FROM outbox_log WHERE seq = 1) original, generate_series({first}, {last}) n
"""


def measure(bench: Bench) -> Iterator[Figure]:
    count = bench.size(ROWS)
    with Trial(bench) as trial:
        database, oldest_id = with_history(trial, count)
        yield from measure_burden(bench, database, f"{count:,} rows in log and archive", oldest_id, OLDEST_KEY)
        yield _reconcile(bench, trial, database, count)


def with_history(trial: Trial, count: int) -> tuple[Database, str]:
    """A database that has delivered that many messages, and the id of the first."""
    database, nginx = trial.fresh_database(), trial.nginx()
    trial.write_routes(database, {ROUTE: {"http": {"url": nginx.url}}})
    workload.enqueue(database, 1, keys=1, key_prefix="old-")
    trial.outboxd.run("run", "--drain")
    [oldest] = deliveries(nginx, 1)
    _multiply(database, count)
    return database, oldest.id


def _reconcile(bench: Bench, trial: Trial, database: Database, count: int) -> Figure:
    """The keys are spread over the whole history, which costs more than recent ones would."""
    step = max(count // RECONCILED_ROWS, 2)
    query = f"SELECT 'old-0' || n FROM generate_series({step}, {count}, {step}) n"
    trial.write_routes(database, {}, reconcile={"rows": {"query": query, "topics": ["#"]}})
    rows = count // step
    seconds = [seconds_to_answer(trial, ["doctor"], f"a message for each of {rows} rows") for _ in range(bench.runs)]
    return Figure(f"`doctor`, reconciling {rows:,} rows", seconds, "s", ("at most", 1))


def _multiply(database: Database, count: int) -> None:
    """Turns one delivered message into that many, of which the older half is archived."""
    archived = count // 2
    copies = [
        COPY_FIRST_ROW.format(table="outbox_archive", first=1, last=archived),
        COPY_FIRST_ROW.format(table="outbox_log", first=archived + 1, last=count),
    ]
    with ThreadPoolExecutor() as pool:
        list(pool.map(database.query, copies))
    database.query(f"INSERT INTO outbox_block SELECT n, n FROM generate_series(1, {count // 1024}) n")
    database.query("DELETE FROM outbox_log WHERE seq = 1")
    database.query(f"UPDATE outbox_lease SET position_seq = CASE route_id WHEN -2 THEN {archived} ELSE {count} END")
    database.query(f"ALTER TABLE outbox_message ALTER id RESTART WITH {count + 1}")
