"""A proxy that makes a server seem far away. The kernel may have no netem, and the tests' proxy would be the limit."""

import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from threading import Thread

from tests.support.ports import HOST

CHUNK_BYTES = 1 << 20


@contextmanager
def distant(port: int, round_trip_ms: float) -> Iterator[int]:
    """Gives the port to use instead. Requests bear the whole delay, so that answers can stay in the kernel."""

    def accept() -> None:
        while True:
            _in_background(_serve, listener.accept()[0], port, round_trip_ms / 1000)

    with socket.create_server((HOST, 0)) as listener:
        _in_background(accept)
        try:
            yield listener.getsockname()[1]
        finally:
            listener.shutdown(socket.SHUT_RDWR)


def _serve(client: socket.socket, port: int, delay_seconds: float) -> None:
    in_transit: SimpleQueue[tuple[float, bytes]] = SimpleQueue()

    def take_requests() -> None:
        try:
            while data := client.recv(CHUNK_BYTES):
                in_transit.put((time.monotonic() + delay_seconds, data))
        finally:
            in_transit.put((0, b""))

    def pass_requests() -> None:
        for due, data in iter(in_transit.get, (0, b"")):
            time.sleep(max(due - time.monotonic(), 0))
            server.sendall(data)
        server.shutdown(socket.SHUT_WR)

    with client, socket.create_connection((HOST, port)) as server:
        for end in client, server:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        _in_background(take_requests)
        _in_background(pass_requests)
        _splice(server, client)
        client.shutdown(socket.SHUT_RDWR)


def _splice(source: socket.socket, target: socket.socket) -> None:
    outlet, inlet = os.pipe()
    try:
        while left := os.splice(source.fileno(), inlet, CHUNK_BYTES):
            while left:
                left -= os.splice(outlet, target.fileno(), left)
    finally:
        os.close(outlet)
        os.close(inlet)


def _in_background(function: Callable[..., None], *arguments: object) -> None:
    def until_disconnected() -> None:
        with suppress(OSError):
            function(*arguments)

    Thread(target=until_disconnected, daemon=True).start()
