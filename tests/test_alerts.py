"""G7: trouble is told once, to every channel, whatever fails meanwhile."""

import json
import signal
import socket

import pytest

from tests.support import HANG, Fault, Reply, stays_true, wait_until
from tests.support.connections import PASSWORD

on_one_engine = pytest.mark.engines("sqlite")
with_a_server = pytest.mark.engines("postgres", "mysql")

REJECTING = {"http": {"dead_on": [422]}, "throttle": False}
LOOK_OFTEN = {"stalled_sequencer": "2s"}  # The shortest threshold sets how often conditions are looked at.


def webhooks(**channels):
    return {name: {"webhook": {"url": each.url}} for name, each in channels.items()}


@pytest.fixture
def configure(lab, database, receiver, channel):
    """By default: one route, whose destination rejects everything for good, and one channel."""
    receiver.respond = lambda _: Reply(422, body=b"card 4111 is refused")

    def write(routes=None, url=None, **top_level):
        top_level.setdefault("alerts", webhooks(oncall=channel))
        lab.configure(url or database, receiver, {"hook": REJECTING} if routes is None else routes, **top_level)

    return write


def test_dead_letter_is_told_and_then_its_end(database, configure, outboxd, channel):
    configure(alert_after=LOOK_OFTEN)
    relay = outboxd.start()
    database.enqueue("private payload", key="private-key")
    alert = channel.wait_for_alert()
    assert alert.pop("started_at") == alert.pop("at")
    assert alert == {
        "kind": "dead_letters",
        "status": "firing",
        "database": "main",
        "route": "hook",
        "cause": "HTTP 422",
        "count": 1,
        "total": 1,
        "summary": "database main, route hook: 1 new dead letter: HTTP 422",
        "command": "outboxd dead list --route hook",
    }
    relay.wait_for_log("warning: alert: database main, route hook: 1 new dead letter")
    stays_true(lambda: len(channel.requests) == 1, 1.5, "one alert")

    assert "private-key" in outboxd.run(*alert["command"].split()[1:]).stdout
    outboxd.run("dead", "discard", "--all")
    assert channel.wait_for_alert(status="resolved")["total"] == 1
    wait_until(lambda: database.count("outbox_alert_notice") == 0)


def test_every_way_to_die_is_told_after_a_crash_with_the_channel_down(database, receiver, configure, outboxd, channel):
    routes = {
        "permanent": {"topics": ["permanent"], **REJECTING},
        "once": {"topics": ["once"], "retry": {"max_retries": 0}},
        "eight": {"topics": ["eight"], "retry": {"backoff": ["5ms"]}},
        "expired": {"topics": ["expired"], "expire_after": "1ms", "retry": {"backoff": ["50ms"]}},
        "unreadable": {"topics": ["unreadable"]},
    }
    configure(routes)
    channel.respond = lambda _: 500
    for topic in ("permanent", "once", "eight", "expired", "unrouted"):
        database.enqueue(topic=topic)
    database.enqueue(topic="unreadable", headers="not JSON")
    relay = outboxd.start()
    database.wait_for_status(6, status="DEAD")
    channel.wait_for_requests(2)
    relay.kill()

    channel.respond = lambda _: 200
    outboxd.start()
    wait_until(lambda: channel.dead_count() == 6, "six alerts")
    assert {alert.get("route") for alert in channel.alerts()} == {*routes, None}
    wait_until(lambda: database.count("outbox_alert_notice") == 0)
    assert len(channel.alerts()) == 6


def test_flood_makes_a_handful_from_several_instances(database, configure, outboxd, channel):
    configure({"hook": {**REJECTING, "shards": 3}})
    relays = [outboxd.start() for _ in range(3)]
    for _ in range(6):
        database.enqueue_many(250)
    wait_until(lambda: database.count("outbox_dead") == 1500, "the dead letters")
    for relay in relays:
        relay.stop()
    assert channel.dead_count() == channel.alerts()[-1]["total"] == 1500
    assert len(channel.requests) == len(channel.alerts()) <= 4


