"""A test with the `broker` fixture runs on each broker, or on those that its `brokers` mark names."""

import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.brokers.broker import FeedBroker
from tests.brokers.kafka import Kafka
from tests.brokers.rabbitmq import RabbitMQ
from tests.brokers.rocketmq import RocketMQ

BROKERS = {
    "kafka": Kafka,
    "rabbitmq": RabbitMQ,
    "rocketmq": RocketMQ,
}
TIME_TO_INSTALL = pytest.mark.timeout(900)  # Whichever test comes first downloads its broker, in turn with the others.


def pytest_generate_tests(metafunc):
    if "broker_name" not in metafunc.fixturenames:
        return
    marker = metafunc.definition.get_closest_marker("brokers")
    names = marker.args if marker else BROKERS
    if "feed_broker" in metafunc.fixturenames:
        names = [name for name in names if issubclass(BROKERS[name], FeedBroker)]
    # With --dist loadgroup, one worker has all the tests of a broker, and so starts it once.
    cases = [pytest.param(name, marks=[pytest.mark.xdist_group(name), TIME_TO_INSTALL]) for name in names]
    metafunc.parametrize("broker_name", cases)


@pytest.fixture(scope="session")
def running_broker():
    made = {}
    with ExitStack() as cleanup:

        def get(name):
            if name not in made:
                directory = Path(tempfile.mkdtemp(prefix=f"outboxd-{name}-"))
                cleanup.callback(shutil.rmtree, directory)
                made[name] = BROKERS[name](directory)
                cleanup.callback(made[name].close)
            made[name].start()
            return made[name]

        yield get


@pytest.fixture
def broker(running_broker, broker_name):
    return running_broker(broker_name)


@pytest.fixture
def feed_broker(broker):
    """The same, for only those that have a feed."""
    return broker


@pytest.fixture
def destination(broker):
    return broker.destination()


@pytest.fixture
def relay_to(outboxd, database):
    """Starts a relay with one route, "out": a sink as Broker.sink gives it, and quick retries unless told otherwise."""

    def start(sink, **settings):
        route = {**sink, "retry": {"backoff": ["200ms"], "max_retries": 100_000}, **settings}
        outboxd.write_config({"databases": {"main": {"url": database.url}}, "routes": {"out": route}})
        return outboxd.start()

    return start
