"""What processes use, read from /proc."""

import os
import time
from contextlib import suppress
from pathlib import Path

from tests.support import Server

TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
QUIETING_SECONDS = 2  # For a relay to take its leases and slow its polling, before it counts as idle.


def server_cpu_seconds(server: Server) -> float:
    """Over all of a server's processes. The main one inherits the time of each that has exited."""
    main = server.pids[0]
    while True:
        _, exited = _cpu_ticks(main)
        with suppress(FileNotFoundError, ProcessLookupError):
            ticks = sum(sum(_cpu_ticks(pid)) for pid in server.pids)
            if _cpu_ticks(main)[1] == exited:  # Or one that exited meanwhile could be counted twice, or not at all.
                return ticks / TICKS_PER_SECOND


def cpu_seconds(pid: int) -> float:
    return _cpu_ticks(pid)[0] / TICKS_PER_SECOND


def ended_children_cpu_seconds() -> float:
    return _cpu_ticks(os.getpid())[1] / TICKS_PER_SECOND


def cpu_percent(pid: int, seconds: float) -> float:
    """Of one core, over the seconds to come."""
    before = cpu_seconds(pid)
    time.sleep(seconds)
    return 100 * (cpu_seconds(pid) - before) / seconds


def peak_resident_mb(pid: int) -> float:
    """The kernel's high-water mark, in millions of bytes."""
    return _status(pid, "VmHWM") * 1024 / 1e6


def resident_mb(pid: int) -> float:
    return _status(pid, "VmRSS") * 1024 / 1e6


def descriptor_count(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))


def thread_count(pid: int) -> int:
    return _status(pid, "Threads")


def _cpu_ticks(pid: int) -> tuple[int, int]:
    """User and system time: its own, and that of the children it has waited for."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    user, system, children_user, children_system = map(int, fields[11:15])
    return user + system, children_user + children_system


def _status(pid: int, name: str) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"\n{name}:")[2].split()[0])
