"""Moves money each of the four ways, and counts it. It needs two empty PostgreSQL databases and a running outboxd."""

import os
import sys
import time
from typing import Any

import psycopg

from four_ways import WAYS, local_transaction

OPENING_CENTS = 1000
AMOUNTS = [300, 300, 5000, 300, 300]  # The third and the last are too much.


def open_accounts(db: psycopg.Connection[Any], table: str, cents: int) -> None:
    db.execute(f"CREATE TABLE {table} (user_id INTEGER PRIMARY KEY, cents BIGINT NOT NULL)")
    db.execute(f"INSERT INTO {table} SELECT generate_series(1, {len(WAYS)}), {cents}")


def balance(db: psycopg.Connection[Any], table: str, user_id: int) -> int:
    [(cents,)] = db.execute(f"SELECT cents FROM {table} WHERE user_id = %s", (user_id,))
    return int(cents)


def main(wallets: psycopg.Connection[Any], fund: psycopg.Connection[Any]) -> None:
    open_accounts(wallets, "wallet", OPENING_CENTS)
    open_accounts(wallets, "account", 0)
    open_accounts(fund, "account", 0)
    for user_id, transfer in enumerate(WAYS, 1):
        made = sum(transfer(wallets, f"transfer-{user_id}-{n}", user_id, cents) for n, cents in enumerate(AMOUNTS))
        left = balance(wallets, "wallet", user_id)
        deadline = time.monotonic() + 60
        accounts = wallets if transfer is local_transaction else fund
        while left + (credited := balance(accounts, "account", user_id)) != OPENING_CENTS:
            if time.monotonic() > deadline:
                sys.exit(f"FAILED: {transfer.__name__} left {left} + {credited} cents, not {OPENING_CENTS}")
            time.sleep(0.01)
        print(f"{transfer.__name__}: {made} of {len(AMOUNTS)} made; wallet {left}, account {credited}")


if __name__ == "__main__":
    with (
        psycopg.connect(os.environ["WALLET_URL"], autocommit=True) as wallet_db,
        psycopg.connect(os.environ["FUND_URL"], autocommit=True) as fund_db,
    ):
        main(wallet_db, fund_db)
