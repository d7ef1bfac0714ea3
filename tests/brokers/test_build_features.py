"""A build without the optional libraries."""

import json
import subprocess

import pytest

from tests.support.processes import ROOT

pytestmark = [pytest.mark.xdist_group("build"), pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def plain_binary():
    build = ROOT / "build-plain"
    if not (build / "build.ninja").exists():
        options = ["--buildtype=plain", "--werror", "-Dkafka=disabled", "-Drabbitmq=disabled"]
        subprocess.run(["meson", "setup", build, ROOT, *options], check=True)
    subprocess.run(["ninja", "-j2", "-C", build, "outboxd"], check=True)
    return build / "outboxd"


@pytest.mark.parametrize("part", ["routes", "feeds"])
@pytest.mark.parametrize(("kind", "package"), [("kafka", "librdkafka-dev"), ("rabbitmq", "librabbitmq-dev")])
def test_config_that_needs_a_missing_feature_names_the_package(plain_binary, tmp_path, part, kind, package):
    config = {"databases": {"main": {"url": "sqlite:main.db"}}, part: {"one": {kind: {}}}}
    (tmp_path / "outboxd.yaml").write_text(json.dumps(config))
    done = subprocess.run([plain_binary, "run"], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert f"built without {kind}" in done.stderr
    assert f"install {package}" in done.stderr


def test_plain_build_links_no_broker_library(plain_binary):
    libraries = subprocess.run(["ldd", plain_binary], capture_output=True, text=True, check=True).stdout
    assert "libglib" in libraries
    assert "rdkafka" not in libraries
    assert "rabbitmq" not in libraries
