"""What the shared tests need of a broker. tests/brokers/conftest.py lists the kinds."""

import signal
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tests.support import Database, Message, wait_until
from tests.support.processes import freeze, path_from_tool

WRONG_PASSWORD = "wrong-s3cret-password"
SMALL_JVM = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]


def maven_classpath(*artifacts: str) -> str:
    """Of pinned artifacts, each GROUP:ARTIFACT:VERSION, and all that they need."""
    return str(path_from_tool("maven-classpath", *artifacts))


@dataclass(frozen=True)
class Record:
    """A message as the broker's own client sees it. `headers` has content-type and idempotency-key too."""

    body: bytes
    id: str = ""
    topic: str = ""  # The outbox's topic.
    key: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)


class Broker(ABC):
    """One server for a whole run. A test that stops it need not start it again."""

    too_large_bytes: int  # A payload that the broker refuses for good; under 16 MiB.
    too_large_reason: str  # A regular expression for last_error then.
    process: "subprocess.Popen[bytes] | None" = None  # The server itself, while it runs.

    @abstractmethod
    def __init__(self, directory: Path) -> None:
        """Installs and lays out the server, and does not start it."""

    @abstractmethod
    def start(self) -> None:
        """Returns once it serves, with the ports and data that it had. Does nothing if it is running."""

    def stop(self) -> None:
        """A clean shutdown."""
        self._end(signal.SIGTERM)

    def kill(self) -> None:
        self._end(signal.SIGKILL)

    def close(self) -> None:
        self.kill()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Its connections stay open, and it answers nothing."""
        assert self.process is not None
        freeze(self.process)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    @abstractmethod
    def destination(self) -> str:
        """Makes an empty topic, or the like, that keeps whatever a sink sends to it."""

    @abstractmethod
    def sink(self, destination: str, **settings: Any) -> dict[str, Any]:
        """A route's sink, such as {"kafka": {...}}. The shared tests set only `timeout`."""

    @abstractmethod
    def sink_with_wrong_password(self, destination: str, **settings: Any) -> dict[str, Any]:
        """The same, with WRONG_PASSWORD."""

    @abstractmethod
    def read(self, destination: str) -> list[Record]:
        """All that it has ever stored there, each key's in order, by way of the official client."""

    def wait_for(self, destination: str, count: int) -> list[Record]:
        """Waits for that many different messages, and returns all, with any repeats."""

        def arrived() -> list[Record] | None:
            records = self.read(destination)
            return records if len({record.id for record in records}) >= count else None

        return wait_until(arrived, f"{count} messages in {destination}", timeout=90)

    def _end(self, number: int) -> None:
        if self.process is not None:
            self.process.send_signal(number)
            self.process.wait(120)
            self.process = None


class FeedBroker(Broker):
    """One that a feed can consume from."""

    @abstractmethod
    def feed(self, destination: str) -> dict[str, Any]:
        """A feed's source, such as {"kafka": {...}}."""

    @abstractmethod
    def feed_with_wrong_password(self, destination: str) -> dict[str, Any]: ...

    @abstractmethod
    def publish(self, destination: str, bodies: Sequence[bytes]) -> None:
        """As another program would, with the official client and none of outboxd's headers."""


def succeeded(database: Database) -> int:
    return database.count("outbox_status WHERE status = 'SUCCESS'")


def wait_for_success(database: Database, count: int) -> None:
    wait_until(lambda: succeeded(database) >= count, f"{count} successes", timeout=120)


def by_key(messages: Iterable[Message]) -> dict[str | None, list[bytes]]:
    bodies: dict[str | None, list[bytes]] = {}
    for message in messages:
        bodies.setdefault(message.key, []).append(message.body)
    return bodies


def first_arrivals(records: Iterable[Record]) -> dict[str | None, list[bytes]]:
    """The bodies of each key, without repeats. Fails if a repeat differs (G3)."""
    first: dict[str, Record] = {}
    bodies: dict[str | None, list[bytes]] = {}
    for record in records:
        if record.id not in first:
            bodies.setdefault(record.key, []).append(record.body)
        if first.setdefault(record.id, record) != record:
            raise AssertionError(f"{first[record.id]} came again as {record}")
    return bodies
