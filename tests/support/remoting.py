"""Frames of RocketMQ's remoting protocol, and a server that says what a real one cannot be made to say."""

import asyncio
import json
import struct
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from . import background
from .ports import HOST, Port

GET_ROUTE = 105


def frame(header: Mapping[str, object], body: bytes = b"") -> bytes:
    text = json.dumps(header).encode()
    return struct.pack(">II", 4 + len(text) + len(body), len(text)) + text + body


def reply(request: Mapping[str, Any], code: int = 0, body: bytes = b"", **header: object) -> bytes:
    return frame({"code": code, "opaque": request["opaque"], "flag": 1, **header}, body)


def stored(request: Mapping[str, Any], **header: object) -> bytes:
    return reply(request, 0, b"", extFields={"queueOffset": "0"}, **header)


def route_body(masters: Mapping[str, str]) -> bytes:
    """Four queues on each broker, given by name and address."""
    brokers = [{"brokerName": name, "brokerAddrs": {"0": address}} for name, address in masters.items()]
    queues = [{"brokerName": name, "writeQueueNums": 4, "perm": 6} for name in masters]
    return json.dumps({"brokerDatas": brokers, "queueDatas": queues}).encode()


class ScriptedServer:
    """A name server and a broker in one. `answer` gets the header of each send; None closes the connection."""

    def __init__(self) -> None:
        self._port = Port()
        self.address = f"{HOST}:{self._port.number}"
        self.route = route_body({"a": self.address})
        self.answer: Callable[[dict[str, Any]], bytes | None] = stored
        self.sends: list[dict[str, Any]] = []
        self._server = background.run(asyncio.start_server(self._serve, HOST, self._port.number))

    def close(self) -> None:
        background.call(self._server.close)
        self._port.close()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError):
            while True:
                length, header_length = struct.unpack(">II", await reader.readexactly(8))
                request = json.loads((await reader.readexactly(length - 4))[:header_length])
                if request["code"] == GET_ROUTE:
                    writer.write(reply(request, 0, self.route))
                    continue
                self.sends.append(request)
                if (answer := self.answer(request)) is None:
                    break
                writer.write(answer)
        writer.close()
