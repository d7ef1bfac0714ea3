"""Everything that one test or one measurement starts, closed in the right order."""

import ssl
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from .audit import audit
from .connections import DATABASE_ERRORS, Address
from .database import Database
from .engines import Engine
from .outboxd import Outboxd
from .ports import HOST
from .proxy import Proxy
from .receiver import Receiver
from .servers import Server, Settings
from .tls import Certificate


class Lab:
    def __init__(self, directory: Path, shared_servers: Mapping[str, Address] | None = None) -> None:
        self.directory = directory
        self.outboxd = Outboxd(directory)
        self.databases: list[Database] = []
        self.receivers: list[Receiver] = []
        self.servers: list[Server] = []
        self._shared_servers = shared_servers or {}
        self._cleanup = ExitStack()

    def server(
        self, engine: Engine, settings: Settings | None = None, *, tls: Certificate | None = None, durable: bool = False
    ) -> Server:
        """A private server, to stop, restart or configure."""
        server = self._cleanup.enter_context(Server.launch(engine, settings, tls=tls, durable=durable))
        self.servers.append(server)
        return server

    def database(self, on: Engine | Server, options: str = "", *, init: bool = True) -> Database:
        """A fresh database on a private server, or on an engine's shared one. options end its CREATE DATABASE."""
        if isinstance(on, Server):
            database = Database(on.address, options)
            self._cleanup.callback(database.close)
        else:
            is_file = on.dialect == "sqlite"
            database = Database(
                Address(on.name, str(self.directory)) if is_file else self._shared_servers[on.name], options
            )
            self._cleanup.callback(database.drop)
        self.databases.append(database)
        if init:
            self.outboxd.run("init", "--db", database.url)
        return database

    def receiver(self, tls: ssl.SSLContext | None = None) -> Receiver:
        receiver = Receiver(tls)
        self._cleanup.callback(receiver.close)
        self.receivers.append(receiver)
        return receiver

    def proxy(self, target_port: int, target_host: str = HOST) -> Proxy:
        proxy = Proxy(target_port, target_host)
        self._cleanup.callback(proxy.close)
        return proxy

    def configure(
        self, database: Database | str, receiver: Receiver, routes: Mapping[str, Mapping[str, Any]], **top_level: Any
    ) -> Path:
        """Writes outboxd.yaml for a database or its URL. Unless it has a URL, each route posts to /NAME."""
        return self.outboxd.write_config(
            {
                "databases": {"main": {"url": database if isinstance(database, str) else database.url}},
                "routes": {
                    name: {**route, "http": {"url": f"{receiver.url}/{name}", **route.get("http", {})}}
                    for name, route in routes.items()
                },
                **top_level,
            }
        )

    def finish(self, *, audited: bool = True) -> None:
        """Stops the relays cleanly and checks what they did; see Outboxd.finish and audit."""
        for receiver in self.receivers:
            receiver.respond = lambda _: 503  # Nothing new may hang and keep a relay from stopping.
            receiver.release()
        self.outboxd.finish()
        databases = [database for database in self.databases if audited and self._has_schema(database)]
        if databases and (faults := audit(databases, self.receivers, self.outboxd.route_urls)):
            raise AssertionError("\n".join([f"the audit found {len(faults)} faults:", *faults[:20]]))

    def close(self) -> None:
        with self._cleanup:
            self.outboxd.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _has_schema(self, database: Database) -> bool:
        for server in self.servers:
            if server.address == database.address:
                server.start()
        try:
            return database.count("outbox_schema") > 0
        except DATABASE_ERRORS:
            if database.messages:
                raise
            return False
