"""Copies a source file with one safeguard taken out. Usage: mutate.py SOURCE COPY OLD NEW"""

import sys
from pathlib import Path

source, copy, old, new = sys.argv[1:]
text = Path(source).read_text()
if text.count(old) != 1:
    sys.exit(
        f"{source} has this {text.count(old)} times, not once: {old}\n"
        "hint: make the mutation in tests/sim/meson.build take the same safeguard out of the new code"
    )
Path(copy).write_text(text.replace(old, new))
