"""Two-phase transactions as callers see them (G10). test_transaction_faults.py has the crashes."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from standardwebhooks import Webhook

from tests.support import ENGINES
from tests.support.pooler import transaction_pooler
from tests.support.receiver import HANG, Reply
from tests.support.transfers import BALANCE, CREDIT, DEBIT, TRANSFER
from tests.support.waiting import wait_until

pytestmark = pytest.mark.engines("postgres", "mysql")
on_one_engine = pytest.mark.engines("postgres")

SECRET = "whsec_c2VjcmV0LW9mLXRoZS1wYXJ0aWNpcGFudA=="


def test_branches_commit_together_or_not_at_all(transfers):
    coordinator = transfers.start()
    exact = b'{"name": "transfer", "params": {"from": 0, "to": 0, "amount": 0.07}}'
    outcome = coordinator.api.put("/v1/transactions/" + "x" * 64, exact)
    assert outcome == {"id": "x" * 64, "name": "transfer", "state": "committed", "reason": None, "finished": True}
    assert transfers.moved() == (Decimal("0.07"), Decimal("0.07"))

    poor, nobody = coordinator.run("poor", amount=BALANCE), coordinator.run("nobody", to=-1)
    assert (poor["state"], poor["reason"]) == (
        "aborted",
        "database a: statement 1: matched 0 rows, but expect_rows is 1",
    )
    assert (nobody["state"], nobody["reason"][:10], nobody["finished"]) == ("aborted", "database b", True)
    assert "OR" not in coordinator.run("text", to="-1 OR true")["reason"]
    assert transfers.prepared() == []
    assert coordinator.run("after")["state"] == "committed"
    assert transfers.moved() == (Decimal("1.07"), Decimal("1.07"))
    transfers.wait_settled()
    shown = coordinator.api.get("/v1/transactions/poor")
    assert (shown["reason"], shown["finished"]) == (poor["reason"], True)
    assert shown["participants"] == ["database a", "database b"]


def test_repeats_have_one_effect_on_any_instance(transfers):
    coordinators = [transfers.start(), transfers.start()]
    with ThreadPoolExecutor(12) as pool:
        outcomes = list(pool.map(lambda n: coordinators[n % 2].run(f"t{n // 6}"), range(48)))
    assert {each["state"] for each in outcomes} == {"committed"}
    transfers.wait_settled()
    respelled = b'{ "params": {"to": 0, "amount": 1, "\\u0066rom": 0},\n "name": "transfer" }'
    assert coordinators[0].api.put("/v1/transactions/t0", respelled)["finished"]
    refusal = coordinators[1].call("t0", amount=2)
    assert (refusal.status, "other params" in refusal.json()["detail"]) == (409, True)
    assert transfers.moved() == (8, 8)

    aborted = coordinators[0].run("early", to=99)
    transfers.b.query("INSERT INTO account VALUES (99, 0)")
    assert coordinators[1].run("early", to=99)["reason"] == aborted["reason"]


def test_opposite_transfers_on_hot_accounts_never_deadlock(transfers):
    transfers.define["back"] = [{"database": "b", "statements": [DEBIT]}, {"database": "a", "statements": [CREDIT]}]
    coordinators = [transfers.start(connections=4), transfers.start(connections=4)]
    names = random.Random(1).choices(["transfer", "back"], k=120)
    with ThreadPoolExecutor(16) as pool:
        outcomes = list(pool.map(lambda n: coordinators[n % 2].run(f"t{n}", names[n]), range(len(names))))
    assert [each["reason"] for each in outcomes] == [None] * len(names)
    assert transfers.moved() == (names.count("transfer") - names.count("back"),) * 2


def test_loser_of_a_deadlock_in_one_database_runs_again(transfers):
    pause = {"run": "SELECT pg_sleep(0.2)" if transfers.a.dialect == "postgres" else "SELECT SLEEP(0.2)"}
    transfers.define["transfer"] = [{"database": "a", "statements": [DEBIT, pause, CREDIT]}]
    coordinator = transfers.start()
    with ThreadPoolExecutor() as pool:
        outcomes = list(pool.map(lambda n: coordinator.run(f"t{n}", amount=n + 1, **{"from": n, "to": 1 - n}), [0, 1]))
    assert [each["reason"] for each in outcomes] == [None, None]
    assert (transfers.moved(0)[0], transfers.moved(1)[0]) == (-1, 1)


def test_statements_work_again_once_their_table_is_back(transfers):
    coordinator = transfers.start(connections=1)
    assert coordinator.run("before")["state"] == "committed"
    transfers.b.query("ALTER TABLE account RENAME TO away")
    assert coordinator.run("meanwhile")["reason"].startswith("database b: statement 1: ")
    transfers.b.query("ALTER TABLE away RENAME TO account")
    assert coordinator.run("after")["state"] == "committed"
    assert transfers.moved() == (2, 2)


def test_timeout_breaks_a_deadlock_across_databases(transfers):
    coordinator = transfers.start(timeout="2s")
    with transfers.b.begin() as in_b:
        in_b.query("UPDATE account SET amount = amount + 0 WHERE id = 0")
        with ThreadPoolExecutor() as pool:
            outcome = pool.submit(coordinator.run, "stuck")
            wait_until(lambda: transfers.prepared() or outcome.done(), "the branch in a")
            transfers.a.query("UPDATE account SET amount = amount + 0 WHERE id = 0")
        assert outcome.result()["state"] == "aborted"
    transfers.wait_settled()
    assert transfers.moved() == (0, 0)


def test_branch_outlasts_the_idle_limit_and_its_message_waits_for_the_commit(transfers, service, new_channel):
    enqueue = {"run": "INSERT INTO outbox_message (topic, idempotency_key, payload) VALUES ('moved', :@id, :@payload)"}
    transfers.define["transfer"] = [{"database": "a", "statements": [DEBIT, enqueue]}, TRANSFER[1], service.branch()]
    consumer = new_channel()
    coordinator = transfers.start(top_level={"routes": {"hook": {"from": "a", "http": {"url": consumer.url}}}})
    assert coordinator.run("undone", to=-1)["state"] == "aborted"
    service.replies["prepare"] = Reply(delay=2.5)
    assert coordinator.run("done", amount=5)["state"] == "committed"
    [request] = consumer.wait_for_requests()
    assert (json.loads(request.body)["amount"], request.headers["idempotency-key"]) == (5, '"moved:done"')
    assert len(transfers.a.status()) == 1
    assert transfers.moved() == (5, 5)


@on_one_engine
def test_service_gets_the_three_signed_calls(transfers, service):
    transfers.define["transfer"] = [service.branch(secret=SECRET), *TRANSFER]
    coordinator = transfers.start()
    assert coordinator.run("yes", note="订单")["state"] == "committed"
    prepare, commit = (Webhook(SECRET).verify(each.body, each.headers) for each in service.receiver.requests)
    assert commit == {"action": "commit", "branch": prepare["branch"], "id": "yes", "name": "transfer"}
    assert prepare == commit | {"action": "prepare", "params": {"from": 0, "to": 0, "amount": 1, "note": "订单"}}

    service.replies["prepare"] = Reply(409, body=b"sold out")
    assert coordinator.run("no")["reason"] == "service stock: HTTP 409: sold out"
    assert service.actions()[2:] == ["prepare", "abort"]
    assert transfers.moved() == (1, 1)


@on_one_engine
def test_abort_overtakes_a_prepare_that_hangs(transfers, service):
    transfers.define["transfer"] = [service.branch(timeout="1h"), *TRANSFER]
    service.replies["prepare"] = HANG
    coordinator = transfers.start(timeout="4s", connections=1)
    assert "did not prepare within" in coordinator.run("hung")["reason"]
    transfers.wait_settled()
    assert "abort" in service.actions()
    assert transfers.moved() == (0, 0)
    coordinator.relay.stop()


@on_one_engine
def test_overload_is_refused_and_accepted_work_survives_a_reload_and_a_stop(transfers, service):
    transfers.define["transfer"] = [service.branch(timeout="1h"), *TRANSFER]
    service.replies["prepare"] = HANG
    coordinator = transfers.start(max_pending=2)
    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(coordinator.call, f"t{n}", **{"from": n, "to": n}) for n in range(2)]
        service.wait_for("prepare", 2)
        assert coordinator.call("more").status == 429
        coordinator.relay.reload()
        service.receiver.release()
        assert [each.result().json()["state"] for each in calls] == ["committed"] * 2
    coordinator.relay.stop()
    assert transfers.log.query("SELECT state, finished_at > 0 FROM outbox_transaction") == [(1, True)] * 2


@on_one_engine
def test_bad_requests_name_the_cause_and_store_nothing(transfers):
    api = transfers.start().api
    params = {"from": 0, "to": 0, "amount": 1}
    for transaction, body, status, cause in [
        ("t", b'{"name": "transfer"', 400, "JSON"),
        ("t", b"[" * 5000 + b"]" * 5000, 400, "JSON"),
        ("t", b'{"name": "transfer", "params": {"to": 1, "to": 2}}', 400, "same name twice"),
        ("t", [], 400, '"name" must be'),
        ("t", {"name": "transfre", "params": params}, 400, 'did you mean \\"transfer'),
        ("t", {"name": "transfer", "params": [1]}, 400, "must be an object"),
        ("t", {"name": "transfer", "params": params, "sql": "x"}, 400, "unknown field"),
        ("t", {"name": "transfer", "params": {"from": 0, "amount": 1}}, 400, "no :to"),
        ("t", {"name": "transfer", "params": params | {"note": "x" * 2**20}}, 413, "1 MiB"),
        ("a%27b", {"name": "transfer", "params": params}, 400, "not a valid transaction id"),
        ("x" * 65, {"name": "transfer", "params": params}, 400, "not a valid transaction id"),
    ]:
        answer = api.call("PUT", f"/v1/transactions/{transaction}", body)
        assert answer.status == status, answer
        assert cause in answer.body.decode() + answer.json()["detail"]
    assert transfers.log.count("outbox_transaction") == 0
    api.get("/v1/transactions/t", expect=404)
    api.post("/v1/transactions/t/resolve", {}, expect=404)


def test_sqlite_holds_the_log_but_is_no_participant(lab, engine, new_transfers):
    transfers = new_transfers(lab.database(engine), lab.database(engine), lab.database(ENGINES["sqlite"]))
    coordinator = transfers.start(top_level={"retention": {"transactions": "1h"}})
    assert [coordinator.run("t")["state"] for _ in range(2)] == ["committed"] * 2
    assert coordinator.run("u", to=-1)["state"] == "aborted"
    transfers.wait_settled()
    transfers.log.query("UPDATE outbox_transaction SET finished_at = 1 WHERE id = 'u'")
    wait_until(lambda: transfers.log.count("outbox_transaction") == 1, "retention")
    assert transfers.moved() == (1, 1)

    for branches, cause in [
        ([{"database": "log", "statements": [DEBIT]}], "SQLite cannot prepare a transaction"),
        ([TRANSFER[0], TRANSFER[0]], "same participant"),
        ([{"database": "a"}], 'either "database" and "statements"'),
        ([{"database": "a", "statements": [{"run": "COMMIT"}]}], "transaction transfer: database a: statement 1"),
    ]:
        transfers.define["transfer"] = branches
        lab.outboxd.write_config(transfers.config())
        assert cause in lab.outboxd.run("run", expect=2).stderr


def test_retention_deletes_only_finished_records_and_only_if_set(transfers, service):
    transfers.define["served"] = [service.branch()]
    service.replies["commit"] = 500
    coordinator = transfers.start()
    coordinator.run("old")
    coordinator.run("new")
    coordinator.run("unfinished", "served")
    wait_until(lambda: coordinator.api.get("/v1/transactions/old")["finished"], "the record to be closed")
    transfers.log.query("UPDATE outbox_transaction SET finished_at = 1 WHERE id = 'old'")
    service.wait_for("commit", service.actions().count("commit") + 2)
    assert transfers.log.count("outbox_transaction") == 3
    transfers.start(top_level={"retention": {"transactions": "1h"}})
    wait_until(lambda: transfers.log.count("outbox_transaction") == 2, "retention")
    coordinator.api.get("/v1/transactions/old", expect=404)


@pytest.mark.engines("mysql")
def test_table_that_cannot_roll_back_is_refused(transfers):
    transfers.b.query("ALTER TABLE account ENGINE = MyISAM")
    coordinator = transfers.start()
    assert "table account is MyISAM, which cannot roll back" in coordinator.run("t")["reason"]
    coordinator.relay.wait_for_log("transactions will abort: database b: table account")
    assert transfers.moved() == (0, 0)


@pytest.mark.engines("postgres")
def test_server_without_prepared_transactions_is_refused(lab, engine, new_transfers):
    server = lab.server(engine, {"max_prepared_transactions": 0})
    transfers = new_transfers(lab.database(engine), lab.database(server))
    assert "database b: max_prepared_transactions is 0" in transfers.start().run("t")["reason"]
    assert transfers.moved() == (0, 0)


@pytest.mark.engines("postgres")
def test_reason_that_the_log_cannot_encode_is_recorded(lab, engine, new_transfers, service):
    latin = lab.database(engine, "ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    transfers = new_transfers(latin, lab.database(engine))
    transfers.define["transfer"] = [*TRANSFER, service.branch()]
    service.replies["prepare"] = Reply(status=409, body="缺货".encode())
    assert transfers.start().call("t").json()["state"] == "aborted"
    assert transfers.log.value("SELECT reason FROM outbox_transaction").endswith("HTTP 409: ??")


@pytest.mark.engines("postgres")
def test_transactions_work_through_a_pooler(transfers):
    with transaction_pooler(transfers.a.address.port) as port:
        coordinator = transfers.start({"a": transfers.a.url_with(port=port), "b": transfers.b.url_with(port=port)})
        with ThreadPoolExecutor(4) as pool:
            assert set(pool.map(lambda n: coordinator.run(f"t{n}")["state"], range(20))) == {"committed"}
        coordinator.relay.stop()
    assert transfers.moved() == (20, 20)
