"""The storm: faults that overlap, at times and of kinds that follow from a seed. Each ends by itself."""

import random
import signal
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import NamedTuple

from tests.support import Fault

from .rig import Member, Rig


def kill(_: Rig, member: Member, seconds: float) -> None:
    member.signal(signal.SIGKILL)
    member.relay.wait()
    time.sleep(seconds)
    member.restart()


def freeze(_: Rig, member: Member, seconds: float) -> None:
    member.signal(signal.SIGSTOP)
    time.sleep(seconds)
    member.signal(signal.SIGCONT)


def terminate(_: Rig, member: Member, seconds: float) -> None:
    member.relay.stop()
    time.sleep(seconds)
    member.restart()


def cut(_: Rig, member: Member, seconds: float) -> None:
    member.proxy.refusing = True
    member.proxy.cut()
    time.sleep(seconds)
    member.proxy.refusing = False


def lose_commit_replies(_: Rig, member: Member, seconds: float) -> None:
    member.proxy.rule = lambda packet: Fault.LOSE_REPLY if b"COMMIT\0" in packet.data + b"\0" else None
    time.sleep(seconds)
    member.proxy.rule = lambda _: None


def black_hole(_: Rig, member: Member, seconds: float) -> None:
    """The connections that it swallows stay silent for good, so the relay has to notice by itself."""
    member.proxy.rule = lambda _: Fault.BLACK_HOLE
    time.sleep(seconds)
    member.proxy.rule = lambda _: None


def restart_database(rig: Rig, _: Member, seconds: float) -> None:
    rig.server.stop()
    time.sleep(seconds)
    rig.server.start()


def crash_database(rig: Rig, _: Member, seconds: float) -> None:
    rig.server.kill()
    time.sleep(seconds)
    rig.server.start()


def fail_receiver(rig: Rig, _: Member, seconds: float) -> None:
    rig.receiver.down.touch()
    time.sleep(seconds)
    rig.receiver.down.unlink()


class Kind(NamedTuple):
    name: str
    percent: int
    longest_seconds: float
    inject: Callable[[Rig, Member, float], None]
    target: str = "relay"  # Faults on one target take turns.


KINDS = [
    Kind("kill -9", 22, 1, kill),
    Kind("SIGSTOP", 22, 5, freeze),
    Kind("SIGTERM", 20, 1, terminate),
    Kind("connections cut", 17, 2, cut),
    Kind("commit replies lost", 11, 0.5, lose_commit_replies),
    Kind("black hole", 4, 2, black_hole),
    Kind("database restart", 1, 1, restart_database, "database"),
    Kind("database crash", 1, 1, crash_database, "database"),
    Kind("receiver down", 2, 1, fail_receiver, "receiver"),
]


def storm(rig: Rig, count: int, seconds: float, chance: random.Random, report: Callable[[str], None]) -> Counter[str]:
    """Injects that many faults over about that time, every kind among them if there is room. Returns their names."""
    kinds = KINDS[:count] + chance.choices(KINDS, [kind.percent for kind in KINDS], k=max(count - len(KINDS), 0))
    chance.shuffle(kinds)
    started = time.monotonic()

    def inject(kind: Kind, number: int, duration: float) -> None:
        report(f"{kind.name}{f' on relay {number}' * (kind.target == 'relay')} for {duration:.1f} s")
        kind.inject(rig, rig.members[number], duration)

    with ExitStack() as stack:
        queues: dict[object, ThreadPoolExecutor] = {}
        injected: list[Future[None]] = []
        for kind, at in zip(kinds, sorted(chance.uniform(0, seconds) for _ in kinds), strict=True):
            time.sleep(max(started + at - time.monotonic(), 0))
            if any(fault.done() and fault.exception() for fault in injected):
                break
            number = chance.randrange(len(rig.members))
            target = number if kind.target == "relay" else kind.target
            if target not in queues:
                queues[target] = stack.enter_context(ThreadPoolExecutor(1))
            injected.append(queues[target].submit(inject, kind, number, chance.uniform(0.1, 1) * kind.longest_seconds))
    for fault in injected:
        fault.result()
    return Counter(kind.name for kind in kinds)
