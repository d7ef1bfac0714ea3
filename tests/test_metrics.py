"""/metrics, the figures that the console polls, and the examples for Prometheus."""

import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest

from tests.support import stays_true, wait_until
from tests.support.metrics import scrape, scrape_text, wait_for_metrics
from tests.support.operating import DIES_AT_ONCE, REJECTED
from tests.support.ports import HOST, Port
from tests.support.processes import ROOT, spawn
from tests.support.receiver import Reply

EXAMPLES = ROOT / "examples/monitoring"
UP = "database_up{database=main}"
UNPASSED = "SELECT COUNT(*) FROM outbox_lease WHERE route_id > 0 AND position_seq < 100"


def promtool(*arguments, stdin=None):
    done = subprocess.run(["promtool", *arguments], input=stdin, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def start(lab, database, receiver, api):
    def start(routes=None, **top_level):
        lab.configure(database, receiver, routes or {"hook": {}}, api=api.settings, **top_level)
        return lab.outboxd.start()

    return start


@pytest.fixture
def unreachable_feeds():
    with closing(Port()) as port:
        yield {"in": {"rabbitmq": {"url": f"amqp://relay:password@{HOST}:{port.number}/", "queue": "events"}}}


def test_metrics_tell_what_became_of_messages(database, receiver, outboxd, api, start):
    receiver.script("SECRET dead", Reply(REJECTED, body=b"SECRET answer"))
    receiver.script("SECRET retried", 500)
    start({"hook": {**DIES_AT_ONCE, "topics": ["SECRET.a"]}, "held": {"topics": ["SECRET.b"]}})
    outboxd.run("route", "pause", "held")
    wait_for_metrics(api, {"route_state{database=main,route=held,state=paused}": 1})
    database.enqueue_many(5, topic="SECRET.a")
    database.enqueue_many(3, topic="SECRET.b")
    database.enqueue("SECRET dead", topic="SECRET.a", key="SECRET-1")
    database.enqueue("SECRET retried", topic="SECRET.a", key="SECRET-2")
    database.enqueue(topic="SECRET.stray")

    metrics = wait_for_metrics(
        api,
        {
            "attempts_total{route=hook,outcome=acknowledged}": 5,
            "attempts_total{route=hook,outcome=rejected}": 2,
            "attempts_total{route=held,outcome=acknowledged}": 0,
            "deliveries_in_flight{route=hook}": 0,
            "delivery_duration_seconds_count{route=hook}": 7,
            "message_latency_seconds_bucket{route=hook,le=60}": 5,
            "route_state{database=main,route=hook,state=running}": 1,
            "route_state{database=main,route=held,state=running}": 0,
            "route_backlog_messages{database=main,route=held}": 3,
            "route_oldest_age_seconds{database=main,route=hook}": 0,
            "route_retrying_messages{database=main,route=hook}": 1,
            "route_dead_messages{database=main,route=hook}": 1,
            "unrouted_messages{database=main}": 1,
            "instances{database=main}": 1,
            UP: 1,
        },
    )
    assert 0 < metrics["route_oldest_age_seconds{database=main,route=held}"] < 180
    assert 0 < metrics["delivery_duration_seconds_sum{route=hook}"] < 180
    assert [value for series, value in metrics.items() if series.startswith("leases{")] == [4]
    assert metrics["process_resident_memory_bytes"] > 1e6
    text = scrape_text(api)
    promtool("check", "metrics", stdin=text)
    assert not [secret for secret in ("SECRET", api.token, receiver.url, database.url) if secret in text]


@pytest.mark.engines("sqlite")
@pytest.mark.no_audit
def test_batches_and_reloads_keep_the_counts(database, receiver, api, start):
    database.enqueue_many(20)
    relay = start({"hook": {"http": {"batch": 10}}})
    database.wait_for_status(20, status="SUCCESS")
    relay.reload()
    receiver.respond = lambda _: Reply(hang=True)
    database.enqueue()
    metrics = wait_for_metrics(api, {"deliveries_in_flight{route=hook}": 1, UP: 1})
    assert metrics["attempts_total{route=hook,outcome=acknowledged}"] == 20
    assert metrics["deliveries_total{route=hook,outcome=acknowledged}"] == sum(
        r.acknowledged for r in receiver.requests
    )


@pytest.mark.engines("postgres")
def test_database_that_hangs_holds_no_scrape_and_shows_no_figures(lab, database, api, start):
    start()
    wait_for_metrics(api, {UP: 1})
    with ThreadPoolExecutor(8) as callers, database.begin() as holder:
        holder.query("LOCK outbox_schema, outbox_dead")
        for path in ["/readyz", "/v1/activity"] * 4:
            callers.submit(api.call, "GET", path)
        metrics = wait_for_metrics(api, {UP: 0})
        assert [series for series in metrics if "database=" in series] == [UP]
        assert "attempts_total{route=hook,outcome=acknowledged}" in metrics
        activity = api.get("/v1/activity")
        assert activity["databases"][0]["error"]
        assert activity["routes"] == []
    wait_for_metrics(api, {UP: 1, "route_dead_messages{database=main,route=hook}": 0})


@pytest.mark.engines("postgres")
def test_relay_that_nobody_asks_reads_no_figures(database, api, start):
    relay = start()
    stays_true(lambda: not relay.threads("sampler"), 0.5)
    scrape(api)
    wait_until(lambda: relay.threads("sampler"))


@pytest.mark.engines("postgres")
def test_rate_counts_the_deliveries_of_every_instance(lab, database, receiver, api, start):
    """The instance that is asked has no route, so it delivers nothing itself."""
    receiver.respond = lambda request: REJECTED if request.body == b"bad" else 200
    lab.configure(database, receiver, {"a": {**DIES_AT_ONCE, "topics": ["a"], "shards": 2}, "b": {"topics": ["b"]}})
    lab.outboxd.start()
    lab.configure(database, receiver, {}, api=api.settings)
    lab.outboxd.start()
    assert api.call("GET", "/v1/activity", headers={}).status == 401

    def rates():
        return {route["route"]: route["rate"] for route in api.get("/v1/activity")["routes"]}

    started_at = time.monotonic()
    wait_until(lambda: rates() == {"a": 0, "b": 0}, "a quiet interval")
    with database.begin() as transaction:
        transaction.enqueue_many(60, topic="a")
        transaction.enqueue_many(30, topic="b")
        for _ in range(10):
            transaction.enqueue("bad", topic="a")
    # Nobody asks meanwhile, so one interval holds it all.
    wait_until(lambda: database.value(UNPASSED) == 0, "the routes to pass the messages")
    found = wait_until(lambda: any((latest := rates()).values()) and latest, "a rate")
    assert found["a"] == pytest.approx(2 * found["b"], abs=0.02)
    assert 30 / (time.monotonic() - started_at) < found["b"] < 300


def test_example_rules_fire_as_meant():
    promtool("check", "rules", EXAMPLES / "rules.yaml")
    promtool("test", "rules", EXAMPLES / "rules-test.yaml")
    rules, tests = (EXAMPLES / "rules.yaml").read_text(), (EXAMPLES / "rules-test.yaml").read_text()
    assert set(re.findall(r"alert: (\w+)", rules)) == set(re.findall(r"alertname: (\w+)", tests))


@pytest.mark.engines("postgres", "mysql")
def test_examples_name_real_metrics_and_the_dashboard_has_data(lab, api, start, unreachable_feeds):
    statements = [{"database": "main", "statements": [{"run": "SELECT 1"}]}]
    start(
        half={"checks": {"own": {"database": "main"}}},
        transactions={"database": "main", "define": {"noop": statements}},
        feeds=unreachable_feeds,
    )
    wait_for_metrics(api, {"instances{database=main}": 1})
    wait_for_metrics(api, {"feed_consuming{feed=in}": 0})
    promtool("check", "metrics", stdin=scrape_text(api))
    served = {series.partition("{")[0] for series in wait_for_metrics(api, {UP: 1})}
    for name in ("rules.yaml", "dashboard.json"):
        named = set(re.findall(r"\b(?:outboxd_|(?=process_))(\w+)", (EXAMPLES / name).read_text()))
        assert len(named) > 5
        assert named - served == set()

    job = {"job_name": "outboxd", "scrape_interval": "200ms", "static_configs": [{"targets": [f"{HOST}:{api.port}"]}]}
    (config := lab.directory / "prometheus.yaml").write_text(json.dumps({"scrape_configs": [job]}))
    with closing(Port()) as port:
        address = f"{HOST}:{port.number}"
        options = [f"--config.file={config}", f"--storage.tsdb.path={lab.directory}/tsdb"]
        prometheus = spawn(
            ["prometheus", *options, f"--web.listen-address={address}"], lab.directory / "prometheus.log"
        )

        def has_data(expression):
            query = urlencode({"query": expression.replace("$route", ".*").replace("$__rate_interval", "1m")})
            try:
                with build_opener(ProxyHandler({})).open(f"http://{address}/api/v1/query?{query}") as answer:
                    return json.load(answer)["data"]["result"]
            except OSError:
                return False

        try:
            for panel in json.loads((EXAMPLES / "dashboard.json").read_text())["panels"]:
                for target in panel["targets"]:
                    wait_until(partial(has_data, target["expr"]), f"data for {panel['title']}")
        finally:
            prometheus.kill()
            prometheus.wait()
