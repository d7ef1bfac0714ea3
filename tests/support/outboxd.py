"""Runs the real binary: build/outboxd, or the one that OUTBOXD_BINARY names."""

import json
import os
import re
import shlex
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from .processes import ROOT, freeze, spawn
from .waiting import TIMEOUT_SECONDS, wait_until

BINARY = ROOT / os.environ.get("OUTBOXD_BINARY", "build/outboxd")

ENVIRONMENT = {
    "G_DEBUG": "fatal-criticals",
    "UBSAN_OPTIONS": "print_stacktrace=1",
    "no_proxy": "*",  # A developer's proxy settings must not take requests off this machine.
}
if BINARY.parent.name in ("build-sanitize", "build-threads"):
    ENVIRONMENT["G_SLICE"] = "always-malloc"  # GLib's own allocator would hide memory from the sanitizers.

SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|: runtime error: ")


@dataclass(frozen=True)
class Result:
    returncode: int
    stdout: str
    stderr: str

    def json(self) -> Any:
        return json.loads(self.stdout)


class Thread(NamedTuple):
    name: str
    ticks: int  # Of processor time.


class Relay:
    """An outboxd process in the background."""

    def __init__(self, process: "subprocess.Popen[bytes]", log: Path) -> None:
        self._process = process
        self._log = log
        self.pid = process.pid
        self.end_was_expected = False

    @property
    def log(self) -> str:
        """Its standard output and error so far."""
        return self._log.read_text(errors="replace")

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def wait_for_log(self, pattern: str, count: int = 1) -> None:
        """Waits until that many lines match the regular expression."""

        def logged() -> bool:
            running = self.running
            if sum(bool(re.search(pattern, line)) for line in self.log.splitlines()) >= count:
                return True
            if not running:
                raise AssertionError(f"outboxd exited with {self._process.returncode}:\n{self.log}")
            return False

        wait_until(logged, f"{pattern!r} in the log")

    def wait_ready(self, databases: int = 1) -> None:
        self.wait_for_log(r"\bready\b", databases)

    def signal(self, number: int) -> None:
        if number == signal.SIGSTOP:
            freeze(self._process)
        else:
            self._process.send_signal(number)

    def threads(self, prefix: str) -> list[Thread]:
        """Those whose names start so."""
        found = []
        for task in Path(f"/proc/{self.pid}/task").iterdir():
            with suppress(OSError):  # It ended meanwhile.
                name, _, figures = (task / "stat").read_text().partition("(")[2].rpartition(")")
                found.append(Thread(name, sum(map(int, figures.split()[11:13]))))
        return [thread for thread in found if thread.name.startswith(prefix)]

    def reload(self) -> None:
        """SIGHUP, after which it must take the new config."""
        reloads = self.log.count("info: reloaded ")
        self.signal(signal.SIGHUP)
        self.wait_for_log("info: reloaded ", reloads + 1)

    def wait(self, timeout: float = TIMEOUT_SECONDS) -> int:
        """Waits for it to exit, and returns its status."""
        self.end_was_expected = True
        return self._process.wait(timeout)

    def stop(self) -> None:
        """SIGTERM, after which it must exit with 0."""
        # In this order: a SIGCONT during the exit cancels the stop that LeakSanitizer waits for, and hangs it.
        self.signal(signal.SIGCONT)
        self.signal(signal.SIGTERM)
        if (status := self.wait()) != 0:
            raise AssertionError(f"outboxd exited with {status}:\n{self.log}")

    def kill(self) -> None:
        self._process.kill()
        self.wait()


class Outboxd:
    """Every process runs in one directory, where write_config puts the default config file."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.relays: list[Relay] = []
        self.route_urls: dict[str, set[str]] = {}  # Where each route has been told to deliver.
        self._commands: list[str] = []

    def write_config(self, config: Mapping[str, Any] | str | bytes, name: str = "outboxd.yaml") -> Path:
        """A mapping is written as JSON, which is YAML; text is written as it is."""
        if isinstance(config, Mapping):
            for route, settings in config.get("routes", {}).items():
                self.route_urls.setdefault(route, set()).add(settings.get("http", {}).get("url", ""))
            config = json.dumps(config, indent=2, ensure_ascii=False, default=str)
        path = self.directory / name
        path.write_bytes(config.encode() if isinstance(config, str) else config)
        return path

    def run(
        self,
        *arguments: str | Path,
        stdin: str | bytes = b"",
        env: Mapping[str, str] | None = None,
        expect: int | None = 0,
        timeout: float = TIMEOUT_SECONDS,
    ) -> Result:
        """Runs a command to its end. It must exit with `expect`, unless that is None."""
        done = subprocess.run(
            ["setpriv", "--pdeathsig=KILL", *self._command(arguments)],
            input=stdin.encode() if isinstance(stdin, str) else stdin,
            capture_output=True,
            env={**os.environ, **ENVIRONMENT, **(env or {})},
            cwd=self.directory,
            timeout=timeout,
            check=False,
        )
        result = Result(done.returncode, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace"))
        story = f"$ outboxd {shlex.join(map(str, arguments))[:500]}\n{result.stderr}[exit {result.returncode}]"
        self._commands.append(story)
        if expect not in (None, result.returncode):
            raise AssertionError(f"expected exit {expect}:\n{story}\n{result.stdout[:2000]}")
        return result

    def spawn(self, *arguments: str | Path, env: Mapping[str, str] | None = None) -> Relay:
        """Starts any command, without waiting for anything."""
        log = self.directory / f"outboxd-{len(self.relays) + 1}.log"
        relay = Relay(spawn(self._command(arguments), log, env={**ENVIRONMENT, **(env or {})}), log)
        self.relays.append(relay)
        return relay

    def start(self, *arguments: str | Path, env: Mapping[str, str] | None = None, databases: int = 1) -> Relay:
        """Starts `outboxd run`, and waits until it is ready on that many databases."""
        relay = self.spawn("run", *arguments, env=env)
        relay.wait_ready(databases)
        return relay

    def start_many(self, count: int, databases: int = 1) -> list[Relay]:
        """The same for several relays, which start at the same time."""
        relays = [self.spawn("run") for _ in range(count)]
        for relay in relays:
            relay.wait_ready(databases)
        return relays

    def finish(self) -> None:
        """Stops the relays that are left. Fails if any had died by itself, or any process made a sanitizer report."""
        for relay in self.relays:
            if not relay.end_was_expected:
                relay.stop()
        for output in self._outputs():
            if SANITIZER_REPORT.search(output):
                raise AssertionError(f"a sanitizer made a report:\n{output}")

    def close(self) -> None:
        for relay in self.relays:
            relay.kill()

    def transcript(self) -> str:
        """The end of what each process wrote."""
        return "\n".join(output[-6000:] for output in self._outputs()).encode(errors="replace").decode()

    def _outputs(self) -> list[str]:
        return self._commands + [f"--- process {relay.pid}\n{relay.log}" for relay in self.relays]

    def _command(self, arguments: Sequence[str | Path]) -> list[str | Path]:
        if not BINARY.exists():
            raise RuntimeError(f"{BINARY} does not exist\nhint: run make build")
        if "--to" in arguments[:-1]:
            self.route_urls.setdefault("default", set()).add(str(arguments[arguments.index("--to") + 1]))
        return [BINARY, *arguments]
