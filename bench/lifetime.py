"""What a message costs PostgreSQL at each stage of its life, in outboxd and in PgQ."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from tests.support import Database, wait_until
from tests.support.connections import Connection

from . import meters, workload
from .case import Case
from .live import insert_message, payload_sql
from .nginx import deliveries
from .pgbench import produce
from .trial import Bench, Trial

STAGES = ["enqueue", "delivery", "archival", "vacuum"]
PER_COMMIT = 100  # The commit is the application's own cost, so it is spread thin.
ASKING_SECONDS = 0.2

VACUUMED_TABLES = """SELECT CAST(CAST(relid AS regclass) AS TEXT) FROM pg_stat_user_tables JOIN pg_class ON oid = relid
WHERE 'autovacuum_enabled=off' <> ALL (COALESCE(reloptions, '{}'))"""


class Life:
    """Adds up the server's CPU time and WAL for each message, by stage."""

    def __init__(self, bench: Bench, database: Database, count: int) -> None:
        self.cpu_us: dict[str, float] = defaultdict(float)
        self.wal_bytes: dict[str, float] = defaultdict(float)
        self._server, self._database, self._count = bench.server("postgres"), database, count
        for statement in ["ALTER SYSTEM SET autovacuum = off", "SELECT pg_reload_conf()", "CHECKPOINT"]:
            database.query(statement)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        wal_before, cpu_before = self._wal_bytes(), meters.server_cpu_seconds(self._server)
        yield
        self.cpu_us[name] += (meters.server_cpu_seconds(self._server) - cpu_before) * 1e6 / self._count
        self.wal_bytes[name] += (self._wal_bytes() - wal_before) / self._count

    def enqueue(self, statement: str) -> None:
        script = "BEGIN;\n\\startpipeline\n" + f"{statement};\n" * PER_COMMIT + "\\endpipeline\nCOMMIT;\n"
        options = [f"--define=order={workload.FIRST_ORDER}", f"--transactions={self._count // PER_COMMIT}"]
        with self.stage("enqueue"):
            produce(self._database, script, *options)

    def vacuum(self) -> None:
        """What autovacuum and the checkpointer would do before the next stage, which is a day later by default."""
        tables = ", ".join(table for (table,) in self._database.query(VACUUMED_TABLES))
        with self.stage("vacuum"):
            self._database.query(f"VACUUM {tables}")
            self._database.query("CHECKPOINT")

    def __format__(self, _: str) -> str:
        return ", ".join(f"{name} {self.cpu_us[name]:.1f} µs {self.wal_bytes[name]:.0f} B" for name in STAGES)

    def _wal_bytes(self) -> int:
        return int(self._database.value("SELECT pg_current_wal_insert_lsn() - '0/0'"))


def _ask_until(condition: Callable[[], bool], what: str) -> None:
    """Seldom, since the questions are charged to the stage."""

    def holds_later() -> bool:
        time.sleep(ASKING_SECONDS)
        return condition()

    wait_until(holds_later, what)


def in_outboxd(bench: Bench, count: int, routes: int) -> Life:
    with Trial(bench) as trial:
        database, nginx, case = trial.fresh_database(), trial.nginx(), Case(count, routes=routes)
        life = Life(bench, database, count)
        life.enqueue(insert_message(":order"))

        trial.outboxd.write_config(case.config(database.url, nginx))
        with life.stage("delivery"):
            relay = trial.outboxd.spawn("run")
            nginx.wait_for(case.deliveries)
            _ask_until(lambda: workload.position(database) == count, "the deliveries to be recorded")
        relay.stop()
        deliveries(nginx, case.deliveries)
        life.vacuum()

        trial.outboxd.write_config(replace(case, archiving=True).config(database.url, nginx))
        with life.stage("archival"):
            trial.outboxd.spawn("run")
            _ask_until(lambda: database.value("SELECT MAX(seq) FROM outbox_archive") == count - 1, "archival")
        trial.outboxd.finish()
        life.vacuum()
        if (database.count("outbox_archive"), database.count("outbox_log")) != (count - 1, 1):
            raise AssertionError("not every message but the newest moved from the log to the archive")
        return life


def in_pgq(bench: Bench, count: int) -> Life:
    """Its archival is the rotation that truncates the events' table."""
    with Trial(bench) as trial, closing((database := trial.fresh_database(init=False)).connect()) as consumer:
        consumer.query("CREATE EXTENSION pgq")
        consumer.query("SELECT pgq.create_queue('orders')")
        consumer.query("SELECT pgq.set_queue_config('orders', 'rotation_period', '0')")
        consumer.query("SELECT pgq.register_consumer('orders', 'relay')")
        life = Life(bench, database, count)
        life.enqueue(f"SELECT pgq.insert_event('orders', '{workload.TOPIC}', {payload_sql(':order')})")

        with life.stage("delivery"):
            if (read := _tick_and_consume(consumer)) != count:
                raise AssertionError(f"PgQ gave {read:,} events of {count:,}")
        life.vacuum()

        with life.stage("archival"):
            for _ in range(database.value("SELECT queue_ntables FROM pgq.queue")):
                consumer.query("SELECT pgq.maint_rotate_tables_step1('orders')")
                consumer.query("SELECT pgq.maint_rotate_tables_step2()")
                _tick_and_consume(consumer)
        life.vacuum()
        if database.count("pgq.event_template"):
            raise AssertionError("PgQ's rotation left events behind")
        return life


def _tick_and_consume(consumer: Connection) -> int:
    """Returns the number of different events with a whole payload."""
    consumer.query("SELECT pgq.force_tick('orders')")
    consumer.query("SELECT pgq.ticker('orders')")
    [(batch,)] = consumer.query("SELECT pgq.next_batch('orders', 'relay')")
    events = consumer.query("SELECT ev_id, ev_time, ev_type, ev_data FROM pgq.get_batch_events(?)", batch)
    consumer.query("SELECT pgq.finish_batch(?)", batch)
    return len({event_id for event_id, _, _, data in events if len(data) == workload.PAYLOAD_BYTES})
