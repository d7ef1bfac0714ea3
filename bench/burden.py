"""How a database with a heavy past compares with a fresh one."""

import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial

from tests.support import Database
from tests.support.api import Api

from . import workload
from .drain import ROUTE, drain_database, drain_fresh, rate_figure, same_memory
from .figures import Figure, share
from .load import seconds_to_get
from .trial import Bench, Trial


def measure_burden(bench: Bench, database: Database, burden: str, old_id: str, old_key: str) -> Iterator[Figure]:
    """old_id and old_key name one message of that past, for `show` to find."""
    count = bench.size(workload.BACKLOG)
    drains = bench.interleave(
        {
            "fresh": partial(drain_fresh, bench, count, keys=workload.KEYS),
            "burdened": partial(drain_database, bench, database, count, keys=workload.KEYS),
        }
    )
    yield (fresh := rate_figure("delivery, fresh database", drains["fresh"]))
    yield (burdened := rate_figure(f"delivery, {burden}", drains["burdened"]))
    yield share("share of the fresh rate", burdened, fresh, ("at least", 90))
    yield same_memory(burden, drains["burdened"], drains["fresh"])

    with Trial(bench) as trial, closing(Api()) as api:
        trial.write_routes(database, {ROUTE: {"http": {"url": trial.nginx().url}}}, api=api.settings)
        trial.outboxd.start()
        for name, arguments, path, answer in [
            ("status", ["status"], "/v1/status", ROUTE),
            ("show ID", ["show", old_id], f"/v1/messages/{old_id}", old_key),
            ("show --key", ["show", "--key", old_key], f"/v1/messages?key={old_key}", old_id),
            ("doctor", ["doctor"], "/v1/doctor", "found by index"),
        ]:
            seconds = [seconds_to_answer(trial, arguments, answer) for _ in range(bench.runs)]
            yield Figure(f"`{name}`", seconds, "s", ("at most", 1))
            seconds = [seconds_to_get(api, path, answer) for _ in range(bench.runs)]
            yield Figure(f"`{name}` through the API", seconds, "s", ("at most", 1))


def seconds_to_answer(trial: Trial, arguments: list[str], answer: str) -> float:
    started = time.monotonic()
    result = trial.outboxd.run(*arguments, expect=None)  # It may exit with 1 for the problems that it reports.
    seconds = time.monotonic() - started
    if answer not in result.stdout:
        raise AssertionError(f"the output of {arguments[0]} does not mention {answer}:\n{result.stdout}")
    return seconds
