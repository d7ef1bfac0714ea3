"""The checker of `make chaos` catches each kind of violation."""

import pytest

from tests.chaos.books import ACCOUNTS, ROUTE_TOPICS, STEPS, Posting
from tests.chaos.checker import CHANGED, LOST, OUT_OF_ORDER, PHANTOM, Arrival, Audit

POSTINGS = [Posting(1, 1, 100), Posting(2, 1, 200), Posting(1, 2, 300)]


def arrivals_of(posting, steps=range(STEPS)):
    columns = [posting.columns(account, step) for step in steps for account in range(ACCOUNTS)]
    return [
        Arrival(posting.written_us, True, route, f"id of {body}", topic, key, f'"{topic}:{serial_number}"', body)
        for topic, key, serial_number, body in columns
        for route, taken in ROUTE_TOPICS.items()
        if taken == topic
    ]


GOOD = [arrival for posting in POSTINGS for arrival in arrivals_of(posting)]
FIRST, LAST = GOOD[0], GOOD[-1]
SECOND_OF_KEY = arrivals_of(POSTINGS[0], [1])[0]
THIRD_OF_KEY = arrivals_of(POSTINGS[2])[0]


def test_refusals_and_late_repeats_are_no_violation():
    audit = Audit(POSTINGS, [FIRST._replace(acknowledged=False), *GOOD, FIRST._replace(at=400)])
    assert not audit.violations
    assert (audit.messages, audit.refusals, audit.repeated_at, audit.completed_at) == (150, 1, [400], [100, 300, 200])


CASES = {
    "missing on one of its routes": (LOST, GOOD[:-1]),
    "only refused": (LOST, [*GOOD[:-1], LAST._replace(acknowledged=False)]),
    "rolled back": (PHANTOM, [*GOOD, arrivals_of(Posting(1, 2, 250))[0]]),
    "rolled back to a savepoint": (PHANTOM, [*GOOD, arrivals_of(POSTINGS[0], [STEPS])[0]]),
    "on the wrong route": (PHANTOM, [*GOOD, FIRST._replace(route="audit")]),
    "with other bytes": (PHANTOM, [*GOOD, FIRST._replace(body=FIRST.body.replace("]", " ]"))]),
    "without a body": (PHANTOM, [*GOOD, FIRST._replace(body="")]),
    "early within a transaction": (OUT_OF_ORDER, [SECOND_OF_KEY, *GOOD]),
    "early between transactions": (OUT_OF_ORDER, [FIRST, THIRD_OF_KEY, *GOOD]),
    "behind a refusal": (OUT_OF_ORDER, [FIRST._replace(acknowledged=False), SECOND_OF_KEY, *GOOD]),
    "repeated with another id": (CHANGED, [*GOOD, FIRST._replace(id="other")]),
    "repeated with another idempotency key": (CHANGED, [*GOOD, FIRST._replace(idempotency_key='"other"')]),
    "with the id of another": (CHANGED, [FIRST._replace(id=LAST.id), *GOOD[1:]]),
}


@pytest.mark.parametrize(("violation", "arrivals"), CASES.values(), ids=CASES)
def test_violation_is_caught(violation, arrivals):
    audit = Audit(POSTINGS, arrivals)
    assert audit.violations == {violation: 1}
    assert len(audit.examples) == 1
