"""The command line, init and send. test_status.py has status."""

import base64
import json
import re
import subprocess

import pytest

from tests.support import Fault
from tests.support.outboxd import BINARY

MIB = 1024 * 1024


def stored(database, columns):
    rows = database.query(f"SELECT {columns} FROM outbox_message ORDER BY id")
    return [tuple(value.encode() if isinstance(value, str) else value for value in row) for row in rows]


def test_help_lists_commands_and_each_has_examples(outboxd):
    overview = outboxd.run("--help").stdout
    assert outboxd.run(expect=2).stderr == overview
    commands = re.findall(r"^  ([a-z]+(?: [a-z]+)?)  ", overview, re.MULTILINE)
    assert {"init", "run", "send", "status"} <= set(commands)
    for command in commands:
        text = outboxd.run(*command.split(), "--help").stdout
        assert f"outboxd {command}" in text.partition("Examples:")[2]
        assert outboxd.run("help", *command.split()).stdout == text
    assert re.fullmatch(r"outboxd \d+\.\d+\.\d+\n", outboxd.run("--version").stdout)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("staus", 'did you mean "status"?'),
        ("status --bd=mysql://u:hunter2@h/d", 'did you mean "--db"?'),
        ("status -phunter2", "unknown option -p"),
        ("mysql://u:hunter2@h/d", "unknown command"),
        ("status mysql://u:hunter2@h/d", "too many arguments"),
        ("status --config mysql://u:hunter2@h/d", "--db URL"),
        ("status --db u:hunter2@h/d", "--db: not a database URL"),
        ("status --db sqlite:a --config b", "not both"),
        ("run --db sqlite:a", "--db and --to go together"),
        ("run --db sqlite:a --to u:hunter2@h", "--to: not an HTTP URL"),
        ("send --db sqlite:a --key k", "--key needs a TOPIC"),
        ("send --db sqlite:a t 1 --deliver-at 2030-01-01T00:00:00", "with its zone"),
        ("send --db sqlite:a t 1 --header hunter2", "NAME=VALUE"),
        ("send --db sqlite:a t 1 --header a=1 --header A=2", "twice"),
        ("send --db sqlite:a t 1 --header a=\nhunter2", "line break"),
        ("send --db sqlite:a t \udcff", "not UTF-8"),
        ("send --db sqlite:a t -", "leave it out"),
    ],
    ids=ascii,
)
def test_wrong_usage_is_explained_without_secrets(outboxd, arguments, message):
    error = outboxd.run(*arguments.split(" "), expect=2).stderr
    assert message in error
    assert "hunter2" not in error


