"""A host of the test's own, for a server that listens on every address whatever it is told."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from ipaddress import IPv4Network
from pathlib import Path

from .processes import spawn
from .waiting import wait_until

# Set aside for testing by RFC 2544. Each namespace gets four of its addresses.
ADDRESSES = IPv4Network("198.18.0.0/15")
LINKS = ADDRESSES.num_addresses // 4


def _as_root(*command: str, script: str = "") -> "subprocess.CompletedProcess[str]":
    prefix = [] if os.geteuid() == 0 else ["sudo"]
    return subprocess.run([*prefix, *command], input=script, capture_output=True, text=True, check=False)


class Namespace:
    """A network namespace with one link, to this machine, which reaches it at `address`.

    It has no name, so it goes with its last process, and its link with it. An unprivileged user owns it: only making
    the link takes root, and its processes are ordinary children.
    """

    def __init__(self, log: Path) -> None:
        self._holder = spawn(
            ["unshare", "--user", "--map-current-user", "--net", "sleep", "infinity"], log, unprivileged=True
        )
        self._proc = Path(f"/proc/{self._holder.pid}")
        self._fence: list[str] = []
        try:
            wait_until(lambda: self._holder.poll() is not None or self._is_made(), "a network namespace")
            if self._holder.poll() is not None:
                raise RuntimeError(f"cannot make a network namespace:\n{log.read_text()}")
            self.address = self._connect()
        except BaseException:
            self.close()
            raise

    def spawn(
        self, command: Sequence[str | Path], log: Path, env: Mapping[str, str] | None = None
    ) -> "subprocess.Popen[bytes]":
        enter = ["nsenter", f"--target={self._holder.pid}", "--user", "--net", "--preserve-credentials"]
        return spawn([*enter, *command], log, unprivileged=True, env=env)

    def close(self) -> None:
        self._holder.kill()
        self._holder.wait()
        if self._fence:
            _as_root("ip", "route", "del", *self._fence)

    def _is_made(self) -> bool:
        return (self._proc / "comm").read_text() == "sleep\n"

    def _connect(self) -> str:
        pid = self._holder.pid
        for number in ((pid + step) % LINKS for step in range(20)):
            link = f"outboxd{number}"  # Whoever has the name has the addresses.
            made = _as_root("ip", "link", "add", link, "type", "veth", "peer", "name", "eth0", "netns", str(pid))
            if "File exists" not in made.stderr:
                break
        outside, inside = ADDRESSES[4 * number + 1], ADDRESSES[4 * number + 2]
        self._check(made)
        # If this process is killed the link goes, and a client that outlives it must not reach the default route.
        self._fence = ["unreachable", f"{ADDRESSES[4 * number]}/30", "metric", "9999"]
        self._check(_as_root("ip", "route", "replace", *self._fence))
        self._check(_as_root("ip", "-batch", "-", script=f"addr add {outside}/30 dev {link}\nlink set {link} up\n"))
        script = f"addr add {inside}/30 dev eth0\nlink set eth0 up\nlink set lo up\n"
        self._check(_as_root("nsenter", f"--target={pid}", "--net", "ip", "-batch", "-", script=script))
        return str(inside)

    @staticmethod
    def _check(done: "subprocess.CompletedProcess[str]") -> None:
        if done.returncode != 0:
            raise RuntimeError(f"cannot link the network namespace: {done.stderr}")
