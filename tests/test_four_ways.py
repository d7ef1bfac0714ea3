import os
import subprocess
import sys

import pytest

from tests.support.four_ways import EXAMPLE, start_four_ways
from tests.support.outboxd import ENVIRONMENT


@pytest.mark.engines("postgres")
def test_each_way_makes_the_same_transfers(lab, engine, database, api):
    """G8, G9, G10"""
    fund = lab.database(engine)
    environment = os.environ | ENVIRONMENT | start_four_ways(lab.outboxd, database, fund, api)
    demo = subprocess.run([sys.executable, EXAMPLE / "compare.py"], env=environment, capture_output=True, text=True)
    assert demo.returncode == 0, demo.stderr
    assert demo.stdout.splitlines() == [
        f"{way}: 3 of 5 made; wallet 100, account 900"
        for way in ("local_transaction", "two_phase_commit", "message_table", "half_message")
    ]
    assert fund.query("SELECT state, COUNT(*) FROM outbox_half GROUP BY 1 ORDER BY 1") == [(2, 3), (3, 2)]
    assert (len(database.status()), len(fund.status())) == (3, 3)
