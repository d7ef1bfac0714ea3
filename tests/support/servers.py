"""Throwaway PostgreSQL, MariaDB and MySQL servers on loopback."""

import fcntl
import os
import shutil
import signal
import subprocess
import tempfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

from .connections import DATABASE_ERRORS, PASSWORD, USER, Address, Connection
from .engines import Engine
from .ports import HOST, Port
from .processes import children_of, freeze, hand_over, path_from_tool, spawn, wait_for_start
from .tls import Certificate
from .waiting import wait_until

Command = list[str | Path]
Settings = Mapping[str, object]

# Without fsync a server still keeps every commit when it is killed; only a power cut would lose them.
WITHOUT_FSYNC = {"LD_PRELOAD": "libeatmydata.so"}


class Server(ABC):
    """Made by Server.launch. Over TCP it has one superuser, USER, with PASSWORD."""

    STOP_SIGNAL: signal.Signals

    @staticmethod
    def launch(
        engine: Engine, settings: Settings | None = None, *, tls: Certificate | None = None, durable: bool = False
    ) -> "Server":
        """Starts a server. A durable one syncs to disk and keeps the product's own tuning, for measurements."""
        server = {"postgres": PostgresServer, "mysql": MysqlServer}[engine.dialect](engine, durable)
        try:
            server._lay_out(tls)
            server.settings.update(settings or {})
            server.start()
        except BaseException:
            server.close()
            raise
        return server

    def __init__(self, engine: Engine, durable: bool) -> None:
        self.engine = engine
        self.durable = durable
        self.directory = Path(tempfile.mkdtemp(prefix=f"outboxd-{engine.name}-"))
        self.data = self.directory / "data"
        self.settings: dict[str, object] = {}  # Changes apply from the next start.
        self._port = Port()
        self.port = self._port.number
        self.address = Address(engine.name, str(self.directory), self.port)
        self._log = self.directory / "server.log"
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def log(self) -> str:
        return self._log.read_text(errors="replace")

    @property
    def pids(self) -> list[int]:
        """The main process and its children; none while it is down."""
        return [self._process.pid, *children_of(self._process.pid)] if self._process else []

    def start(self) -> None:
        """Returns once it answers. Does nothing if it is running."""
        if self._process is None:
            environment = {} if self.durable else WITHOUT_FSYNC
            self._process = spawn(self._run_command(), self._log, unprivileged=True, env=environment)
            wait_for_start(self.engine.name, self._process, self._log, self._answers)

    def stop(self) -> None:
        """A clean shutdown, which ends open sessions."""
        if self._process is not None:
            self._process.send_signal(self.STOP_SIGNAL)
            self._process.wait(120)
            self._process = None

    def kill(self) -> None:
        """A crash: SIGKILL for every one of its processes."""
        if self._process is not None:
            freeze(self._process)  # So that it starts no more children.
            children = children_of(self._process.pid)
            for pid in children:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            # PostgreSQL will not start while one of them is still attached to its shared memory.
            wait_until(lambda: not any(map(_holds_memory, children)), "the server's processes to end")
            self._process.kill()
            self._process.wait()
            self._process = None

    def restart(self) -> None:
        self.stop()
        self.start()

    def close(self) -> None:
        self._shut_down_at_once()
        self._port.close()
        shutil.rmtree(self.directory)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _shut_down_at_once(self) -> None:
        self.kill()

    def _answers(self) -> bool:
        try:
            Connection(self.address).close()
        except DATABASE_ERRORS:
            return False
        return True

    def _lay_out(self, tls: Certificate | None) -> None:
        self._write_files()
        hand_over(self.directory)
        self._copy_empty_data()
        self.settings.update(self._default_settings())
        if tls is not None:
            cert, key, ca = (
                Path(shutil.copy(file, self.directory / name))
                for file, name in [(tls.cert_file, "cert.pem"), (tls.key_file, "key.pem"), (tls.ca_file, "ca.pem")]
            )
            self.settings.update(self._tls_settings(cert, key, ca))
        hand_over(self.directory)

    def _copy_empty_data(self) -> None:
        """Making a data directory takes seconds, so the first one is kept and copied."""
        command = self._install_command()
        recipe = f"{command} {Path(command[0]).stat().st_mtime} {PASSWORD}".replace(str(self.directory), "")
        template = path_from_tool("cache-dir") / f"empty-{self.engine.name}-{zlib.crc32(recipe.encode()):08x}"
        with template.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not template.exists():
                if spawn(command, self._log, unprivileged=True, env=WITHOUT_FSYNC).wait() != 0:
                    raise RuntimeError(f"{command[0]} failed:\n{self.log}")
                partial = template.with_suffix(".partial")
                shutil.rmtree(partial, ignore_errors=True)
                shutil.move(self.data, partial)
                partial.rename(template)
        subprocess.run(["cp", "-a", template, self.data], check=True)

    @abstractmethod
    def _write_files(self) -> None: ...

    @abstractmethod
    def _install_command(self) -> Command:
        """Makes the data directory, when run beside it."""

    @abstractmethod
    def _default_settings(self) -> Settings: ...

    @abstractmethod
    def _tls_settings(self, cert: Path, key: Path, ca: Path) -> Settings: ...

    @abstractmethod
    def _run_command(self) -> Command: ...


