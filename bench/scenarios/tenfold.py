"""Ten times the backlog, and ten times the keys, against the usual size."""

from collections.abc import Iterator
from functools import partial

from ..case import Case
from ..drain import Drain, against_usual, drain_case
from ..figures import Figure
from ..trial import EVERY_ENGINE, Bench, Trial
from ..workload import BACKLOG, KEYS

PAIRS = {
    "ten times the backlog": (Case(BACKLOG), Case(10 * BACKLOG)),
    "ten times the keys": (Case(BACKLOG, keys=KEYS), Case(BACKLOG, keys=10 * KEYS)),
    "ten times both, a key each": (
        Case(100_000, keys=100_000, scattered=True),
        Case(1_000_000, keys=1_000_000, scattered=True),
    ),
}


def measure(bench: Bench) -> Iterator[Figure]:
    yield from bench.cells(
        {
            f"{engine}, {name}": partial(_cell, bench, engine, *pair)
            for engine in EVERY_ENGINE
            for name, pair in PAIRS.items()
        }
    )


def _cell(bench: Bench, engine: str, usual: Case, tenfold: Case, name: str) -> Iterator[Figure]:
    def drain(case: Case) -> Drain:
        with Trial(bench) as trial:
            return drain_case(bench, trial.fresh_database(engine), case.resized(bench.size(case.count)))

    drains = bench.interleave({"usual": partial(drain, usual), "tenfold": partial(drain, tenfold)})
    yield from against_usual(name, drains["tenfold"], drains["usual"])
