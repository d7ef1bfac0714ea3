"""The sql sink among locks, deadlocks and broken connections."""

import json
from contextlib import suppress

import pytest

from tests.support import ENGINES, Fault, wait_until
from tests.support.bank import ACCOUNTS, CREDIT, Bank
from tests.support.connections import DATABASE_ERRORS
from tests.support.scenarios import QUICK_RETRY

pytestmark = pytest.mark.engines("postgres", "mysql")


@pytest.fixture
def bank(lab, database):
    return Bank(lab, lab.database(ENGINES["sqlite"]), database)


def through_proxy(lab, bank):
    proxy = lab.proxy(bank.target.address.port)
    bank.urls["target"] = bank.target.url_with(port=proxy.port)
    return proxy


def sleep(bank, seconds):
    return f"SELECT {'pg_sleep' if bank.target.dialect == 'postgres' else 'SLEEP'}({seconds})"


def test_lost_answer_to_a_commit_is_unknown_and_the_repeat_does_nothing(lab, bank):
    """G2, G8"""
    proxy = through_proxy(lab, bank)
    crediting = set()

    def lose_first_commit(packet):
        if b"outbox_inbox (consumer" in packet.data:
            crediting.add(packet.connection)
        is_commit = packet.connection in crediting and b"COMMIT" in packet.data.replace(b"COMMITTED", b"")
        return Fault.LOSE_REPLY if is_commit and proxy.fault_count == 0 else None

    proxy.rule = lose_first_commit
    bank.configure({"credit": bank.route(retry=QUICK_RETRY)})
    bank.credit(1, 2, 3)
    bank.start()
    bank.source.wait_for_status(3, status="SUCCESS")
    assert bank.outcomes() == ["SUCCESS commit unanswered"] * 3
    assert bank.total() == 6


def test_unreachable_target_is_unavailable_until_it_is_back(lab, bank):
    proxy = through_proxy(lab, bank)
    proxy.refusing = True
    bank.configure({"credit": bank.route(retry=QUICK_RETRY)})
    bank.credit(1, 2)
    bank.outboxd.start()
    wait_until(lambda: bank.outcomes() == ["FAIL database unavailable"] * 2)
    proxy.refusing = False
    bank.source.wait_for_status(2, status="SUCCESS")
    assert bank.total() == 3


def test_deadlocks_between_batches_charge_nobody(bank):
    """Two routes lock the same accounts from opposite ends."""
    routes = {name: bank.route(CREDIT, sleep(bank, 0.01), topics=[name], sql={"batch": ACCOUNTS}) for name in "ab"}
    bank.configure(routes)
    with bank.source.begin() as transaction:
        for n in range(2 * ACCOUNTS):
            transaction.enqueue(json.dumps({"id": n % ACCOUNTS, "amount": 1}), topic="a")
            transaction.enqueue(json.dumps({"id": -(n + 1) % ACCOUNTS, "amount": 1}), topic="b")
    bank.drain()
    assert bank.outcomes() == ["SUCCESS"] * 4 * ACCOUNTS
    assert bank.total() == 4 * ACCOUNTS


def test_locked_row_holds_back_only_its_own_message(bank):
    """G6"""
    bank.credit(1, 10, 100, 1000)
    with bank.target.begin() as application:
        application.query("UPDATE account SET amount = 0 WHERE id = 0")
        bank.start()
        bank.wait_for_total(1110)
    bank.source.wait_for_status(4, status="SUCCESS")
    assert bank.total() == 1111
    assert bank.outcomes()[1:] == ["SUCCESS"] * 3


def test_hung_statement_stops_no_other_route(bank):
    """G6"""
    hung = bank.route(sleep(bank, 60), topics=["hung"], concurrency=50, sql={"batch": 1, "timeout": "2m"})
    bank.configure({"hung": hung, "credit": bank.route(topics=["credit"])})
    relay = bank.start()
    bank.credit(*[1] * 50, topic="hung")
    running = {
        "postgres": "pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'",
        "mysql": "information_schema.processlist WHERE db = DATABASE() AND state = 'User sleep'",
    }[bank.target.dialect]
    wait_until(lambda: len(bank.target.sessions(f"SELECT 1 FROM {running}")) >= 4, "the statements to hang")
    bank.credit(*[1] * 600, topic="credit")
    bank.wait_for_total(600)
    assert len(bank.target.sessions(f"SELECT 1 FROM {running}")) == 4
    relay.kill()
    if bank.target.dialect == "mysql":
        for (session,) in bank.target.sessions(f"SELECT id FROM {running}"):
            with suppress(*DATABASE_ERRORS):
                bank.target.query(f"KILL {session}")


def test_message_that_hangs_is_charged_alone(bank):
    """The server must stop the batch that was given up on, or its locks would fail the other message too."""
    bank.configure({"credit": bank.route(CREDIT, sleep(bank, ":amount"), sql={"timeout": "3s"})})
    bank.credit(0, 60)
    bank.drain()
    assert bank.outcomes() == ["SUCCESS", "FAIL statement unanswered"]


@pytest.mark.engines("mysql")
@pytest.mark.parametrize("table", ["account", "`account`"])
def test_table_that_cannot_roll_back_is_not_written(bank, table):
    """G8"""
    bank.target.query("ALTER TABLE account ENGINE = MyISAM")
    bank.configure(
        {"credit": bank.route({**CREDIT, "run": CREDIT["run"].replace("account", table)}, retry=QUICK_RETRY)}
    )
    bank.credit(1, 2)
    bank.outboxd.start()
    wait_until(lambda: bank.outcomes() == ["FAIL wrong config"] * 2)
    assert "table account is MyISAM" in bank.status()[0].last_error
    assert bank.total() == 0
    bank.target.query("ALTER TABLE account ENGINE = InnoDB")
    bank.source.wait_for_status(2, status="SUCCESS")
    assert bank.total() == 3
