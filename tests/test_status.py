"""`outboxd status`, beside a real relay and over tables that are filled by hand."""

import socket
import time

import pytest

from tests.support import wait_until

NEVER = 2**63 - 1
HOUR_US = 3600 * 10**6
FIRST_CREATED_US = time.time_ns() // 1000 - HOUR_US


def now_us():
    return time.time_ns() // 1000


def numbers(first, last):
    """A subquery whose column n runs from first to last."""
    digits = range(len(str(last - first)))
    ten = "(" + " UNION ALL ".join(f"SELECT {digit} AS d" for digit in range(10)) + ")"
    n = " + ".join(f"d{place}.d * {10**place}" for place in digits)
    tables = " CROSS JOIN ".join(f"{ten} d{place}" for place in digits)
    return f"(SELECT {first} + {n} AS n FROM {tables} WHERE {n} <= {last - first}) numbers"


def add_messages(database, table, first, last, **columns):
    """Odd seqs have the topic "odd", even ones "even". Each is a second younger than the one before."""
    row = {
        "seq": "n",
        "id": "n",
        "created_at": f"{FIRST_CREATED_US} + n * CAST(1000000 AS DECIMAL)",
        "logged_at": 0,
        "deliver_at": 0,
        "size": 0,
        "topic": "CASE WHEN n & 1 = 1 THEN 'odd' ELSE 'even' END",
    }
    if table == "outbox_history":
        del row["logged_at"], row["deliver_at"], row["size"]
    row |= columns
    values = ", ".join(map(str, row.values()))
    database.query(f"INSERT INTO {table} ({', '.join(row)}) SELECT {values} FROM {numbers(first, last)}")


def add_exceptions(database, table, route_id, first, last):
    own = {
        "outbox_retry": {"key_hash": "n", "holds": 0},
        "outbox_dead": {"key_hash": "n", "holds": 0, "died_at": 0},
        "outbox_history": {"ended_at": 0, "discarded": 0},
    }
    add_messages(database, table, first, last, route_id=route_id, retry_count=1, attempts=1, **own[table])


def set_head(database, head):
    database.query("UPDATE outbox_lease SET position_seq = ? WHERE route_id = -1", head)


def add_route(database, route_id, name, positions, filters=((0, NEVER, "#"),), owner=0, paused=0, dropped=0):
    database.query(
        "INSERT INTO outbox_route (route_id, name, shards, paused, dropped) VALUES (?, ?, ?, ?, ?)",
        *(route_id, name, len(positions), paused, dropped),
    )
    for shard, position in enumerate(positions):
        database.query(
            "INSERT INTO outbox_lease (route_id, shard, position_seq, owner_id) VALUES (?, ?, ?, ?)",
            *(route_id, shard, position, owner),
        )
    for index, fields in enumerate(filters):
        database.query("INSERT INTO outbox_filter VALUES (?, ?, ?, ?, ?)", route_id * 10 + index, route_id, *fields)


def add_instance(database, instance_id, name, expires_at):
    database.query("INSERT INTO outbox_instance VALUES (?, ?, '', 0, ?, ?)", instance_id, name, now_us(), expires_at)


def read_status(outboxd, *arguments):
    report = outboxd.run("status", "--json", *arguments).json()
    return {route["route"]: route for route in report["routes"]}, report["databases"][0]


def test_status_follows_a_relay(lab, outboxd, database, receiver):
    lab.configure(database, receiver, {"hook": {"topics": ["test.*"], "shards": 2}})
    receiver.respond = lambda request: 500 if request.body == b"bad" else 200
    for payload, topic in [("good", "test.a"), ("bad", "test.a"), ("lost", "other")]:
        database.enqueue(payload, topic=topic)
    routes, own = read_status(outboxd)
    assert (routes["hook"]["state"], routes["hook"]["backlog"], own["intake"]) == ("unregistered", None, 3)
    assert 0 <= own["intake_oldest_age_seconds"] < 600

    def settled():
        routes, own = read_status(outboxd)
        figures = [routes["hook"][key] for key in ("state", "backlog", "retrying", "dead")]
        return (routes, own) if figures == ["running", 0, 1, 0] else None

    relay = outboxd.start()
    routes, own = wait_until(settled, "the route to settle")
    [instance] = own["instances"]
    assert routes["hook"]["holders"] == [instance["name"]]
    assert {"sequencer", "hook/0", "hook/1"} <= set(instance["leases"])
    assert (own["intake"], own["intake_oldest_age_seconds"], own["unrouted"]) == (0, None, 1)

    relay.stop()
    routes, own = read_status(outboxd)
    assert (routes["hook"]["state"], routes["hook"]["holders"], own["instances"]) == ("unserved", [], [])


