"""The sql sink: what statements get, and what happens to a bad message."""

import json
from decimal import Decimal

import pytest

from tests.support import ENGINES
from tests.support.bank import CREDIT, Bank
from tests.support.pooler import transaction_pooler


@pytest.fixture
def bank(lab, database):
    return Bank(lab, lab.database(ENGINES["sqlite"]), database)


def test_every_kind_of_database_delivers_to_every_kind(lab, engine, request):
    """G8"""
    for source in request.config.getoption("engines").split(","):
        bank = Bank(lab, lab.database(ENGINES[source]), lab.database(engine))
        bank.credit(*range(100))
        bank.drain()
        assert bank.total() == sum(range(100))
        assert bank.outcomes() == ["SUCCESS"] * 100


def test_fields_and_metadata_are_bound_and_the_rest_is_left_alone(bank):
    if bank.target.dialect == "mysql":
        bank.target.query("ALTER DATABASE CHARACTER SET utf8mb4")
    bank.target.query("CREATE TABLE seen (n INTEGER, a TEXT, b TEXT, c TEXT, flag BOOLEAN, meta TEXT, body TEXT)")
    bank.target.query("CREATE TABLE meta (id TEXT, topic TEXT, k TEXT, i TEXT, absent TEXT, created TIMESTAMP(6))")
    statements = [
        "INSERT INTO seen -- :no\nVALUES (:n, :user.name, :items[1].\"s-k\", ':no $1 ? {now};', :flag,\n"
        ":@headers.Tenant, :@payload); /* :no */",
        "INSERT INTO meta VALUES (:@id, :@topic, :@key, :@idempotency_key, :@headers.absent, :@created_at)",
    ]
    bank.configure({"copy": bank.route(*statements)})
    name = "Zoë 😀'); DROP TABLE seen; -- \\ :n"
    payloads = [
        json.dumps({"n": n, "user": {"name": name}, "items": [0, {"s-k": None}], "flag": n % 2 == 0}) for n in range(21)
    ]
    for n, payload in enumerate(payloads):
        bank.source.enqueue(payload, key="k", idempotency_key=f"i{n}", headers='{"tenant": "t1"}')
    bank.drain()
    assert [row.last_error for row in bank.status()] == [None] * 21
    assert bank.target.query("SELECT * FROM seen ORDER BY n") == [
        (n, name, None, ":no $1 ? {now};", n % 2 == 0, "t1", payload) for n, payload in enumerate(payloads)
    ]
    first = bank.status()[0].message_id
    assert bank.target.query("SELECT id, topic, k, absent FROM meta WHERE i = 'i0' AND created > '2020-01-01'") == [
        (first, "test.event", "k", None)
    ]


def test_payload_need_not_be_json_if_no_field_is_named(bank):
    bank.target.query(f"CREATE TABLE blobs (body {'BYTEA' if bank.target.dialect == 'postgres' else 'BLOB'})")
    bank.configure({"copy": bank.route("INSERT INTO blobs VALUES (:@payload)")})
    bank.source.enqueue(bytes(range(256)))
    bank.drain()
    assert bytes(bank.target.value("SELECT body FROM blobs")) == bytes(range(256))


@pytest.mark.parametrize("count", [1, 21])
def test_money_keeps_its_digits(bank, count):
    """SQLite can store decimals as text, and compute exactly only with whole numbers."""
    is_sqlite = bank.target.dialect == "sqlite"
    bank.target.query(f"CREATE TABLE money (stored_as TEXT, total {'INTEGER' if is_sqlite else 'DECIMAL(40, 10)'})")
    bank.target.query("INSERT INTO money VALUES ('', 0)")
    add = (
        "UPDATE money SET stored_as = :exact, total = total + :number + :text + COALESCE(:text, 0 * total) + ABS(:text)"
    )
    bank.configure({"add": bank.route(add)})
    amount = "9007199254740993" if is_sqlite else "9007199254740993.0000000001"
    for _ in range(count):
        bank.source.enqueue(f'{{"exact": 12345678901234567890.10, "number": {amount}, "text": "{amount}"}}')
    bank.drain()
    assert bank.target.query("SELECT * FROM money") == [("12345678901234567890.10", 4 * count * Decimal(amount))]


def test_bad_messages_fail_alone_and_change_nothing(bank):
    """G8"""
    bank.target.query("CREATE TABLE receipt (serial VARCHAR(40) PRIMARY KEY)")
    bank.target.query("INSERT INTO receipt VALUES ('secret-taken')")
    bank.configure({"credit": bank.route(CREDIT, "INSERT INTO receipt VALUES (:serial)", throttle=False)})
    bad = {
        "secret": "DEAD bad payload",
        '{"id": 1, "amount": 1, "amount": 500, "serial": "secret"}': "DEAD bad payload",
        "[" * 100_000: "DEAD bad payload",
        '{"id": 1, "serial": "secret"}': "FAIL missing field",
        '{"id": 999, "amount": 1, "serial": "secret"}': "FAIL wrong row count",
        '{"id": 1, "amount": -7777777, "serial": "secret"}': "FAIL statement failed",
        '{"id": 1, "amount": 1, "serial": "secret-taken"}': "FAIL statement failed",
        '{"id": 1, "amount": "secret", "serial": "x"}': "FAIL bad field"
        if bank.target.dialect == "sqlite"
        else "FAIL statement failed",
    }
    expected = []
    with bank.source.begin() as transaction:
        for payload, outcome in bad.items():
            for _ in range(9):
                transaction.enqueue(json.dumps({"id": 1, "amount": 1, "serial": str(len(expected))}))
                expected.append("SUCCESS")
            transaction.enqueue(payload)
            expected.append(outcome)
    log = bank.drain()
    assert bank.outcomes() == expected
    assert bank.total() == bank.target.count("outbox_inbox") == bank.target.count("receipt") - 1 == 9 * len(bad)
    told = log + str(bank.status())
    assert "secret" not in told
    assert "7777777" not in told


