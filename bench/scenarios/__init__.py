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
    history,
    kafka,
    latency,
    many_routes,
    outage,
    peers,
    rabbitmq,
    retries,
    rocketmq,
    transfers,
    two_phase,
)

SCENARIOS = {
    module.__name__.rpartition(".")[2].replace("_", "-"): module
    for module in [
        peers,
        latency,
        backlog,
        footprint,
        outage,
        retries,
        history,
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
    ]
}
