"""Times calls of the HTTP API. Load comes from wrk, which leaves most of the machine to what is measured."""

import json
import subprocess
import tempfile
import time
from dataclasses import dataclass

from tests.support.api import Api

CLIENTS = 64

REPORT = """
function done(summary, latency)
  local e = summary.errors
  print(string.format('{"calls": %d, "seconds": %f, "failed": %d, "p50_ms": %f, "p99_ms": %f}',
    summary.requests, summary.duration / 1e6, e.connect + e.read + e.write + e.status + e.timeout,
    latency:percentile(50) / 1e3, latency:percentile(99) / 1e3))
end
"""


@dataclass(frozen=True)
class Load:
    calls: int  # Answered. One more for each client may have been cut off at the end.
    seconds: float
    p50_ms: float
    p99_ms: float

    @property
    def rate(self) -> float:
        return self.calls / self.seconds

    def __format__(self, specification: str) -> str:
        return format(self.rate, specification)


def repeat(method: str, body: object) -> str:
    """A script that makes the same call over and over."""
    return f"wrk.method = '{method}'\nwrk.body = [==[{json.dumps(body, separators=(',', ':'))}]==]"


def run_load(api: Api, path: str, script: str, seconds: float, clients: int = CLIENTS) -> Load:
    return run_wrk(api.url + path, f"wrk.headers.Authorization = 'Bearer {api.token}'\n{script}", seconds, clients)


def run_wrk(url: str, script: str, seconds: float, clients: int) -> Load:
    """Each client keeps one connection and makes one call at a time. The script is wrk's Lua. No call may fail."""
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as file:
        file.write(script + REPORT)
        file.flush()
        options = ["--threads=1", f"--connections={clients}", f"--duration={round(seconds)}", "--timeout=30"]
        command = ["wrk", *options, f"--script={file.name}", url]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    figures = json.loads(output.splitlines()[-1])
    if figures.pop("failed") or not figures["calls"]:
        raise AssertionError(f"calls failed:\n{output}")
    return Load(**figures)


def seconds_to_get(api: Api, path: str, mention: str) -> float:
    started = time.monotonic()
    answer = api.call("GET", path)
    seconds = time.monotonic() - started
    if answer.status != 200 or mention.encode() not in answer.body:
        raise AssertionError(f"the answer to {path} does not mention {mention}: {answer.body[:500]!r}")
    return seconds
