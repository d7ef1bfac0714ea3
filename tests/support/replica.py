"""A streaming replica of a PostgreSQL server."""

import shutil
from contextlib import closing
from typing import Any

from .connections import PASSWORD, USER, Connection
from .database import Database
from .lab import Lab
from .ports import HOST
from .processes import spawn
from .servers import Server
from .waiting import wait_until


class Replica:
    def __init__(self, lab: Lab, primary: Server) -> None:
        self._primary = primary
        self._stream = lab.proxy(primary.port)
        self.server = lab.server(primary.engine)
        self.server.stop()
        shutil.rmtree(self.server.data)
        source = f"postgresql://{USER}:{PASSWORD}@{HOST}:{self._stream.port}"
        options = [f"--pgdata={self.server.data}", "--write-recovery-conf", "--checkpoint=fast", "--no-sync"]
        log = self.server.directory / "backup.log"
        if spawn([primary.engine.program("pg_basebackup"), "-d", source, *options], log, unprivileged=True).wait():
            raise RuntimeError(f"pg_basebackup failed:\n{log.read_text()}")
        self.server.start()

    def catch_up(self) -> None:
        """Waits until it has everything that the primary has committed so far."""
        written = _ask(self._primary, "SELECT pg_current_wal_flush_lsn()::text")
        wait_until(lambda: _ask(self.server, "SELECT pg_last_wal_replay_lsn() >= ?::pg_lsn", written), "the replica")

    def fall_behind(self) -> None:
        """It gets nothing more from the primary."""
        self._stream.refusing = True
        self._stream.cut()

    def promote(self, database: Database) -> None:
        """Makes it the primary, and the server on which the test reaches that database."""
        if not _ask(self.server, "SELECT pg_promote()"):
            raise RuntimeError(f"the replica was not promoted:\n{self.server.log}")
        database.close()
        database.address = self.server.address


def _ask(server: Server, sql: str, *arguments: object) -> Any:
    with closing(Connection(server.address)) as connection:
        return connection.query(sql, *arguments)[0][0]