def test_expect_rows_counts_matched_rows_of_each_message(bank):
    """Among the first four, 0 and 2 add up to what four good ones would."""
    add = {"run": "UPDATE account SET amount = amount + :amount WHERE id BETWEEN :low AND :high", "expect_rows": 1}
    bank.configure({"credit": bank.route(add)})
    for low, high, amount in [(1, 1, 0), (2, 1, 10), (1, 2, 100), (3, 3, 1)]:
        bank.source.enqueue(json.dumps({"low": low, "high": high, "amount": amount}))
    bank.drain()
    assert bank.outcomes() == ["SUCCESS", "FAIL wrong row count", "FAIL wrong row count", "SUCCESS"]
    assert "statement 1: matched 2 rows, but expect_rows is 1" in bank.status()[2].last_error
    assert bank.total() == 1


def test_messages_of_a_key_and_their_statements_run_in_order(bank):
    """G4"""
    step = {"run": "UPDATE account SET amount = :amount WHERE id = :id AND amount = :amount - 1", "expect_rows": 1}
    check = {"run": "SELECT 1 FROM account WHERE id = :id AND amount = :amount", "expect_rows": 1}
    bank.configure({"credit": bank.route(step, check)})
    bank.credit(*range(1, 301), account=1, key="one")
    bank.drain()
    assert bank.total() == 300


@pytest.mark.engines("postgres", "mysql")
def test_what_a_trigger_says_is_kept_without_the_values(bank):
    if bank.target.dialect == "postgres":
        body = "(t TEXT) RETURNS INT LANGUAGE plpgsql AS $$ BEGIN RAISE 'no funds on %', t; END $$"
    else:
        body = (
            "(t TEXT) RETURNS INT DETERMINISTIC BEGIN DECLARE m TEXT DEFAULT CONCAT('no funds on ', t);"
            " SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = m; RETURN 0; END"
        )
    bank.target.query(f"CREATE FUNCTION refuse{body}")
    bank.configure({"credit": bank.route("SELECT refuse(:card)")})
    bank.source.enqueue('{"card": 4111111111111111}')
    bank.drain()
    assert "no funds on ... (" in bank.status()[0].last_error


@pytest.mark.engines("postgres")
def test_statements_get_the_servers_planner_and_its_operators(bank):
    check = "SELECT 1 WHERE current_setting('enable_seqscan') = 'on' AND :doc::jsonb ? 'k' AND $q$:no$q$ = ':no'"
    bank.configure({"credit": bank.route({"run": check, "expect_rows": 1})})
    bank.source.enqueue('{"doc": {"k": 1}}')
    bank.drain()
    assert bank.outcomes() == ["SUCCESS"]


@pytest.mark.engines("mysql")
def test_lax_mysql_server_cuts_nothing_short(lab, engine):
    bank = Bank(lab, lab.database(ENGINES["sqlite"]), lab.database(lab.server(engine, {"sql_mode": "ANSI_QUOTES"})))
    bank.target.query("CREATE TABLE short (t VARCHAR(3))")
    bank.configure({"copy": bank.route('INSERT INTO "short" VALUES (:t)')})
    bank.source.enqueue('{"t": "abc"}')
    bank.source.enqueue('{"t": "abcd"}')
    bank.drain()
    assert bank.outcomes() == ["SUCCESS", "FAIL statement failed"]


@pytest.mark.engines("postgres")
def test_batches_work_through_a_transaction_pooler(bank):
    with transaction_pooler(bank.target.address.port, 2) as port:
        bank.urls["target"] = bank.target.url_with(port=port)
        bank.configure({"credit": bank.route(CREDIT, "SELECT 1", sql={"batch": 10})})
        bank.credit(*[1] * 55, -1000, *[1] * 55)
        bank.drain()
    assert bank.total() == 110


def test_statement_that_cannot_be_prepared_is_reported_at_start_up(bank):
    bank.configure({"credit": bank.route(CREDIT, "UPDATE account SET amuont = :amount")})
    bank.start().wait_for_log("route credit: cannot prepare statement 2: .*amuont")


@pytest.mark.engines("sqlite")
@pytest.mark.parametrize(
    ("route", "complaint"),
    [
        (Bank.route("SELECT 1; COMMIT"), 'route "credit": statement 1: it is more than one statement'),
        (Bank.route("SELECT :@nope"), "a message has no :@nope"),
        (Bank.route(sql={"database": "tagret"}), 'did you mean "target"'),
        (Bank.route(sql={"statements": []}), "expected 1 to 100 entries"),
        (Bank.route(http={"url": "http://127.0.0.1:1"}), "exactly one of"),
        ({"from": "source"}, "exactly one of"),
    ],
)
def test_wrong_settings_are_refused(bank, route, complaint):
    bank.configure({"credit": route})
    assert complaint in bank.outboxd.run("run", expect=2).stderr
