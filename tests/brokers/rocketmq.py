"""A real RocketMQ cluster from Maven Central, and its official Java client.

A broker's replication port ignores the bind address, so the servers run in a network namespace.
"""

import base64
import json
import secrets
import select
import signal
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from tests.support import Authority, wait_until
from tests.support.namespace import Namespace
from tests.support.processes import ROOT, START_SECONDS, hand_over, wait_for_start

from .broker import SMALL_JVM, WRONG_PASSWORD, Broker, Record, maven_classpath

VERSION = "5.3.3"
ACCESS_KEY = "relay-user"
SECRET_KEY = "rocket-s3cret"
QUEUES = 4
READ, WRITE = 4, 2
CLIENT_SOURCE = Path(__file__).with_name("RocketClient.java")

OPEN_MODULES = [
    *(f"--add-opens=java.base/{name}=ALL-UNNAMED" for name in ("java.lang", "java.nio", "jdk.internal.ref")),
    "--add-exports=java.base/sun.nio.ch=ALL-UNNAMED",
]

SMALL_STORE = {
    "mappedFileSizeCommitLog": 32 << 20,
    "mappedFileSizeConsumeQueue": 200_000,
    "maxHashSlotNum": 10_000,
    "maxIndexNum": 200_000,
    "maxTransferCountOnMessageInMemory": 1000,
    "maxTransferCountOnMessageInDisk": 1000,
}
AUTH = "org.apache.rocketmq.auth"
ACL = {
    "authenticationEnabled": "true",
    "authenticationMetadataProvider": f"{AUTH}.authentication.provider.LocalAuthenticationMetadataProvider",
    "authorizationEnabled": "true",
    "authorizationMetadataProvider": f"{AUTH}.authorization.provider.LocalAuthorizationMetadataProvider",
    "initAuthenticationUser": json.dumps({"username": ACCESS_KEY, "password": SECRET_KEY}),
}


@cache
def classpath() -> str:
    artifacts = (f"org.apache.rocketmq:rocketmq-{name}:{VERSION}" for name in ("namesrv", "broker"))
    return maven_classpath(*artifacts)


@dataclass(frozen=True)
class Stored:
    """A message as a consumer gets it."""

    id: str
    queue: tuple[str, int]  # The broker's name and the queue's id.
    body: bytes
    properties: dict[str, str]


class RocketServer:
    """A name server or a broker."""

    def __init__(self, cluster: "RocketMQ", name: str, main: str, port: int, settings: Mapping[str, object]) -> None:
        self.name = name
        self.port = port
        self.address = f"{cluster.namespace.address}:{port}"
        self.home = cluster.directory / name
        self._namespace = cluster.namespace
        self._log = self.home / "server.log"
        self.process: subprocess.Popen[bytes] | None = None
        self.home.mkdir()
        lines = (f"{key}={value}\n" for key, value in {"listenPort": port, **settings}.items())
        (self.home / "server.properties").write_text("".join(lines))
        hand_over(self.home)
        places = [f"-D{place}={self.home}" for place in ("user.home", "java.io.tmpdir")]
        self.java = [*cluster.jvm, *OPEN_MODULES, *places]
        self._arguments = ["-cp", classpath(), f"org.apache.rocketmq.{main}", "-c", "server.properties"]

    def spawn(self) -> "subprocess.Popen[bytes]":
        if self.process is None:
            self._log.write_text("")
            command = [*self.java, *self._arguments]
            self.process = self._namespace.spawn(command, self._log, {"ROCKETMQ_HOME": str(self.home)})
        return self.process

    def start(self) -> None:
        wait_for_start(self.name, self.spawn(), self._log, lambda: "boot success" in self._log.read_text())

    def stop(self, number: int = signal.SIGTERM) -> None:
        if self.process is not None:
            self.process.send_signal(number)
            self.process.wait(START_SECONDS)
            self.process = None

    def kill(self) -> None:
        self.stop(signal.SIGKILL)


class Client:
    """The official client, in a JVM that takes one command a line. RocketClient.java has the commands."""

    def __init__(self, cluster: "RocketMQ") -> None:
        self._log = cluster.directory / "client.log"
        names = ";".join(server.address for server in cluster.name_servers)
        login = [ACCESS_KEY, SECRET_KEY] if cluster.secured else []
        java = [*cluster.jvm, *OPEN_MODULES, f"-Duser.home={cluster.directory}", "-cp", classpath()]
        with self._log.open("wb") as log:
            # In the middle of a command it would not notice that its pipe has closed.
            self._process = subprocess.Popen(
                ["setpriv", "--pdeathsig=KILL", *java, CLIENT_SOURCE, names, *login],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )

    def call(self, command: str, **arguments: object) -> Any:
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        self._process.stdin.write(json.dumps({"command": command, **arguments}).encode() + b"\n")
        self._process.stdin.flush()
        answered = select.select([self._process.stdout], [], [], START_SECONDS)[0]
        answer = json.loads((answered and self._process.stdout.readline()) or "{}")
        if "result" not in answer:
            raise RuntimeError(f"{command} failed: {answer.get('error') or self._log.read_text()}")
        return answer["result"]

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()


