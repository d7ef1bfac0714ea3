"""A TCP proxy on loopback that breaks connections on demand."""

import asyncio
import enum
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from . import background
from .ports import HOST, Port


class Fault(enum.Enum):
    CUT = enum.auto()  # The packet is lost and both sides are closed.
    LOSE_REPLY = enum.auto()  # The packet gets through; both sides are closed as its answer comes.
    BLACK_HOLE = enum.auto()  # From this packet on nothing gets through, not even a close.


@dataclass(frozen=True)
class Packet:
    """What one read from a client gave: in a request-and-reply protocol, one request."""

    number: int  # From 1, over all connections.
    connection: int  # From 1.
    data: bytes


class Proxy:
    """`rule` decides the fate of each packet from a client. It runs on the event loop, so it must not block."""

    def __init__(self, target_port: int, target_host: str = HOST) -> None:
        self._target_host = target_host
        self.target_port = target_port
        self.rule: Callable[[Packet], Fault | None] = lambda _: None
        self.refusing = False  # While set, new connections are closed at once.
        self.packet_count = 0
        self.connection_count = 0
        self.fault_count = 0
        self._links: set[_Link] = set()
        self._port = Port()
        self.port = self._port.number
        self._server = background.run(asyncio.start_server(self._serve, HOST, self.port))

    def cut(self) -> None:
        """Closes the connections that exist now."""
        background.call(lambda: self._each_link(_Link.cut))

    def black_hole(self) -> None:
        """Silences the connections that exist now. New ones work."""
        background.call(lambda: self._each_link(_Link.silence))

    def close(self) -> None:
        background.call(self._server.close)
        self.cut()
        self._port.close()

    def _each_link(self, action: Callable[["_Link"], None]) -> None:
        for link in list(self._links):
            action(link)

    def _judge(self, connection: int, data: bytes) -> Fault | None:
        self.packet_count += 1
        fault = self.rule(Packet(self.packet_count, connection, data))
        self.fault_count += fault is not None
        return fault

    async def _serve(self, from_client: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        self.connection_count += 1
        judge = partial(self._judge, self.connection_count)
        if not self.refusing:
            with suppress(OSError):
                from_server, server = await asyncio.open_connection(self._target_host, self.target_port)
                link = _Link(client, server)
                self._links.add(link)
                await asyncio.gather(link.carry(from_client, server, judge), link.carry(from_server, client))
                link.cut()
                self._links.discard(link)
        client.transport.abort()


class _Link:
    def __init__(self, client: asyncio.StreamWriter, server: asyncio.StreamWriter) -> None:
        self._ends = (client, server)
        self._silent = False
        self._losing_reply = False

    def cut(self) -> None:
        for end in self._ends:
            end.transport.abort()

    def silence(self) -> None:
        self._silent = True

    async def carry(
        self,
        source: asyncio.StreamReader,
        destination: asyncio.StreamWriter,
        judge: Callable[[bytes], Fault | None] | None = None,
    ) -> None:
        with suppress(OSError):
            while data := await source.read(1 << 20):
                if self._silent:
                    continue
                fault = judge(data) if judge else Fault.CUT if self._losing_reply else None
                if fault is Fault.CUT:
                    self.cut()
                    return
                if fault is Fault.BLACK_HOLE:
                    self.silence()
                    continue
                self._losing_reply |= fault is Fault.LOSE_REPLY
                destination.write(data)
                await destination.drain()
        if not self._silent:
            destination.close()
