"""The API does what the commands do, and answers with what they print."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.support import wait_until
from tests.support.connections import PASSWORD
from tests.support.operating import DIES_AT_ONCE, REJECTED, message_id, report, snapshot, wait_for_rows

on_sqlite = pytest.mark.engines("sqlite")
UNKNOWN_ID = "01900000-0000-7000-8000-000000000000"


@pytest.fixture
def start(lab, database, receiver, api):
    def start(**route):
        lab.configure(database, receiver, {"hook": route}, api=api.settings)
        return lab.outboxd.start()

    return start


@pytest.fixture
def kill_letters(start, database, receiver):
    def kill(count):
        receiver.respond = lambda _: REJECTED
        messages = database.enqueue_many(count, keys=count)
        relay = start(**DIES_AT_ONCE)
        database.wait_for_status(count, status="DEAD")
        receiver.respond = lambda _: 204
        return relay, messages

    return kill


def ageless(value):
    if isinstance(value, list):
        return [ageless(each) for each in value]
    if isinstance(value, dict):
        return {key: ageless(each) for key, each in value.items() if not key.endswith("_seconds")}
    return value


def test_messages_arrive_with_the_ids_that_their_calls_got(start, receiver, api):
    """G1, G4"""
    start()

    def send(caller):
        bodies = [f"{caller}-{n}" for n in range(1 + 23 * caller)]
        answer = api.post("/v1/messages", [{"topic": "t", "msg_key": caller, "payload": b} for b in bodies], expect=201)
        assert answer["count"] == len(bodies)
        return list(zip(answer["message_ids"], bodies, strict=True))

    with ThreadPoolExecutor(8) as pool:
        sent = list(pool.map(send, range(7)))
    wait_until(lambda: len({each.id for each in receiver.requests}) == sum(map(len, sent)), "every message")
    arrived = list(dict.fromkeys((each.id, each.body.decode()) for each in receiver.requests))
    for caller, own in enumerate(sent):
        assert [each for each in arrived if each[1].startswith(f"{caller}-")] == own


@on_sqlite
def test_message_keeps_its_bytes_and_columns(start, receiver, api):
    start()
    body = '\ufeff {"topic": "t", "payload": {"total": 19.90}, "idempotency_key": "n-1", "headers": {"a": "é"}}\r\n'
    first = api.post("/v1/messages", body.encode())
    second = api.post("/v1/messages", {"topic": "t", "payload_bytes": "AP8="})
    wait_until(lambda: len(receiver.requests) >= 2, "both")
    arrived = {each.id: each for each in receiver.requests}
    assert arrived[first["message_id"]].body == b'{"total": 19.90}'
    assert "n-1" in arrived[first["message_id"]].headers["idempotency-key"]
    assert arrived[second["message_id"]].body == b"\0\xff"
    assert api.post("/v1/messages", []) == {"count": 0, "message_id": None, "message_ids": []}


@pytest.mark.engines("postgres")
def test_calls_share_commits_and_a_bad_one_fails_alone(start, database, api):
    database.query("ALTER TABLE outbox_message ADD CHECK (topic <> 'bad')")
    database.query("CREATE TABLE commits (xid BIGINT)")
    database.query(
        "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS"
        " 'BEGIN PERFORM pg_advisory_xact_lock(1); INSERT INTO commits VALUES (txid_current()); RETURN NEW; END'"
    )
    database.query("CREATE TRIGGER note AFTER INSERT ON outbox_message FOR EACH ROW EXECUTE FUNCTION note()")
    start()
    bodies = [{"topic": "good"}] * 30 + [[{"topic": "good"}, {"topic": "bad"}]] + [{"topic": "good"}] * 9
    connections = [api.connect() for _ in bodies]
    with database.begin() as gate:
        gate.query("SELECT pg_advisory_xact_lock(1)")
        for connection, body in zip(connections, bodies, strict=True):
            connection.request("POST", "/v1/messages", json.dumps(body), {"Authorization": f"Bearer {api.token}"})
        api.get("/v1/status")
    statuses = []
    for connection in connections:
        with closing(connection):
            statuses.append(connection.getresponse().status)
    assert statuses == [201] * 30 + [500] + [201] * 9
    [(rows, commits)] = database.query("SELECT COUNT(*), COUNT(DISTINCT xid) FROM commits")
    assert rows == 39
    assert commits < 20


@pytest.mark.engines("postgres")
def test_database_that_is_away_gives_503_and_no_secret(lab, server, receiver, api):
    database = lab.database(server)
    lab.configure(database, receiver, {"hook": {}}, api=api.settings)
    relay = lab.outboxd.start()
    api.post("/v1/messages", {"topic": "t"})
    assert api.get("/readyz") == {"status": "ok"}
    server.stop()
    answers = [
        api.post("/v1/messages", {"topic": "t"}, expect=503),
        api.get("/v1/dead", expect=503),
        api.post("/v1/routes/hook/pause", expect=503),
        status := api.get("/v1/status"),
    ]
    assert answers[0]["detail"].startswith("nothing was enqueued")
    assert answers[1]["result"]["databases"][0]["error"]
    assert status["databases"][0]["error"]
    wait_until(lambda: api.call("GET", "/readyz").status == 503, "it not to be ready")
    assert api.get("/healthz") == {"status": "ok"}
    assert PASSWORD not in json.dumps(answers) + relay.log
    server.start()
    wait_until(lambda: api.call("GET", "/readyz").status == 200, "it to be ready again")
    assert api.get("/v1/dead")["dead"] == []
    api.post("/v1/messages", {"topic": "t"})


@on_sqlite
def test_answers_are_what_the_commands_print(kill_letters, outboxd, database, api):
    _, messages = kill_letters(3)
    first = message_id(database, messages[0])
    after = api.get("/v1/dead", limit=2)["databases"][0]["next"]
    dry = {"dry_run": True}
    pairs = [
        (api.get(f"/v1/messages/{first}"), f"show {first}"),
        (api.get("/v1/messages", key="key-1", limit=1), "show --key key-1 --limit 1"),
        (api.get("/v1/dead", after=after), f"dead list --after {after}"),
        (api.get("/v1/dead", ids=[first], since="-1h", error="422"), f"dead list {first}"),
        (api.get("/v1/dead/summary", topic="test.#"), "dead list --summary"),
        (api.post("/v1/dead/replay", dry | {"all": True}), "dead replay --all --dry-run"),
        (api.post("/v1/dead/discard", dry | {"key": "key-1"}), "dead discard --key key-1 --dry-run"),
        (api.post("/v1/erase", dry | {"key": "key-1"}), "erase --key key-1 --dry-run"),
        (api.post("/v1/archive", dry | {"older_than": "1h"}), "archive --older-than 1h --dry-run"),
        *((api.post(f"/v1/routes/hook/{v}", dry), f"route {v} hook --dry-run") for v in ["pause", "resume", "apply"]),
        (api.post("/v1/routes/hook/drop", dry), "route drop hook --dry-run"),
    ]
    for answer, command in pairs:
        assert ageless(answer) == ageless(report(outboxd, *command.split())), command
    for path in ["/v1/status", "/v1/routes"]:
        wait_until(lambda p=path: ageless(api.get(p)) == ageless(report(outboxd, "status")), "the same status")
    for path, command in [("schema", "init --print"), ("schema/grants", "init --grants")]:
        assert api.call("GET", f"/v1/{path}").body.decode() == outboxd.run(*command.split()).stdout
    assert len(database.status(status="DEAD")) == 3


@on_sqlite
def test_changes_take_effect(kill_letters, database, receiver, api):
    _, messages = kill_letters(3)
    ids = [message_id(database, each) for each in messages]
    api.post("/v1/routes/hook/pause")
    assert api.get("/v1/routes")["routes"][0]["state"] == "paused"
    api.post("/v1/routes/hook/resume")
    assert api.post("/v1/dead/discard", {"ids": ids[:1]})["databases"][0]["discarded"] == 1
    assert api.post("/v1/erase", {"key": "key-1"})["databases"][0]["erased"] == 1
    assert api.post("/v1/dead/replay", {"route": "hook"})["databases"][0]["replayed"] == 1
    database.wait_for_status(status="SUCCESS")
    statuses = {row.message_id: row.status for row in database.status()}
    assert [statuses[each] for each in ids] == ["DISCARDED", "DISCARDED", "SUCCESS"]
    seen = len(receiver.requests)
    assert api.post("/v1/routes/hook/rewind", {"to": ids[2]})["routes"][0]["entries"] == 1
    wait_until(lambda: len(receiver.requests) > seen, "the message to come again")
    assert api.post("/v1/archive", {"older_than": "0"})["databases"][0]["error"] is None
    wait_until(lambda: database.count("outbox_archive") > 0, "the archive to fill")


@on_sqlite
def test_guards_and_mistakes_change_nothing(kill_letters, database, api):
    kill_letters(2)
    api.post("/v1/routes/hook/pause")
    waiting = api.post("/v1/messages", [{"topic": "t"}] * 2)["message_ids"][1]
    wait_for_rows(database, "outbox_message", 0)
    tables = ("log", "retry", "dead", "history", "route")
    before = snapshot(database, tables)
    for path, body, status, cause in [
        ("dead/discard", None, 400, 'a filter such as "route", or "all"'),
        ("dead/replay", {"all": False}, 400, "no dead letters were named"),
        ("dead/discard", {"ids": [], "route": "hook"}, 400, "one or more"),
        ("dead/discard", {"all": True, "dryrun": True}, 400, 'did you mean "dry_run"?'),
        ("dead/discard?dry_run=true", {"all": True}, 400, "belongs in the JSON body"),
        ("dead/discard", {"all": True, "dry_run": "yes"}, 400, "true or false"),
        ("dead/discard", {"all": True, "key": None}, 400, "must be a string"),
        ("dead/discard", {"until": "2030-01-01 10:00"}, 400, "with its zone"),
        ("dead/replay", {"all": True, "rate": 0}, 400, "from 1 to"),
        ("dead/replay", {"ids": [UNKNOWN_ID]}, 404, "no dead letter matches"),
        ("routes/hook/drop", b" ", 400, "body is empty"),
        ("erase", {}, 400, '"key" is missing'),
        ("erase", {"key": "key-1\0"}, 400, "NUL"),
        ("routes/hok/drop", None, 404, 'did you mean "hook"?'),
        ("routes/hook/rewind", {"to": waiting}, 409, "has not come that far"),
    ]:
        said = api.post(f"/v1/{path}", body, expect=status)
        assert cause in f"{said['detail']} {said.get('hint')}", path
    api.get(f"/v1/messages/{UNKNOWN_ID}", expect=404)
    api.get("/v1/messages/a%2Fb", expect=400)
    assert snapshot(database, tables) == before


@on_sqlite
def test_problems_with_several_databases(lab, engine, database, outboxd, api):
    other = lab.database(engine)
    outboxd.write_config({"databases": {"a": {"url": database.url}, "b": {"url": other.url}}, "api": api.settings})
    outboxd.start(databases=2)
    for path, setting in ("/v1/half/x", '"half"'), ("/v1/transactions/x", '"transactions"'):
        assert setting in api.get(path, expect=404)["hint"]

    for each in database, other:
        each.query("UPDATE outbox_schema SET version = version + 1")
    problem = api.get("/v1/dead", expect=503)
    assert [line.partition(":")[0] for line in problem["detail"].splitlines()] == ["database a", "database b"]
    assert "database b" not in problem["hint"]
    for each in database, other:
        each.query("UPDATE outbox_schema SET version = version - 1")


@on_sqlite
def test_export_is_streamed_and_may_be_left(start, outboxd, database, api):
    start()
    api.post("/v1/routes/hook/pause")
    assert api.call("GET", "/v1/archive/export").body == b""
    api.get("/v1/archive/export", since="-1h", until="-2h", expect=400)
    api.post("/v1/messages", [{"topic": "t", "payload": f"{n}/" * 50_000} for n in range(100)])
    wait_for_rows(database, "outbox_message", 0)
    for _ in range(10):  # More than may run at once.
        with closing(api.connect()) as connection:
            connection.request("GET", "/v1/archive/export", headers={"Authorization": f"Bearer {api.token}"})
            connection.getresponse().close()
    whole = wait_until(lambda: (a := api.call("GET", "/v1/archive/export")).status == 200 and a, "a free thread")
    assert whole.body.decode() == outboxd.run("archive", "export").stdout


@on_sqlite
def test_long_work_is_bounded_and_ends_with_its_client_or_the_server(kill_letters, database, api):
    relay, _ = kill_letters(300)

    def replay_slowly():
        connection = api.connect()
        connection.request(
            "POST", "/v1/dead/replay", '{"all": true, "rate": 1}', {"Authorization": f"Bearer {api.token}"}
        )
        return connection

    def has_room():
        return api.call("POST", "/v1/dead/discard", {"all": True, "dry_run": True}).status == 200

    replays = [replay_slowly() for _ in range(8)]
    api.get("/v1/status")
    api.post("/v1/dead/discard", {"all": True}, expect=429)
    api.post("/v1/routes/hook/resume")
    relay.reload()
    for connection in replays[1:]:
        connection.close()
    wait_until(has_room, "the replays that nobody waits for to end")
    relay.signal(signal.SIGTERM)
    with closing(replays[0]):
        answer = replays[0].getresponse()
        assert answer.status == 503
        assert json.load(answer)["result"]["databases"][0]["error"].startswith("interrupted")
    assert relay.wait() == 0
    assert database.count("outbox_dead") > 0
