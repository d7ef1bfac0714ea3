"""One fault at a time on the relay that holds the sequencer and its share of the shards, to time the takeover."""

import bisect
import random
import signal
import time
from collections.abc import Iterator
from typing import NamedTuple

from tests.support.leases import holders, wait_for_even_shares

from .checker import Audit
from .producers import LATE_LEDGER
from .rig import Rig

SIGNALS = {"kill -9": signal.SIGKILL, "SIGSTOP": signal.SIGSTOP, "SIGTERM": signal.SIGTERM}
WITNESSES = 3  # Postings; their 75 keys reach every shard, all but certainly.


class Trial(NamedTuple):
    fault: str
    at: float  # On time.time, as is the next.
    over_at: float


class Takeover(NamedTuple):
    fault: str
    seconds: float  # From the signal until the first postings written after it had arrived in full, on every route.
    repeats: int  # Until the relay was back and had its share again.


def try_each(rig: Rig, rounds: int, chance: random.Random) -> Iterator[Trial]:
    for fault, number in list(SIGNALS.items()) * rounds:
        rig.settle()
        time.sleep(chance.random())  # So that it falls anywhere between two renewals.
        holder = holders(rig.database)["sequencer"]
        victim = next((member for member in rig.members if member.relay.pid == holder), rig.members[0])
        at = time.time()
        victim.signal(number)
        if number != signal.SIGSTOP and victim.relay.wait() not in (0, -signal.SIGKILL):
            raise AssertionError(f"a relay did not stop cleanly:\n{victim.relay.log}")
        wait_for_even_shares(rig.database, [member.relay for member in rig.members if member is not victim])
        time.sleep(0.5)  # Its return would move the leases again.
        victim.signal(signal.SIGCONT) if number == signal.SIGSTOP else victim.restart()
        rig.settle()
        yield Trial(fault, at, time.time())


def measure(trials: list[Trial], audit: Audit) -> Iterator[Takeover]:
    postings = sorted(
        (posting.written_us / 1e6, completed_at)
        for posting, completed_at in zip(audit.postings, audit.completed_at, strict=True)
        if posting.ledger != LATE_LEDGER
    )
    for fault, at, over_at in trials:
        first = bisect.bisect(postings, (at,))
        resumed_at = max(completed_at for _, completed_at in postings[first : first + WITNESSES])
        yield Takeover(fault, resumed_at - at, sum(at <= repeat < over_at for repeat in audit.repeated_at))
