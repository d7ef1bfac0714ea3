"""Who holds what, read from the tables, and waiting for it to settle."""

from collections.abc import Sequence

from .database import Database, as_text
from .outboxd import Relay
from .waiting import wait_until

DUTIES = {-1: "sequencer", -2: "archiver"}


def holders(database: Database) -> dict[str, int | None]:
    """The process id that each lease's row names, alive or not. Leases are named as `status` names them."""
    rows = database.query(
        "SELECT l.route_id, r.name, l.shard, i.name FROM outbox_lease l"
        " LEFT JOIN outbox_route r ON r.route_id = l.route_id LEFT JOIN outbox_instance i ON i.instance_id = l.owner_id"
    )
    return {
        DUTIES.get(int(route_id), f"{route}/{shard}"): int(instance.rpartition(":")[2]) if instance else None
        for route_id, route, shard, instance in (map(as_text, row) for row in rows)
    }


def wait_for_even_shares(database: Database, relays: Sequence[Relay]) -> dict[str, Relay]:
    """Waits until these relays hold all leases, none two more than another. Returns the holder of each."""
    by_pid: dict[int | None, Relay] = {relay.pid: relay for relay in relays}

    def shared() -> dict[str, Relay] | None:
        held = holders(database)
        counts = [list(held.values()).count(pid) for pid in by_pid]
        if sum(counts) < len(held) or max(counts) - min(counts) > 1:
            return None
        return {lease: by_pid[pid] for lease, pid in held.items()}

    return wait_until(shared, f"{len(relays)} relays to share the leases")


def wait_for_holder(database: Database, lease: str, relay: Relay | None) -> None:
    wanted = relay.pid if relay else None
    wait_until(lambda: holders(database).get(lease, 0) == wanted, f"{lease} to be held by {wanted}")
