"""Runs outboxd with the config of examples/transfer that has all four ways."""

from .api import Api
from .database import Database
from .outboxd import Outboxd
from .ports import HOST
from .processes import ROOT

EXAMPLE = ROOT / "examples/transfer"


def start_four_ways(outboxd: Outboxd, wallet: Database, fund: Database, api: Api) -> dict[str, str]:
    """Returns the environment that the example reads."""
    environment = {
        "WALLET_URL": wallet.url,
        "FUND_URL": fund.url,
        "OUTBOXD_LISTEN": f"{HOST}:{api.port}",
        "OUTBOXD_TOKEN": api.token,
    }
    outboxd.start("--config", EXAMPLE / "four_ways.yaml", env=environment, databases=2)
    api.wait_up()
    return environment
