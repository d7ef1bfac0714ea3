"""G1, G4: a config changes under load, by SIGHUP or by a rolling deploy, and nothing is lost or repeated."""

import json
import re
import signal

import pytest

from tests.support import HANG, Fault, stays_true, wait_until
from tests.support.leases import holders, wait_for_even_shares, wait_for_holder
from tests.support.scenarios import QUICK_RETRY, Producers, assert_delivered


def test_reload_adds_and_removes_routes(lab, database, receiver, start_relay):
    relay = start_relay({"kept": {}, "removed": {}})
    with Producers(database, pause=0.1) as producers:
        receiver.wait_for_requests(20)
        lab.configure(database, receiver, {"kept": {}, "added": {}})
        relay.reload()
        wait_for_holder(database, "added/0", relay)
        wait_for_holder(database, "removed/0", None)
        later = database.enqueue_many(20, keys=4)
        for path in ("/kept", "/added"):
            assert_delivered(receiver, later, path)
        assert not any(receiver.attempts(message, "/removed") for message in later)

        lab.configure(database, receiver, {"kept": {}, "removed": {}})
        relay.reload()
        producers.wait_for_more(10)
    for path in ("/kept", "/removed"):
        assert_delivered(receiver, producers.committed + later, path)
        assert len(receiver.bodies(path)) == len(producers.committed + later)


def test_reload_changes_a_route_and_lets_its_request_finish(lab, database, receiver, start_relay):
    receiver.script("in flight", HANG)
    receiver.script("failing", 500)
    relay = start_relay(topics=["test.#"], http={"timeout": "2m"})
    database.enqueue("in flight", key="k")
    following = database.enqueue(key="k")
    receiver.wait_for_attempts("in flight")

    route = {"topics": ["test.#", "new.#"], "retry": {"max_retries": 0}, "http": {"url": f"{receiver.url}/moved"}}
    lab.configure(database, receiver, {"hook": route})
    relay.reload()
    wait_until(lambda: database.count("outbox_filter") == 2, "the wider filter")
    receiver.wait_for(database.enqueue(topic="new.event"), "/moved")
    database.enqueue("failing")
    database.wait_for_status(status="DEAD")
    assert not receiver.attempts(following)
    receiver.release()
    receiver.wait_for(following, "/moved")
    assert [request.path for request in receiver.attempts("in flight")] == ["/hook"]


def test_reload_changes_limits_and_frees_keys_behind_dead_letters(lab, database, receiver, start_relay):
    receiver.respond = lambda request: 500 if request.body == b"bad" else 200 if request.key else HANG
    settings = {"retry": {"max_retries": 0}, "http": {"timeout": "2m"}}
    relay = start_relay(concurrency=1, **settings)
    database.enqueue("bad", key="k")
    held = database.enqueue(key="k")
    database.wait_for_status(status="DEAD")
    lab.configure(database, receiver, {"hook": {"concurrency": 5, "on_dead": "continue", **settings}})
    relay.reload()
    receiver.wait_for(held)
    database.enqueue_many(10)
    receiver.wait_for_requests(2 + 5)
    stays_true(lambda: len(receiver.requests) == 2 + 5, 0.5, "five requests in flight")


def test_reload_adds_and_removes_databases(lab, engine, receiver, outboxd):
    databases = {"old": lab.database(engine), "new": lab.database(engine)}
    old, new = databases.values()

    def configure(*names):
        route = {"from": names, "http": {"url": f"{receiver.url}/hook", "timeout": "2m"}}
        outboxd.write_config({"databases": {n: {"url": databases[n].url} for n in names}, "routes": {"hook": route}})

    configure("old")
    relay = outboxd.start()
    receiver.script("in flight", HANG)
    old.enqueue("in flight")
    receiver.wait_for_attempts("in flight")
    workers_for_one = len(relay.threads("db-"))
    backlog = new.enqueue_many(20, keys=4)
    configure("old", "new")
    relay.reload()
    assert_delivered(receiver, backlog)

    configure("new")
    relay.reload()
    receiver.wait_for(new.enqueue())
    receiver.release()
    wait_until(lambda: old.count("outbox_instance") == 0, "the relay to leave the old database")
    assert [row.status for row in old.status()] == ["SUCCESS"]
    waiting = old.enqueue()
    receiver.wait_for(new.enqueue())
    assert not receiver.attempts(waiting)
    wait_until(lambda: len(relay.threads("db-")) == workers_for_one, "its threads to end")

    configure("old", "new")
    relay.reload()
    receiver.wait_for(waiting)
    assert len(receiver.requests) == 24


