"""What a scenario runs on: its servers, its options, and a clean place for each run."""

import re
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

from tests.support import ENGINES, Database, Lab, Server

from . import meters, report
from .figures import Figure
from .nginx import PROMPT, Manner, Nginx

T = TypeVar("T")

EVERY_ENGINE = ["postgres", "mariadb", "sqlite"]

# Otherwise the products' defaults. A run fits in memory, and no checkpoint falls on one contender by chance.
SERVER_SETTINGS: dict[str, dict[str, object]] = {
    "postgres": {
        "shared_buffers": "512MB",
        "max_wal_size": "8GB",
        "checkpoint_timeout": "1h",
        "max_prepared_transactions": 150,
    },
    "mariadb": {"innodb_buffer_pool_size": "512M", "innodb_log_file_size": "1G"},
}


def progress(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


class Bench:
    def __init__(self, runs: int, scale: float, only: re.Pattern[str]) -> None:
        self.runs = runs
        self.failed_cells: list[str] = []
        self._only = only
        self._scale = scale
        self._servers: dict[str, Server] = {}
        self._cleanup = ExitStack()

    def size(self, count: int) -> int:
        return round(count * self._scale)

    def seconds(self, seconds: float) -> float:
        return max(seconds * self._scale, 3)

    def server(self, engine: str) -> Server:
        """With durable commits, started at first use."""
        if engine not in self._servers:
            server = Server.launch(ENGINES[engine], SERVER_SETTINGS[engine], durable=True)
            self._servers[engine] = self._cleanup.enter_context(server)
        return self._servers[engine]

    def database_cpu_seconds(self, engine: str) -> float:
        """SQLite has no server: its time is its caller's."""
        return 0 if engine == "sqlite" else meters.server_cpu_seconds(self.server(engine))

    def interleave(self, contenders: Mapping[str, Callable[[], T]]) -> dict[str, list[T]]:
        """Runs each once a round, so that a change in the machine's speed falls on all. Each round starts one later."""
        names = list(contenders)
        results: dict[str, list[T]] = {name: [] for name in names}
        for run in range(self.runs):
            first = run % len(names)
            for name in names[first:] + names[:first]:
                results[name].append(result := contenders[name]())
                progress(f"  {name}, run {run + 1}: {result:,.6g}")
        return results

    def with_new_servers(self) -> "Bench":
        """For the caller to close."""
        return Bench(self.runs, self._scale, self._only)

    def wants(self, cell: str) -> bool:
        return self._only.search(cell) is not None

    def cells(self, cells: Mapping[str, Callable[[str], Iterable[Figure]]]) -> Iterator[Figure]:
        """Calls each that --only matches, with its name. One that fails does not keep the rest from running."""
        for name in filter(self.wants, cells):
            started = time.monotonic()
            try:
                for figure in cells[name](name):
                    progress(f"  [{time.monotonic() - started:4.1f} s] {report.line(figure)}")
                    yield figure
            except Exception:
                traceback.print_exc()
                self.failed_cells.append(name)

    def close(self) -> None:
        self._cleanup.close()


class Trial(Lab):
    """Its processes, databases and files are gone once it is closed."""

    def __init__(self, bench: Bench) -> None:
        super().__init__(Path(tempfile.mkdtemp(prefix="outboxd-bench-")))
        self._cleanup.callback(shutil.rmtree, self.directory)
        self._bench = bench

    def fresh_database(self, engine: str = "postgres", options: str = "", *, init: bool = True) -> Database:
        if engine == "sqlite":
            return self.database(ENGINES[engine], init=init)
        database = self.database(self._bench.server(engine), options, init=init)
        self._cleanup.callback(database.drop)
        return database

    def nginx(self, failing_with: int | None = None, manner: Manner = PROMPT) -> Nginx:
        nginx = Nginx(self.directory, failing_with, manner)
        self._cleanup.callback(nginx.close)
        return nginx

    def adopt(self, process: "subprocess.Popen[bytes]") -> int:
        """Returns its id, and kills it at the end."""
        self._cleanup.enter_context(process)
        self._cleanup.callback(process.kill)
        return process.pid

    def write_routes(self, database: Database, routes: Mapping[str, Any], **top_level: Any) -> None:
        self.outboxd.write_config({"databases": {"main": {"url": database.url}}, "routes": routes, **top_level})

    def __exit__(self, *exception: object) -> None:
        if isinstance(error := exception[1], Exception):
            error.add_note(self.outboxd.transcript())
        self.close()
