"""Delivery, `status` and `show` while a million keys are held by messages in outbox_retry."""

from collections.abc import Iterator

from tests.support import Database

from .. import workload
from ..burden import measure_burden
from ..drain import ROUTE
from ..figures import Figure
from ..trial import Bench, Trial


def measure(bench: Bench) -> Iterator[Figure]:
    count = bench.size(workload.LARGE_BACKLOG)
    with Trial(bench) as trial:
        database = trial.fresh_database()
        first_id = _fail_once_each(trial, database, count)
        yield from measure_burden(bench, database, f"{count:,} rows in outbox_retry", first_id, "held-1")
        if (left := database.count("outbox_retry")) != count:
            raise AssertionError(f"outbox_retry has {left:,} rows, not {count:,}")


def _fail_once_each(trial: Trial, database: Database, count: int) -> str:
    """The relay makes the rows itself, so that they are what it would write. Returns the id of the first."""
    nginx = trial.nginx(failing_with=500)
    trial.write_routes(database, {ROUTE: {"http": {"url": nginx.url}, "throttle": False, "retry": {"backoff": ["6h"]}}})
    workload.enqueue(database, count, keys=count, key_prefix="held-")
    trial.outboxd.start()
    workload.wait_for_position(database, count)
    trial.outboxd.finish()
    nginx.wait_for(count)
    row_id_of = database.row_id_decoder()
    return next(arrival.id for arrival in nginx.take() if row_id_of(arrival.id) == 1)
