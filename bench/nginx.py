"""The receiver. Its access log is the only source of delivery counts and times."""

import resource
import socket
import tempfile
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from tests.support import Port, wait_until
from tests.support.ports import HOST
from tests.support.processes import spawn

from .workload import PAYLOAD_BYTES

ACKNOWLEDGED = 204

CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 16384; }}
http {{
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    log_format arrival '$msec $status $content_length $http_webhook_id';
    access_log arrivals.log arrival buffer=64k flush=50ms;
    keepalive_requests 1000000000;
    server {{
        listen {host}:{port} backlog=4096;
        location / {{ {refusal} return {acknowledged}; }}
    }}
}}
"""


class Arrival(NamedTuple):
    at: float  # On time.time, to the millisecond.
    status: int
    id: str


class Nginx:
    """Acknowledges every request; or, given a status to fail with, answers with that until recover()."""

    def __init__(self, parent: Path, failing_with: int | None = None) -> None:
        directory = Path(tempfile.mkdtemp(prefix="nginx-", dir=parent))
        self._port = Port()
        self.url = f"http://{HOST}:{self._port.number}/hook"
        self._failing = directory / "failing"
        self._failing.touch()
        refusal = f'if (-f "{self._failing}") {{ return {failing_with}; }}' if failing_with else ""
        config = directory / "nginx.conf"
        config.write_text(CONFIG.format(host=HOST, port=self._port.number, refusal=refusal, acknowledged=ACKNOWLEDGED))
        self._log = (directory / "arrivals.log").open("a+b")
        self._unread = bytearray()
        self._errors = directory / "errors.log"
        self._process = spawn(["/usr/sbin/nginx", "-e", "stderr", "-p", directory, "-c", config], self._errors)
        wait_until(self._listens, "nginx to start")
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.prlimit(self._process.pid, resource.RLIMIT_NOFILE, (most_files, most_files))

    def recover(self) -> None:
        self._failing.unlink()

    def wait_for(self, count: int) -> None:
        """Waits for that many requests since the last take(), for as long as they keep coming.

        It only counts lines: parsing them now would take CPU from what is being measured.
        """
        seen = self._unread.count(b"\n")
        while seen < count:
            more = wait_until(self._read, f"request {seen + 1:,} of {count:,}")
            seen += more.count(b"\n")

    def take(self) -> list[Arrival]:
        """The requests since the last call, in order of arrival."""
        self._read()
        whole_lines, _, self._unread = self._unread.rpartition(b"\n")
        arrivals = []
        for line in whole_lines.decode().splitlines():
            at, status, length, message_id = line.split()
            if int(length) != PAYLOAD_BYTES:
                raise AssertionError(f"message {message_id} arrived with {length} bytes, not {PAYLOAD_BYTES}")
            arrivals.append(Arrival(float(at), int(status), message_id))
        return arrivals

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._log.close()
        self._port.close()

    def _read(self) -> bytes:
        more = self._log.read()
        self._unread += more
        return more

    def _listens(self) -> bool:
        if self._process.poll() is not None:
            raise RuntimeError(f"nginx did not start:\n{self._errors.read_text()}")
        with closing(socket.socket()) as probe:
            return probe.connect_ex((HOST, self._port.number)) == 0


def deliveries(nginx: Nginx, count: int) -> list[Arrival]:
    """Waits until exactly that many different messages are acknowledged, and returns the first arrival of each."""
    first: dict[str, Arrival] = {}
    while len(first) < count:
        nginx.wait_for(count - len(first))
        for arrival in nginx.take():
            if arrival.status == ACKNOWLEDGED:
                first.setdefault(arrival.id, arrival)
    if len(first) != count:
        raise AssertionError(f"{len(first):,} different messages arrived, but {count:,} were enqueued")
    return list(first.values())


def rate(arrivals: list[Arrival]) -> float:
    """Messages a second, from the first arrival to the last."""
    return (len(arrivals) - 1) / (arrivals[-1].at - arrivals[0].at)
