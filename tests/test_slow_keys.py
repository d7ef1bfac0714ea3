"""G6: which keys are set aside in outbox_retry when requests hang or are slow, and which are not."""

import time

import pytest

from tests.support import HANG, Reply, wait_until

pytestmark = pytest.mark.engines("sqlite")

MANY_KEYS = 150
MORE_THAN_A_WINDOW = 4500
ROOMY = {"concurrency": 200}


def hang_all_but_other(request):
    return Reply() if request.key == "other" else HANG


def test_many_hanging_keys_that_fill_memory_hold_back_no_other_key(database, receiver, start_relay):
    """They look like a silent destination, which is given 15 s. The other key must go before any times out."""
    receiver.respond = hang_all_but_other
    database.enqueue_many(MORE_THAN_A_WINDOW, keys=MANY_KEYS)
    other = database.enqueue(key="other")
    start_relay(http={"timeout": "14s"}, **ROOMY)
    receiver.wait_for(other)
    assert database.value("SELECT MAX(retry_count) FROM outbox_retry") == 0


def test_position_passes_many_hanging_requests_while_a_trickle_is_delivered(database, receiver, start_relay):
    """Or a crash would repeat all of the trickle."""
    receiver.respond = hang_all_but_other
    database.enqueue_many(MANY_KEYS, keys=MANY_KEYS)
    start_relay(http={"timeout": "2m"}, **ROOMY)
    for _ in range(20):
        receiver.wait_for(database.enqueue(key="other"))
        time.sleep(0.6)  # Long enough to count as silence.
        if database.status(status="SUCCESS"):
            return
    pytest.fail("no delivery was saved")


def test_many_keys_that_move_together_are_not_set_aside(database, receiver, start_relay):
    """A window of them takes over a second to drain. A hitch of the machine may cost some rows, but not all."""
    receiver.respond = lambda _: Reply(delay=0.08)
    database.enqueue_many(9000, keys=MANY_KEYS)
    start_relay(**ROOMY)
    wait_until(lambda: len(receiver.requests) >= 4000, "a window's worth")
    assert database.count("outbox_retry") + database.count("outbox_history") < 3000
