"""An hour at half of peak on PostgreSQL, with archival: do memory, descriptors, latency and the intake stay flat?"""

import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from tests.support import ENGINES, wait_until

from .. import meters, pgbench, workload
from ..figures import Figure
from ..live import payload_sql
from ..nginx import ACKNOWLEDGED, Arrival, latency_percentiles_ms
from ..trial import SERVER_SETTINGS, Bench, Trial, progress
from .orders import CLIENTS, ORDERS, PLACE_ORDER

PEAK_SECONDS = 40
MINUTES = 60  # A smaller scale makes them shorter.
EARLY, LATE = slice(10, 20), slice(-10, None)
READ_SECONDS = 1
LOG_SECONDS, ARCHIVE_SECONDS = 10, 120

KEYED_MESSAGE = f"""INSERT INTO outbox_message (topic, msg_key, payload)
VALUES ('{workload.TOPIC}', 'customer-' || :customer, {payload_sql(":id")})"""
PRODUCER = "\\set customer random(1, 1000000)\n" + PLACE_ORDER.format(enqueue=KEYED_MESSAGE)


@dataclass(frozen=True)
class Gauge:
    """Flat means that the late median is at most the early one times `factor`, plus `slack`."""

    name: str
    unit: str
    factor: float
    slack: float


RATE = "delivered"
GAUGES = [
    Gauge("memory", "MB", 1.05, 1),
    Gauge("descriptors", "", 1, 8),  # Connections to the receiver open and close with the bursts.
    Gauge("threads", "", 1, 0),
    Gauge("p50", "ms", 1.2, 1),
    Gauge("p99", "ms", 1.5, 5),
    Gauge("intake rows", "", 1.5, 100),
    Gauge("intake size", "MB", 1.2, 1),
]
Sample = dict[str, float]


class Shop:
    """Producers that commit an order and its message, and a relay that delivers and archives."""

    def __init__(self, bench: Bench, trial: Trial) -> None:
        self._trial = trial
        # Checkpoints come as by default: they are part of an hour's life, and they bound the disk.
        cache = {"shared_buffers": SERVER_SETTINGS["postgres"]["shared_buffers"]}
        self._database = trial.database(trial.server(ENGINES["postgres"], cache, durable=True))
        self._database.query(ORDERS)
        self._nginx = trial.nginx()
        retention = {"log": f"{bench.seconds(LOG_SECONDS):.0f}s", "archive": f"{bench.seconds(ARCHIVE_SECONDS):.0f}s"}
        trial.write_routes(self._database, {workload.ROUTE: {"http": {"url": self._nginx.url}}}, retention=retention)
        self._relay = trial.outboxd.start()
        self._row_id_of = self._database.row_id_decoder()
        self._seen = bytearray()  # A bit for each row id.
        self._delivered = 0

    def produce(self, seconds: float, per_second: float | None = None) -> Callable[[], None]:
        """Returns a function that waits for the end, and checks that every order's message has arrived."""
        options = [f"--client={CLIENTS}", f"--time={round(seconds)}", *([f"--rate={per_second}"] if per_second else [])]
        producing = ThreadPoolExecutor().submit(pgbench.produce, self._database, PRODUCER, *options)

        def finish() -> None:
            producing.result()
            orders = self._database.count("orders")
            while self._delivered < orders:
                wait_until(self._take, f"more than {self._delivered:,} messages for {orders:,} orders")
            if self._delivered != orders:
                raise AssertionError(f"{self._delivered:,} different messages arrived for {orders:,} orders")
            self._trial.outboxd.finish()

        return finish

    def watch(self, seconds: float) -> Sample:
        """Latency is over the whole time; the rest is read at its end."""
        started = time.monotonic()
        arrivals = []
        while (left := started + seconds - time.monotonic()) > 0:
            time.sleep(min(left, READ_SECONDS))
            arrivals += self._take()
        rate = len(arrivals) / (time.monotonic() - started)
        self._nginx.trim_log()
        p50, p99 = latency_percentiles_ms(arrivals) if len(arrivals) > 1 else (seconds * 1000, seconds * 1000)
        return {
            RATE: rate,
            "memory": meters.resident_mb(self._relay.pid),
            "descriptors": meters.descriptor_count(self._relay.pid),
            "threads": meters.thread_count(self._relay.pid),
            "p50": p50,
            "p99": p99,
            "intake rows": self._database.count("outbox_message"),
            "intake size": self._database.value("SELECT pg_total_relation_size('outbox_message')") / 1e6,
            "database size": self._database.value("SELECT pg_database_size(current_database())") / 1e6,
        }

    def _take(self) -> list[Arrival]:
        """The messages that have arrived for the first time."""
        first = []
        for arrival in self._nginx.take():
            byte, bit = divmod(self._row_id_of(arrival.id), 8)
            if byte >= len(self._seen):
                self._seen += bytes(byte + 4096 - len(self._seen))
            if arrival.status == ACKNOWLEDGED and not self._seen[byte] >> bit & 1:
                self._seen[byte] |= 1 << bit
                first.append(arrival)
        self._delivered += len(first)
        return first


def measure(bench: Bench) -> Iterator[Figure]:
    peak = _peak(bench)
    progress(f"  peak: {peak:,.0f}/s")
    yield Figure("peak of orders committed and delivered", [peak], "/s")

    minute = bench.size(60_000) / 1000
    samples: list[Sample] = []
    with Trial(bench) as trial:
        shop = Shop(bench, trial)
        finish = shop.produce(MINUTES * minute + READ_SECONDS, peak / 2)
        try:
            started = time.monotonic()
            for number in range(1, MINUTES + 1):
                samples.append(sample := shop.watch(max(started + number * minute - time.monotonic(), minute / 2)))
                progress(f"  minute {number}: " + ", ".join(f"{name} {value:,.1f}" for name, value in sample.items()))
        finally:  # What has been measured is reported, whatever goes wrong after it.
            if len(samples) > EARLY.stop:
                yield from _compare(samples, peak / 2)
        finish()


def _peak(bench: Bench) -> float:
    """The median of the second half, by when archival has started."""
    seconds = round(bench.seconds(PEAK_SECONDS))
    with Trial(bench) as trial:
        shop = Shop(bench, trial)
        finish = shop.produce(seconds + READ_SECONDS)
        rates = [shop.watch(1)[RATE] for _ in range(seconds)]
        finish()
    if not (peak := statistics.median(rates[seconds // 2 :])):
        raise AssertionError(f"delivery stalled; each second's rate was {rates}")
    return peak


def _compare(samples: list[Sample], offered: float) -> Iterator[Figure]:
    rate = statistics.mean(sample[RATE] for sample in samples)
    yield Figure(f"delivered over {len(samples)} minutes", [rate], "/s", ("at least", 0.98 * offered))
    for gauge in GAUGES:
        values = [sample[gauge.name] for sample in samples]
        early = Figure("minutes 10 to 20", values[EARLY], gauge.unit)
        limit = early.value * gauge.factor + gauge.slack
        details = [early, Figure("worst minute", [max(values)], gauge.unit)]
        yield Figure(f"{gauge.name}, last ten minutes", values[LATE], gauge.unit, ("at most", limit), details)
