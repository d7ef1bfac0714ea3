"""One engine's run: timed takeovers, the storm, the drain, and then the check."""

import random
import sys
import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from tests.support import ENGINES, Lab, wait_until

from . import faults, takeovers
from .checker import Audit
from .producers import Producers
from .receiver import Receiver
from .rig import Rig


@dataclass(frozen=True)
class Plan:
    engine: str
    directory: Path
    seed: int
    rounds: int
    faults: int
    messages: int
    seconds: float
    rate: float


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    faults: Counter[str]
    messages: int
    refusals: int
    repeats: int
    violations: Counter[str]
    problems: list[str]
    takeovers: list[takeovers.Takeover]


def run(plan: Plan) -> Outcome:
    plan.directory.mkdir()
    seed = f"{plan.seed} {plan.engine}"
    started = time.monotonic()

    def progress(text: str) -> None:
        print(f"{time.monotonic() - started:4.0f} s  {plan.engine}: {text}", file=sys.stderr, flush=True)

    def record(fault: str) -> None:
        with (plan.directory / "faults.log").open("a") as log:
            print(f"{time.time():.3f} {fault}", file=log)

    with closing(Receiver(plan.directory, plan.seed)) as receiver, Lab(plan.directory) as lab:
        rig = Rig(lab, ENGINES[plan.engine], receiver)
        with closing(Producers(rig.database, plan.rate, seed)) as producers:
            progress("timing takeovers")
            trials = list(takeovers.try_each(rig, plan.rounds, random.Random(f"{seed} takeovers")))
            progress(f"injecting {plan.faults:,} faults")
            receiver.flaky.touch()
            injected = faults.storm(rig, plan.faults, plan.seconds, random.Random(f"{seed} storm"), record)
            progress(f"{producers.committed:,} of {plan.messages:,} messages are committed")
            wait_until(lambda: producers.committed >= plan.messages or not producers.running, "the producers", 3600)
        receiver.flaky.unlink()
        progress("draining")
        problems = [] if rig.drain() else ["the backlog did not drain"]
        lab.outboxd.finish()
        postings = rig.postings()

    progress("checking")
    audit = Audit(postings, receiver.arrivals())
    progress("done")
    return Outcome(
        plan,
        injected,
        audit.messages,
        audit.refusals,
        len(audit.repeated_at),
        audit.violations,
        problems + audit.examples,
        list(takeovers.measure(trials, audit)),
    )
