"""The SQL of docs/migrating.md."""

import re
from contextlib import closing
from urllib.parse import unquote

import pytest

from tests.support.processes import ROOT

MOVE, COUNT_LEFT = re.findall(r"```sql\n(.*?);\n```", (ROOT / "docs/migrating.md").read_text(), re.DOTALL)
STEPS = MOVE.split(";")
ADD = "INSERT INTO local_message VALUES (?, ?, 'order.paid', 'key', ?, ?)"


@pytest.mark.engines("postgres", "mysql")
@pytest.mark.parametrize("late_commit_after", range(len(STEPS)))
def test_each_unsent_row_is_moved_once(database, receiver, start_relay, late_commit_after):
    """G1, G3"""
    database.query(
        "CREATE TABLE local_message (id BIGINT PRIMARY KEY, message_id VARCHAR(64), topic VARCHAR(64),"
        " biz_key VARCHAR(64), payload TEXT, status VARCHAR(16))"
    )
    for n, status in [(4, "SENDING"), (1, "SUCCESS"), (2, "FAIL"), (3, "INIT")]:
        database.query(ADD, n, f"old: {n}", str(n), status)
    start_relay()
    late = database.begin()
    late.query(ADD, 5, "old: 5", "5", "INIT")

    with closing(database.connect()) as mover:
        if database.dialect == "mysql":
            mover.query("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
        for interrupted_at in range(1, len(STEPS)):
            for step in [*STEPS[:interrupted_at], "ROLLBACK"]:
                mover.query(step)
        assert database.value(COUNT_LEFT) == 3
        for n, step in enumerate(STEPS * 3):
            mover.query(step)
            if n == late_commit_after:
                late.commit()

    assert database.value(COUNT_LEFT) == 0
    assert len(database.wait_for_status(4, status="SUCCESS")) == len(database.status()) == 4
    assert receiver.bodies() == [b"2", b"3", b"4", b"5"]
    # What the consumer's old check is given, to drop a row that the old job had delivered without knowing it.
    old_ids = [
        unquote(request.headers["idempotency-key"].strip('"').partition(":")[2]) for request in receiver.requests
    ]
    assert old_ids == [f"old: {n}" for n in (2, 3, 4, 5)]
