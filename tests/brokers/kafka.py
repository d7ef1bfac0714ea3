"""One Kafka node from its Maven artifacts, and its own Java client."""

import secrets
import subprocess
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.support import Authority, Port, Proxy
from tests.support.ports import HOST
from tests.support.processes import spawn, wait_for_start

from .broker import SMALL_JVM, WRONG_PASSWORD, FeedBroker, Record, maven_classpath

ARTIFACTS = ["org.apache.kafka:kafka_2.13:4.1.1", "org.slf4j:slf4j-simple:1.7.36"]
USER, PASSWORD = "relay", "right-s3cret-password"
LOGIN_MODULES = "org.apache.kafka.common.security"


@dataclass(frozen=True)
class KafkaRecord:
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]] = ()
    partition: int = -1


class Kafka(FeedBroker):
    too_large_bytes = 2 << 20
    too_large_reason = "Message size too large"

    def __init__(self, directory: Path, jvm: Sequence[str] = (*SMALL_JVM, "-Xmx400m")) -> None:
        self.directory = directory
        self.authority = Authority(directory)
        self._ports = {name: Port() for name in ("PLAINTEXT", "SSL", "SASL_SSL", "PROXIED", "CONTROLLER")}
        self.proxy = Proxy(self._ports["PROXIED"].number)  # A client that enters by it is told to keep to it.
        self._classpath = maven_classpath(*ARTIFACTS)
        self._java = [*jvm, "-cp", self._classpath]
        self._settings = directory / "server.properties"
        self._settings.write_text("".join(f"{name}={value}\n" for name, value in self._server_settings().items()))
        # A pipe ends it when this process dies.
        with (directory / "client.log").open("wb") as log:
            source = Path(__file__).with_name("KafkaClient.java")
            command = [*SMALL_JVM, "-Xmx400m", "-cp", self._classpath, str(source), self.address()]
            self._client = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True
            )
        scram = f"SCRAM-SHA-256=[name={USER},password={PASSWORD}]"
        storage = ["kafka.tools.StorageTool", "format", "-t", "b3V0Ym94ZC10ZXN0cy0wMQ", "--add-scram", scram]
        subprocess.run([*self._java, *storage, "-c", self._settings], check=True, capture_output=True)

    def address(self, listener: str = "PLAINTEXT") -> str:
        return f"{HOST}:{self._ports[listener].number}"

    def start(self) -> None:
        if self.process is not None:
            return
        log = self.directory / "server.log"
        log.unlink(missing_ok=True)
        self.process = spawn([*self._java, "kafka.Kafka", self._settings], log)
        wait_for_start("Kafka", self.process, log, lambda: "Kafka Server started" in log.read_text())

    def close(self) -> None:
        self._client.kill()
        self._client.communicate()
        super().close()
        self.proxy.close()
        for port in self._ports.values():
            port.close()

    def destination(self, name: str = "", partitions: int = 4, settings: Mapping[str, object] | None = None) -> str:
        name = name or f"topic-{secrets.token_hex(4)}"
        self.ask("create", name, partitions, *(word for pair in (settings or {}).items() for word in pair))
        return name

    def sink(self, destination: str, **settings: Any) -> dict[str, Any]:
        return {"kafka": {"brokers": self.address(), "topic": destination, **settings}}

    def login(self, password: str = PASSWORD, mechanism: str = "PLAIN") -> dict[str, Any]:
        """Settings of a sink or a feed."""
        properties = {
            "security.protocol": "sasl_ssl",
            "ssl.ca.location": self.authority.ca_file,
            "sasl.mechanism": mechanism,
            "sasl.username": USER,
            "sasl.password": password,
        }
        return {"brokers": self.address("SASL_SSL"), "properties": properties}

    def sink_with_wrong_password(self, destination: str, **settings: Any) -> dict[str, Any]:
        return self.sink(destination, **self.login(WRONG_PASSWORD), **settings)

    def feed(self, destination: str, **settings: Any) -> dict[str, Any]:
        """Its group is named like the topic, and soon notices a member's death."""
        quick = {"session.timeout.ms": 6000, "heartbeat.interval.ms": 200}
        source = {"brokers": self.address(), "topics": destination, "group": destination, "properties": quick}
        return {"kafka": source | settings}

    def feed_with_wrong_password(self, destination: str) -> dict[str, Any]:
        return self.feed(destination, **self.login(WRONG_PASSWORD))

    def publish(self, destination: str, bodies: Sequence[bytes]) -> None:
        self.write(destination, [KafkaRecord(None, body) for body in bodies])

    def write(self, topic: str, records: Sequence[KafkaRecord], compression: str = "none") -> None:
        self.ask("write", topic, compression, *map(_encode, records))

    def records(self, topic: str) -> list[KafkaRecord]:
        return [_decode(line) for line in self.ask("read", topic)]

    def read(self, destination: str) -> list[Record]:
        return [_as_message(record) for record in self.records(destination)]

    def committed(self, group: str) -> int:
        """The sum of its offsets."""
        return sum(map(int, self.ask("committed", group)))

    def ask(self, *words: object) -> list[str]:
        """A command of KafkaClient.java."""
        print(*words, file=self._client.stdin, flush=True)
        lines: list[str] = []
        for line in self._client.stdout or ():
            if line == "ok\n":
                return lines
            if line.startswith("failed "):
                raise RuntimeError(line)
            lines.append(line.rstrip("\n"))
        raise RuntimeError(f"Kafka's client ended:\n{(self.directory / 'client.log').read_text()[-4000:]}")

    def _server_settings(self) -> dict[str, object]:
        certificate = self.authority.issue()
        key_store = self.directory / "server.pem"
        key_store.write_text(certificate.key_file.read_text() + certificate.cert_file.read_text())
        listeners = ",".join(f"{name}://{self.address(name)}" for name in self._ports)
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "log.dirs": self.directory / "data",
            "controller.quorum.voters": f"1@{self.address('CONTROLLER')}",
            "controller.listener.names": "CONTROLLER",
            "listeners": listeners,
            "advertised.listeners": listeners.replace(f"//{self.address('PROXIED')},", f"//{HOST}:{self.proxy.port},"),
            "listener.security.protocol.map": ",".join(f"{n}:{n if 'SSL' in n else 'PLAINTEXT'}" for n in self._ports),
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": key_store,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": certificate.ca_file,
            "listener.name.ssl.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": (
                f'{LOGIN_MODULES}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
            ),
            "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": (
                f"{LOGIN_MODULES}.scram.ScramLoginModule required;"
            ),
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "log.cleaner.dedupe.buffer.size": 2 << 20,
            # After a kill it may not register again until its old session has run out.
            "broker.session.timeout.ms": 3000,
            "broker.heartbeat.interval.ms": 300,
        }


def _encode(record: KafkaRecord) -> str:
    parts = [record.key, record.value, *(part for name, value in record.headers for part in (name.encode(), value))]
    return ",".join("-" if part is None else b64encode(part).decode() for part in parts)


def _decode(line: str) -> KafkaRecord:
    partition, text = line.split(" ")
    key, value, *rest = (None if part == "-" else b64decode(part) for part in text.split(","))
    headers = [((name or b"").decode(), value) for name, value in zip(rest[::2], rest[1::2], strict=True)]
    return KafkaRecord(key, value, headers, int(partition))


def _as_message(record: KafkaRecord) -> Record:
    headers = {name: (value or b"").decode() for name, value in record.headers}
    key = None if record.key is None else record.key.decode()
    return Record(record.value or b"", headers["ce_id"], headers["ce_type"], key, headers)
