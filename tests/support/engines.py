"""The database products that the suite can run on."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from .processes import path_from_tool

Dialect = Literal["postgres", "mysql", "sqlite"]


@dataclass(frozen=True)
class Engine:
    name: str
    dialect: Dialect
    conda_package: str | None = None  # Without one, it is Debian's.

    def program(self, name: str) -> Path:
        """Where one of its programs is, such as pg_dump."""
        for directory in _program_directories(self):
            if (directory / name).exists():
                return directory / name
        raise RuntimeError(f"{name} is not installed\nhint: run tools/install test")


@cache
def _program_directories(engine: Engine) -> list[Path]:
    if engine.conda_package:
        return [path_from_tool("conda-prefix", engine.conda_package) / "bin"]
    if engine.dialect == "postgres":
        return sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: -float(path.parent.name))
    return [Path("/usr/sbin"), Path("/usr/bin")]


ENGINES = {
    engine.name: engine
    for engine in [
        Engine("postgres", "postgres"),
        Engine("mariadb", "mysql"),
        Engine("sqlite", "sqlite"),
        Engine("postgres-newest", "postgres", "postgresql=18"),
        Engine("mysql-newest", "mysql", "mysql-server=9"),
    ]
}
