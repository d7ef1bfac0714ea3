"""An HTTP/1.1 server that records every request and answers as the test scripts it."""

import asyncio
import ssl
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import cast
from urllib.parse import unquote

from . import background
from .database import Message
from .ports import HOST, Port
from .waiting import wait_until


@dataclass(frozen=True)
class Reply:
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""
    delay: float = 0  # Seconds.
    hang: bool = False  # Until Receiver.release.
    drop: bool = False  # Closes the connection instead of answering.


HANG = Reply(hang=True)
DROP = Reply(drop=True)


@dataclass(eq=False)
class Request:
    method: str
    path: str
    header_lines: list[tuple[str, str]]  # Names in lower case.
    body: bytes = field(default=b"", repr=False)
    arrived_at: float = 0  # On time.monotonic, as is the next.
    answered_at: float | None = None
    status: int | None = None  # Once it is answered.

    def __post_init__(self) -> None:
        self.headers = dict(self.header_lines)

    @property
    def id(self) -> str:
        return self.headers["webhook-id"]

    @property
    def topic(self) -> str:
        return unquote(self.headers["ce-type"])

    @property
    def key(self) -> str | None:
        return unquote(self.headers["ce-subject"]) if "ce-subject" in self.headers else None

    @property
    def acknowledged(self) -> bool:
        return self.status is not None and 200 <= self.status < 300


class Receiver:
    """A request gets the next reply scripted for its body, or else what `respond` returns: 200, unless it is replaced.

    Wherever a reply is wanted, a status will do. `respond` runs on the event loop, so it must not block.
    """

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        self.requests: list[Request] = []
        self.respond: Callable[[Request], Reply | int] = lambda _: 200
        self._by_body: dict[bytes, list[Request]] = {}
        self._scripts: dict[bytes, deque[Reply | int]] = {}
        self._hanging: list[Callable[[Reply | int | None], None]] = []
        self._connections: set[asyncio.Transport] = set()
        self._tls = tls
        self._server: asyncio.Server | None = None
        self._port = Port()
        self.port = self._port.number
        self.url = f"{'https' if tls else 'http'}://{HOST}:{self.port}"
        self.start()

    def script(self, body: Message | str | bytes, *replies: Reply | int) -> None:
        """The replies to the next requests with this body, in turn."""
        self._scripts[_body_of(body)] = deque(replies)

    def release(self, reply: Reply | int | None = None) -> None:
        """Answers the requests that hang now: as their own replies say, unless another is given."""

        def answer_all() -> None:
            hanging, self._hanging = self._hanging, []
            for answer in hanging:
                answer(reply)

        background.call(answer_all)

    def attempts(self, body: Message | str | bytes, path: str | None = None) -> list[Request]:
        return [request for request in self._by_body.get(_body_of(body), []) if path in (None, request.path)]

    def bodies(self, path: str | None = None) -> list[bytes]:
        """In order of arrival, with repeats."""
        return [request.body for request in self.requests if path in (None, request.path)]

    def wait_for_requests(self, count: int = 1) -> list[Request]:
        wait_until(lambda: len(self.requests) >= count, f"{count} requests")
        return list(self.requests)

    def wait_for_attempts(self, body: Message | str | bytes, count: int = 1) -> list[Request]:
        """Waits until that many requests with this body have arrived, whatever their answer."""
        wait_until(lambda: len(self.attempts(body)) >= count, f"{count} attempts at {_body_of(body)[:80]!r}")
        return self.attempts(body)

    def wait_for(self, messages: Message | Iterable[Message], path: str | None = None) -> None:
        """Waits until each message has been acknowledged."""
        missing = [messages] if isinstance(messages, Message) else list(messages)

        def all_acknowledged() -> bool:
            missing[:] = [each for each in missing if not any(r.acknowledged for r in self.attempts(each, path))]
            return not missing

        try:
            wait_until(all_acknowledged, "messages to be delivered")
        except TimeoutError as error:
            error.add_note(f"{len(missing)} are missing, starting with {missing[0].body[:80]!r}")
            raise

    def start(self) -> None:
        self._server = background.run(
            background.loop().create_server(lambda: _Connection(self), HOST, self.port, ssl=self._tls, backlog=1024)
        )

    def stop(self) -> None:
        """Cuts its connections and refuses new ones until start."""

        def shut() -> None:
            if self._server is not None:
                self._server.close()
            for transport in list(self._connections):
                transport.abort()

        background.call(shut)

    def close(self) -> None:
        self.stop()
        self._port.close()

    def _handle(self, request: Request, transport: asyncio.Transport) -> None:
        script = self._scripts.get(request.body)
        planned = _as_reply(script.popleft() if script else self.respond(request))
        request.arrived_at = time.monotonic()
        self._by_body.setdefault(request.body, []).append(request)
        self.requests.append(request)

        def answer(instead: Reply | int | None = None) -> None:
            _send(planned if instead is None else _as_reply(instead), request, transport)

        if planned.hang:
            self._hanging.append(answer)
        elif planned.delay:
            background.loop().call_later(planned.delay, answer)
        else:
            answer()


def _body_of(body: Message | str | bytes) -> bytes:
    return body.body if isinstance(body, Message) else body.encode() if isinstance(body, str) else body


def _as_reply(reply: Reply | int) -> Reply:
    return Reply(reply) if isinstance(reply, int) else reply


def _send(reply: Reply, request: Request, transport: asyncio.Transport) -> None:
    if reply.drop or transport.is_closing():
        transport.abort()
        return
    request.answered_at, request.status = time.monotonic(), reply.status
    headers = {"content-length": len(reply.body), **reply.headers}
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    transport.write(f"HTTP/1.1 {reply.status} Scripted\r\n{lines}\r\n".encode() + reply.body)


class _Connection(asyncio.Protocol):
    """Reads only what outboxd sends: requests with a content-length. A general server would be ten times slower."""

    def __init__(self, receiver: Receiver) -> None:
        self._receiver = receiver
        self._buffer = bytearray()
        self._request: Request | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._receiver._connections.add(self._transport)

    def connection_lost(self, _: Exception | None) -> None:
        self._receiver._connections.discard(self._transport)

    def data_received(self, data: bytes) -> None:
        self._buffer += data
        while request := self._request or self._read_head():
            length = int(request.headers.get("content-length", 0))
            if len(self._buffer) < length:
                self._request = request
                return
            self._request, request.body = None, bytes(self._buffer[:length])
            del self._buffer[:length]
            self._receiver._handle(request, self._transport)

    def _read_head(self) -> Request | None:
        end = self._buffer.find(b"\r\n\r\n")
        if end < 0:
            return None
        first, *lines = self._buffer[:end].decode(errors="surrogateescape").split("\r\n")
        del self._buffer[: end + 4]
        method, path, _ = first.split(" ")
        fields = (line.partition(":") for line in lines)
        return Request(method, path, [(name.lower(), value.strip(" \t")) for name, _, value in fields])
