"""Debezium's embedded engine with its outbox router, reading outbox_message from PostgreSQL's WAL."""

import subprocess
from pathlib import Path

from tests.brokers.broker import maven_classpath
from tests.support import Database
from tests.support.connections import PASSWORD, USER
from tests.support.ports import HOST
from tests.support.processes import spawn

VERSION = "3.3.1.Final"
ARTIFACTS = [
    f"io.debezium:debezium-embedded:{VERSION}",
    f"io.debezium:debezium-connector-postgres:{VERSION}",
    "org.slf4j:slf4j-simple:1.7.36",
]
SOURCE = Path(__file__).parent / "java" / "DebeziumRelay.java"
JVM = ["-Xms256m", "-Xmx256m", "-XX:+UseParallelGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
SLOT = "outbox"
LOG = "debezium.log"

SETTINGS = {
    "name": "outbox",
    "topic.prefix": "outbox",
    "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
    "plugin.name": "pgoutput",
    "slot.name": SLOT,
    "publication.name": SLOT,
    "snapshot.mode": "configuration_based",  # No snapshot: it streams from the slot.
    "snapshot.mode.configuration.based.start.stream": "true",
    "table.include.list": "public.outbox_message",
    "column.include.list": r"public.outbox_message.(id|topic|msg_key|payload)",
    "offset.storage.file.filename": "offsets",
    "offset.flush.interval.ms": 1000,
    "transforms": "outbox",
    "transforms.outbox.type": "io.debezium.transforms.outbox.EventRouter",
    "transforms.outbox.table.field.event.key": "msg_key",
    "transforms.outbox.route.by.field": "topic",
    "producer.acks": "all",
    "producer.enable.idempotence": "true",
    # The rest is tuning.
    "extended.headers.enabled": "false",
    "max.batch.size": 4096,
    "max.queue.size": 16384,
    "poll.interval.ms": 5,
    "record.processing.threads": 1,
    "producer.linger.ms": 20,
    "producer.batch.size": 262144,
}


def prepare(database: Database) -> None:
    """Before the backlog is written."""
    database.query(f"CREATE PUBLICATION {SLOT} FOR TABLE outbox_message")
    database.query(f"SELECT 1 FROM pg_create_logical_replication_slot('{SLOT}', 'pgoutput')")


def start(directory: Path, database: Database, brokers: str, topic: str) -> "subprocess.Popen[bytes]":
    settings = SETTINGS | {
        "database.hostname": HOST,
        "database.port": database.address.port,
        "database.user": USER,
        "database.password": PASSWORD,
        "database.dbname": database.name,
        "transforms.outbox.route.topic.replacement": topic,
        "producer.bootstrap.servers": brokers,
    }
    (directory / "engine.properties").write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    classpath = maven_classpath(*ARTIFACTS)
    # Compiled first, so that the compiler is no part of its memory.
    subprocess.run(["javac", "-proc:none", "-cp", classpath, "-d", directory, SOURCE], check=True)
    command = ["java", *JVM, "-cp", f"{classpath}:{directory}", SOURCE.stem, "engine.properties"]
    return spawn(command, directory / LOG)