@pytest.mark.no_audit
def test_backlog_is_what_the_filters_take_and_no_exception_covers(outboxd, database):
    add_messages(database, "outbox_archive", 1, 40)
    add_messages(database, "outbox_log", 41, 100)
    set_head(database, 100)
    add_route(database, 1, "rewound", [90, 10])
    add_route(database, 2, "changed", [50], [(0, 60, "odd"), (60, 80, "none"), (80, NEVER, "odd\neven")])
    add_route(database, 3, "done", [100])
    add_route(database, 4, "gone", [0], dropped=1)
    add_exceptions(database, "outbox_retry", 1, 8, 12)
    add_exceptions(database, "outbox_dead", 1, 13, 14)
    add_exceptions(database, "outbox_history", 1, 15, 19)

    routes, _ = read_status(outboxd, "--db", database.url)
    assert {name: (r["backlog"], r["retrying"], r["dead"], r["estimated"]) for name, r in routes.items()} == {
        "rewound": (81, 5, 2, []),
        "changed": (25, 0, 0, []),
        "done": (0, 0, 0, []),
    }
    assert routes["rewound"]["oldest_age_seconds"] - routes["changed"]["oldest_age_seconds"] == pytest.approx(31, abs=3)
    assert routes["done"]["oldest_age_seconds"] is None


@pytest.mark.no_audit
def test_states_and_holders_are_shown_as_plain_text(outboxd, database):
    add_instance(database, 1, "主机\x1b[2J\x9b\n", now_us() + HOUR_US)
    add_instance(database, 2, "expired", now_us() - HOUR_US)
    for route_id, (state, owner) in enumerate([("running", 1), ("paused", 1), ("throttled", 1), ("unserved", 2)], 1):
        add_route(database, route_id, state, [0], owner=owner, paused=int(state == "paused"))
    database.query("UPDATE outbox_lease SET throttled_by = 'HTTP 503' WHERE route_id >= 3")

    routes, own = read_status(outboxd, "--db", database.url)
    assert [route["state"] for route in routes.values()] == list(routes)
    assert [(each["name"], len(each["leases"])) for each in own["instances"]] == [("主机\x1b[2J\x9b\n", 3)]
    table = outboxd.run("status", "--db", database.url).stdout
    assert "default throttled 0 - 0 0 throttled HTTP 503 主机 [2J" in [" ".join(x.split()) for x in table.splitlines()]
    assert not {"\x1b", "\x9b"} & set(table + outboxd.run("status", "--db", database.url, "--json").stdout)


@pytest.mark.no_audit
@pytest.mark.engines("sqlite")
def test_large_figures_are_estimated_and_marked(outboxd, database):
    add_messages(database, "outbox_log", 1_000_001, 1_200_000)
    set_head(database, 1_200_000)
    add_route(database, 1, "far", [1_000_000], [(0, NEVER, "odd")])
    add_route(database, 2, "near", [1_150_000], [(0, NEVER, "odd")])
    add_exceptions(database, "outbox_dead", 1, 1, 150_000)
    add_exceptions(database, "outbox_dead", 1, 999_999, 999_999)
    outboxd.run("send", "--db", database.url, "t", stdin="1\n" * 60_000)

    routes, own = read_status(outboxd, "--db", database.url)
    assert (routes["near"]["backlog"], routes["near"]["estimated"]) == (25_000, [])
    assert routes["far"]["backlog"] == pytest.approx(100_000, rel=0.01)
    assert routes["far"]["dead"] == pytest.approx(150_001, rel=0.2)
    assert routes["far"]["estimated"] == ["backlog", "dead"]
    assert (own["intake"], own["estimated"]) == (60_000, ["intake"])
    assert "~60000" in outboxd.run("status", "--db", database.url).stdout


@pytest.mark.engines("sqlite")
def test_unreachable_databases_do_not_hide_the_others(outboxd, database):
    database.enqueue()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"u:hunter2@127.0.0.1:{silent.getsockname()[1]}/d"
        urls = {"a": f"postgresql://{address}", "b": f"mysql://{address}", "c": "sqlite:absent.db", "d": database.url}
        outboxd.write_config({"databases": {name: {"url": url} for name, url in urls.items()}})
        result = outboxd.run("status", "--json", expect=1)
    found = [(each["name"], each["intake"], each["error"] is None) for each in result.json()["databases"]]
    assert found == [("a", None, False), ("b", None, False), ("c", None, False), ("d", 1, True)]
    assert all(f"database {name}: " in result.stderr for name in "abc")
    assert "hunter2" not in result.stdout + result.stderr
