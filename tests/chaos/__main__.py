"""Injects faults under load on each engine at once, checks what arrived, and prints the figures as Markdown.

It fails if a message is lost, invented, changed or out of order, or a relay ends by itself; never for being slow.
"""

import argparse
import math
import secrets
import shutil
import statistics
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.support import ENGINES

from .checker import VIOLATIONS
from .faults import KINDS
from .run import Outcome, Plan, run
from .takeovers import SIGNALS

TAKEOVER_ROUND_SECONDS = 13  # About; it only serves to pace the producers.


def parse_options() -> argparse.Namespace:
    servers = [name for name, engine in ENGINES.items() if engine.dialect != "sqlite"]
    parser = argparse.ArgumentParser(prog="make chaos ARGS=...", description=__doc__)
    parser.add_argument("--engines", nargs="+", choices=servers, default=["postgres", "mariadb"])
    parser.add_argument("--faults", type=int, default=1000, help="in the storm, over all engines (default: 1000)")
    parser.add_argument("--messages", type=int, default=5_000_000, help="at least, over all engines (default: 5000000)")
    parser.add_argument("--seconds", type=float, default=540, help="the length of the storm (default: 540)")
    parser.add_argument("--rounds", type=int, default=5, help="timed takeovers of each kind (default: 5)")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="picks the faults and their times")
    options = parser.parse_args()
    if min(options.faults, options.rounds) < 0 or not min(options.messages, options.seconds) > 0:
        parser.error("--messages and --seconds must be above 0, and --faults and --rounds not below it")
    return options


def make_plans(options: argparse.Namespace, directory: Path) -> list[Plan]:
    engines = list(dict.fromkeys(options.engines))
    faults, messages = (math.ceil(total / len(engines)) for total in (options.faults, options.messages))
    rate = messages / (options.seconds + options.rounds * TAKEOVER_ROUND_SECONDS)
    return [
        Plan(engine, directory / engine, options.seed, options.rounds, faults, messages, options.seconds, rate)
        for engine in engines
    ]


def figures(outcome: Outcome) -> Iterator[tuple[str, str]]:
    yield "Messages committed", f"{outcome.messages:,}"
    yield "Offered, a second", f"{outcome.plan.rate:,.0f}"
    yield "Faults in the storm", f"{outcome.faults.total():,}"
    for kind in KINDS:
        yield f"- {kind.name}", f"{outcome.faults[kind.name]:,}"
    yield "Requests that the receiver failed", f"{outcome.refusals:,}"
    yield "Repeats", f"{outcome.repeats:,}"
    for violation in VIOLATIONS:
        yield f"Messages {violation}", f"{outcome.violations[violation]:,}"
    for fault in SIGNALS:
        if takeovers := [each for each in outcome.takeovers if each.fault == fault]:
            yield f"After {fault}: seconds until delivery resumes", spread([each.seconds for each in takeovers], ".2f")
            yield f"After {fault}: repeats", spread([each.repeats for each in takeovers], ",.0f")


def spread(values: Sequence[float], form: str) -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def main() -> int:
    options = parse_options()
    directory = Path(tempfile.mkdtemp(prefix="outboxd-chaos-"))
    print(f"--seed {options.seed}; the logs stay in {directory} if it fails", file=sys.stderr)
    plans = make_plans(options, directory)
    with ProcessPoolExecutor(len(plans)) as pool:
        outcomes = list(pool.map(run, plans))

    print(f"| Seed {options.seed} | {' | '.join(plan.engine for plan in plans)} |\n|---|{'--:|' * len(plans)}")
    for cells in zip(*map(figures, outcomes), strict=True):
        print(f"| {cells[0][0]} | {' | '.join(value for _, value in cells)} |")
    if problems := [f"{outcome.plan.engine}: {problem}" for outcome in outcomes for problem in outcome.problems]:
        print("\n".join(problems), file=sys.stderr)
        return 1
    shutil.rmtree(directory)
    return 0


if __name__ == "__main__":
    sys.exit(main())
