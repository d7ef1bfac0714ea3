"""Waiting on conditions."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Generous, since only a failing test waits it out; and shorter than the default first retry.
TIMEOUT_SECONDS = 40.0


def wait_until(condition: Callable[[], T | None], what: str = "the condition", timeout: float = TIMEOUT_SECONDS) -> T:
    """Returns the first true value of the condition."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value


def stays_true(condition: Callable[[], object], seconds: float, what: str = "the condition") -> None:
    """For showing that something does not happen."""
    deadline = time.monotonic() + seconds
    while condition():
        if time.monotonic() > deadline:
            return
        time.sleep(0.05)
    raise AssertionError(f"{what} did not hold for {seconds:g} s")
