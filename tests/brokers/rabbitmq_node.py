"""Debian's RabbitMQ, with its epmd and every port on loopback."""

import json
import secrets
import subprocess
from pathlib import Path

from tests.support import Authority, wait_until
from tests.support.ports import HOST, Port
from tests.support.processes import ROOT, hand_over, spawn, wait_for_start

USER = "outbox"
PASSWORD = "s3cret:/@ pass"
CERTIFICATE_USER = "certified"
LIMITED_USER = "limited"  # It may publish to amq.topic only with routing keys that start with "allowed".
MAX_MESSAGE_BYTES = 2_000_000

CONFIG = """
listeners.tcp.default = {host}:{port}
listeners.ssl.default = {host}:{tls_port}
ssl_options.cacertfile = {certificate.ca_file}
ssl_options.certfile = {certificate.cert_file}
ssl_options.keyfile = {certificate.key_file}
ssl_options.verify = verify_peer
ssl_options.fail_if_no_peer_cert = false
auth_mechanisms.1 = PLAIN
auth_mechanisms.2 = EXTERNAL
ssl_cert_login_from = common_name
max_message_size = {max_message_bytes}
load_definitions = {directory}/definitions.json
"""


def _definitions() -> str:
    users = [USER, CERTIFICATE_USER, LIMITED_USER]
    everything = {"vhost": "/", "configure": ".*", "write": ".*", "read": ".*"}
    limit = {"user": LIMITED_USER, "vhost": "/", "exchange": "amq.topic", "write": "^allowed", "read": ".*"}
    return json.dumps(
        {
            "vhosts": [{"name": "/"}],
            "users": [{"name": name, "password": PASSWORD, "tags": ""} for name in users],
            "permissions": [{"user": name, **everything} for name in users],
            "topic_permissions": [limit],
        }
    )


class Node:
    def __init__(self, directory: Path) -> None:
        subprocess.run([ROOT / "tools/install", "rabbitmq"], check=True)
        self.directory = directory
        self._ports = [Port() for _ in range(4)]
        self.port, self.tls_port, self._erlang_port, epmd_port = (port.number for port in self._ports)
        self.authority = Authority(self.directory)
        self._cookie = secrets.token_hex()
        self._log = self.directory / "output"
        self._environment = {
            "HOME": str(self.directory),
            "ERL_EPMD_ADDRESS": HOST,
            "ERL_EPMD_PORT": str(epmd_port),
            "RABBITMQ_NODENAME": "rabbit@localhost",
            "RABBITMQ_DIST_PORT": str(self._erlang_port),
            "RABBITMQ_CONF_ENV_FILE": str(self.directory / "none"),
            "RABBITMQ_CONFIG_FILE": str(self.directory / "rabbitmq.conf"),
            "RABBITMQ_ADVANCED_CONFIG_FILE": str(self.directory / "none.config"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(self.directory / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(self.directory / "data"),
            "RABBITMQ_LOG_BASE": str(self.directory),
            "RABBITMQ_LOGS": "-",
            # Busy waiting would take the cores from everything else.
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": f"+sbwt none +sbwtdcpu none +sbwtdio none -setcookie {self._cookie} "
            "-kernel inet_dist_use_interface {127,0,0,1}",
            "RUNNING_UNDER_SYSTEMD": "true",  # The script then becomes the server, and does not stay as its parent.
        }
        self._write_files()
        self._epmd = spawn(["epmd"], self._log, unprivileged=True, env=self._environment)

    @property
    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def launch(self) -> "subprocess.Popen[bytes]":
        """Returns the server's process once it serves."""
        starts = self.log.count("Server startup complete")
        command = ["/usr/lib/rabbitmq/bin/rabbitmq-server"]
        process = spawn(command, self._log, unprivileged=True, env=self._environment)

        def serves() -> bool:
            return self.log.count("Server startup complete") > starts and self._ports[0].is_listening()

        wait_for_start("RabbitMQ", process, self._log, serves)
        return process

    def evaluate(self, expression: str) -> str:
        """Runs Erlang in the broker, as rabbitmqctl does, without the second that rabbitmqctl takes to start."""
        [program] = Path("/usr/lib/erlang").glob("erts-*/bin/erl_call")
        command = [str(program), "-address", f"{HOST}:{self._erlang_port}", "-c", self._cookie, "-R", "-e"]
        answer = subprocess.run(command, input=f"{expression}.\n", capture_output=True, text=True, check=True).stdout
        if not answer.startswith("{ok,"):
            raise RuntimeError(f"{expression} gave {answer}")
        return answer

    def set_memory_alarm(self, raised: bool) -> None:
        self.evaluate(f"vm_memory_monitor:set_vm_memory_high_watermark({0.00001 if raised else 0.4:f})")
        wait_until(lambda: ("memory" in self.evaluate("rabbit_alarm:get_alarms()")) == raised, "the alarm to change")

    def close(self) -> None:
        self._epmd.kill()
        self._epmd.wait()
        for port in self._ports:
            port.close()

    def _write_files(self) -> None:
        config = CONFIG.format(
            host=HOST,
            port=self.port,
            tls_port=self.tls_port,
            certificate=self.authority.issue("broker", alt_names=f"IP:{HOST}"),
            max_message_bytes=MAX_MESSAGE_BYTES,
            directory=self.directory,
        )
        (self.directory / "rabbitmq.conf").write_text(config)
        (self.directory / "definitions.json").write_text(_definitions())
        (self.directory / "plugins").write_text("[rabbitmq_auth_mechanism_ssl].\n")
        hand_over(self.directory)
