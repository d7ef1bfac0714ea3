"""The job queues that outboxd is compared with. Their workers are in node/ and go/."""

import json
import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tests.support import Database
from tests.support.processes import ROOT, path_from_tool, spawn

from . import workload
from .drain import Drain, check_order, timed_drain
from .trial import Bench, Trial

SCRIPTS = Path(__file__).parent / "node"
NODE_OPTIONS = ["--min-semi-space-size=64"]  # Fewer collections of young objects.

Command = list[str | Path]


@dataclass(frozen=True)
class Peer:
    name: str
    command: Callable[[], Command]  # Installs it at first use.
    processes: int
    unfinished_job: str  # SQL that finds one.


@cache
def _node() -> Path:
    """Installs Node and the peers."""
    programs = path_from_tool("conda-prefix", "nodejs=22") / "bin"
    subprocess.run(
        [programs / "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"],
        cwd=SCRIPTS,
        env={**os.environ, "PATH": f"{programs}:{os.environ['PATH']}"},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    return programs / "node"


@cache
def _river() -> Command:
    program = ROOT / "build/bench/river"
    build: Command = [ROOT / "tools/toolchain", "go", "go", "build", "-o", program]
    subprocess.run(build, cwd=ROOT / "bench/go", env={**os.environ, "CGO_ENABLED": "0"}, check=True)
    return [program]


def graphile(processes: int, **settings: object) -> Peer:
    """The settings are those of its preset's `worker`."""
    return Peer(
        "Graphile Worker",
        lambda: [_node(), *NODE_OPTIONS, SCRIPTS / "graphile.js", json.dumps(settings)],
        processes,
        "SELECT 1 FROM graphile_worker.jobs LIMIT 1",
    )


# At their best for a backlog without keys.
PEERS = [
    graphile(2, concurrentJobs=64, maxPoolSize=4, localQueue={"size": 2000}, completeJobBatchDelay=250),
    Peer(
        "pg-boss",
        lambda: [_node(), *NODE_OPTIONS, SCRIPTS / "pg-boss.js"],
        1,
        "SELECT 1 FROM pgboss.job WHERE state IN ('created', 'retry', 'active') LIMIT 1",
    ),
    Peer("River", _river, 1, "SELECT 1 FROM river_job WHERE state <> 'completed' LIMIT 1"),
]


def load_peer(trial: Trial, peer: Peer, count: int, keys: int = 0) -> Database:
    """A backlog enqueued through the peer's own API. That is slow, so each run drains a copy.

    Only Graphile Worker takes keys.
    """
    database = trial.fresh_database(init=False)
    payloads = "\n".join(map(workload.payload, range(1, count + 1)))
    subprocess.run([*peer.command(), "enqueue", database.url, str(keys)], input=payloads, text=True, check=True)
    return database


@contextmanager
def starter(trial: Trial, peer: Peer, database: Database, url: str) -> Iterator[Callable[[], list[int]]]:
    """Gives a function that starts the workers and returns their ids. A failure in the block shows their log."""
    (log := trial.directory / "peer.log").touch()
    command = [*peer.command(), "work", database.url, url]
    try:
        yield lambda: [trial.adopt(spawn(command, log)) for _ in range(peer.processes)]
    except Exception as error:
        error.add_note(log.read_text()[-6000:])
        raise


def drain_peer(bench: Bench, peer: Peer, loaded: Database, count: int, keys: int = 0) -> Drain:
    with Trial(bench) as trial:
        database, nginx = trial.fresh_database(options=f"TEMPLATE {loaded.name}", init=False), trial.nginx()
        with starter(trial, peer, database, nginx.url) as start:
            drain, arrivals = timed_drain(
                bench, database, nginx, count, start, is_recorded=lambda: not database.query(peer.unfinished_job)
            )
        if keys:
            check_order((int(arrival.id) for arrival in arrivals), keys)
        return drain
