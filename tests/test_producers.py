"""G5: the relay never makes a business transaction wait, deadlock or fail."""

import pytest

from tests.support import HANG, stays_true, wait_until
from tests.support.scenarios import Producers, assert_in_order

with_a_server = pytest.mark.engines("postgres", "mysql")

EXTRAS_ON_THE_INTAKE = {
    "postgres": """
        SELECT tgname FROM pg_trigger WHERE tgrelid = 'outbox_message'::regclass
        UNION ALL SELECT rulename FROM pg_rewrite WHERE ev_class = 'outbox_message'::regclass
        UNION ALL SELECT indexrelid::regclass::name FROM pg_index
            WHERE indrelid = 'outbox_message'::regclass AND NOT indisprimary""",
    "mysql": """
        SELECT trigger_name FROM information_schema.triggers WHERE trigger_schema = DATABASE()
        UNION ALL SELECT index_name FROM information_schema.statistics
            WHERE table_schema = DATABASE() AND table_name = 'outbox_message' AND index_name <> 'PRIMARY'""",
    "sqlite": "SELECT name FROM sqlite_master WHERE tbl_name = 'outbox_message' AND type <> 'table'",
}


def test_intake_has_no_trigger_and_no_secondary_index(database, receiver, start_relay):
    start_relay()
    receiver.wait_for(database.enqueue())
    assert database.query(EXTRAS_ON_THE_INTAKE[database.dialect]) == []
    database.query("CREATE INDEX would_be_found ON outbox_message (created_at)")
    assert database.query(EXTRAS_ON_THE_INTAKE[database.dialect]) == [("would_be_found",)]


@with_a_server
def test_message_in_a_prepared_transaction_arrives_only_after_its_commit(database, receiver, start_relay):
    """G1. PostgreSQL refuses to prepare a transaction that has run NOTIFY, so this also shows that there is none."""
    start_relay()
    committed, rolled_back = database.begin(two_phase=True), database.begin(two_phase=True)
    message = committed.enqueue("prepared", key="k")
    rolled_back.enqueue("rolled back")
    committed.prepare()
    rolled_back.prepare()
    receiver.wait_for(database.enqueue("ordinary"))
    stays_true(lambda: len(receiver.requests) == 1, 12, "prepared messages not arriving")
    rolled_back.rollback()
    committed.commit()
    receiver.wait_for([message, database.enqueue("following", key="k")])
    assert receiver.bodies() == [b"ordinary", b"prepared", b"following"]


@pytest.mark.parametrize("backlog", [0, 3000])
def test_producers_never_wait_for_the_relay_or_deadlock(lab, engine, receiver, outboxd, backlog):
    """A wait of a second for a lock fails the producer. Archival is on. SQLite's writers have to take turns."""
    database = lab.database(engine)
    old = database.enqueue_many(backlog)
    lab.configure(database, receiver, {"hook": {}}, retention={"log": "0s"})
    left_open = database.begin()
    late = left_open.enqueue()
    if engine.dialect == "sqlite":
        left_open.commit()

    with Producers(database, 16, pause=0.1, impatient=True) as producers:
        for _ in range(4):
            outboxd.start()
        producers.wait_for_more(400)
        wait_until(lambda: database.count("outbox_archive") > backlog, "the producers' messages to be archived")
    receiver.wait_for(old + producers.committed)
    assert_in_order(receiver, producers.committed)
    if left_open.is_open:
        left_open.commit()
    receiver.wait_for(late)


def open_transactions(database):
    """Something that tells apart each transaction that other sessions have open."""
    if database.dialect == "postgres":
        return database.query("""
            SELECT pid, xact_start FROM pg_stat_activity WHERE datname = current_database()
                AND backend_type = 'client backend' AND pid <> pg_backend_pid() AND xact_start IS NOT NULL""")
    if database.dialect == "mysql":
        return database.sessions("""
            SELECT p.id, t.trx_id, t.trx_started FROM information_schema.innodb_trx t
            JOIN information_schema.processlist p ON p.id = t.trx_mysql_thread_id
            WHERE p.db = DATABASE() AND p.id <> CONNECTION_ID()""")
    [(busy, _, _)] = database.query("PRAGMA wal_checkpoint(TRUNCATE)")  # It waits for every reader and writer.
    return ["busy"] if busy else []


def test_no_transaction_is_open_during_a_send(database, receiver, start_relay):
    receiver.script("hanging", HANG)
    start_relay(http={"timeout": "2m"})
    message = database.enqueue("hanging", key="a")
    receiver.wait_for_attempts(message)
    wait_until(lambda: not open_transactions(database), "a moment with no transaction open")
    receiver.wait_for(database.enqueue(key="b"))
    database.wait_for_status(msg_key="b", status="SUCCESS")
    wait_until(lambda: not open_transactions(database), "a moment with no transaction open")
    assert [request.status for request in receiver.attempts(message)] == [None]
