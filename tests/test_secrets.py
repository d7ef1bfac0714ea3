"""No secret of the config comes out anywhere, while everything that has one fails."""

import base64
from contextlib import closing

import pytest

from tests.support import wait_until
from tests.support.half import Halves
from tests.support.ports import HOST, Port
from tests.support.receiver import Reply

pytestmark = pytest.mark.engines("sqlite")

MARK = "hunter2"
SIGNING_KEY = base64.b64encode(b"twenty-four bytes of key").decode()
LOGIN = f"relay:{MARK}-password"
TOKEN = f"{MARK}-token-of-the-api"
SECRETS = [MARK, SIGNING_KEY, base64.b64encode(LOGIN.encode()).decode()]
READS = ["status", "activity", "dead", "dead/summary", "messages?key=k", "half", "transactions", "transactions/t-1"]
COMMANDS = ["status", "dead list", "show --key k", "half list", "transaction list", "doctor --test-alert --probe http"]


def repeat_credentials(request):
    return Reply(401, body=f"{request.path} {request.headers['authorization']} {request.headers['x-key']}".encode())


def config_with_secrets(database, receiver, api, nobody):
    http = {"url": f"http://{LOGIN}@{HOST}:{receiver.port}/{MARK}?key={MARK}-key", "headers": {"x-key": f"{MARK}-key"}}
    signed = {**http, "secret": f"whsec_{SIGNING_KEY}"}
    sasl = {"security.protocol": "sasl_plaintext", "sasl.mechanism": "PLAIN", "sasl.username": "relay"}
    kafka = {"brokers": nobody, "properties": {**sasl, "sasl.password": MARK, "debug": "all"}}
    rabbitmq = {"url": f"amqp://{LOGIN}@{nobody}/"}
    rocketmq = {"name_servers": nobody, "access_key": "relay", "secret_key": MARK, "security_token": MARK}
    sinks = {
        "http": signed,
        "kafka": {**kafka, "timeout": "1s"},
        "rabbitmq": {**rabbitmq, "exchange": "events", "timeout": "1s"},
        "rocketmq": {**rocketmq, "timeout": "1s"},
        "sql": {"database": "postgres", "statements": [{"run": "DELETE FROM account"}], "timeout": "1s"},
    }
    return {
        "databases": {
            "main": {"url": database.url},
            "postgres": {"url": f"postgresql://{LOGIN}@{nobody}/shop?sslpassword={MARK}"},
            "mysql": {"url": f"mysql://{LOGIN}@{nobody}/shop"},
        },
        "routes": {kind: {"from": "main", kind: sink, "retry": {"max_retries": 0}} for kind, sink in sinks.items()},
        "feeds": {
            "kafka": {"into": "main", "kafka": {**kafka, "topics": "events", "group": "relay"}},
            "rabbitmq": {"into": "main", "rabbitmq": {**rabbitmq, "queue": "events"}},
        },
        "half": {
            "database": "main",
            "check_after": "1ms",
            "max_checks": 1,
            "checks": {"http": {"http": signed}, "mysql": {"database": "mysql"}},
        },
        "transactions": {"database": "main", "define": {"transfer": [{"http": signed}]}},
        "alerts": {
            **{kind: {kind: http} for kind in ("alertmanager", "slack", "wecom")},
            **{kind: {kind: {**http, "secret": MARK}} for kind in ("dingtalk", "feishu")},
            "webhook": {"webhook": signed},
        },
        "api": {**api.settings, "token": TOKEN},
    }


@pytest.mark.no_audit  # The probe is in no database.
def test_no_secret_is_shown_while_everything_fails(database, receiver, outboxd, api):
    receiver.respond = repeat_credentials
    api.token = TOKEN
    with closing(Port()) as port:
        config = config_with_secrets(database, receiver, api, f"{HOST}:{port.number}")
        outboxd.write_config(config)
        relay = outboxd.start()
        database.enqueue("{}", key="k")
        for check in config["half"]["checks"]:
            Halves(api, check).reserve(check)
        assert api.put("/v1/transactions/t-1", {"name": "transfer", "params": {}})["state"] == "aborted"
        wait_until(lambda: database.count("outbox_dead") == len(config["routes"]), "every route to fail")
        for check in config["half"]["checks"]:
            Halves(api, check).wait_for(check, "unanswered")
        for subject in ("feed kafka", "feed rabbitmq", *(f"channel {name}" for name in config["alerts"])):
            relay.wait_for_log(f"warning: {subject}: ")

        paths = ["/metrics", "/readyz", "/v1/doctor", *(f"/v1/{path}" for path in READS)]
        shown = {path: api.call("GET", path).body.decode() for path in paths}
        for command in COMMANDS:
            result = outboxd.run(*command.split(), expect=None)
            assert result.returncode != 2, result.stderr
            shown[command] = result.stdout + result.stderr
        relay.kill()  # A stop would wait for the channels.

    shown["log"] = relay.log
    shown["alerts"] = "".join(body.decode() for body in receiver.bodies())
    assert "HTTP 401: " in shown["/v1/dead"], "the answer is quoted"
    leaks = [
        (place, line) for place, text in shown.items() for line in text.splitlines() if any(s in line for s in SECRETS)
    ]
    assert leaks == []
