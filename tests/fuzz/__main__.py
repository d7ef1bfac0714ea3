"""Runs the fuzzers. By default each gets a few seconds of inputs, from its seeds and a fixed random seed."""

import argparse
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.support.outboxd import ENVIRONMENT
from tests.support.processes import ROOT

from .seeds import SEEDS

BUILD = ROOT / "build-fuzz" / "tests" / "fuzz"
SHORT_RUN = ["-runs=100000", "-seed=1", "-max_total_time=3"]


def run(name: str, seconds: int | None) -> bool:
    corpus = BUILD / f"corpus-{name}-{'long' if seconds else 'short'}"
    if not seconds:
        shutil.rmtree(corpus, ignore_errors=True)
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(SEEDS.get(name, [])):
        (corpus / f"seed-{number}").write_bytes(seed)
    length = [f"-max_total_time={seconds}"] if seconds else SHORT_RUN
    done = subprocess.run(
        [BUILD / f"fuzz_{name}", *length, "-timeout=30", f"-artifact_prefix={BUILD}/{name}-", corpus],
        # A config may name any variable, and a failure prints what was made of it.
        env={**ENVIRONMENT, "G_SLICE": "always-malloc", "PATH": os.environ["PATH"], "HOME": "/home/user"},
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    summary = re.search(r"^#(\d+)\s+DONE\s+cov: (\d+)", done.stderr, re.MULTILINE)
    if done.returncode != 0 or summary is None:
        print(f"{name} failed:\n{done.stdout}{done.stderr[-6000:]}", flush=True)
        return False
    print(f"{name}: {int(summary[1]):,} inputs reached {summary[2]} edges", flush=True)
    return True


def main() -> int:
    known = sorted(path.stem.removeprefix("fuzz_") for path in (ROOT / "tests" / "fuzz").glob("fuzz_*.c"))
    parser = argparse.ArgumentParser(prog="make fuzz ARGS=", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(known)}")
    parser.add_argument("--seconds", type=int, help="run each this long, at random, and keep its corpus")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(known):
        parser.error(f"there is no fuzzer {unknown.pop()}")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = list(pool.map(partial(run, seconds=arguments.seconds), arguments.names or known))
    return 0 if all(passed) else 1


sys.exit(main())
