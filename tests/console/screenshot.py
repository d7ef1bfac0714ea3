"""Makes docs/console.png from a real relay under made-up traffic: make screenshot"""

import math
import random
import tempfile
from pathlib import Path
from typing import Any

from playwright.sync_api import Page

from tests.support import ENGINES, Database, Lab
from tests.support.api import Api
from tests.support.browser import chromium, sign_in
from tests.support.processes import ROOT

SECONDS = 45
PAUSE_AT_SECOND = 12
REJECTED = 422


def stage(lab: Lab, api: Api) -> Database:
    database, receiver = lab.database(ENGINES["sqlite"]), lab.receiver()
    receiver.respond = lambda request: REJECTED if request.path == "/sms" and random.random() < 0.01 else 200
    routes: dict[str, dict[str, Any]] = {
        "payments": {"topics": ["order.paid"]},
        "sms": {"topics": ["order.#"], "http": {"dead_on": [REJECTED]}},
        "warehouse": {"topics": ["order.created"]},
    }
    lab.configure(database, receiver, routes, api=api.settings)
    lab.outboxd.start()
    return database


def play(database: Database, api: Api, page: Page) -> None:
    for tick in range(SECONDS * 4):
        if tick == PAUSE_AT_SECOND * 4:
            api.post("/v1/routes/warehouse/pause")
        database.enqueue_many(round(40 + 18 * math.sin(tick / 17) + random.uniform(0, 20)), topic="order.created")
        database.enqueue_many(round(25 + 12 * math.sin(tick / 11) + random.uniform(0, 15)), topic="order.paid")
        page.wait_for_timeout(250)


def main() -> None:
    with tempfile.TemporaryDirectory() as directory, Lab(Path(directory)) as lab, chromium() as browser:
        api = Api()
        database = stage(lab, api)
        page = browser.new_page(viewport={"width": 1120, "height": 800})
        sign_in(page, api)
        play(database, api, page)
        page.screenshot(path=ROOT / "docs/console.png")


if __name__ == "__main__":
    main()
