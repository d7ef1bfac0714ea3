"""The application's side: a posting is one business row, and the messages that its transaction enqueues."""

from typing import NamedTuple

LEDGERS = 40
ACCOUNTS = 25  # In a ledger; each is a key.
STEPS = 2  # Messages for each account in a posting; each step is a statement of its own.
MESSAGES = ACCOUNTS * STEPS

TOPICS = ["ledger.debit"] * 20 + ["ledger.credit"] * 5  # By account.
ROUTE_TOPICS = {"debits": "ledger.debit", "credits": "ledger.credit", "audit": "ledger.credit"}

SCHEMA = [
    "CREATE TABLE ledger (id INTEGER PRIMARY KEY, version INTEGER NOT NULL)",
    "CREATE TABLE posting (ledger INTEGER, version INTEGER, written_us BIGINT NOT NULL, PRIMARY KEY (ledger, version))",
    f"INSERT INTO ledger VALUES {', '.join(f'({ledger}, 0)' for ledger in range(LEDGERS))}",
]


class Posting(NamedTuple):
    ledger: int
    version: int  # From 1, in commit order within the ledger.
    written_us: int  # Tells it from an attempt at the same version that was rolled back.

    def columns(self, account: int, step: int) -> tuple[str, str, str, str]:
        """A message's topic, msg_key, idempotency_key and payload."""
        key = f"{self.ledger}-{account}"
        return (
            TOPICS[account],
            key,
            f"{key}-{self.version}-{step}",
            f"[{self.ledger},{self.version},{self.written_us},{account},{step}]",
        )
