"""Servers for what a Receiver cannot do: speak HTTP/2, and answer with any bytes at all."""

import asyncio
import re
import ssl
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from . import background
from .ports import HOST, Port
from .processes import spawn, wait_for_start
from .receiver import Receiver
from .tls import Certificate

NGINX_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    access_log off;
    client_max_body_size 0;
    server {{
        listen {host}:{port} http2 {tls};
        {directives}
        location / {{
            proxy_pass {upstream};
            proxy_buffering off;
            proxy_set_header x-protocol $server_protocol;
            proxy_set_header x-connection $connection;
        }}
    }}
}}
"""


class Http2Front:
    """nginx before a receiver. It adds the headers x-protocol and x-connection."""

    def __init__(self, parent: Path, receiver: Receiver, certificate: Certificate | None, directives: str = "") -> None:
        directory = Path(tempfile.mkdtemp(prefix="nginx-", dir=parent))
        self._port = Port()
        self.port = self._port.number
        self.url = f"{'https' if certificate else 'http'}://{HOST}:{self.port}"
        tls = ""
        if certificate:
            tls = f"ssl; ssl_certificate {certificate.cert_file}; ssl_certificate_key {certificate.key_file}"
        config = directory / "nginx.conf"
        config.write_text(
            NGINX_CONFIG.format(host=HOST, port=self.port, tls=tls, directives=directives, upstream=receiver.url)
        )
        self._process = spawn(["/usr/sbin/nginx", "-e", "stderr", "-p", directory, "-c", config], directory / "log")
        wait_for_start("nginx", self._process, directory / "log", self._port.is_listening)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._port.close()


class Peer:
    """A RawServer's end of one connection."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader = reader
        self.writer = writer

    async def read_head(self) -> bytes:
        return await self.reader.readuntil(b"\r\n\r\n")

    async def read_body(self, head: bytes) -> bytes:
        length = re.search(rb"\r\ncontent-length: (\d+)", head)
        return await self.reader.readexactly(int(length[1]) if length else 0)

    async def read_request(self) -> bytes:
        """Returns its body."""
        return await self.read_body(await self.read_head())

    async def write(self, data: bytes) -> None:
        self.writer.write(data)
        await self.writer.drain()


class RawServer:
    """Runs `serve` for each connection, and closes it when that returns."""

    def __init__(self, serve: Callable[[Peer], Awaitable[None]], tls: ssl.SSLContext | None = None) -> None:
        async def handle(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with suppress(OSError, asyncio.IncompleteReadError):
                await serve(Peer(reader, writer))
            writer.close()

        self._server = background.run(asyncio.start_server(handle, HOST, 0, ssl=tls))
        self.port: int = self._server.sockets[0].getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://{HOST}:{self.port}"

    def close(self) -> None:
        background.call(self._server.close)
