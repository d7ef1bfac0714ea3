"""A backlog sent with `batch`. The receiver then logs no message's id, so they are counted by the bodies' lengths."""

from contextlib import closing

from tests.support import wait_until

from . import workload
from .drain import ROUTE, Drain, timed_drain
from .nginx import Arrival, Manner, Nginx
from .trial import Bench, Trial

BATCH = 100
READING_BODIES = Manner(payload_bytes=BATCH * workload.PAYLOAD_BYTES)


class BatchCounter(Nginx):
    """Reports each batch as that many arrivals.

    Every event of a backlog is as long as the others. A body is "[", and then each event with its "," or "]".
    """

    def wait_for(self, count: int) -> None:
        while sum(size for _, size in self._batches()) < count:
            wait_until(self._read, f"the rest of {count:,} messages")

    def take(self) -> list[Arrival]:
        batches = self._batches()
        self._unread.clear()
        return [batch._replace(id=f"{batch.id}/{n}") for batch, size in batches for n in range(size)]

    def _batches(self) -> list[tuple[Arrival, int]]:
        lines = [line.split() for line in self._unread.decode().split("\n")[:-1]]
        if not lines:
            return []
        event_bytes = (max(int(length) for _, _, length, _ in lines) - 1) // BATCH
        batches = []
        for at, status, length, batch_id in lines:
            size, rest = divmod(int(length) - 1, event_bytes)
            if rest or event_bytes <= workload.PAYLOAD_BYTES:
                raise AssertionError(f"a batch of {length} bytes is not made of events of {event_bytes}")
            batches.append((Arrival(float(at), int(status), batch_id), size))
        return batches


def drain_in_batches(bench: Bench, count: int) -> Drain:
    with Trial(bench) as trial, closing(BatchCounter(trial.directory, manner=READING_BODIES)) as nginx:
        database = trial.fresh_database()
        trial.write_routes(database, {ROUTE: {"http": {"url": nginx.url, "batch": BATCH}}})
        workload.enqueue(database, count)
        drain, _ = timed_drain(
            bench,
            database,
            nginx,
            count,
            start=lambda: [trial.outboxd.spawn("run").pid],
            is_recorded=lambda: workload.position(database) == count,
        )
        trial.outboxd.finish()
        if left := database.count("outbox_retry") + database.count("outbox_dead"):
            raise AssertionError(f"the position passed {left:,} messages that were not delivered")
        return drain