@on_one_engine
def test_drain_tells_what_it_killed(database, configure, outboxd, channel):
    configure()
    database.enqueue_many(30)
    outboxd.run("run", "--drain", expect=None)
    assert channel.dead_count() == 30


@on_one_engine
def test_hanging_channel_delays_neither_another_nor_the_exit(database, configure, outboxd, channel, new_channel):
    stuck = new_channel()
    stuck.respond = lambda _: HANG
    configure(alerts={"stuck": {"webhook": {"url": stuck.url, "timeout": "1h"}}, **webhooks(oncall=channel)})
    relay = outboxd.start()
    database.enqueue()
    stuck.wait_for_requests()
    database.enqueue(headers="not JSON")
    wait_until(lambda: channel.dead_count() == 2)
    relay.stop()
    assert database.count("outbox_alert_notice") == 2


def test_instance_without_the_channel_leaves_its_alerts(database, configure, outboxd, channel):
    configure()
    outboxd.start().stop()
    configure(alerts={})
    relay = outboxd.start()
    database.enqueue()
    relay.wait_for_log("1 new dead letter")
    relay.stop()
    configure()
    outboxd.start()
    channel.wait_for_alert(count=1)


def test_without_a_channel_alerts_are_logged_and_a_new_one_catches_up(database, configure, outboxd, channel):
    configure(alerts={})
    relay = outboxd.start()
    database.enqueue()
    relay.wait_for_log("1 new dead letter")
    assert database.count("outbox_alert_event") == database.count("outbox_alert_notice") == 0
    configure()
    relay.signal(signal.SIGHUP)
    channel.wait_for_alert(count=1)


def test_channel_that_nobody_has_is_forgotten(database, configure, outboxd, channel):
    channel.stop()
    configure()
    database.enqueue()
    outboxd.run("run", "--drain", expect=None)
    assert database.count("outbox_alert_notice") == 1
    database.query("UPDATE outbox_alert_channel SET seen_at = seen_at - ?", 8 * 86_400_000_000)
    configure(alerts={})
    outboxd.start().wait_for_log("dropped 1 alerts")
    wait_until(lambda: database.count("outbox_alert_notice") == database.count("outbox_alert_channel") == 0)


def test_throttled_route_and_its_backlog(database, receiver, configure, outboxd, channel):
    configure({"hook": {"concurrency": 4}, "other": {"topics": ["other"]}}, alert_after={"backlog": "1s"})
    receiver.respond = lambda _: 503
    database.enqueue_many(200)
    outboxd.start()
    assert channel.wait_for_alert(kind="throttled_route", route="hook")["cause"] == "HTTP 503"
    assert channel.wait_for_alert(kind="backlog", route="hook")["command"] == "outboxd status"
    receiver.respond = lambda _: 200
    channel.wait_for_alert(kind="throttled_route", status="resolved")
    channel.wait_for_alert(kind="backlog", status="resolved")
    assert len(channel.alerts()) == 4


def test_route_that_nobody_serves(database, receiver, configure, outboxd, channel):
    """Its position stays behind, but no message there is for it, so it has no backlog."""
    receiver.respond = lambda _: 200
    both = {"hook": {}, "old": {"topics": ["old"]}}
    configure(both)
    outboxd.start().stop()
    configure({"hook": {}}, alert_after={"unserved_route": "3s", "backlog": "1s"})
    database.enqueue()
    relay = outboxd.start()
    command = channel.wait_for_alert(kind="unserved_route", route="old")["command"]
    assert "old" in outboxd.run(*command.split()[1:]).stdout
    configure(both, alert_after=LOOK_OFTEN)
    relay.signal(signal.SIGHUP)
    channel.wait_for_alert(kind="unserved_route", status="resolved")
    assert channel.alerts(route="old", kind="backlog") == []