@pytest.mark.engines("postgres", "mysql")
def test_reload_moves_to_another_url_of_the_same_database(lab, database, receiver, outboxd):
    proxy = lab.proxy(database.address.port)
    lab.configure(database.url_with(port=proxy.port), receiver, {"hook": {"shards": 2}})
    relay = outboxd.start()
    with Producers(database, pause=0.1) as producers:
        receiver.wait_for_requests(20)
        [before] = database.query("SELECT instance_id FROM outbox_instance")
        lab.configure(database, receiver, {"hook": {"shards": 2}})
        relay.reload()
        wait_until(lambda: before not in database.query("SELECT instance_id FROM outbox_instance"), "the handover")
        proxy.close()
        producers.wait_for_more(20)
    assert_delivered(receiver, producers.committed)
    assert len(receiver.requests) == len(producers.committed)


def test_bad_reload_keeps_the_old_config_and_says_why(database, receiver, outboxd, start_relay):
    relay = start_relay()
    path = outboxd.directory / "outboxd.yaml"
    (outboxd.directory / "empty.pem").touch()
    moved = path.read_text().replace("/hook", "/moved")
    mistakes = {
        r"outboxd.yaml:\d+:\d+: .*unknown key \"htpp\"": moved.replace('"http"', '"htpp"'),
        r"outboxd.yaml:\d+": moved[:-10],
        r"outboxd.yaml": "",
        r"NOT_SET": moved.replace("/moved", "/${NOT_SET}"),
        r"empty.pem|ca_file": moved.replace('"url": "http://', '"ca_file": "empty.pem", "url": "https://'),
        r"scheme|URL": moved.replace(database.url, "oracle://db"),
        r"No such file": None,
    }
    for count, (reason, text) in enumerate(mistakes.items(), 1):
        path.unlink() if text is None else path.write_text(text)
        relay.signal(signal.SIGHUP)
        relay.wait_for_log("warning: keeping the old config", count)
        assert re.search(reason, relay.log.rpartition("keeping the old config")[2])
        receiver.wait_for(database.enqueue(), "/hook")
    outboxd.write_config(json.loads(moved))
    relay.reload()
    receiver.wait_for(database.enqueue(), "/moved")


def test_reload_with_a_database_that_does_not_work_keeps_the_old_config(lab, engine, database, receiver, start_relay):
    relay = start_relay()
    urls = [lab.database(engine, init=False).url, database.url.replace(database.name, "absent")]
    if database.dialect != "sqlite":
        proxy = lab.proxy(database.address.port)
        proxy.refusing = True
        urls += [database.url_with(user="stranger", password="mistyped"), database.url_with(port=proxy.port)]
    for count, url in enumerate(urls, 1):
        lab.configure(url, receiver, {"moved": {}})
        relay.signal(signal.SIGHUP)
        relay.wait_for_log("warning: keeping the old config: database main: .", count)
        receiver.wait_for(database.enqueue(), "/hook")
    assert "mistyped" not in relay.log


@pytest.mark.engines("postgres", "mysql")
def test_reload_that_waits_for_a_database_holds_nothing_up(lab, database, receiver, start_relay):
    relay = start_relay()
    proxy = lab.proxy(database.address.port)
    proxy.rule = lambda _: Fault.BLACK_HOLE

    def start_hanging_reload():
        connections = proxy.connection_count
        lab.configure(database.url_with(port=proxy.port), receiver, {"hook": {}})
        relay.signal(signal.SIGHUP)
        wait_until(lambda: proxy.connection_count > connections, "the new URL to be tried")

    start_hanging_reload()
    receiver.wait_for(database.enqueue(), "/hook")
    lab.configure(database, receiver, {"hook": {"http": {"url": f"{receiver.url}/moved"}}})
    relay.reload()
    receiver.wait_for(database.enqueue(), "/moved")
    start_hanging_reload()
    relay.stop()
    assert "keeping the old config" not in relay.log


