#!/usr/bin/env python3
"""embed.py HEADER FILE...: writes a C header with each file as a string. sql/mysql.sql becomes MYSQL_SQL."""

import re
import sys
from pathlib import Path


def declaration(file: Path) -> str:
    name = re.sub(r"\W", "_", file.name).upper()
    lines = ("".join(f"\\x{byte:02x}" for byte in line) for line in file.read_bytes().splitlines(keepends=True))
    return f"static const char {name}[] =\n" + "\n".join(f'    "{line}"' for line in lines) + ";\n"


if __name__ == "__main__":
    header, *files = map(Path, sys.argv[1:])
    header.write_text("#pragma once\n\n" + "\n".join(map(declaration, files)))
