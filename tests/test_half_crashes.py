"""Half messages: kill -9 at each statement that the daemon sends for one, and lost answers. G9."""

import http.client
import itertools
import os
import signal

import pytest

from tests.support.half import Halves, answering, assert_released, begin_business
from tests.support.proxy import Fault
from tests.support.waiting import wait_until


class Trap:
    """A proxy's rule. The steps of a message are the packets that name it, and the COMMIT that follows one.

    A step that commits counts twice: once it is lost, and once it gets through and its answer is lost.
    """

    def __init__(self, half_id, step, spring):
        self._name = half_id.encode()
        self._left = step
        self._spring = spring
        self._open = set()
        self.sprung = False

    def __call__(self, packet):
        commits = b"COMMIT\0" in packet.data or packet.data.endswith(b"COMMIT")
        if self._name in packet.data:
            self._open.add(packet.connection)
        elif not (commits and packet.connection in self._open):
            return None
        if commits:
            self._open.discard(packet.connection)
        for fault in (Fault.CUT, Fault.LOSE_REPLY) if commits else (Fault.CUT,):
            self._left -= 1
            if self._left == 0:
                self.sprung = True
                self._spring()
                return fault
        return None


@pytest.fixture
def halves(api):
    return Halves(api, "own")


@pytest.fixture
def configure(lab, database, receiver, api, proxy):
    def configure(check_after, **checks):
        half = {"check_after": check_after, "checks": {"own": {"database": "main"}, **checks}}
        lab.configure(database.url_with(port=proxy.port), receiver, {"hook": {}}, api=api.settings, half=half)

    return configure


def kill_at_each_step(outboxd, proxy, name, flow):
    """Runs the flow with a new id and daemon for each step, until it ends unharmed. Returns the ids."""
    ids = []
    for step in itertools.count(1):
        ids.append(f"{name}-{step:03}")
        relay = outboxd.start()
        trap = proxy.rule = Trap(ids[-1], step, lambda pid=relay.pid: os.kill(pid, signal.SIGKILL))
        try:
            flow(ids[-1], trap)
        except (OSError, http.client.HTTPException):
            assert trap.sprung
        proxy.rule = lambda _: None
        relay.kill()
        if not trap.sprung:
            return ids
    raise AssertionError


@pytest.mark.engines("postgres", "mysql")
def test_kill_at_each_step_of_the_calls(database, receiver, outboxd, proxy, halves, configure):
    configure("1d")
    acknowledged = {}

    def flow(half_id, _):
        assert halves.reserve(half_id).status == 201
        acknowledged[half_id] = "reserved"
        if half_id.startswith("commits"):
            begin_business(database, half_id).commit()
            acknowledged[half_id] = halves.confirm(half_id).json()["state"]
        else:
            acknowledged[half_id] = halves.cancel(half_id).json()["state"]

    committed = kill_at_each_step(outboxd, proxy, "commits", flow)
    failed = kill_at_each_step(outboxd, proxy, "fails", flow)
    assert min(len(committed), len(failed)) >= (7 if database.dialect == "postgres" else 9)

    outboxd.start()
    for half_id, state in acknowledged.items():
        assert halves.show(half_id)["state"] in (state, "confirmed" if half_id in committed else "cancelled")
    for half_id in committed:
        assert halves.reserve(half_id).status in (200, 201)
        assert halves.confirm(half_id).status == 200
    for half_id in failed:
        assert halves.cancel(half_id).status == 200
    assert_released(database, receiver, *committed)


@pytest.mark.engines("postgres")
def test_kill_at_each_step_of_a_check(database, receiver, outboxd, proxy, halves, configure):
    configure("1ms")
    reserved = []

    def flow(half_id, trap):
        if half_id.startswith("commits"):
            begin_business(database, half_id).commit()
        halves.reserve(half_id)
        reserved.append(half_id)
        wait_until(lambda: trap.sprung or database.value("SELECT state FROM outbox_half WHERE id = ?", half_id) >= 2)

    for name in ("commits", "fails"):
        assert len(kill_at_each_step(outboxd, proxy, name, flow)) >= 12
    outboxd.start()
    wait_until(lambda: database.count("outbox_half WHERE state < 2") == 0)
    stored = [half_id for (half_id,) in database.query("SELECT id FROM outbox_half")]
    assert set(reserved) <= set(stored)
    assert_released(database, receiver, *(half_id for half_id in stored if half_id.startswith("commits")))


@pytest.mark.engines("postgres")
def test_kill_during_a_check_back_leaves_it_to_the_next_instance(
    database, receiver, outboxd, channel, halves, configure
):
    configure("1ms", web={"http": {"url": channel.url, "timeout": "1s"}})
    channel.respond = answering("rollback", hang=True)
    relay = outboxd.start()
    halves.reserve("a", check="web")
    channel.wait_for_requests()
    relay.kill()
    channel.respond = answering("commit")
    outboxd.start()
    assert_released(database, receiver, "a")


@pytest.mark.engines("postgres", "mysql")
def test_call_whose_commit_is_unknown_says_so_and_can_be_repeated(
    database, receiver, outboxd, proxy, halves, configure
):
    configure("1d")
    outboxd.start()
    last_steps = (3, 3) if database.dialect == "postgres" else (4, 5)
    for call, step in zip((halves.reserve, halves.confirm), last_steps, strict=True):
        proxy.rule = Trap("half-1", step, lambda: None)
        refused = call("half-1")
        assert refused.status == 503
        assert "may or may not" in refused.json()["hint"]
        assert call("half-1").status == 200
    assert_released(database, receiver, "half-1")
