"""Producers that leave most of the machine to what is measured."""

import subprocess

from tests.support import Database


def produce(database: Database, script: str, *options: str) -> None:
    """Runs the script with prepared statements. It fails if any transaction does."""
    command = [str(database.engine.program("pgbench")), "--no-vacuum", "--protocol=prepared", "--file=-", *options]
    subprocess.run([*command, database.url], input=script, text=True, stdout=subprocess.DEVNULL, check=True)
