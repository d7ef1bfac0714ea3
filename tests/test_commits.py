"""G1: what was committed is delivered, and nothing else is, however transactions overlap."""

import pytest

from tests.support import stays_true, wait_until
from tests.support.scenarios import Producers, assert_in_order

concurrent_writers = pytest.mark.engines("postgres", "mysql")


def test_committed_message_is_delivered_once(database, receiver, start_relay):
    relay = start_relay()
    receiver.wait_for(database.enqueue('{"id":42}', topic="order.created", key="order-42"))
    database.wait_for_status(status="SUCCESS")
    relay.stop()
    [request] = receiver.requests
    assert (request.method, request.path, request.body) == ("POST", "/hook", b'{"id":42}')
    assert (request.topic, request.key) == ("order.created", "order-42")
    assert database.count("outbox_message") == 0


def test_backlog_of_several_batches_is_delivered_once(database, receiver, start_relay):
    messages = database.enqueue_many(5000)
    relay = start_relay()
    receiver.wait_for(messages)
    relay.stop()
    assert sorted(receiver.bodies()) == sorted(message.body for message in messages)
    assert database.query("SELECT MIN(seq), MAX(seq), COUNT(*) FROM outbox_log") == [(1, 5000, 5000)]
    assert database.query("SELECT status, COUNT(*) FROM outbox_status GROUP BY status") == [("SUCCESS", 5000)]


def test_rolled_back_message_is_never_delivered(database, receiver, start_relay):
    start_relay()
    transaction = database.begin()
    transaction.enqueue("rolled back")
    stays_true(lambda: not receiver.requests, 5, "nothing arriving")
    transaction.rollback()
    receiver.wait_for(database.enqueue("committed"))
    assert receiver.bodies() == [b"committed"]
    assert len(database.status()) == 1


def test_message_rolled_back_to_a_savepoint_is_never_delivered(database, receiver, start_relay):
    start_relay()
    with database.begin() as transaction:
        transaction.enqueue("before", key="k")
        with transaction.undone():
            transaction.enqueue("undone", key="k")
        last = transaction.enqueue("after", key="k")
    receiver.wait_for(last)
    assert receiver.bodies() == [b"before", b"after"]


@concurrent_writers
def test_late_commit_is_delivered(database, receiver, start_relay):
    start_relay()
    slow = database.begin()
    late = slow.enqueue("late", key="a")
    prompt = database.enqueue("prompt", key="b")
    abandoned = database.begin()
    abandoned.enqueue("abandoned", key="c")
    abandoned.rollback()
    receiver.wait_for([prompt, database.enqueue("past both gaps")])

    # Longer than the lease, the statement timeout and the age at which a gap in the ids may be closed.
    stays_true(lambda: len(receiver.requests) == 2, 12, "nothing more arriving")
    slow.commit()
    receiver.wait_for(late)
    assert len(receiver.requests) == 3


@concurrent_writers
def test_late_commit_keeps_its_place_before_the_next_message_of_its_key(database, receiver, start_relay):
    """G4: a late row that only a later sweep finds would be overtaken."""
    start_relay()
    slow = database.begin()
    late = slow.enqueue("late", key="k")
    with Producers(database, 1, pause=0.2):
        stays_true(lambda: not receiver.attempts(late), 12, "the open row not arriving")
        slow.commit()
        following = database.enqueue("following", key="k")
    receiver.wait_for([late, following])
    assert_in_order(receiver, [late, following])


@concurrent_writers
@pytest.mark.no_audit
def test_insert_that_stalls_between_its_rows_keeps_their_order(database, receiver, start_relay):
    """G4: MySQL has drawn the second row's id, but shows nothing under it."""
    start_relay()
    stall = "pg_sleep(5)::text" if database.dialect == "postgres" else "LEFT(SLEEP(5), 0)"
    insert = "INSERT INTO outbox_message (topic, msg_key, payload) VALUES "
    with Producers(database, 1, pause=0.2), database.begin() as slow:
        slow.query(insert + f"('t', 'slow', '1'), ('t', 'slow', CONCAT('2', {stall}))")
        slow.query(insert + "('t', 'slow', '3')")
    database.wait_for_status(3, msg_key="slow", status="SUCCESS")
    assert [request.body for request in receiver.requests if request.key == "slow"] == [b"1", b"2", b"3"]


@concurrent_writers
def test_transactions_that_commit_in_reverse_are_all_delivered(database, receiver, start_relay):
    start_relay()
    transactions = [database.begin() for _ in range(10)]
    messages = [[transaction.enqueue(key=f"k{n}") for n, transaction in enumerate(transactions)] for _ in range(3)]
    for n in reversed(range(10)):
        transactions[n].commit()
        receiver.wait_for(turn[n] for turn in messages)
    assert len(receiver.requests) == 30
    assert_in_order(receiver, database.messages)


