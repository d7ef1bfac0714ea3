"""The job queues that outboxd is compared with. Their workers and settings are in node/."""

import os
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tests.support import Database
from tests.support.processes import path_from_tool, spawn

from . import workload
from .drain import Drain, timed_drain
from .trial import Bench, Trial

SCRIPTS = Path(__file__).parent / "node"
NODE_OPTIONS = ["--min-semi-space-size=64"]  # Fewer collections of young objects.


@dataclass(frozen=True)
class Peer:
    name: str
    script: str
    processes: int
    unfinished_job: str  # SQL that finds one.


PEERS = [
    Peer("Graphile Worker", "graphile.js", 2, "SELECT 1 FROM graphile_worker.jobs LIMIT 1"),
    Peer("pg-boss", "pg-boss.js", 1, "SELECT 1 FROM pgboss.job WHERE state IN ('created', 'retry', 'active') LIMIT 1"),
]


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


def _command(peer: Peer) -> list[str | Path]:
    return [_node(), *NODE_OPTIONS, SCRIPTS / peer.script]


def load_peer(trial: Trial, peer: Peer, count: int) -> Database:
    """A backlog enqueued through the peer's own API. That is slow, so each run drains a copy."""
    database = trial.fresh_database(init=False)
    payloads = "\n".join(map(workload.payload, range(1, count + 1)))
    subprocess.run([*_command(peer), "enqueue", database.url], input=payloads, text=True, check=True)
    return database


def drain_peer(bench: Bench, peer: Peer, loaded: Database, count: int) -> Drain:
    with Trial(bench) as trial, ExitStack() as workers:
        database = trial.fresh_database(options=f"TEMPLATE {loaded.name}", init=False)
        nginx, log = trial.nginx(), trial.directory / "peer.log"

        def start_one() -> int:
            worker = workers.enter_context(spawn([*_command(peer), "work", database.url, nginx.url], log))
            workers.callback(worker.kill)
            return worker.pid

        try:
            drain, _ = timed_drain(
                bench,
                database,
                nginx,
                count,
                start=lambda: [start_one() for _ in range(peer.processes)],
                is_recorded=lambda: not database.query(peer.unfinished_job),
            )
        except TimeoutError as error:
            error.add_note(log.read_text()[-6000:])
            raise
        return drain
