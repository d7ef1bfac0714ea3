"""Checks that includes point one way: a layer uses only itself and lower layers. Usage: check_includes.py FILE..."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Highest first. Layers that share a level may not use each other.
LEVELS = [
    {"cli"},
    {"daemon"},
    {"api"},
    {"metrics"},
    {"ops"},
    {"relay", "alert", "txn", "feed"},
    {"sink"},
    {"apply"},
    {"store", "service", "rabbit"},
    {"db", "http"},
    {"config"},
    {"core"},
]
DEPTH = {layer: depth for depth, level in enumerate(LEVELS) for layer in level}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">/]+)/')


def faults(path: Path) -> Iterator[str]:
    layer = path.parts[1]
    if layer not in DEPTH:
        yield f"{path}: {layer} is not a layer; add it to LEVELS in tools/check_includes.py"
        return
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if match := INCLUDE.match(line):
            used = match[1]
            if used == "..":
                yield f"{path}:{number}: name the header from src/, as in core/message.h"
            elif used != layer and used in DEPTH and DEPTH[used] <= DEPTH[layer]:
                yield f"{path}:{number}: {layer} may not include {used}, which is not below it"


if __name__ == "__main__":
    sys.exit("\n".join(fault for name in sys.argv[1:] for fault in faults(Path(name))) or 0)