def enqueue_among_gaps(database, receiver, slow, gaps):
    """Leaves that many gaps between delivered messages. Returns four messages of one key that `slow` put among them."""
    abandoned, prompt = database.begin(), database.begin()
    late, early = [], []
    for n in range(gaps):
        abandoned.enqueue()
        early.append(prompt.enqueue())
        if n % (gaps // 4) == 0:
            late.append(slow.enqueue(key="k"))
    abandoned.rollback()
    prompt.commit()
    receiver.wait_for(early)
    return late


@concurrent_writers
def test_late_commit_among_hundreds_of_gaps_is_delivered(database, receiver, start_relay):
    start_relay()
    slow = database.begin()
    late = enqueue_among_gaps(database, receiver, slow, 400)
    slow.commit()
    late.append(database.enqueue(key="k"))
    receiver.wait_for(late)
    assert_in_order(receiver, late)


@pytest.mark.engines("postgres")
@pytest.mark.parametrize("manner", ["plain", "in a savepoint", "prepared"])
def test_gaps_do_not_pile_up_behind_a_long_transaction(database, receiver, start_relay, manner):
    """G1, G4: they are given up while it is open, and its rows still come first."""
    start_relay()
    slow, slower = database.begin(), database.begin()
    if manner == "in a savepoint":
        slow.query("SAVEPOINT inner_part")
    latest = [slower.enqueue(key="other")]
    late = enqueue_among_gaps(database, receiver, slow, 200)
    watching = "pg_stat_activity WHERE datname = current_database() AND query LIKE 'SELECT 1 FROM unnest%txid_visible%'"
    wait_until(lambda: database.count(watching) > 0, "the relay to watch the transactions in place of the gaps")
    if manner == "prepared":
        slow.query(f"PREPARE TRANSACTION '{database.name}'")
    receiver.wait_for(database.enqueue())
    for first, messages in (slow, late), (slower, latest):
        follower = database.begin()
        messages.append(follower.enqueue(key=messages[0].key))
        if manner == "prepared" and first is slow:
            slow.query(f"COMMIT PREPARED '{database.name}'")
        first.commit()
        follower.commit()
        receiver.wait_for(messages)
        assert_in_order(receiver, messages)


@concurrent_writers
@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_transaction_open_across_a_relay_restart_is_delivered(database, receiver, start_relay, ending):
    relay = start_relay()
    slow = database.begin()
    late = slow.enqueue()
    receiver.wait_for(database.enqueue())
    getattr(relay, ending)()
    start_relay()
    receiver.wait_for(database.enqueue())
    slow.commit()
    receiver.wait_for(late)


def test_hand_set_ids_are_delivered(database, receiver, start_relay):
    start_relay()
    receiver.wait_for(database.enqueue(id=1000))
    below_the_mark = [database.enqueue(id=row_id) for row_id in (500, 1000, -7)]
    receiver.wait_for(below_the_mark)
    assert len({request.id for request in receiver.requests}) == 4


def test_ids_in_steps_are_numbered_densely_and_in_order(database, receiver, start_relay):
    """As under auto_increment_increment, with rollbacks."""
    ids = [-(2**63), *range(1, 60, 2), *range(63, 90, 3), 100, 101, 102, *range(2**62, 2**62 + 70, 7)]
    messages = [database.enqueue(id=row_id) for row_id in ids]
    start_relay()
    receiver.wait_for(messages)
    assert database.query("SELECT seq, id FROM outbox_log ORDER BY seq") == list(enumerate(ids, 1))


def test_largest_hand_set_id_is_delivered_and_hides_nothing(database, receiver, start_relay):
    start_relay()
    receiver.wait_for(database.enqueue(id=2**63 - 1))
    receiver.wait_for(database.enqueue(id=5))


@pytest.mark.engines("postgres")
def test_ids_from_the_sequence_are_delivered_after_a_higher_hand_set_one(database, receiver, start_relay):
    start_relay()
    receiver.wait_for(database.enqueue(id=10**12))
    for _ in range(3):
        receiver.wait_for(database.enqueue())


@pytest.mark.engines("postgres")
def test_restarted_sequence_loses_nothing(database, receiver, start_relay):
    """G3"""
    start_relay()
    receiver.wait_for(database.enqueue_many(5))
    database.query("ALTER TABLE outbox_message ALTER id RESTART")
    receiver.wait_for(database.enqueue_many(5))
    assert len({request.id for request in receiver.requests}) == 10
