"""Delivery after five minutes of traffic with an old snapshot, or a producer's transaction, held open."""

from collections.abc import Iterator
from contextlib import ExitStack, closing

from .. import meters, workload
from ..drain import Drain, against_usual
from ..figures import Figure
from ..nginx import deliveries, latency_percentiles_ms, rate
from ..trial import Bench, Trial

ENGINES = ["postgres", "mariadb"]
NOTHING, SNAPSHOT, PRODUCER = "nothing held", "old snapshot", "open producer"

SECONDS = 300
TRANSACTIONS_PER_SECOND = 25
MESSAGES_PER_TRANSACTION = 20
ROLLED_BACK = 10  # One transaction in this many, each of which leaves a gap in the ids.
PROBES, PROBES_PER_SECOND = 200, 100


class Site:
    """A relay that runs throughout. It has a server to itself, since what is held open affects all of one."""

    def __init__(self, bench: Bench, engine: str, held: str, stack: ExitStack) -> None:
        self._bench = stack.enter_context(closing(bench.with_new_servers()))
        self._trial = trial = stack.enter_context(Trial(self._bench))
        self._database, self._nginx = trial.fresh_database(engine), trial.nginx()
        trial.write_routes(self._database, {workload.ROUTE: {"http": {"url": self._nginx.url}}})
        self._relay = trial.outboxd.start()
        self._producer = stack.enter_context(closing(self._database.connect()))
        self._holder = stack.enter_context(closing(self._database.connect()))
        self._held = held
        self._committed = 0
        if held == SNAPSHOT:
            is_postgres = self._database.dialect == "postgres"
            self._holder.query("BEGIN ISOLATION LEVEL REPEATABLE READ" if is_postgres else "BEGIN")
            self._holder.query("SELECT COUNT(*) FROM outbox_message")
        elif held == PRODUCER:
            self._holder.query("BEGIN")
            workload.enqueue(self._database, 1, within=self._holder)

    def transact(self, *, commit: bool) -> None:
        self._producer.query("BEGIN")
        workload.enqueue(self._database, MESSAGES_PER_TRANSACTION, keys=workload.KEYS, within=self._producer)
        self._producer.query("COMMIT" if commit else "ROLLBACK")
        self._committed += MESSAGES_PER_TRANSACTION if commit else 0

    def check_traffic(self) -> None:
        deliveries(self._nginx, self._committed)

    def drain(self) -> Drain:
        count = self._bench.size(workload.BACKLOG)
        workload.enqueue(self._database, count, keys=workload.KEYS)
        database_before, relay_before = self._cpu_seconds()
        self._nginx.wait_for(count)
        database_after, relay_after = self._cpu_seconds()
        return Drain(
            rate=rate(deliveries(self._nginx, count)),
            database_cpu_us=(database_after - database_before) * 1e6 / count,
            peak_mb=meters.peak_resident_mb(self._relay.pid),
            worker_cpu_us=(relay_after - relay_before) * 1e6 / count,
        )

    def latency(self, name: str) -> Figure:
        """Of single messages, each of which a poll must find."""
        before, _ = self._cpu_seconds()
        for _ in workload.paced(PROBES, PROBES_PER_SECOND):
            workload.enqueue(self._database, 1, within=self._producer)
        percent = 100 * (self._cpu_seconds()[0] - before) * PROBES_PER_SECOND / PROBES
        p50, p99 = latency_percentiles_ms(deliveries(self._nginx, PROBES))
        details = [Figure("p99", [p99], "ms"), Figure("database CPU", [percent], "%")]
        return Figure(f"{name}: p50 from INSERT to arrival", [p50], "ms", details=details)

    def release(self) -> None:
        self._holder.query("COMMIT")
        if self._held == PRODUCER:
            [arrival] = deliveries(self._nginx, 1)
            if (row_id := self._database.row_id_decoder()(arrival.id)) != 1:
                raise AssertionError(f"row {row_id} arrived in place of the held one")
        self._trial.outboxd.finish()

    def _cpu_seconds(self) -> tuple[float, float]:
        return self._bench.database_cpu_seconds(self._database.engine.name), meters.cpu_seconds(self._relay.pid)


def measure(bench: Bench) -> Iterator[Figure]:
    with ExitStack() as stack:
        sites = {
            engine: {held: Site(bench, engine, held, stack) for held in (NOTHING, SNAPSHOT, PRODUCER)}
            for engine in filter(bench.wants, ENGINES)
        }
        every_site = [site for of_engine in sites.values() for site in of_engine.values()]
        for number in workload.paced(round(bench.seconds(SECONDS) * TRANSACTIONS_PER_SECOND), TRANSACTIONS_PER_SECOND):
            for site in every_site:
                site.transact(commit=number % ROLLED_BACK != 0)
        for site in every_site:
            site.check_traffic()
        for engine, of_engine in sites.items():
            drains = bench.interleave({held: site.drain for held, site in of_engine.items()})
            for held in SNAPSHOT, PRODUCER:
                yield from against_usual(f"{engine}, {held}", drains[held], drains[NOTHING])
            for held, site in of_engine.items():
                yield site.latency(f"{engine}, {held}")
        for site in every_site:
            site.release()
