"""One database server, a receiver, and relays that each reach the database through a proxy of their own."""

import signal
import time
from pathlib import Path

from tests.support import Engine, Lab, Proxy, Relay, wait_until
from tests.support.leases import wait_for_even_shares

from .books import ROUTE_TOPICS, SCHEMA, Posting
from .receiver import Receiver

RELAYS = 3
SHARDS = {"debits": 4, "credits": 2, "audit": 1}


class Member:
    """A place for one relay, as under a supervisor."""

    def __init__(self, lab: Lab, config: Path, proxy: Proxy) -> None:
        self._lab = lab
        self._config = config
        self.proxy = proxy
        self.relay = self._spawn()

    def restart(self) -> None:
        self.relay = self._spawn()

    def signal(self, number: signal.Signals) -> None:
        if not self.relay.running:
            raise AssertionError(f"a relay ended by itself:\n{self.relay.log}")
        self.relay.signal(number)

    def _spawn(self) -> Relay:
        relay = self._lab.outboxd.spawn("run", "--config", self._config)
        relay.wait_for_log("database main: ")  # Ready or not, it handles signals by now.
        return relay


class Rig:
    def __init__(self, lab: Lab, engine: Engine, receiver: Receiver) -> None:
        self.receiver = receiver
        self.server = lab.server(engine, durable=True)
        self.database = lab.database(self.server)
        for statement in SCHEMA:
            self.database.query(statement)
        routes = {
            name: {
                "topics": [topic],
                "shards": SHARDS[name],
                "http": {"url": f"{receiver.url}/{name}"},
                "retry": {"backoff": ["100ms"], "max_retries": 1_000_000},
            }
            for name, topic in ROUTE_TOPICS.items()
        }
        self.members = []
        for number in range(RELAYS):
            proxy = lab.proxy(self.server.port)
            databases = {"main": {"url": self.database.url_with(port=proxy.port)}}
            config = {"databases": databases, "routes": routes, "retention": {"log": "20s"}}
            self.members.append(Member(lab, lab.outboxd.write_config(config, f"relay-{number}.yaml"), proxy))

    def settle(self) -> None:
        """Waits until every relay has its share, and every route has passed what is in the log now."""
        wait_for_even_shares(self.database, [member.relay for member in self.members])
        head = self._head()
        wait_until(lambda: self._lowest_position() >= head, "the routes to catch up", timeout=120)

    def drain(self) -> bool:
        """Waits until the relays have nothing left to do. False if they stop getting on with it."""
        left, since = None, time.monotonic()
        while time.monotonic() - since < 60:
            # In the order in which a message moves, so that it is seen in one place at least.
            now_left = (
                self.database.count("outbox_message"),
                self._head() - self._lowest_position(),
                self.database.count("outbox_retry"),
            )
            if not any(now_left):
                return True
            if now_left != left:
                left, since = now_left, time.monotonic()
            time.sleep(0.5)
        return False

    def postings(self) -> list[Posting]:
        return [Posting(*row) for row in self.database.query("SELECT ledger, version, written_us FROM posting")]

    def _head(self) -> int:
        return int(self.database.value("SELECT position_seq FROM outbox_lease WHERE route_id = -1"))

    def _lowest_position(self) -> int:
        return int(self.database.value("SELECT MIN(position_seq) FROM outbox_lease WHERE route_id > 0"))
