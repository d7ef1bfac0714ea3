"""The recipes of examples/, each against a real server and the relay. `make test-examples` runs this."""

import base64
import json
import os
import shutil
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from http.client import HTTPConnection

import pytest
from standardwebhooks import Webhook

from tests.conftest import shared_servers
from tests.support import ENGINES, Lab, Port
from tests.support.connections import PASSWORD, USER
from tests.support.outboxd import BINARY
from tests.support.ports import HOST
from tests.support.processes import ROOT, path_from_tool, spawn, wait_for_start

EXAMPLES = ROOT / "examples"
TOOLCHAIN = ROOT / "tools/toolchain"
SECRET, OTHER_SECRET = (f"whsec_{base64.b64encode(bytes([n]) * 32).decode()}" for n in (1, 2))

# How to build and how to start each. Spring is last, so that its downloads go on while the others are tested.
RECIPES = {
    "c": ("make", "./consumer"),
    "django": ("true", f"{sys.executable} outside.py runserver --noreload $PORT"),
    "node": (f"{TOOLCHAIN} node npm ci --no-audit --no-fund", "node outside.js"),
    "go": (f"{TOOLCHAIN} go go build -o shop", "./shop"),
    "spring": (f"{TOOLCHAIN} java mvn -B -q package -DskipTests", "java -XX:TieredStopAtLevel=1 -jar target/*.jar"),
}

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def builds(request, tmp_path_factory):
    """Builds copies side by side. Each copy gets an endpoint from outside/, which enqueues with no transaction."""
    top, cache = tmp_path_factory.mktemp("recipes"), path_from_tool("cache-dir")
    subprocess.run(
        ["meson", "install", "-C", BINARY.parent, "--quiet", "--no-rebuild", "--destdir", top / "root"], check=True
    )
    pkgconfig = next(top.glob("root/**/pkgconfig"))
    for file in pkgconfig.iterdir():
        file.write_text(file.read_text().replace("prefix=/", f"prefix={top}/root/", 1))
    environment = os.environ | {
        "PKG_CONFIG_PATH": str(pkgconfig),
        "LDFLAGS": f"-Wl,-rpath,{pkgconfig.parent}",
        "CGO_ENABLED": "0",
        "MAVEN_OPTS": f"{os.environ.get('MAVEN_OPTS', '')} -Dmaven.repo.local={cache}/maven"
        " -Dmaven.artifact.threads=16 -Daether.connector.basic.threads=16",
    }

    def build(name):
        directory = shutil.copytree(EXAMPLES / name, top / name)
        if name != "c":
            shutil.copytree(ROOT / "tests/recipes/outside" / name, directory, dirs_exist_ok=True)
        done = subprocess.run(
            RECIPES[name][0], shell=True, cwd=directory, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return directory

    wanted = {item.callspec.params.get("shop") for item in request.session.items if hasattr(item, "callspec")}
    with ThreadPoolExecutor() as pool:
        yield {name: pool.submit(build, name) for name in RECIPES if name in wanted}


class Shop:
    def __init__(self, name, directory, database, port):
        self.name, self.directory, self.database, self.port = name, directory, database, port
        self.environment = {
            "DATABASE_URL": database.url,
            "JDBC_URL": f"jdbc:mysql://{HOST}:{database.address.port}/{database.name}?user={USER}&password={PASSWORD}",
            "DJANGO_SETTINGS_MODULE": "settings",
            "WEBHOOK_SECRET": SECRET,
            "PORT": str(port),
        }

    def post(self, path, body="{}", headers=None):
        with closing(HTTPConnection(HOST, self.port, timeout=60)) as connection:
            connection.request("POST", path, body.encode(), {"content-type": "application/json", **(headers or {})})
            answer = connection.getresponse()
            return answer.status, answer.read()

    def order(self, order_id, quantity):
        if self.name == "c":
            command = [self.directory / "producer", order_id, str(quantity)]
            return subprocess.run(command, env=self.environment).returncode == 0
        return self.post("/orders", json.dumps({"id": order_id, "quantity": quantity}))[0] == 201

    def deliver(self, order_id, quantity=1, *, message_id=None, key=None, secret=SECRET):
        """Sends what the relay would."""
        body, now = json.dumps({"id": order_id, "quantity": quantity}), datetime.now(UTC)
        message_id = message_id or str(uuid.uuid4())
        headers = {
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Webhook(secret).sign(message_id, now, body),
            "idempotency-key": f'"{key or message_id}"',
        }
        return self.post("/shipping", body, headers)[0]

    def shipped(self, order_id):
        return [n for (n,) in self.database.query("SELECT quantity FROM shipments WHERE order_id = ?", order_id)]


@pytest.fixture(scope="module", params=RECIPES)
def shop(request, builds, tmp_path_factory):
    name = request.param
    directory = builds[name].result()
    with Lab(tmp_path_factory.mktemp(name), shared_servers(request.config)) as lab, closing(Port()) as port:
        engine, options = ("mariadb", "CHARACTER SET utf8mb4") if name == "spring" else ("postgres", "")
        database = lab.database(ENGINES[engine], options)
        for statement in (EXAMPLES / "tables.sql").read_text().split(";")[:-1]:
            database.query(statement)
        shop = Shop(name, directory, database, port.number)
        log = directory / "log"
        service = spawn(["sh", "-c", f"exec {RECIPES[name][1]}"], log, env=shop.environment)
        try:
            wait_for_start(name, service, log, port.is_listening)
            lab.outboxd.write_config((EXAMPLES / "outboxd.yaml").read_text())
            lab.outboxd.start(env=shop.environment)
            yield shop
            lab.finish()
        finally:
            service.kill()
            service.wait()


def test_only_a_committed_transaction_sends(shop):
    """G1"""
    if shop.name != "c":  # tests/test_library.py has this for C.
        assert shop.post("/outside") == (200, b"refused")
    assert not shop.order("sold-out", 1000)
    assert shop.order("订单 '😀'", 2)
    [sent] = shop.database.wait_for_status(status="SUCCESS", msg_key="订单 '😀'")
    assert shop.shipped("订单 '😀'") == [2]
    assert shop.database.status(msg_key="sold-out") == shop.database.status(msg_key="outside") == []
    assert shop.deliver("another", message_id=sent.message_id) == 409


def test_concurrent_repeats_have_one_effect(shop):
    """G8"""
    with ThreadPoolExecutor(8) as pool:
        statuses = pool.map(lambda _: shop.deliver("repeated", message_id="one"), range(16))
    assert sorted(statuses) == [200] * 15 + [201]
    assert shop.shipped("repeated") == [1]


def test_business_key_has_one_effect_and_one_payload(shop):
    """G8"""
    assert [shop.deliver("serial", quantity, key="t:1") for quantity in (1, 1, 2)] == [201, 200, 409]
    assert shop.shipped("serial") == [1]


def test_signed_id_has_one_effect_under_any_key(shop):
    """G8: the signature does not cover idempotency-key."""
    assert [shop.deliver("altered", message_id="two", key=key) for key in ("t:2", "t:3")] == [201, 200]


def test_business_error_is_a_dead_letter_and_not_a_duplicate(shop):
    """G8"""
    shop.database.query("INSERT INTO shipments VALUES ('taken', 7)")
    claims = shop.database.count("outbox_inbox")
    assert shop.order("taken", 1)
    [dead] = shop.database.wait_for_status(status="DEAD", msg_key="taken")
    assert dead.last_error.startswith("HTTP 422")
    assert (shop.shipped("taken"), shop.database.count("outbox_inbox")) == ([7], claims)


def test_wrong_signature_is_refused(shop):
    assert shop.deliver("unsigned", secret=OTHER_SECRET) == 401
    assert shop.shipped("unsigned") == []
