"""nginx as a receiver that sometimes fails. Its access log is the only record of what arrived."""

from collections.abc import Iterator
from pathlib import Path

from tests.support import Port
from tests.support.ports import HOST
from tests.support.processes import spawn, wait_for_start

from .checker import Arrival

UNREAD = "400"  # nginx's own answer to a request that ended early.

# The echo module reads the body, which nginx would otherwise drop unlogged. One process keeps the log in order.
CONFIG = """
load_module /usr/lib/nginx/modules/ngx_http_echo_module.so;
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 4096; }}
http {{
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    log_format arrival escape=none '$msec\t$status\t$request_uri\t$http_webhook_id\t$http_ce_type\t$http_ce_subject\t'
        '$http_idempotency_key\t$request_body';
    access_log arrivals.log arrival buffer=256k flush=100ms;
    keepalive_requests 1000000000;
    split_clients "{seed} $connection $connection_requests" $mishap {{
        0.05% /refuse;
        0.01% /drop;
        0.01% /dawdle;
        * "";
    }}
    server {{
        listen {host}:{port} backlog=4096;
        location / {{ echo_read_request_body; echo_exec /answer; }}
        location = /answer {{
            if (-f "{directory}/down") {{ return 503; }}
            if ($mishap) {{ rewrite ^ /mishap last; }}
            return 204;
        }}
        location = /mishap {{
            if (-f "{directory}/flaky") {{ rewrite ^ $mishap last; }}
            return 204;
        }}
        location = /refuse {{ return 409; }}
        location = /drop {{ return 444; }}
        location = /dawdle {{ echo_sleep 1.5; echo; }}
    }}
}}
"""


class Receiver:
    """While the file `flaky` exists it fails, drops or delays a few requests; while `down` does, it refuses all."""

    def __init__(self, directory: Path, seed: int) -> None:
        self.flaky = directory / "flaky"
        self.down = directory / "down"
        self._log = directory / "arrivals.log"
        self._port = Port()
        self.url = f"http://{HOST}:{self._port.number}"
        config = directory / "nginx.conf"
        config.write_text(CONFIG.format(host=HOST, port=self._port.number, directory=directory, seed=seed))
        self._errors = directory / "nginx.log"
        self._process = spawn(["/usr/sbin/nginx", "-e", "stderr", "-p", directory, "-c", config], self._errors)
        wait_for_start("nginx", self._process, self._errors, self._port.is_listening)

    def close(self) -> None:
        """SIGTERM makes it write out its log."""
        self._process.terminate()
        self._process.wait()
        self._port.close()

    def arrivals(self) -> Iterator[Arrival]:
        """In the order in which they were answered. Call it after close."""
        with self._log.open(errors="replace") as log:
            for line in log:
                at, status, path, message_id, topic, key, idempotency_key, body = line[:-1].split("\t", 7)
                if status != UNREAD:
                    yield Arrival(float(at), status[0] == "2", path[1:], message_id, topic, key, idempotency_key, body)
