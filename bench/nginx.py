"""The receiver. Its access log is the only source of delivery counts and times."""

import resource
import socket
import statistics
import subprocess
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from tests.support import Authority, Port, wait_until
from tests.support.ports import HOST
from tests.support.processes import spawn

from .workload import PAYLOAD_BYTES

ACKNOWLEDGED = 204

CONFIG = """
load_module /usr/lib/nginx/modules/ngx_http_echo_module.so;
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 16384; }}
http {{
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    log_format arrival escape=none '$msec $status $content_length $http_webhook_id$is_args$args';
    access_log arrivals.log arrival buffer=64k flush=50ms;
    keepalive_requests 1000000000;
    client_max_body_size 0;
    client_body_buffer_size 17m;
    split_clients "$connection $connection_requests" $unlucky {{ {unlucky} * 0; }}
    server {{
        listen {host}:{port} backlog=4096 {tls};
        location / {{ {answer} }}
    }}
}}
"""


@dataclass(frozen=True)
class Manner:
    """What the receiver expects, and how it answers."""

    payload_bytes: int = PAYLOAD_BYTES
    delay_ms: int = 0
    failing_percent: int = 0  # Of all requests, first or not, get a 500.
    https: Literal["", "1.1", "2"] = ""  # The highest version that it offers. It also demands a signature.

    def directives(self) -> str:
        steps = ["if ($unlucky) { return 500; }"] if self.failing_percent else []
        if self.https:
            steps.append('if ($http_webhook_signature !~ "^v1,") { return 401; }')
        if self.payload_bytes <= PAYLOAD_BYTES and not self.delay_ms and self.https != "2":
            return " ".join([*steps, f"return {ACKNOWLEDGED};"])
        # `return` would answer before a body that comes apart from its headers.
        steps.append("echo_read_request_body;")
        if self.delay_ms:
            steps.append(f"echo_sleep {self.delay_ms / 1000};")
        return " ".join([*steps, f'echo_status {ACKNOWLEDGED}; echo -n "";'])


PROMPT = Manner()


class Arrival(NamedTuple):
    at: float  # On time.time, to the millisecond.
    status: int
    id: str  # Followed by the URL's query, if any, so that routes can tell their copies of a message apart.

    @property
    def latency_ms(self) -> float:
        """Since the INSERT, whose time in milliseconds starts each of outboxd's ids."""
        return self.at * 1000 - int(self.id[:8] + self.id[9:13], 16)


class Nginx:
    """Acknowledges every request; or, given a status to fail with, answers with that until recover()."""

    def __init__(self, parent: Path, failing_with: int | None = None, manner: Manner = PROMPT) -> None:
        directory = Path(tempfile.mkdtemp(prefix="nginx-", dir=parent))
        self._port = Port()
        self._payload_bytes = manner.payload_bytes
        self.url = f"{'https' if manner.https else 'http'}://{HOST}:{self._port.number}/hook"
        tls = ""
        if manner.https:
            certificate = Authority(directory).issue()
            self.ca_file = certificate.ca_file
            tls = (
                f"ssl {'http2' if manner.https == '2' else ''}; ssl_protocols TLSv1.3;"
                f' ssl_certificate "{certificate.cert_file}"; ssl_certificate_key "{certificate.key_file}"'
            )
        self._failing = directory / "failing"
        self._failing.touch()
        refusal = f'if (-f "{self._failing}") {{ return {failing_with}; }}' if failing_with else ""
        config = directory / "nginx.conf"
        unlucky = f"{manner.failing_percent}% 1;" if manner.failing_percent else ""
        answer = f"{refusal} {manner.directives()}"
        config.write_text(CONFIG.format(host=HOST, port=self._port.number, tls=tls, unlucky=unlucky, answer=answer))
        self._log = (directory / "arrivals.log").open("a+b")
        self._unread = bytearray()
        self._errors = directory / "errors.log"
        self._process = spawn(["/usr/sbin/nginx", "-e", "stderr", "-p", directory, "-c", config], self._errors)
        self.pid = self._process.pid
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
            if int(length) != self._payload_bytes:
                raise AssertionError(f"message {message_id} arrived with {length} bytes, not {self._payload_bytes}")
            arrivals.append(Arrival(float(at), int(status), message_id))
        return arrivals

    def trim_log(self) -> None:
        """Frees the disk that has been read. Truncating would lose the lines written meanwhile."""
        if length := self._log.tell():
            subprocess.run(["fallocate", "--punch-hole", f"--length={length}", self._log.name], check=True)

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


def latency_percentiles_ms(arrivals: list[Arrival]) -> tuple[float, float]:
    """p50 and p99."""
    cuts = statistics.quantiles((arrival.latency_ms for arrival in arrivals), n=100)
    return cuts[49], cuts[98]


def rate(arrivals: list[Arrival]) -> float:
    """Messages a second, from the first arrival to the last."""
    return (len(arrivals) - 1) / (arrivals[-1].at - arrivals[0].at)