class RocketMQ(Broker):
    """Two name servers and a broker. All speak TLS to those who ask, and a secured broker wants ACL signatures."""

    too_large_bytes = 5 << 20
    too_large_reason = "message refused: the message is illegal.*length limit 4194304B"

    def __init__(
        self,
        directory: Path,
        jvm: Sequence[str] = (*SMALL_JVM, "-Xmx400m"),
        store: Mapping[str, object] = SMALL_STORE,
        *,
        secured: bool = True,
    ) -> None:
        classpath()
        subprocess.run([ROOT / "tools" / "install", "rocketmq"], check=True)
        self.directory = directory
        self.secured = secured
        self.namespace = Namespace(directory / "namespace.log")
        self.certificate = Authority(directory).issue("rocketmq", f"IP:{self.namespace.address}")
        self.jvm = [
            *jvm,
            # A broker that waits 3 s for a name server would hang up, and be unlisted until it next registers.
            "-Dcom.rocketmq.remoting.client.closeSocketIfTimeout=false",
            "-Dtls.test.mode.enable=false",
            f"-Dtls.server.certPath={self.certificate.cert_file}",
            f"-Dtls.server.keyPath={self.certificate.key_file}",
        ]
        hand_over(directory)
        self.name_servers = [
            RocketServer(self, f"names-{n}", "namesrv.NamesrvStartup", 9876 + n, {"orderMessageEnable": "true"})
            for n in range(2)
        ]
        self.name_servers[1].java.append("-Drocketmq.serialize.type=ROCKETMQ")  # Replies with binary headers.
        self.brokers: list[RocketServer] = []
        self.first = self.add_broker(store)
        self.client = Client(self)

    def add_broker(self, settings: Mapping[str, object]) -> RocketServer:
        """It is for the caller to start."""
        name = f"broker-{chr(ord('a') + len(self.brokers))}"
        whole = {
            "brokerName": name,
            "brokerIP1": self.namespace.address,
            "namesrvAddr": ";".join(server.address for server in self.name_servers),
            "timerWheelEnable": "false",
            **(ACL if self.secured else {}),
            **settings,
        }
        self.brokers.append(RocketServer(self, name, "broker.BrokerStartup", 10911 + 10 * len(self.brokers), whole))
        return self.brokers[-1]

    def start(self) -> None:
        for server in self.name_servers:
            server.spawn()
        for server in self.name_servers:
            server.start()
        self.start_broker(self.first)
        self.process = self.first.process

    def start_broker(self, broker: RocketServer) -> None:
        broker.start()
        self.wait_for_listing(broker.name, bool)  # Each has a topic of its own name.

    @contextmanager
    def configured(self, **settings: object) -> Iterator[None]:
        """Changes the running broker for a while."""
        earlier = self.client.call("configure", address=self.first.address, settings=settings)
        try:
            yield
        finally:
            self.client.call("configure", address=self.first.address, settings=earlier)

    def close(self) -> None:
        self.client.close()
        for server in self.brokers + self.name_servers:
            server.kill()
        self.namespace.close()

    def destination(self, name: str = "", queues: int = QUEUES) -> str:
        name = name or f"topic-{secrets.token_hex(4)}"
        self.set_topic(name, self.first, queues)
        return name

    def set_topic(self, topic: str, broker: RocketServer, queues: int = QUEUES, *, writable: bool = True) -> None:
        """Makes or changes it on one broker. Returns once the name servers know."""
        permissions = READ | WRITE if writable else READ
        self.client.call("create", topic=topic, address=broker.address, queues=queues, permissions=permissions)
        self.wait_for_listing(topic, lambda listing: listing.get(broker.name) == [queues, permissions])

    def wait_for_listing(self, topic: str, is_right: Callable[[dict[str, list[int]]], bool]) -> None:
        """Of every name server: for each broker's name, its number of queues and their permissions."""

        def listed() -> bool:
            return all(
                is_right(self.client.call("listing", topic=topic, address=at.address)) for at in self.name_servers
            )

        wait_until(listed, f"the name servers to list {topic} as wanted", START_SECONDS)

    def sink(self, destination: str | None, **settings: Any) -> dict[str, Any]:
        """A setting of None is left out."""
        login = {"access_key": ACCESS_KEY, "secret_key": SECRET_KEY} if self.secured else {}
        whole = {"name_servers": [each.address for each in self.name_servers], "topic": destination} | login | settings
        return {"rocketmq": {name: value for name, value in whole.items() if value is not None}}

    def sink_with_wrong_password(self, destination: str, **settings: Any) -> dict[str, Any]:
        return self.sink(destination, secret_key=WRONG_PASSWORD, **settings)

    def stored(self, topic: str, tags: str = "*") -> list[Stored]:
        """All that it holds, queue after queue."""
        return [
            Stored(each["id"], (each["broker"], each["queue"]), base64.b64decode(each["body"]), each["properties"])
            for each in self.client.call("read", topic=topic, tags=tags)
        ]

    def read(self, destination: str) -> list[Record]:
        return [_as_record(message) for message in self.stored(destination)]

    def _end(self, number: int) -> None:
        self.first.stop(number)
        self.process = None


def _as_record(message: Stored) -> Record:
    """RocketMQ's own properties have capitals."""
    headers = {name: value for name, value in message.properties.items() if name.islower()}
    return Record(message.body, headers["ce_id"], message.properties["TAGS"], headers.get("ce_subject"), headers)
