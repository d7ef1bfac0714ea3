"""The check that ends every test: nothing lost, nothing invented, and every repeat the same (G1, G2, G3)."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from .database import Database, Message
from .receiver import Receiver, Request

BATCH_TYPE = "application/cloudevents-batch"


@dataclass(frozen=True)
class Arrival:
    """One message in one request."""

    message_id: str
    url: str
    content: object  # What a repeat must have again.
    body: bytes | None  # None in a batch, where the payload is re-encoded.
    acknowledged: bool


def audit(
    databases: Sequence[Database], receivers: Sequence[Receiver], route_urls: Mapping[str, set[str]]
) -> list[str]:
    """Returns the faults found. No relay may be running, and each database must have the schema."""
    arrivals = [
        arrival for receiver in receivers for request in receiver.requests for arrival in _arrivals(receiver, request)
    ]
    # For a route that delivers elsewhere there is no record to compare its successes with.
    watched = {
        route: {url.rstrip("/") for url in urls}
        for route, urls in route_urls.items()
        if all(any(f"{url}/".startswith(f"{receiver.url}/") for receiver in receivers) for url in urls)
    }
    faults = list(_changed_repeats(arrivals))
    stored: set[str] = set()
    for database in databases:
        rows = database.query("SELECT message_id, route, status FROM outbox_status")
        ids = {message_id for message_id, _, _ in rows}
        stored |= ids
        faults += _compare_with_enqueued(database, ids, [each for each in arrivals if each.message_id in ids])
        faults += _false_successes(rows, arrivals, watched)
    faults += [f"{each} arrived, but is in no database" for each in {a.message_id for a in arrivals} - stored]
    return faults


def _arrivals(receiver: Receiver, request: Request) -> Iterator[Arrival]:
    url = (receiver.url + request.path).rstrip("/")
    if "ce-id" in request.headers:
        content = (request.body, request.headers.get("idempotency-key"))
        yield Arrival(request.id, url, content, request.body, request.acknowledged)
    elif request.headers.get("content-type", "").startswith(BATCH_TYPE):
        for event in json.loads(request.body):
            yield Arrival(event["id"], url, event, None, request.acknowledged)


def _changed_repeats(arrivals: Sequence[Arrival]) -> Iterator[str]:
    first: dict[tuple[str, bool], object] = {}
    for arrival in arrivals:
        if first.setdefault((arrival.message_id, arrival.body is None), arrival.content) != arrival.content:
            yield f"{arrival.message_id} arrived twice with different content"


def _compare_with_enqueued(database: Database, stored_ids: set[str], arrivals: Sequence[Arrival]) -> Iterator[str]:
    row_id_of = database.row_id_decoder()
    # A row id can come again: after a rollback on SQLite, after a restore, or when it is set by hand.
    enqueued: dict[int, list[Message]] = defaultdict(list)
    for message in database.messages:
        enqueued[message.row_id].append(message)
    stored: dict[int, int] = defaultdict(int)
    for message_id in stored_ids:
        stored[row_id_of(message_id)] += 1

    for row_id, messages in enqueued.items():
        if stored[row_id] < sum(message.fate == "committed" for message in messages):
            yield f"row {row_id} was committed, but is not in outbox_status"
    for arrival in arrivals:
        if messages := enqueued.get(row_id_of(arrival.message_id), []):
            bodies = [message.body for message in messages if message.fate in ("committed", "unknown")]
            if not bodies:
                yield f"{arrival.message_id} arrived, but was never committed"
            elif arrival.body is not None and arrival.body not in bodies:
                yield f"{arrival.message_id} arrived as {arrival.body[:80]!r}, not {bodies[0][:80]!r}"


def _false_successes(
    rows: Sequence[tuple[str, ...]], arrivals: Sequence[Arrival], watched: Mapping[str, set[str]]
) -> Iterator[str]:
    acknowledged = {(arrival.message_id, arrival.url) for arrival in arrivals if arrival.acknowledged}
    for message_id, route, status in rows:
        if (
            status == "SUCCESS"
            and route in watched
            and not any((message_id, u) in acknowledged for u in watched[route])
        ):
            yield f"{message_id} is SUCCESS on route {route}, whose receiver never acknowledged it"