def test_output_that_cannot_be_written_is_a_failure():
    with open("/dev/full", "w") as full:
        command = [BINARY, "init", "--print", "--db", "postgresql://"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert done.returncode == 1
    assert "No space left" in done.stderr


def test_init_can_be_repeated(outboxd, empty_database):
    assert "outboxd init" in outboxd.run("send", "t", "1", "--db", empty_database.url, expect=1).stderr
    assert "installed" in outboxd.run("init", "--db", empty_database.url).stdout
    assert outboxd.run("init", "--json", "--db", empty_database.url).json() == {
        "databases": [{"name": "default", "changed": False, "error": None}]
    }


def test_init_prints_one_dialect_without_connecting(outboxd):
    outboxd.write_config({"databases": {"a": {"url": "sqlite:a.db"}, "b": {"url": "mysql://u@127.0.0.1:1/b"}}})
    assert "--database" in outboxd.run("init", "--print", expect=2).stderr
    assert "AUTOINCREMENT" in outboxd.run("init", "--print", "--database", "a").stdout
    grants = outboxd.run("init", "--grants", "--database", "b").stdout
    assert "GRANT" in grants
    assert "CREATE TABLE" not in grants
    assert not (outboxd.directory / "a.db").exists()


def test_sent_message_arrives_under_the_printed_id(outboxd, database, receiver):
    options = ["--key", "订单-1", "--idempotency-key", "n-1", "--header", "X-A: b=c", "--header", "x-d=e"]
    sent = outboxd.run("send", "--db", database.url, "订单.创建", '{"名":"😀"}', *options, env={"LC_ALL": "C"})
    assert stored(database, "topic, msg_key, idempotency_key") == [("订单.创建".encode(), "订单-1".encode(), b"n-1")]
    outboxd.run("run", "--db", database.url, "--to", receiver.url, "--drain")
    [request] = receiver.requests
    assert (request.id + "\n", request.body) == (sent.stdout, '{"名":"😀"}'.encode())
    assert (request.headers["x-a"], request.headers["x-d"]) == ("b=c", "e")


def test_deliver_at_is_the_same_instant_everywhere(outboxd, database, receiver):
    time = "2040-01-01T08:00:00.000123+08:00"
    outboxd.run("send", "--db", database.url, "t", "1", "--deliver-at", time, env={"TZ": "America/Lima"})
    lines = [{"topic": "t"}, {"topic": "t", "deliver_at": time}]
    outboxd.run("send", "--db", database.url, stdin="\n".join(map(json.dumps, lines)))
    outboxd.run("run", "--db", database.url, "--to", receiver.url, "--drain")
    times = [at or 0 for (at,) in database.query("SELECT deliver_at FROM outbox_log ORDER BY seq")]
    assert times == [2208988800000123, 0, 2208988800000123]


def test_lines_are_payloads_byte_for_byte_and_in_order(outboxd, database):
    lines = [' { "total" : 19.90, "id": 123456789012345678901234567890 } ', '"\\u4e2d文"', *map(str, range(1200))]
    saved = "\ufeff" + "\r\n \r\n".join(lines)
    assert outboxd.run("send", "--db", database.url, "t", stdin=saved).stdout == "enqueued 1202 messages\n"
    assert stored(database, "payload") == [(line.encode(),) for line in lines]


def test_objects_fill_the_columns(outboxd, database):
    every_byte = bytes(range(256))
    lines = [
        '{"topic": "a", "payload": {"x": [1.10, -0, 1e400, "}"]} , "msg_key": 90071992547409931, "headers": {"h":"v"}}',
        '{"payload": "caf\\u00e9\\n\\ud83d\\ude00", "t\\u006fpic": "b", "msg_key": null, "headers": "{}"}',
        json.dumps({"topic": "c", "payload": None, "payload_bytes": base64.b64encode(every_byte).decode()}),
        '{"topic": "d", "payload_bytes": ""}',
    ]
    result = outboxd.run("send", "--db", database.url, "--json", stdin="\n".join(lines)).json()
    assert result == {"count": 4, "message_id": None}
    assert stored(database, "topic, msg_key, headers, payload, payload_bytes") == [
        (b"a", b"90071992547409931", b'{"h":"v"}', b'{"x": [1.10, -0, 1e400, "}"]}', None),
        (b"b", None, b"{}", "café\n😀".encode(), None),
        (b"c", None, None, None, every_byte),
        (b"d", None, None, None, b""),
    ]


@pytest.mark.engines("sqlite")
def test_bad_line_is_named_and_nothing_is_enqueued(outboxd, database):
    for line, message in [
        (b'{"topic": "t",}', "not valid JSON"),
        (b"[" * 100_000, "nested at most"),
        (b'{"topic": "caf\xe9"}', "not UTF-8"),
        (b"[]", "not a JSON object"),
        (b"{ }", '"topic" is missing'),
        (b'{"topic": "t", "paylod": 1}', 'did you mean "payload"?'),
        (b'{"topic": "t", "topic": "u"}', "given twice"),
        (b'{"topic": ["t"]}', "must be a string"),
        (b'{"topic": "t\\u0000u"}', "bad topic"),
        (b'{"topic": "t", "msg_key": "a\\nb"}', "bad msg_key"),
        (b'{"topic": "t", "headers": {"a": 1}}', "bad headers"),
        (b'{"topic": "t", "headers": "erased"}', "bad headers"),
        (b'{"topic": "t", "payload": "\\u0000"}', "payload_bytes"),
        (b'{"topic": "t", "payload_bytes": "a b"}', "not base64"),
        (b'{"topic": "t", "payload": 1, "payload_bytes": "YQ=="}', "both"),
        (b'{"topic": "t", "deliver_at": "2030-01-01"}', "with its zone"),
        (b'{"topic": "t", "payload": "' + b"x" * (16 * MIB + 1) + b'"}', "too large"),
        (b"1" * (64 * MIB + 1), "64 MiB"),
    ]:
        error = outboxd.run("send", "--db", database.url, stdin=b'{"topic":"t"}\n\n' * 600 + line, expect=2).stderr
        assert "nothing was enqueued: line 1201: " in error
        assert message in error
    shared = outboxd.run("send", "--db", database.url, "t", "--idempotency-key", "k", stdin="1\n2\n", expect=2)
    assert "line 2: --idempotency-key" in shared.stderr
    assert database.count("outbox_message") == 0


def test_largest_payload_fits_among_small_ones(outboxd, database):
    largest = '"' + "x" * (16 * MIB - 2) + '"'
    outboxd.run("send", "--db", database.url, "t", stdin=f"1\n{largest}\n2\n")
    assert stored(database, "length(payload)") == [(1,), (16 * MIB,), (1,)]


@pytest.mark.engines("postgres", "mysql")
@pytest.mark.parametrize(
    ("marker", "fault", "message", "count"),
    [
        (b"last-line", Fault.CUT, "nothing was enqueued", 0),
        (b"last-line.*COMMIT", Fault.LOSE_REPLY, "may or may not", 1001),
    ],
)
def test_broken_connection_tells_what_is_known(lab, outboxd, database, marker, fault, message, count):
    proxy = lab.proxy(database.address.port)
    seen = bytearray()

    def rule(packet):
        seen.extend(packet.data)
        return fault if re.search(marker, seen, re.DOTALL) else None

    proxy.rule = rule
    plain = {"sslmode": "disable"} if database.dialect == "postgres" else {"ssl-mode": "DISABLED"}
    url = database.url_with(port=proxy.port, options=plain)
    assert message in outboxd.run("send", "--db", url, "t", stdin="1\n" * 1000 + '"last-line"', expect=1).stderr
    assert database.count("outbox_message") == count


def test_send_needs_to_know_which_database(lab, outboxd, engine):
    shop, fund = lab.database(engine), lab.database(engine)
    outboxd.write_config({"databases": {"shop": {"url": shop.url}, "fund": {"url": fund.url}}})
    assert "shop, fund" in outboxd.run("send", "t", "1", expect=2).stderr
    assert 'did you mean "fund"?' in outboxd.run("send", "t", "1", "--database", "fnud", expect=2).stderr
    outboxd.run("send", "t", "1", "--database", "fund")
    assert (shop.count("outbox_message"), fund.count("outbox_message")) == (0, 1)
