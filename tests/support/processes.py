"""Child processes that die with this one, and that can run without root's rights."""

import os
import pwd
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .waiting import wait_until

ROOT = Path(__file__).resolve().parents[2]
START_SECONDS = 180

# The kernel signals a child when the *thread* that made it ends, so one lasting thread makes them all.
_spawner = ThreadPoolExecutor(max_workers=1)


def spawn(
    command: Sequence[str | Path],
    log: Path,
    *,
    unprivileged: bool = False,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
) -> "subprocess.Popen[bytes]":
    """Appends the child's output to log. env adds to this process's environment."""
    prefix = ["setpriv", "--pdeathsig=KILL"]
    if unprivileged and os.geteuid() == 0:
        user = pwd.getpwnam("nobody")
        prefix += [f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"]

    def start() -> "subprocess.Popen[bytes]":
        with log.open("ab") as output:
            return subprocess.Popen(
                [*prefix, *command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={**os.environ, **(env or {})},
                cwd=cwd or log.parent,
                start_new_session=True,  # Ctrl-C is for the parent, which then closes things in order.
            )

    return _spawner.submit(start).result()


def wait_for_start(name: str, process: "subprocess.Popen[bytes]", log: Path, serves: Callable[[], object]) -> None:
    """Fails at once, with the end of its log, if the process exits instead."""

    def has_started() -> object:
        if process.poll() is not None:
            raise RuntimeError(f"{name} did not start:\n{log.read_text(errors='replace')[-6000:]}")
        return serves()

    wait_until(has_started, f"{name} to start", START_SECONDS)


def freeze(process: "subprocess.Popen[bytes]") -> None:
    """SIGSTOP. Threads run on for a moment after the signal is sent, so this waits until all have stopped."""
    process.send_signal(signal.SIGSTOP)
    if process.returncode is None:
        os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)


def hand_over(path: Path) -> None:
    """Gives a file or a tree to the user that unprivileged children run as."""
    if os.geteuid() == 0:
        subprocess.run(["chown", "-R", "nobody:", path], check=True)


def children_of(pid: int) -> list[int]:
    children = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            parent = stat.read_text().rpartition(")")[2].split()[1]
        except OSError:  # It ended meanwhile.
            continue
        if int(parent) == pid:
            children.append(int(stat.parent.name))
    return children


def path_from_tool(tool: str, *arguments: str) -> Path:
    """The path that a script in tools/ prints."""
    done = subprocess.run([ROOT / "tools" / tool, *arguments], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(done.stderr.strip())
    return Path(done.stdout.strip())