def _holds_memory(pid: int) -> bool:
    try:
        return "\nState:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


class PostgresServer(Server):
    STOP_SIGNAL = signal.SIGINT

    def _write_files(self) -> None:
        (self.directory / "password").write_text(PASSWORD)

    def _install_command(self) -> Command:
        logins = [f"--username={USER}", "--pwfile=password", "--auth-local=trust", "--auth-host=scram-sha-256"]
        return [self.engine.program("initdb"), "--pgdata=data", "--encoding=UTF8", "--locale=C", *logins]

    def _default_settings(self) -> Settings:
        return {
            "listen_addresses": HOST,
            "port": self.port,
            "unix_socket_directories": self.directory,
            "max_connections": 300,
            "max_prepared_transactions": 50,
            "dynamic_shared_memory_type": "mmap",  # In the data directory, so that a kill leaves nothing behind.
        }

    def _tls_settings(self, cert: Path, key: Path, ca: Path) -> Settings:
        return {"ssl": "on", "ssl_cert_file": cert, "ssl_key_file": key, "ssl_ca_file": ca}

    def _run_command(self) -> Command:
        options = [f"--{name}={value}" for name, value in self.settings.items()]
        return [self.engine.program("postgres"), "-D", self.data, *options]

    def _shut_down_at_once(self) -> None:
        self.STOP_SIGNAL = signal.SIGQUIT  # Unlike SIGKILL, it lets the server free its System V memory.
        self.stop()


class MysqlServer(Server):
    STOP_SIGNAL = signal.SIGTERM

    @property
    def _is_mariadb(self) -> bool:
        return self.engine.name == "mariadb"

    def _write_files(self) -> None:
        (self.directory / "init.sql").write_text(
            f"CREATE USER IF NOT EXISTS '{USER}'@'%' IDENTIFIED BY '{PASSWORD}';\n"
            f"GRANT ALL ON *.* TO '{USER}'@'%' WITH GRANT OPTION;\n"
        )

    def _small_redo_log(self) -> Settings:
        return {"innodb_log_file_size" if self._is_mariadb else "innodb_redo_log_capacity": "32M"}

    def _install_command(self) -> Command:
        common = ["--no-defaults", *_mysql_options(self._small_redo_log())]
        if self._is_mariadb:
            options = ["--datadir=./data", "--auth-root-authentication-method=normal", "--skip-test-db"]
            return [self.engine.program("mariadb-install-db"), *common, *options]
        return [self._daemon(), *common, f"--datadir={self.data}", "--initialize-insecure"]

    def _default_settings(self) -> Settings:
        settings = {
            "datadir": self.data,
            "tmpdir": self.directory,
            "socket": self.directory / "mysql.sock",
            "init_file": self.directory / "init.sql",
            "bind_address": HOST,
            "port": self.port,
            "skip_name_resolve": "ON",
            "max_connections": 500,
            "max_allowed_packet": "64M",  # MySQL's default; MariaDB's is too small to insert the largest payload.
        }
        if not self._is_mariadb:
            settings |= {"mysqlx": "OFF", "tls_version": ""}
        if not self.durable:
            settings |= {**self._small_redo_log(), "innodb_flush_method": "fsync", "performance_schema": "OFF"}
        return settings

    def _tls_settings(self, cert: Path, key: Path, ca: Path) -> Settings:
        return {"ssl_cert": cert, "ssl_key": key, "ssl_ca": ca, "tls_version": "TLSv1.2,TLSv1.3"}

    def _daemon(self) -> Path:
        return self.engine.program("mariadbd" if self._is_mariadb else "mysqld")

    def _run_command(self) -> Command:
        return [self._daemon(), "--no-defaults", *_mysql_options(self.settings)]


def _mysql_options(settings: Settings) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
