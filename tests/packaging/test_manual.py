"""Runs the commands of the README and the quick start as they are written, in a clone."""

import os
import re
import subprocess
from contextlib import ExitStack, closing

import pytest
import yaml

from tests.support.ports import Port
from tests.support.processes import ROOT
from tests.support.waiting import wait_until

pytestmark = pytest.mark.timeout(1200)


def blocks(page, language):
    found = re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)
    return [text for each, text in found if each == language]


def follow(page, clone, log, replacements, env=None):
    """Only ports and the replacements differ from the page. Every line of output that it shows must appear."""
    script = "".join(blocks(clone / page, "sh"))
    with ExitStack() as ports:
        free = {usual: str(ports.enter_context(closing(Port())).number) for usual in ("8080", "7480")}
        script = re.sub("|".join(free), lambda usual: free[usual[0]], script)
        for old, new in replacements.items():
            assert old in script
            script = script.replace(old, new)
        with log.open("w") as output:
            environment = os.environ | {"no_proxy": "*"} | (env or {})
            done = subprocess.run(["bash", "-exc", script], cwd=clone, stdout=output, stderr=output, env=environment)
    assert done.returncode == 0, log.read_text()[-4000:]
    shown = "".join(blocks(clone / page, "")).splitlines()
    assert shown
    assert set(shown) <= set(log.read_text().splitlines()), log.read_text()[-4000:]


def test_readme_delivers_a_message_and_installs(clone, tmp_path, receiver):
    assert "make test" in (ROOT / ".ci/run").read_text().splitlines()
    prefix = tmp_path / "prefix"
    follow("README.md", clone, tmp_path / "log", {"make test": ":"}, env={"PREFIX": str(prefix)})

    def installed(*arguments):
        subprocess.run([prefix / "bin/outboxd", *arguments, "--db", "sqlite:away.db"], cwd=tmp_path, check=True)

    installed("init")
    installed("send", "order.created", "from the installed binary")
    installed("run", "--to", receiver.url, "--drain")
    assert receiver.bodies() == [b"from the installed binary"]
    assert f"ExecStart={prefix}/bin/outboxd " in (prefix / "lib/systemd/system/outboxd.service").read_text()


def test_quick_start_delivers_and_repairs(clone, tmp_path, empty_database):
    url = {"postgresql://localhost/shop": f"'{empty_database.url}'"}
    follow("docs/quick-start.md", clone, tmp_path / "log", url)
    assert """received 'order.created': '{"id":43}'""" not in (tmp_path / "log").read_text()


def test_kubernetes_config_loads_and_its_probes_answer(database, outboxd, tmp_path):
    objects = {each["kind"]: each for each in yaml.safe_load_all((ROOT / "examples/kubernetes/outboxd.yaml").open())}
    config = yaml.safe_load(objects["ConfigMap"]["data"]["outboxd.yaml"])
    [container] = objects["Deployment"]["spec"]["template"]["spec"]["containers"]
    assert config["api"]["listen"] == f"0.0.0.0:{container['ports'][0]['containerPort']}"
    with closing(Port()) as port, closing(Port()) as nobody:
        config["api"]["listen"] = f"127.0.0.1:{port.number}"
        config["routes"]["sms"]["http"]["url"] = f"http://127.0.0.1:{nobody.number}"
        config["alerts"]["oncall"]["alertmanager"]["url"] = f"http://127.0.0.1:{nobody.number}"
        outboxd.write_config(config)
        secret = {"DATABASE_URL": database.url, "SMS_SECRET": "whsec_" + "c2VjcmV0" * 4, "OUTBOXD_TOKEN": "t" * 32}
        outboxd.start(env=secret)
        for probe in ("livenessProbe", "readinessProbe"):
            call = ["curl", "--noproxy", "*", "-fs", config["api"]["listen"] + container[probe]["httpGet"]["path"]]
            wait_until(lambda call=call: subprocess.run(call).returncode == 0, probe)
