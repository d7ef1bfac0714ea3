import os
import subprocess
import sys

from tests.support.outboxd import BINARY, ENVIRONMENT
from tests.support.processes import ROOT


def test_shop_delivers_every_committed_order_and_no_other():
    """G1, G4"""
    only_standard_library = "-S"
    demo = subprocess.run(
        [sys.executable, only_standard_library, ROOT / "examples/shop/demo.py", BINARY],
        env=os.environ | ENVIRONMENT,
        capture_output=True,
        text=True,
    )
    assert demo.returncode == 0, demo.stderr
    assert "500 failed" in demo.stdout
    assert "a repeat, ignored" in demo.stdout
    assert "OK: all 9 committed orders reached both services; 3 rolled back reached neither." in demo.stdout


def test_transfer_conserves_money_through_kills_and_a_replay():
    """G8"""
    demo = subprocess.run(
        [sys.executable, "-S", ROOT / "examples/transfer/conserve.py", BINARY],
        env=os.environ | ENVIRONMENT,
        capture_output=True,
        text=True,
    )
    assert demo.returncode == 0, demo.stderr
    assert "no cent was lost or made" in demo.stdout
