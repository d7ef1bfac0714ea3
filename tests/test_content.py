"""G3: what was enqueued arrives byte for byte, also from the copy that a retry is made from."""

import json

import pytest

from tests.support import Reply
from tests.support.scenarios import QUICK_RETRY, assert_in_order

MIB = 1024 * 1024
CHINESE_AND_EMOJI = "订单已创建🎉"
PAYLOADS = [
    bytes(range(256)),
    b"\0",
    b"\\x41\\\\ \\000 '\"; -- $1 ? %s {name}",
    b"\xff\xfe not UTF-8 \xc3",
    "\\x41\\\\ \\n '\"; -- $1 ? %s {name} as text",
    "\ufeff  padded\r\n\t ",
    '{"b": 1.10, "a": 123456789012345678901234567890,  "a": "\\u00e9"}',
    "007",
    "1e3",
    CHINESE_AND_EMOJI,
]


def deliver_after_a_restart(lab, database, receiver, messages):
    """Each message fails at least once, and a new process sends it again."""
    receiver.respond = lambda _: 500
    lab.configure(database, receiver, {"hook": {"retry": QUICK_RETRY | {"backoff": ["1s"]}, "throttle": False}})
    relay = lab.outboxd.start()
    database.wait_for_status(len(messages), status="FAIL")
    relay.stop()
    receiver.respond = lambda _: 200
    lab.outboxd.start()
    receiver.wait_for(messages)
    assert set(receiver.bodies()) == {message.body for message in messages}


def check_text_survives(lab, database, receiver, text):
    headers = json.dumps({"x-note": text}, ensure_ascii=False)
    messages = [
        database.enqueue(text, topic=f"t.{text}", key=text, idempotency_key=text, headers=headers),
        database.enqueue(bytes(range(256))),
    ]
    deliver_after_a_restart(lab, database, receiver, messages)
    for request in receiver.attempts(text):
        assert (request.topic, request.key, request.headers["x-note"]) == (f"t.{text}", text, text)
    database.wait_for_status(topic=f"t.{text}", msg_key=text, status="SUCCESS")


def test_every_payload_arrives_unchanged(lab, database, receiver):
    deliver_after_a_restart(lab, database, receiver, [database.enqueue(payload) for payload in PAYLOADS])


def test_chinese_and_emoji_survive_in_every_column(lab, database, receiver):
    check_text_survives(lab, database, receiver, CHINESE_AND_EMOJI)


@pytest.mark.engines("mysql")
@pytest.mark.parametrize("charset", ["latin1", "utf8mb3", "gbk"])
def test_chinese_and_emoji_survive_whatever_the_default_charset(lab, engine, receiver, charset):
    check_text_survives(lab, lab.database(engine, f"CHARACTER SET {charset}"), receiver, CHINESE_AND_EMOJI)


@pytest.mark.engines("postgres")
@pytest.mark.parametrize(
    ("encoding", "text"), [("SQL_ASCII", CHINESE_AND_EMOJI), ("LATIN1", "Größe-café")], ids=["SQL_ASCII", "LATIN1"]
)
def test_text_arrives_as_utf8_whatever_the_encoding(lab, engine, receiver, encoding, text):
    check_text_survives(lab, lab.database(engine, f"ENCODING '{encoding}' TEMPLATE template0"), receiver, text)


@pytest.mark.engines("postgres")
@pytest.mark.no_audit
def test_byte_with_no_character_stops_nothing_and_changes_no_other_text(lab, engine, receiver, outboxd):
    database = lab.database(engine, "ENCODING 'WIN1252' TEMPLATE template0")
    database.query(
        "INSERT INTO outbox_message (topic, msg_key, payload)"
        " VALUES ('t', 'k', 'a' || chr(129)), (chr(129), NULL, 'bad'), ('t', 'k', chr(128))"
    )
    outboxd.run("run", "--drain", "--db", database.url, "--to", receiver.url)
    assert receiver.bodies() == [b"a\x81", "€".encode()]
    assert "bad topic" in outboxd.run("dead", "list", "--db", database.url).stdout


@pytest.mark.engines("postgres")
def test_error_text_that_latin1_cannot_hold_does_not_stop_the_route(lab, engine, receiver, outboxd):
    """G1"""
    database = lab.database(engine, "ENCODING 'LATIN1' TEMPLATE template0")
    receiver.script("m", Reply(500, body=CHINESE_AND_EMOJI.encode()))
    lab.configure(database, receiver, {"hook": {"retry": QUICK_RETRY, "topics": ["test.#"]}})
    outboxd.start()
    database.enqueue("m")
    [row] = database.wait_for_status(status="SUCCESS")
    assert row.retry_count == 1


@pytest.mark.engines("postgres")
def test_bytes_that_are_not_utf8_stop_nothing_in_an_sql_ascii_database(lab, engine, receiver, outboxd):
    """G1"""
    database = lab.database(engine, "ENCODING 'SQL_ASCII' TEMPLATE template0")
    database.query(r"INSERT INTO outbox_message (topic, payload) VALUES ('t', E'caf\xe9'), (E'caf\xe9', 'bad topic')")
    lab.configure(database, receiver, {"hook": {}})
    database.enqueue("good")
    outboxd.run("run", "--drain")
    assert sorted(receiver.bodies()) == [b"caf\xe9", b"good"]
    assert database.count("outbox_dead") == 1


def test_empty_payload_is_delivered(database, receiver, start_relay):
    start_relay()
    database.enqueue("")
    database.enqueue(b"")
    database.query("INSERT INTO outbox_message (topic) VALUES ('no.payload')")
    database.wait_for_status(3, status="SUCCESS")
    assert receiver.bodies() == [b""] * 3


@pytest.mark.parametrize("unit", ["好x", bytes([0, 255, 39, 92])], ids=["text", "bytes"])
def test_payload_of_16_mib_is_delivered(lab, database, receiver, unit):
    message = database.enqueue(unit * (4 * MIB))
    assert len(message.body) == 16 * MIB
    deliver_after_a_restart(lab, database, receiver, [message])


def test_more_large_payloads_than_fit_in_memory_at_once_are_delivered(database, receiver, start_relay):
    messages = [database.enqueue(str(n) * (12 * MIB), key=f"k{n % 2}") for n in range(6)]
    start_relay()
    receiver.wait_for([*messages, database.enqueue()])
    assert_in_order(receiver, messages)
