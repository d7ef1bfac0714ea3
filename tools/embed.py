#!/usr/bin/env python3
"""embed.py HEADER FILE...: writes a C header with each file as a string. sql/mysql.sql becomes MYSQL_SQL.

EMBEDDED_FILES lists them all, as initialisers of {name, content, size}.
"""

import re
import sys
from pathlib import Path


def variable(file: Path) -> str:
    return re.sub(r"\W", "_", file.name).upper()


def listing(files: list[Path]) -> str:
    entries = (f'{{"{file.name}", {variable(file)}, sizeof {variable(file)} - 1}}' for file in files)
    return f"#define EMBEDDED_FILES {', '.join(entries)}\n"


def declaration(file: Path) -> str:
    lines = ("".join(f"\\x{byte:02x}" for byte in line) for line in file.read_bytes().splitlines(keepends=True))
    return f"static const char {variable(file)}[] =\n" + "\n".join(f'    "{line}"' for line in lines) + ";\n"


if __name__ == "__main__":
    header, *files = map(Path, sys.argv[1:])
    header.write_text("#pragma once\n\n" + "\n".join([*map(declaration, files), listing(files)]))