@pytest.mark.engines("postgres", "mysql")
def test_new_route_with_a_former_name_gets_nothing_of_the_renamed_one(lab, database, receiver, start_relay):
    settings = {"retry": QUICK_RETRY, "throttle": False}
    start_relay({"before": settings}).stop()
    relay = start_relay({"after": {"renamed_from": "before", **settings}})
    receiver.respond = lambda _: 500
    message = database.enqueue()
    receiver.wait_for_attempts(message, 2)
    lab.configure(database, receiver, {"after": settings, "before": settings})
    # While the sequencer's row is locked the new route cannot be registered, and its name still leads to the old one.
    with database.begin() as transaction:
        transaction.query("SELECT token FROM outbox_lease WHERE route_id = -1 AND shard = 0 FOR UPDATE")
        relay.reload()
        receiver.wait_for_attempts(message, len(receiver.attempts(message)) + 5)
    receiver.respond = lambda _: 200
    wait_for_holder(database, "before/0", relay)
    receiver.wait_for(message, "/after")
    receiver.wait_for(database.enqueue(), "/before")
    assert not receiver.attempts(message, "/before")


def test_reload_without_a_config_file_does_no_harm(database, receiver, outboxd):
    relay = outboxd.start("--db", database.url, "--to", receiver.url)
    relay.signal(signal.SIGHUP)
    receiver.wait_for(database.enqueue())


def test_rolling_deploy_serves_the_routes_of_both_configs(lab, database, receiver, outboxd):
    old_routes = {"kept": {"topics": ["test.#"], "shards": 2}, "removed": {}}
    new_routes = {"kept": {"topics": ["test.#", "new.#"], "shards": 4}, "added": {}}

    def start(routes):
        lab.configure(database, receiver, routes)
        return outboxd.start()

    old = start(old_routes)
    with Producers(database, pause=0.1) as producers:
        receiver.wait_for_requests(20)
        new = start(new_routes)
        wait_for_holder(database, "added/0", new)
        wait_for_holder(database, "removed/0", old)
        # An old instance that starts again undoes nothing, and can serve the wider filter alone.
        old.stop()
        old = start(old_routes)
        new.stop()
        during = database.enqueue_many(20, keys=4, topic="new.event")
        assert_delivered(receiver, during, "/kept")
        assert not any(receiver.attempts(message, "/added") for message in during)

        start(new_routes)
        old.stop()
        producers.wait_for_more(10)
    assert_delivered(receiver, during, "/added")
    assert_delivered(receiver, producers.committed, "/kept")
    assert len(receiver.bodies("/kept")) == len(producers.committed + during)
    assert {lease for lease in holders(database) if lease.startswith("kept")} == {"kept/0", "kept/1"}
    assert not database.status(status="DEAD")


def test_rolling_deploy_renames_a_route(lab, database, receiver, outboxd):
    settings = {"shards": 4, "http": {"url": f"{receiver.url}/hook"}}
    lab.configure(database, receiver, {"before": settings})
    old = outboxd.start()
    with Producers(database, pause=0.1) as producers:
        receiver.wait_for_requests(20)
        lab.configure(database, receiver, {"after": {"renamed_from": "before", **settings}})
        new = outboxd.start()
        wait_for_even_shares(database, [old, new])
        old.stop()
        lab.configure(database, receiver, {"before": settings})
        wait_for_even_shares(database, [outboxd.start(), new])
        producers.wait_for_more(10)
    assert_delivered(receiver, producers.committed)
    assert len(receiver.requests) == len(producers.committed)
    assert {row.route for row in database.status()} == {"after"}
