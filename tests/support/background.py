"""The one event loop that receivers and proxies run on."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")


@cache
def loop() -> asyncio.AbstractEventLoop:
    event_loop = asyncio.new_event_loop()
    threading.Thread(target=event_loop.run_forever, daemon=True).start()
    return event_loop


def run(coroutine: Coroutine[Any, Any, T]) -> T:
    return asyncio.run_coroutine_threadsafe(coroutine, loop()).result()


def call(function: Callable[[], T]) -> T:
    """Runs the function on the loop's thread and waits for it."""

    async def wrapper() -> T:
        return function()

    return run(wrapper())
