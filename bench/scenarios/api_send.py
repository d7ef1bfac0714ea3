"""Messages enqueued through the API by 64 clients, and delivered meanwhile."""

import json
from collections.abc import Iterator
from contextlib import closing
from functools import partial

from tests.support.api import Api

from .. import workload
from ..drain import ROUTE
from ..figures import Figure
from ..load import Load, repeat, run_load
from ..trial import Bench, Trial

SECONDS = 10
CASES = {
    "one a call, postgres": ("postgres", 1),
    "one a call, mariadb": ("mariadb", 1),
    "one a call, sqlite": ("sqlite", 1),
    "100 a call, postgres": ("postgres", 100),
}


def measure(bench: Bench) -> Iterator[Figure]:
    loads = bench.interleave({name: partial(_send, bench, *case) for name, case in CASES.items()})
    for name, (_, per_call) in CASES.items():
        yield Figure(f"messages enqueued, {name}", [load.rate * per_call for load in loads[name]], "/s")
        yield Figure(f"p99 of a call, {name}", [load.p99_ms for load in loads[name]], "ms")


def _send(bench: Bench, engine: str, per_call: int) -> Load:
    message = {"topic": workload.TOPIC, "payload": json.loads(workload.payload(0))}
    script = repeat("POST", message if per_call == 1 else [message] * per_call)
    with Trial(bench) as trial, closing(Api()) as api:
        database, nginx = trial.fresh_database(engine), trial.nginx()
        trial.write_routes(database, {ROUTE: {"http": {"url": nginx.url}}}, api=api.settings)
        trial.outboxd.start()
        load = run_load(api, "/v1/messages", script, bench.seconds(SECONDS))
        workload.wait_for_position(database, load.calls * per_call)
        nginx.wait_for(load.calls * per_call)
        trial.outboxd.finish()
    return load
