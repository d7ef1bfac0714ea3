"""G1, G4: starting, stopping, killing and doubling the relay loses nothing."""

import signal

import pytest

from tests.support import HANG, Reply, stays_true, wait_until
from tests.support.connections import PASSWORD
from tests.support.scenarios import LEASE_SECONDS, PATIENT, QUICK_RETRY, Producers, assert_in_order


def test_run_without_the_schema_fails_with_a_hint(empty_database, receiver, outboxd):
    result = outboxd.run("run", "--db", empty_database.url, "--to", receiver.url, expect=1)
    assert "outboxd init" in result.stderr
    assert PASSWORD not in result.stderr


@pytest.mark.engines("postgres", "mysql")
def test_run_with_a_wrong_login_or_database_fails_with_a_hint(database, receiver, outboxd):
    for url, cause in [
        (database.url_with(password="not-the-password"), "password"),
        (database.url_with(password=""), "password"),
        (database.url + "_other", database.name + "_other"),
    ]:
        message, hint = outboxd.run("run", "--db", url, "--to", receiver.url, expect=1).stderr.splitlines()
        assert cause in message
        assert hint.startswith("hint: ")
        assert PASSWORD not in message
        assert "not-the-password" not in message


@pytest.mark.engines("postgres", "mysql")
@pytest.mark.no_audit
def test_run_without_its_rights_fails_with_a_hint(lab, server, receiver, outboxd):
    database = lab.database(server)
    database.enqueue()
    on_postgres = database.dialect == "postgres"
    everything = "ALL TABLES IN SCHEMA public" if on_postgres else f"{database.name}.*"
    database.query(f"CREATE USER limited {'PASSWORD' if on_postgres else 'IDENTIFIED BY'} '{PASSWORD}'")
    run = ["run", "--db", database.url_with(user="limited"), "--to", receiver.url]
    database.query(f"GRANT SELECT ON {everything} TO limited")
    assert "init --grants" in outboxd.run(*run, expect=1).stderr
    database.query(f"GRANT INSERT, UPDATE ON {everything} TO limited")
    assert "init --grants" in outboxd.run(*run, "--drain", expect=1).stderr


@pytest.mark.engines("sqlite")
def test_run_refuses_an_sqlite_file_that_it_cannot_share(database, receiver, outboxd, tmp_path):
    (tmp_path / "notes.txt").write_text("not a database\n" * 100)
    assert "not a database" in outboxd.run("run", "--db", "sqlite:notes.txt", "--to", receiver.url, expect=1).stderr
    run = ["run", "--drain", "--db", database.url, "--to", receiver.url]
    database.query("PRAGMA journal_mode = DELETE")
    assert "WAL" in outboxd.run(*run, expect=1).stderr
    outboxd.run("init", "--db", database.url)
    outboxd.run(*run)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "SIGINT"])
def test_stopping_in_mid_backlog_repeats_nothing(database, receiver, start_relay, number):
    receiver.respond = lambda _: Reply(delay=0.05)
    messages = database.enqueue_many(600, keys=40) + database.enqueue_many(400)
    relay = start_relay()
    receiver.wait_for_requests(100)
    relay.signal(number)
    assert relay.wait() == 0
    assert len(database.status(status="SUCCESS")) == len(receiver.requests)

    receiver.respond = lambda _: 200
    start_relay()
    rows = database.wait_for_status(len(messages), status="SUCCESS")
    assert len(receiver.requests) == len(messages)
    assert {row.retry_count for row in rows} == {0}
    assert_in_order(receiver, messages)


def test_sigterm_finishes_a_send_that_outlasts_the_lease(database, receiver, start_relay):
    receiver.script("slow", HANG)
    leaving = start_relay()
    database.enqueue("slow", key="k")
    following = database.enqueue("following", key="k")
    receiver.wait_for_attempts("slow")
    staying = start_relay()
    leaving.signal(signal.SIGTERM)
    stays_true(lambda: leaving.running and len(receiver.requests) == 1, LEASE_SECONDS + 1, "the send being awaited")

    receiver.release()
    assert leaving.wait() == 0
    receiver.wait_for(following)
    staying.stop()
    assert receiver.bodies() == [b"slow", b"following"]
    assert [(row.status, row.retry_count) for row in database.status()] == [("SUCCESS", 0)] * 2


@pytest.mark.parametrize("recorded", [False, True], ids=["at-once", "once-recorded"])
def test_message_in_flight_at_a_kill_is_sent_again(database, receiver, start_relay, recorded):
    """G2, G3"""
    receiver.script("m", HANG)
    relay = start_relay(http=PATIENT)
    database.enqueue("m", key="k")
    following = database.enqueue("following", key="k")
    receiver.wait_for_attempts("m")
    if recorded:
        wait_until(lambda: database.count("outbox_retry") > 0, "the slow request to be recorded")
    relay.kill()
    assert {row.status for row in database.status()} == {"INIT"}

    start_relay(http=PATIENT)
    receiver.wait_for(following)
    assert receiver.bodies() == [b"m", b"m", b"following"]
    assert receiver.requests[0].id == receiver.requests[1].id


