"""The config as the binary reads it from a file. tests/unit/test_config.c goes through each setting and mistake."""

import pytest

CLEAN = """\
databases:
  shop:
    url: sqlite:shop.db
routes:
  sms:
    topics:
      - "order.#"
    http: {url: "http://127.0.0.1:1/"}
"""


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        ("\n# 商店\n---\n" + CLEAN.replace("\n", "  \n\n").rstrip()).encode(),
    ],
    ids=["clean", "bom-crlf", "utf-16", "blank-lines"],
)
def test_file_reads_the_same_however_it_was_saved(outboxd, saved):
    outboxd.write_config(saved)
    outboxd.run("init")
    [route] = outboxd.run("status", "--json").json()["routes"]
    assert (route["database"], route["route"], route["state"]) == ("shop", "sms", "unregistered")


@pytest.mark.parametrize("url", ["sqlite:shop.db", "sqlite://shop.db"])
def test_relative_path_starts_at_the_config_file(outboxd, url):
    (outboxd.directory / "etc").mkdir()
    outboxd.write_config({"databases": {"shop": {"url": url}}}, "etc/relay.yaml")
    outboxd.run("init", "--config", "etc/relay.yaml")
    assert [path.relative_to(outboxd.directory).as_posix() for path in outboxd.directory.rglob("*.db")] == [
        "etc/shop.db"
    ]


def test_url_comes_from_the_environment(outboxd):
    outboxd.write_config('databases: {shop: {url: "${SHOP_URL}"}}')
    assert "outboxd.yaml:1:25: databases.shop.url: the environment variable SHOP_URL is not set" in (
        outboxd.run("init", expect=2).stderr
    )
    outboxd.run("init", env={"SHOP_URL": "sqlite:商店 #1.db", "LC_ALL": "C"})
    assert (outboxd.directory / "商店 #1.db").exists()


def test_mistake_has_its_place_and_a_hint(outboxd):
    outboxd.write_config(CLEAN + "    retry: {max_retrys: 3}\n")
    assert outboxd.run("run", expect=2).stderr == (
        'outboxd: outboxd.yaml:9:13: routes.sms.retry: unknown key "max_retrys"\nhint: did you mean "max_retries"?\n'
    )


@pytest.mark.parametrize(
    ("path", "cause"), [("absent.yaml", "No such file"), (".", "Is a directory"), ("/dev/zero", "larger than 1 MiB")]
)
def test_unreadable_file_is_named(outboxd, path, cause):
    assert f"{path}: {cause}" in outboxd.run("status", "--config", path, expect=2).stderr


@pytest.mark.parametrize(
    "url", ["postgres:/u:hunter2@h/d", "postgresql://u:hunter2%zz@127.0.0.1:1/d", "mysql://u:hunter2@127.0.0.1:x/d"]
)
def test_bad_url_is_refused_without_its_password(outboxd, url):
    outboxd.write_config({"databases": {"good": {"url": "sqlite:good.db"}, "shop": {"url": url}}})
    error = outboxd.run("init", expect=2).stderr
    assert "shop" in error
    assert "hunter2" not in error
    assert not (outboxd.directory / "good.db").exists()
