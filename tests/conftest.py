"""Fixtures over tests/support. CONTRIBUTING.md shows how to write a test with them."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import astuple

import pytest

from tests.support import ENGINES, Authority, Lab, Server
from tests.support.alerts import Channel
from tests.support.api import Api
from tests.support.connections import Address
from tests.support.http_servers import Http2Front
from tests.support.transfers import Service, Transfers

SHARED_SERVERS = pytest.StashKey[dict[str, Address]]()
ROOM_FOR_ALL_WORKERS = {
    "postgres": {"max_connections": 800, "max_prepared_transactions": 400},
    "mysql": {"max_connections": 800},
}


def pytest_addoption(parser):
    parser.addoption("--engines", default="postgres,mariadb,sqlite", help=f"some of {', '.join(ENGINES)}")


def selected_engines(config):
    names = config.getoption("engines").split(",")
    if unknown := set(names) - set(ENGINES):
        raise pytest.UsageError(f"unknown engine {unknown.pop()}; there are {', '.join(ENGINES)}")
    return [ENGINES[name] for name in names]


def shared_servers(config):
    """One server for each engine: started by the main process on first need, and used by all its workers."""
    if hasattr(config, "workerinput"):
        return {fields[0]: Address(*fields) for fields in config.workerinput["servers"]}
    if SHARED_SERVERS not in config.stash:
        with ThreadPoolExecutor() as pool:
            engines = [each for each in selected_engines(config) if each.dialect != "sqlite"]
            launches = [pool.submit(Server.launch, each, ROOM_FOR_ALL_WORKERS[each.dialect]) for each in engines]
        for launch in launches:
            if launch.exception() is None:
                config.add_cleanup(launch.result().close)
        try:
            config.stash[SHARED_SERVERS] = {each.result().engine.name: each.result().address for each in launches}
        except RuntimeError as error:
            pytest.exit(str(error), returncode=1)
    return config.stash[SHARED_SERVERS]


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["servers"] = [astuple(address) for address in shared_servers(node.config).values()]


def pytest_generate_tests(metafunc):
    if "engine" in metafunc.fixturenames:
        metafunc.parametrize("engine", selected_engines(metafunc.config), ids=lambda engine: engine.name)


def pytest_collection_modifyitems(items):
    """A case for an engine that its test is not about does not exist, rather than being skipped."""

    def applies(item):
        marker = item.get_closest_marker("engines")
        engine = item.callspec.params.get("engine") if hasattr(item, "callspec") else None
        if marker is None or engine is None:
            return True
        if unknown := set(marker.args) - {name for each in ENGINES.values() for name in (each.name, each.dialect)}:
            raise pytest.UsageError(f"{item.nodeid}: unknown engine {unknown.pop()}")
        return engine.name in marker.args or engine.dialect in marker.args

    items[:] = filter(applies, items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """The closing checks are part of the test, so that they fail it."""
    lab = getattr(item, "funcargs", {}).get("lab")
    try:
        result = yield
        if lab is not None:
            lab.finish(audited=item.get_closest_marker("no_audit") is None)
        return result
    finally:
        if lab is not None:
            item.add_report_section("call", "outboxd", lab.outboxd.transcript())


@pytest.fixture
def lab(request, tmp_path):
    """Makes further databases, receivers, proxies and private servers, and cleans up after them."""
    with Lab(tmp_path, shared_servers(request.config)) as lab:
        yield lab


@pytest.fixture
def outboxd(lab):
    return lab.outboxd


@pytest.fixture
def database(lab, engine):
    """A fresh database after `outboxd init`, on each selected engine."""
    return lab.database(engine)


@pytest.fixture
def empty_database(lab, engine):
    """A fresh database without tables. For SQLite the file does not exist yet."""
    return lab.database(engine, init=False)


@pytest.fixture
def server(lab, engine):
    """A private server; lab.database(server) makes a database on it. Not for SQLite."""
    return lab.server(engine)


@pytest.fixture
def proxy(lab, database):
    """To the database's server; database.url_with(port=proxy.port) goes through it. Not for SQLite."""
    return lab.proxy(database.address.port)


@pytest.fixture
def receiver(lab):
    return lab.receiver()


@pytest.fixture
def new_channel():
    """Makes receivers for alerts, which the audit leaves alone."""
    channels = []

    def make():
        channels.append(Channel())
        return channels[-1]

    yield make
    for each in channels:
        each.close()


@pytest.fixture
def channel(new_channel):
    return new_channel()


@pytest.fixture
def new_api():
    """Makes clients of the API, each with a port for one relay."""
    with ExitStack() as cleanup:
        yield lambda certificate=None: cleanup.enter_context(closing(Api(certificate)))


@pytest.fixture
def api(new_api):
    """Put `api.settings` under `api` in the config: lab.configure(database, receiver, routes, api=api.settings)."""
    return new_api()


@pytest.fixture
def new_transfers(lab):
    """Makes two databases with accounts, for two-phase transactions; see Transfers."""
    with ExitStack() as made:
        yield lambda *databases: made.enter_context(closing(Transfers(lab, *databases)))


@pytest.fixture
def transfers(lab, engine, new_transfers):
    return new_transfers(lab.database(engine), lab.database(engine))


@pytest.fixture
def service():
    """An HTTP participant in them."""
    with closing(Service()) as made:
        yield made


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


@pytest.fixture
def start_relay(lab, database, receiver):
    """Starts a relay with the given routes, or else one route, "hook", with the given settings."""

    def start(routes=None, **settings):
        lab.configure(database, receiver, routes or {"hook": settings})
        return lab.outboxd.start()

    return start


@pytest.fixture(params=["http1", "http1-tls", "http2", "http2-tls"])
def endpoint(request, receiver, tmp_path):
    """Settings under `http` that reach the receiver, in each protocol."""
    if request.param == "http1":
        yield {"url": receiver.url}
        return
    certificate = Authority(tmp_path).issue() if request.param.endswith("tls") else None
    settings = {"version": "1.1" if request.param == "http1-tls" else "2"}
    with closing(Http2Front(tmp_path, receiver, certificate)) as front:
        yield {"url": front.url, **settings} | ({"ca_file": certificate.ca_file} if certificate else {})
