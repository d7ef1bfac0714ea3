"""Compares what the business table says was committed with what arrived. It reads none of outboxd's tables."""

from array import array
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from .books import ACCOUNTS, MESSAGES, ROUTE_TOPICS, STEPS, TOPICS, Posting

LOST = "lost"
PHANTOM = "phantom"
OUT_OF_ORDER = "out of order"
CHANGED = "with a changed or shared identity"
VIOLATIONS = [LOST, PHANTOM, OUT_OF_ORDER, CHANGED]
EXAMPLES = 5


class Arrival(NamedTuple):
    at: float  # On time.time.
    acknowledged: bool
    route: str
    id: str
    topic: str
    key: str
    idempotency_key: str
    body: str


class Audit:
    """Made by checking the arrivals, which must be in the order in which they were answered."""

    def __init__(self, postings: Iterable[Posting], arrivals: Iterable[Arrival]) -> None:
        self.postings = sorted(postings)
        self.messages = len(self.postings) * MESSAGES
        self.violations: Counter[str] = Counter()
        self.examples: list[str] = []
        self.refusals = 0
        self.repeated_at: list[float] = []
        self.completed_at = [0.0] * len(self.postings)  # When the last of a posting's messages was first acknowledged.

        # Millions of messages fit only in flat arrays. A message's slot follows from its posting, account and step.
        self._index = {f"[{p.ledger},{p.version},{p.written_us}": index for index, p in enumerate(self.postings)}
        self._id_hashes = array("q", bytes(8 * self.messages))
        self._acknowledged = {route: bytearray(self.messages) for route in ROUTE_TOPICS}
        for arrival in arrivals:
            self._check(arrival)
        self._find_lost()
        self._find_shared_ids()

    def _note(self, violation: str, example: object) -> None:
        self.violations[violation] += 1
        if self.violations[violation] <= EXAMPLES:
            self.examples.append(f"{violation}: {example}")

    def _check(self, arrival: Arrival) -> None:
        try:
            head, account_text, step_text = arrival.body[:-1].rsplit(",", 2)
            index, account, step = self._index[head], int(account_text), int(step_text)
        except (KeyError, ValueError):
            return self._note(PHANTOM, arrival)
        if not (0 <= account < ACCOUNTS and 0 <= step < STEPS):
            return self._note(PHANTOM, arrival)
        posting = self.postings[index]
        topic, key, serial_number, body = posting.columns(account, step)
        if arrival.body != body or ROUTE_TOPICS.get(arrival.route) != topic:
            return self._note(PHANTOM, arrival)

        slot = index * MESSAGES + account * STEPS + step
        id_hash = hash(arrival.id)
        self._id_hashes[slot] = self._id_hashes[slot] or id_hash
        identity = (self._id_hashes[slot], topic, key, f'"{topic}:{serial_number}"')
        if (id_hash, arrival.topic, arrival.key, arrival.idempotency_key) != identity:
            self._note(CHANGED, arrival)

        acknowledged = self._acknowledged[arrival.route]
        previous = slot - 1 if step > 0 else slot - MESSAGES + STEPS - 1
        if (step > 0 or posting.version > 1) and not acknowledged[previous]:
            self._note(OUT_OF_ORDER, arrival)

        if not arrival.acknowledged:
            self.refusals += 1
        elif acknowledged[slot]:
            self.repeated_at.append(arrival.at)
        else:
            acknowledged[slot] = True
            self.completed_at[index] = arrival.at
        return None

    def _find_lost(self) -> None:
        for route, acknowledged in self._acknowledged.items():
            wanted = bytes(TOPICS[offset // STEPS] == ROUTE_TOPICS[route] for offset in range(MESSAGES))
            for index, posting in enumerate(self.postings):
                found = acknowledged[index * MESSAGES : (index + 1) * MESSAGES]
                for offset in range(MESSAGES if found != wanted else 0):
                    if found[offset] != wanted[offset]:
                        self._note(LOST, f"{posting.columns(*divmod(offset, STEPS))} on route {route}")

    def _find_shared_ids(self) -> None:
        ids = list(filter(None, self._id_hashes))
        for _ in range(len(ids) - len(set(ids))):
            self._note(CHANGED, "two messages have one id")
