"""Orders committed and delivered, with the producers on the same machine: outboxd against Graphile Worker."""

from collections.abc import Iterator
from functools import partial

from ..figures import Figure
from ..live import Queue, Serve, insert_message, serve_graphile, serve_outboxd
from ..nginx import deliveries
from ..peer import graphile
from ..pgbench import produce
from ..trial import Bench, Trial
from ..workload import FIRST_ORDER

CLIENTS = 16
SECONDS = 15
GRAPHILE = graphile(
    1,
    concurrentJobs=64,
    maxPoolSize=4,
    localQueue={"size": 2000, "refetchDelay": {"durationMs": 100, "threshold": 1999}},
    completeJobBatchDelay=250,
)

ORDERS = f"""CREATE TABLE orders (
    id BIGINT GENERATED ALWAYS AS IDENTITY (START {FIRST_ORDER}) PRIMARY KEY,
    placed_at TIMESTAMPTZ NOT NULL DEFAULT now(),
    customer INTEGER NOT NULL,
    amount NUMERIC NOT NULL
)"""
PLACE_ORDER = """BEGIN;
INSERT INTO orders (customer, amount) VALUES (:client_id, 129.90) RETURNING id \\gset
{enqueue};
COMMIT;
"""


def measure(bench: Bench) -> Iterator[Figure]:
    runs = bench.interleave(
        {
            "outboxd": partial(delivered_rate, bench, serve_outboxd),
            GRAPHILE.name: partial(delivered_rate, bench, partial(serve_graphile, GRAPHILE)),
            "no relay": partial(committed_rate, bench),
        }
    )
    yield (ours := Figure("committed and delivered, outboxd", runs["outboxd"], "/s"))
    yield (theirs := Figure(f"committed and delivered, {GRAPHILE.name}", runs[GRAPHILE.name], "/s"))
    yield Figure(f"against {GRAPHILE.name}", [ours.value / theirs.value], "x", ("at least", 2))
    yield Figure("committed to the outbox, with no relay running", runs["no relay"], "/s")


def delivered_rate(bench: Bench, serve: Serve) -> float:
    """From the start of the first transaction to the last arrival."""
    with Trial(bench) as trial:
        nginx = trial.nginx()
        with serve(trial, nginx.url) as queue:
            count, first_at, _ = _place_orders(bench, queue)
            return count / (deliveries(nginx, count)[-1].at - first_at)


def committed_rate(bench: Bench) -> float:
    """What a relay that cost nothing would reach."""
    with Trial(bench) as trial:
        count, first_at, last_at = _place_orders(bench, Queue(trial.fresh_database(), insert_message))
        return count / (last_at - first_at)


def _place_orders(bench: Bench, queue: Queue) -> tuple[int, float, float]:
    """Returns how many, and when the first and the last began."""
    queue.database.query(ORDERS)
    queue.database.query("CHECKPOINT")
    script = PLACE_ORDER.format(enqueue=queue.statement(":id"))
    produce(queue.database, script, f"--client={CLIENTS}", f"--time={bench.seconds(SECONDS):.0f}")
    [(count, first, last)] = queue.database.query("SELECT COUNT(*), MIN(placed_at), MAX(placed_at) FROM orders")
    return count, first.timestamp(), last.timestamp()
