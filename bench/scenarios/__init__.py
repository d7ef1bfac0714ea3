"""A scenario is a module with a one-line docstring and `measure(bench)`, which yields its figures."""

from . import (
    api_reads,
    api_send,
    archival,
    backlog,
    choosing,
    console,
    dead_letters,
    footprint,
    full_inbox,
    half_messages,
    held,
    history,
    kafka,
    latency,
    many_routes,
    outage,
    peers,
    rabbitmq,
    retries,
    rocketmq,
    sinks,
    soak,
    surface,
    tenfold,
    transfers,
    two_phase,
)

SCENARIOS = {
    module.__name__.rpartition(".")[2].replace("_", "-"): module
    for module in [
        peers,
        latency,
        backlog,
        surface,
        footprint,
        outage,
        retries,
        history,
        tenfold,
        held,
        dead_letters,
        archival,
        many_routes,
        transfers,
        full_inbox,
        two_phase,
        api_send,
        api_reads,
        console,
        rabbitmq,
        half_messages,
        choosing,
        rocketmq,
        kafka,
        sinks,
        soak,
    ]
}

DEFAULT_SCENARIOS = [name for name in SCENARIOS if name != "soak"]