@on_one_engine
def test_paused_route_has_no_backlog_alert(database, configure, outboxd, channel):
    configure(alert_after={"backlog": "1s"})
    outboxd.start().stop()
    outboxd.run("route", "pause", "hook")
    database.enqueue()
    outboxd.start()
    stays_true(lambda: not channel.requests, 4, "silence")


def test_stalled_sequencer(database, receiver, configure, outboxd, channel):
    receiver.respond = lambda _: 200
    configure(alert_after={"stalled_sequencer": "1s"})
    database.query("INSERT INTO outbox_instance VALUES (7, 'holds the lease and does nothing', '', 0, 0, ?)", 2**62)
    database.query("UPDATE outbox_lease SET owner_id = 7 WHERE route_id = -1")
    database.enqueue()
    outboxd.spawn("run")
    channel.wait_for_alert(kind="stalled_sequencer", status="firing")
    database.query("DELETE FROM outbox_instance WHERE instance_id = 7")
    channel.wait_for_alert(kind="stalled_sequencer", status="resolved")


@with_a_server
def test_database_that_is_down_from_the_start_is_told_from_memory(lab, server, receiver, outboxd, channel):
    database = lab.database(server)
    server.stop()
    channel.respond = lambda _: 503
    settings = {"alerts": webhooks(oncall=channel), "alert_after": {"unreachable_database": "1s"}}
    lab.configure(database, receiver, {"hook": {}}, **settings)
    relay = outboxd.spawn("run")
    channel.wait_for_requests()
    relay.signal(signal.SIGHUP)
    relay.wait_for_log("reloaded")
    channel.respond = lambda _: 200
    alert = channel.wait_for_alert(kind="unreachable_database", status="firing")
    assert alert["instance"].endswith(f":{relay.pid}")
    assert PASSWORD not in json.dumps(alert)
    server.start()
    channel.wait_for_alert(kind="unreachable_database", status="resolved")
    assert len(channel.alerts()) == 2


@on_one_engine
def test_stuck_feed_is_told_to_a_new_channel_and_forgotten_once_removed(
    lab, database, configure, outboxd, channel, new_channel
):
    def with_feed(port, **channels):
        feeds = {"in": {"rabbitmq": {"url": f"amqp://u:p@127.0.0.1:{port}", "queue": "q", "timeout": "2m"}}}
        configure(alerts=webhooks(**channels), alert_after={"stuck_feed": "1s"}, feeds=feeds)

    refusing = lab.proxy(channel.port)
    refusing.refusing = True
    with_feed(refusing.port, oncall=channel)
    relay = outboxd.start()
    channel.wait_for_alert(kind="stuck_feed", status="firing")
    added = new_channel()
    with_feed(refusing.port, oncall=channel, added=added)
    relay.reload()
    added.wait_for_alert(kind="stuck_feed", status="firing")
    configure()
    relay.reload()
    channel.wait_for_alert(kind="stuck_feed", status="resolved")

    with socket.create_server(("127.0.0.1", 0)) as silent:
        with_feed(silent.getsockname()[1], oncall=channel, added=added)
        relay.reload()
        database.enqueue()
        added.wait_for_alert(kind="dead_letters")
        relay.stop()
    assert [alert["status"] for alert in channel.alerts(kind="stuck_feed")][-1] == "resolved"
    assert relay.log.count("a feed is stuck") == 1


@pytest.mark.engines("postgres")
def test_hung_database_delays_no_other(lab, engine, database, outboxd, channel):
    other, proxy = lab.database(engine), lab.proxy(database.address.port)
    outboxd.write_config(
        {
            "databases": {"hung": {"url": database.url_with(port=proxy.port)}, "fine": {"url": other.url}},
            "alerts": webhooks(oncall=channel),
            "alert_after": {"unreachable_database": "1s"},
        }
    )
    relay = outboxd.start(databases=2)
    proxy.rule = lambda _: Fault.BLACK_HOLE
    other.enqueue()
    channel.wait_for_alert(database="hung", kind="unreachable_database")
    assert [alert["database"] for alert in channel.alerts()] == ["fine", "hung"]
    relay.kill()
