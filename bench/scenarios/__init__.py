"""A scenario is a module with a one-line docstring and `measure(bench)`, which yields its figures."""

from . import archival, backlog, dead_letters, footprint, history, many_routes, outage, peers, retries

SCENARIOS = {
    module.__name__.rpartition(".")[2].replace("_", "-"): module
    for module in [peers, backlog, footprint, outage, retries, history, dead_letters, archival, many_routes]
}
