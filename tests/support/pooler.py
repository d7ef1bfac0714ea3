"""PgBouncer in transaction mode."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from .connections import PASSWORD, USER
from .ports import HOST, Port
from .processes import hand_over, spawn, wait_for_start


@contextmanager
def transaction_pooler(server_port: int, server_connections: int = 20) -> Iterator[int]:
    """Gives its port. It deals transactions out in turn, so that nothing can rely on a session."""
    with closing(Port()) as port, TemporaryDirectory(prefix="outboxd-pgbouncer-") as name:
        directory = Path(name)
        (directory / "users").write_text(f'"{USER}" "{PASSWORD}"\n')
        (directory / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={HOST} port={server_port}\n"
            f"[pgbouncer]\nlisten_addr = {HOST}\nlisten_port = {port.number}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\nserver_round_robin = 1\n"
            f"default_pool_size = {server_connections}\n"
        )
        hand_over(directory)
        log = directory / "log"
        pooler = spawn(["/usr/sbin/pgbouncer", "pgbouncer.ini"], log, unprivileged=True)
        try:
            wait_for_start("PgBouncer", pooler, log, lambda: "process up" in log.read_text())
            yield port.number
        finally:
            pooler.kill()
            pooler.wait()