def test_kill_during_the_last_allowed_attempt_leaves_nothing_locked(database, receiver, start_relay):
    receiver.script("m", 500, HANG, 500)
    settings = {"retry": {"backoff": ["20ms"], "max_retries": 1}, "http": PATIENT}
    relay = start_relay(**settings)
    database.enqueue("m")
    receiver.wait_for_attempts("m", 2)
    relay.kill()
    start_relay(**settings)
    [dead] = database.wait_for_status(status="DEAD")
    assert dead.retry_count == 1


def test_kills_under_load_lose_nothing(database, receiver, start_relay):
    with Producers(database, pause=0.05) as producers:
        for _ in range(3):
            relay = start_relay()
            receiver.wait_for_requests(len(receiver.requests) + 40)
            relay.kill()
    start_relay()
    receiver.wait_for(producers.committed)
    assert_in_order(receiver, producers.committed)
    assert database.count("outbox_log") == len(producers.committed)


def test_further_processes_repeat_nothing(lab, database, receiver, outboxd):
    lab.configure(database, receiver, {"a": {}, "b": {}})
    with Producers(database, pause=0.05) as producers:
        relays = [outboxd.spawn("run") for _ in range(3)]
        for relay in relays:
            relay.wait_ready()
        for relay in relays[:2]:
            producers.wait_for_more(100)
            relay.stop()
        producers.wait_for_more(20)
    for path in ("/a", "/b"):
        receiver.wait_for(producers.committed, path)
        assert_in_order(receiver, producers.committed, path)
    assert len(receiver.requests) == 2 * len(producers.committed)


# A process frozen inside an SQLite transaction keeps the file locked; there is no server to end it.
@pytest.mark.engines("postgres", "mysql")
def test_stale_failure_does_not_overwrite_a_delivery(database, receiver, start_relay):
    receiver.script("m", HANG)
    settings = {"retry": {"max_retries": 0}, "http": PATIENT}
    frozen = start_relay(**settings)
    message = database.enqueue("m", key="k")
    receiver.wait_for_attempts(message)
    frozen.signal(signal.SIGSTOP)
    successor = start_relay(**settings)
    receiver.wait_for(message)
    database.wait_for_status(status="SUCCESS")

    receiver.release(500)
    frozen.signal(signal.SIGCONT)
    successor.stop()
    receiver.wait_for(database.enqueue(key="k"))
    frozen.stop()
    assert [row.status for row in database.status()] == ["SUCCESS"] * 2
    assert database.count("outbox_alert_event") == database.count("outbox_alert") == 0


def test_drain_delivers_the_backlog_and_exits(lab, database, receiver, outboxd):
    messages = database.enqueue_many(2500, keys=50)
    lab.configure(database, receiver, {"hook": {}})
    outboxd.run("run", "--drain")
    assert len(receiver.requests) == len(database.status(status="SUCCESS")) == len(messages)
    assert_in_order(receiver, messages)
    outboxd.run("run", "--drain")
    assert len(receiver.requests) == len(messages)


def test_drain_of_an_empty_outbox_exits(database, receiver, outboxd):
    outboxd.run("run", "--drain", "--db", database.url, "--to", receiver.url)
    assert not receiver.requests


def test_drain_waits_for_a_slow_answer_but_not_for_a_later_retry(lab, database, receiver, outboxd):
    receiver.script("failing", 500)
    receiver.script("slow", Reply(delay=2))
    for body, key in [("failing", "a"), ("held", "a"), ("slow", "b"), ("after slow", "b")]:
        database.enqueue(body, key=key)
    lab.configure(database, receiver, {"hook": {}})
    outboxd.run("run", "--drain")
    assert sorted(row.status for row in database.status(msg_key="a")) == ["FAIL", "INIT"]
    assert [row.status for row in database.status(msg_key="b")] == ["SUCCESS"] * 2


def test_drain_after_a_kill_waits_for_the_lease_and_delivers(database, receiver, outboxd, start_relay):
    receiver.respond = lambda _: 500
    relay = start_relay(retry=QUICK_RETRY)
    database.enqueue()
    database.wait_for_status(status="FAIL")
    relay.kill()
    receiver.respond = lambda _: 200
    database.enqueue()
    outboxd.run("run", "--drain")
    assert [row.status for row in database.status()] == ["SUCCESS"] * 2
