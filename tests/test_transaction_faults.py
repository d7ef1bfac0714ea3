"""All branches end the same way, whichever process or connection dies when (G10)."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException
from itertools import count

import pytest

from tests.support import ENGINES
from tests.support.proxy import Fault
from tests.support.receiver import HANG
from tests.support.transfers import ACCOUNTS, CREDIT, DEBIT, TRANSFER, commit, prepare_by_hand, prepared_in, roll_back
from tests.support.waiting import wait_until

pytestmark = pytest.mark.engines("postgres", "mysql")

# With the id in them, so that a proxy can tell their packets from the relay's.
MARKED = [
    {"database": name, "statements": [statement | {"run": statement["run"] + " AND :@id <> ''"}]}
    for name, statement in [("a", DEBIT), ("b", CREDIT)]
]


def through(proxy, transfers):
    plain = {"ssl-mode": "DISABLED"} if transfers.a.dialect == "mysql" else {}
    return {
        name: each.url_with(port=proxy.port, options=plain) for name, each in [("a", transfers.a), ("b", transfers.b)]
    }


class Trap:
    """A rule that springs once, at the nth packet that names the transaction or commits a write of it to the log."""

    def __init__(self, transaction, nth, fault, action=lambda: None):
        self.mark, self.left, self.fault, self.action = transaction.encode(), nth, fault, action
        self.writing = set()

    def __call__(self, packet):
        if self.mark in packet.data:
            self.writing.add(packet.connection)
        elif packet.connection in self.writing and b"COMMIT" in packet.data:
            self.writing.remove(packet.connection)
        else:
            return None
        self.left -= 1
        if self.left != 0:
            return None
        self.action()
        return self.fault

    @property
    def sprung(self):
        return self.left <= 0


def make_due(transfers):
    """In place of waiting out a timeout that is long enough for any machine."""
    transfers.log.query("UPDATE outbox_transaction SET due_after = 0")


def check_outcomes(transfers, coordinator, steps):
    """Transaction n moved money between accounts n."""
    states = []
    for n in range(1, steps + 1):
        states.append(coordinator.run(f"step-{n}-", **{"from": n, "to": n})["state"])
        assert transfers.moved(n) == ((1, 1) if states[-1] == "committed" else (0, 0)), n
    assert 10 <= steps < ACCOUNTS
    assert set(states) == {"committed", "aborted"}


def has_finished(transfers, transaction):
    return transfers.log.query("SELECT 1 FROM outbox_transaction WHERE id = ? AND finished_at > 0", transaction)


def test_coordinator_killed_at_every_step(lab, transfers):
    transfers.define["transfer"] = MARKED
    proxy = lab.proxy(transfers.a.address.port)
    for step in count(1):
        victim = transfers.start(through(proxy, transfers))
        transaction = f"step-{step}-"
        proxy.rule = trap = Trap(transaction, step, Fault.CUT, lambda relay=victim.relay: relay.signal(signal.SIGKILL))
        with suppress(OSError, HTTPException):
            victim.call(transaction, **{"from": step, "to": step})
        wait_until(lambda trap=trap, name=transaction: trap.sprung or has_finished(transfers, name), "the step")
        victim.relay.kill()
        if not trap.sprung:
            break
    assert transfers.prepared()
    make_due(transfers)
    survivor = transfers.start()
    transfers.wait_settled()
    check_outcomes(transfers, survivor, step)


@pytest.mark.parametrize("fault", [Fault.CUT, Fault.LOSE_REPLY])
def test_connection_lost_at_every_step(lab, transfers, fault):
    transfers.define["transfer"] = MARKED
    proxy = lab.proxy(transfers.a.address.port)
    coordinator = transfers.start(through(proxy, transfers))
    told = {}
    for step in count(1):
        transaction = f"step-{step}-"
        proxy.rule = trap = Trap(transaction, step, fault)
        told[step] = coordinator.call(transaction, **{"from": step, "to": step})
        wait_until(lambda trap=trap, name=transaction: trap.sprung or has_finished(transfers, name), "the step")
        if not trap.sprung:
            break
    proxy.rule = lambda _: None
    make_due(transfers)
    transfers.wait_settled()
    check_outcomes(transfers, coordinator, step)
    for n, answer in told.items():
        assert answer.status == 503 or transfers.moved(n)[0] == (answer.json()["state"] == "committed")


def test_recovery_wins_against_a_frozen_coordinator(transfers, service):
    """It wakes to find every branch prepared, and must not commit."""
    transfers.define["transfer"] = [*TRANSFER, service.branch(timeout="1h")]
    service.replies["prepare"] = HANG
    sleeper = transfers.start()
    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(sleeper.run, "t")
        wait_until(lambda: len(transfers.prepared()) == 2, "both branches")
        service.wait_for("prepare")
        sleeper.relay.signal(signal.SIGSTOP)
        try:
            service.receiver.release()
            make_due(transfers)
            transfers.start()
            service.wait_for("abort")
        finally:
            sleeper.relay.signal(signal.SIGCONT)
        assert outcome.result()["reason"] == "its coordinator did not decide in time"
    transfers.wait_settled()
    assert "commit" not in service.actions()
    assert transfers.moved() == (0, 0)


def test_frozen_coordinator_keeps_no_locks(transfers, service):
    transfers.define["transfer"] = [*TRANSFER, service.branch(timeout="1h")]
    service.replies["prepare"] = HANG
    transfers.start()
    sleeper = transfers.start(timeout="2s")
    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(sleeper.run, "t")
        wait_until(lambda: len(transfers.prepared()) == 2 or outcome.done(), "both branches")
        sleeper.relay.signal(signal.SIGSTOP)
        try:
            wait_until(lambda: not transfers.prepared(), "the branches to end")
        finally:
            sleeper.relay.signal(signal.SIGCONT)
        assert outcome.result()["state"] == "aborted"
    assert transfers.moved() == (0, 0)


@pytest.mark.engines("mariadb")
def test_unknown_xid_does_not_mean_done(lab, transfers):
    proxy = lab.proxy(transfers.a.address.port)
    victim = transfers.start(through(proxy, transfers), timeout="1m")
    proxy.rule = lambda packet: Fault.BLACK_HOLE if b"XA COMMIT" in packet.data else None
    with ThreadPoolExecutor() as pool:
        pool.submit(victim.call, "t")
        wait_until(lambda: proxy.fault_count == 2, "both commits to be lost")
        victim.relay.kill()
    make_due(transfers)
    api = transfers.start().api
    wait_until(lambda: "still attached" in (api.get("/v1/transactions/t")["last_error"] or ""), "an attempt to commit")
    [listed] = api.get("/v1/transactions")["transactions"]
    assert (listed["state"], listed["finished"], transfers.moved()) == ("committed", False, (0, 0))
    proxy.cut()
    transfers.wait_settled()
    assert transfers.moved() == (1, 1)


@pytest.mark.engines("mysql")
def test_branch_is_detached_before_its_session_closes(transfers, service):
    """MariaDB can lose a commit from elsewhere while a closing session detaches its branch."""
    transfers.define["transfer"] = [*TRANSFER, service.branch(timeout="1h")]
    service.replies["prepare"] = HANG
    coordinator = transfers.start(timeout="1m")
    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(coordinator.run, "t")
        wait_until(lambda: len(transfers.prepared()) == 2, "both branches")
        service.wait_for("prepare")
        busy = "SELECT 1 FROM information_schema.processlist WHERE db IN (?, ?) AND info LIKE ?"
        busy += " AND id <> CONNECTION_ID()"
        arguments = (transfers.a.name, transfers.b.name, "%XA PREPARE%")
        wait_until(lambda: not transfers.a.sessions(busy, *arguments), "the votes")
        for name in transfers.prepared():
            commit(transfers.a, name)
        assert transfers.moved() == (1, 1)
        service.receiver.release()
        assert (outcome.result()["state"], outcome.result()["finished"]) == ("committed", True)


@pytest.mark.engines("postgres")
@pytest.mark.parametrize("fault", [Fault.CUT, Fault.LOSE_REPLY])
def test_branch_prepared_with_a_wrong_row_count_is_rolled_back(lab, transfers, fault):
    """Its prepare travels with its last statement."""
    transfers.define["transfer"] = [{"database": "b", "statements": [CREDIT | {"expect_rows": 2}]}]
    proxy = lab.proxy(transfers.b.address.port)
    coordinator = transfers.start({"b": through(proxy, transfers)["b"]})
    proxy.rule = lambda packet: fault if b"ROLLBACK PREPARED" in packet.data else None
    outcome = coordinator.run("t")
    assert (outcome["state"], outcome["finished"], "expect_rows" in outcome["reason"]) == ("aborted", False, True)
    proxy.rule = lambda _: None
    transfers.wait_settled()
    assert transfers.moved() == (0, 0)


@pytest.mark.engines("postgres")
def test_one_transaction_spans_postgres_and_mariadb(lab, engine, new_transfers):
    server = lab.server(ENGINES["mariadb"])
    transfers = new_transfers(lab.database(engine), lab.database(server))
    proxy = lab.proxy(server.port)
    victim = transfers.start({"b": transfers.b.url_with(port=proxy.port, options={"ssl-mode": "DISABLED"})})
    states = [victim.run("both")["state"], victim.run("neither", to=-1)["state"]]
    assert (states, transfers.moved(), transfers.prepared()) == (["committed", "aborted"], (1, 1), [])
    proxy.rule = lambda packet: Fault.CUT if b"XA COMMIT" in packet.data else None
    assert not victim.run("interrupted")["finished"]
    victim.relay.kill()
    assert transfers.moved() == (2, 1)
    make_due(transfers)
    survivor = transfers.start()
    transfers.wait_settled()
    assert (survivor.run("interrupted")["state"], transfers.moved()) == ("committed", (2, 2))


def test_committed_branch_survives_a_crash_of_its_server(lab, engine, server, new_transfers):
    transfers = new_transfers(lab.database(engine), lab.database(server))
    proxy = lab.proxy(server.port)
    coordinator = transfers.start({"b": through(proxy, transfers)["b"]})
    proxy.rule = lambda packet: Fault.CUT if b"COMMIT PREPARED" in packet.data or b"XA COMMIT" in packet.data else None
    outcome = coordinator.run("t")
    assert (outcome["state"], outcome["finished"]) == ("committed", False)
    server.kill()
    proxy.rule = lambda _: None
    server.start()
    transfers.wait_settled()
    assert transfers.moved() == (1, 1)


@pytest.mark.engines("postgres")
def test_nothing_commits_while_the_log_is_away(lab, engine, new_transfers, service):
    transfers = new_transfers(lab.database(engine), lab.database(engine), lab.database(engine))
    transfers.define["transfer"] = [*TRANSFER, service.branch(timeout="1h")]
    service.replies["prepare"] = HANG
    proxy = lab.proxy(transfers.log.address.port)
    coordinator = transfers.start({"log": transfers.log.url_with(port=proxy.port)})
    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(coordinator.call, "t")
        service.wait_for("prepare")
        proxy.refusing = True
        proxy.cut()
        service.receiver.release()
        wait_until(lambda: len(transfers.prepared()) == 2, "both branches")
        refusal = coordinator.call("meanwhile")
        assert (refusal.status, refusal.json()["hint"]) == (503, "repeat the same call")
        assert (transfers.moved(), service.actions(), outcome.done()) == ((0, 0), ["prepare"], False)
        proxy.refusing = False
        assert outcome.result().json()["state"] == "committed"
    assert transfers.moved() == (1, 1)


@pytest.mark.parametrize("warm", [False, True])
def test_database_that_hangs_holds_up_no_other(lab, transfers, warm):
    """One thread serves all their connections."""
    transfers.define |= {"in_a": MARKED[:1], "in_b": MARKED[1:]}
    proxy = lab.proxy(transfers.b.address.port)
    coordinator = transfers.start({"b": through(proxy, transfers)["b"]}, timeout="1m")
    if warm:
        coordinator.run("warm", "in_b", to=1)
    proxy.rule = lambda packet: Fault.BLACK_HOLE if not warm or b"stuck" in packet.data else None
    with ThreadPoolExecutor() as pool:
        stuck = pool.submit(coordinator.run, "stuck", "in_b")
        wait_until(lambda: transfers.log.query("SELECT 1 FROM outbox_transaction WHERE id = 'stuck'"), "its record")
        wait_until(lambda: proxy.fault_count, "a lost packet")
        assert [coordinator.run(f"t{n}", "in_a")["state"] for n in range(5)] == ["committed"] * 5
        assert not stuck.done()
        proxy.rule = lambda _: None
        proxy.cut()
        credited = int(stuck.result()["state"] == "committed")
    make_due(transfers)
    transfers.wait_settled()
    assert transfers.moved() == (5, credited)


def test_sweep_ends_its_own_orphans_and_no_others(transfers):
    coordinator = transfers.start()
    coordinator.run("aborted", to=-1)
    coordinator.run("committed")
    transfers.wait_settled()
    installation = transfers.log.value("SELECT installation FROM outbox_schema")
    attempt = transfers.log.value("SELECT attempt FROM outbox_transaction WHERE id = 'aborted'")
    foreign = [f"outboxd:{installation + 1:x}:1:0:t", f"by-hand-{installation}", f"outboxd:0{installation:x}:1:0:t"]
    own = [f"outboxd:{installation:x}:{each}" for each in (f"{attempt:x}:1:aborted", "1:1:committed", "1:1:unlogged")]
    coordinator.relay.signal(signal.SIGSTOP)  # Its sweep must not meet a branch that is being prepared.
    for account, name in enumerate(foreign + own, 1):
        prepare_by_hand(transfers.b, name, f"UPDATE account SET amount = 0 WHERE id = {account}")
    coordinator.relay.signal(signal.SIGCONT)
    try:
        coordinator.relay.wait_for_log("ended a branch that was left behind, as aborted", len(own))
        wait_until(lambda: not transfers.prepared(), "the sweep")
        assert set(foreign) <= set(prepared_in(transfers.b))
        assert transfers.b.query("SELECT id FROM account WHERE amount = 0") == []
    finally:
        for name in foreign:
            roll_back(transfers.b, name)


@pytest.mark.engines("postgres")
def test_branch_in_doubt_alerts_until_it_ends_or_is_abandoned(transfers, service, channel, outboxd):
    transfers.define["transfer"] = [*TRANSFER, service.branch()]
    service.replies["commit"] = 500
    alerting = {"alerts": {"ops": {"webhook": {"url": channel.url}}}, "alert_after": {"transaction_in_doubt": "1s"}}
    coordinator = transfers.start(top_level=alerting)
    assert [coordinator.run(each)["finished"] for each in ("first", "second", "first")] == [False] * 3
    assert channel.wait_for_alert(kind="transaction_in_doubt")["command"] == "outboxd transaction list"
    listed = outboxd.run("transaction", "list", "--json").json()["transactions"]
    assert [(each["id"], each["last_error"]) for each in listed] == [
        (name, "service stock: HTTP 500") for name in ("first", "second")
    ]
    assert "HTTP 500" in outboxd.run("transaction", "resolve", "first", expect=1).stdout
    assert coordinator.api.post("/v1/transactions/first/resolve", {"abandon": True})["abandoned"]
    service.replies.clear()
    channel.wait_for_alert(kind="transaction_in_doubt", status="resolved")
    assert coordinator.api.get("/v1/transactions/second")["finished"]
    assert transfers.moved() == (2, 2)


def test_operator_resolves_with_no_relay_running(transfers, service, outboxd):
    transfers.define["transfer"] = [*TRANSFER, service.branch(timeout="1h")]
    service.replies["prepare"] = HANG
    victim = transfers.start()
    with ThreadPoolExecutor() as pool:
        pool.submit(victim.call, "t")
        wait_until(lambda: len(transfers.prepared()) == 2, "both branches")
        victim.relay.kill()
    assert "undecided" in outboxd.run("transaction", "list").stdout
    wait_until(
        lambda: outboxd.run("transaction", "resolve", "t", expect=None).returncode == 0, "the command to succeed"
    )
    resolved = outboxd.run("transaction", "resolve", "t", "--json").json()
    assert (resolved["state"], resolved["finished"]) == ("aborted", True)
    assert (transfers.prepared(), transfers.moved(), service.actions()[-1]) == ([], (0, 0), "abort")
    assert "no transaction other" in outboxd.run("transaction", "resolve", "other", expect=1).stderr
