"""Moves money while outboxd is killed and rewound, then counts it. Usage: conserve.py PATH_TO_OUTBOXD"""

import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from wallet import transfer

CONFIG = Path(__file__).with_name("outboxd.yaml")
USERS = 10
OPENING_CENTS = 50_000
KILLS = 2
TRANSFERS_BETWEEN_KILLS = 100


def open_accounts(path: Path, table: str, cents: int) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=30, isolation_level=None)
    db.execute(f"CREATE TABLE {table} (user_id INTEGER PRIMARY KEY, cents INTEGER NOT NULL) STRICT")
    db.executemany(f"INSERT INTO {table} VALUES (?, ?)", [(user_id, cents) for user_id in range(USERS)])
    return db


def count(db: sqlite3.Connection, rows: str) -> int:
    return int(db.execute(f"SELECT COUNT(*) FROM {rows}").fetchone()[0])


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            sys.exit("FAILED: nothing was credited for a minute")
        time.sleep(0.001)


def transfer_until_killed(outboxd: str, wallets: sqlite3.Connection, fund: sqlite3.Connection, serials: range) -> int:
    """Kills the relay right after a credit, which it has most likely not recorded yet."""
    debits = sum(transfer(wallets, serial, serial % USERS, random.randint(1, 6000)) for serial in serials)
    credited = count(fund, "outbox_inbox")
    with subprocess.Popen([outboxd, "run", "--config", CONFIG]) as relay:
        try:
            wait_until(lambda: debits == 0 or count(fund, "outbox_inbox") > credited)
        finally:
            relay.kill()
    pending = count(wallets, "outbox_status WHERE status <> 'SUCCESS'")
    print(f"killed with {count(fund, 'outbox_inbox')} transfers credited and {pending} to be sent", flush=True)
    return debits


def main(outboxd: str, directory: Path) -> None:
    def command(*arguments: str) -> None:
        subprocess.run([outboxd, *arguments, "--config", CONFIG], check=True)

    os.environ.update(WALLET_FILE=str(directory / "wallet.db"), FUND_FILE=str(directory / "fund.db"))
    command("init")
    wallets = open_accounts(directory / "wallet.db", "wallet", OPENING_CENTS)
    fund = open_accounts(directory / "fund.db", "account", 0)

    debits = 0
    for first in range(0, KILLS * TRANSFERS_BETWEEN_KILLS, TRANSFERS_BETWEEN_KILLS):
        debits += transfer_until_killed(outboxd, wallets, fund, range(first, first + TRANSFERS_BETWEEN_KILLS))
    command("run", "--drain")
    command("route", "rewind", "credit", "earliest")
    command("run", "--drain")

    credited = dict(fund.execute("SELECT user_id, cents FROM account"))
    for user_id, cents in wallets.execute("SELECT user_id, cents FROM wallet"):
        if cents + credited[user_id] != OPENING_CENTS:
            sys.exit(f"FAILED: user {user_id} has {cents} + {credited[user_id]} cents, not {OPENING_CENTS}")
    print(f"\nOK: {debits} transfers, {KILLS} kills and a replay of everything; no cent was lost or made.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as name:
        main(sys.argv[1], Path(name))
