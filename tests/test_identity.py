"""G3: a repeat has the same id, idempotency key and bytes, and different messages never share an id."""

import sqlite3
import subprocess
import uuid
from contextlib import closing

import pytest

from tests.support import ENGINES
from tests.support.connections import USER
from tests.support.scenarios import QUICK_RETRY


def identity(request):
    return request.id, request.headers["idempotency-key"], request.headers["ce-source"], request.body


def test_webhook_id_is_the_message_id_of_outbox_status(database, receiver, start_relay):
    for n in range(50):
        database.enqueue(key=f"k{n}")
    before = {row.msg_key: row.message_id for row in database.status()}
    start_relay()
    after = {row.msg_key: row.message_id for row in database.wait_for_status(50, status="SUCCESS")}
    assert before == after == {request.key: request.id for request in receiver.requests}
    assert len({uuid.UUID(message_id) for message_id in after.values()}) == 50


def test_repeats_are_the_same_after_a_restart_in_another_time_zone(lab, database, receiver, outboxd):
    receiver.respond = lambda _: 500
    messages = [database.enqueue(), database.enqueue(bytes(range(256)), idempotency_key="serial-1")]
    lab.configure(database, receiver, {"hook": {"retry": QUICK_RETRY}})
    relay = outboxd.start(env={"TZ": "CST-8", "PGTZ": "Asia/Shanghai"})
    database.wait_for_status(2, status="FAIL")
    relay.stop()
    receiver.respond = lambda _: 200
    outboxd.start(env={"TZ": "EST5", "PGTZ": "America/New_York"})
    receiver.wait_for(messages)
    for message in messages:
        assert len({identity(request) for request in receiver.attempts(message)}) == 1


def dump_and_restore(source, target):
    address, program = source.address, source.engine.program
    if source.dialect == "sqlite":
        with (
            closing(sqlite3.connect(address.sqlite_file(source.name))) as old,
            closing(sqlite3.connect(address.sqlite_file(target.name))) as new,
        ):
            new.executescript("PRAGMA journal_mode = WAL;" + "\n".join(old.iterdump()))
        return
    if source.dialect == "postgres":
        login = ["--host", address.directory, "--port", str(address.port), "--username", USER]
        dump, load = [program("pg_dump"), *login], [program("psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1", *login]
    else:
        program = ENGINES["mariadb"].program
        login = ["--no-defaults", f"--socket={address.directory}/mysql.sock", "--user=root"]
        dump, load = [program("mariadb-dump"), *login, "--hex-blob"], [program("mariadb"), *login]
    script = subprocess.run([*dump, source.name], stdout=subprocess.PIPE, check=True).stdout
    subprocess.run([*load, target.name], input=script, stdout=subprocess.DEVNULL, check=True)


def test_dump_and_restore_keeps_ids_and_gives_new_messages_new_ones(lab, engine, database, receiver, start_relay):
    receiver.respond = lambda request: {b"failing": 500, b"dead": 422}.get(request.body, 200)
    relay = start_relay(retry=QUICK_RETRY, http={"dead_on": [422]})
    database.enqueue("dead")  # Its table has computed columns, which a dump must get through.
    database.wait_for_status(status="DEAD")
    delivered = database.enqueue("delivered")
    pending = [database.enqueue("failing", key="k"), database.enqueue("held", key="k")]
    database.wait_for_status(status="FAIL")
    receiver.wait_for(delivered)
    relay.stop()
    pending.append(database.enqueue(bytes(range(256))))
    restored = lab.database(engine, init=False)
    dump_and_restore(database, restored)
    assert restored.status() == database.status()

    # The original goes on for a while, and then the backup takes its place.
    receiver.respond = lambda _: 200
    relay = start_relay(retry=QUICK_RETRY)
    lost = database.enqueue("after the backup")
    receiver.wait_for([*pending, lost])
    relay.stop()
    attempts_so_far = [len(receiver.attempts(message)) for message in pending]
    lab.configure(restored, receiver, {"hook": {"retry": QUICK_RETRY}})
    lab.outboxd.start()
    new = restored.enqueue("after the restore")
    restored.wait_for_status(5, status="SUCCESS")

    for message, count in zip(pending, attempts_so_far, strict=True):
        assert len(receiver.attempts(message)) == count + 1
        assert len({identity(request) for request in receiver.attempts(message)}) == 1
    assert len(receiver.attempts(delivered)) == 1
    assert new.row_id == lost.row_id
    assert receiver.attempts(new)[0].id != receiver.attempts(lost)[0].id


def test_ids_are_not_reused_once_the_intake_is_empty(lab, engine, receiver, outboxd):
    server = None if engine.dialect == "sqlite" else lab.server(engine)
    database = lab.database(server or engine)
    lab.configure(database, receiver, {"hook": {}})
    for _ in range(2):
        database.enqueue_many(5)
        outboxd.run("run", "--drain")
        assert database.count("outbox_message") == 0
        server.restart() if server else database.query("VACUUM")
    assert len({message.row_id for message in database.messages}) == 10
    assert len({request.id for request in receiver.requests}) == 10


def test_installations_do_not_share_ids_for_identical_rows(lab, engine, receiver, outboxd):
    for database in (lab.database(engine), lab.database(engine)):
        database.enqueue("same", id=1, created_at="2026-01-01 00:00:00")
        outboxd.run("run", "--drain", "--db", database.url, "--to", receiver.url)
    assert len({request.id for request in receiver.requests}) == 2


@pytest.mark.parametrize("column", ["topic", "idempotency_key"])
def test_serial_numbers_that_differ_only_slightly_stay_distinct(database, receiver, start_relay, column):
    values = ["ab", "AB", "ab ", "áb", "x" * 254 + "1", "x" * 254 + "2"]
    start_relay()
    receiver.wait_for([database.enqueue(**{"idempotency_key": "serial", column: value}) for value in values])
    assert len({request.headers["idempotency-key"] for request in receiver.requests}) == len(values)
    database.wait_for_status(len(values), status="SUCCESS")
    assert len(database.status()) == len(values)


def test_relay_does_not_drop_a_repeated_serial_number(database, receiver, start_relay):
    start_relay()
    receiver.wait_for([database.enqueue(idempotency_key="serial") for _ in range(2)])
    first, second = receiver.requests
    assert first.headers["idempotency-key"] == second.headers["idempotency-key"]
    assert first.id != second.id
