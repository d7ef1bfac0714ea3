"""Places orders while outboxd runs, then checks who heard of them. Usage: demo.py PATH_TO_OUTBOXD"""

import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from services import Service
from shop import open_shop, place_order

CONFIG = Path(__file__).with_name("outboxd.yaml")


def wait_for_delivery(db: sqlite3.Connection) -> None:
    deadline = time.monotonic() + 60
    while db.execute("SELECT COUNT(*) FROM outbox_status WHERE status <> 'SUCCESS'").fetchone()[0] > 0:
        if time.monotonic() > deadline:
            sys.exit("FAILED: messages are still pending after a minute")
        time.sleep(0.1)


def check(service: Service, orders: list[int], topics: list[str]) -> None:
    if service.topics_by_order != dict.fromkeys(orders, topics):
        sys.exit(f"FAILED: orders {orders} were committed, but {service.name} got {dict(service.topics_by_order)}")


def main(outboxd: str, shop_file: Path) -> None:
    sms = Service("sms", flaky=False)
    logistics = Service("logistics", flaky=True)
    os.environ.update(SHOP_FILE=str(shop_file), SMS_URL=sms.url, LOGISTICS_URL=logistics.url)

    subprocess.run([outboxd, "init", "--config", CONFIG], check=True)
    db = open_shop(shop_file)
    with subprocess.Popen([outboxd, "run", "--config", CONFIG]) as relay:
        try:
            attempted = range(1, 13)
            for order_id in attempted:
                placed = place_order(db, order_id, "tea" if order_id % 2 else "teapot")
                print(f"shop       order {order_id:<3} {'committed' if placed else 'sold out, rolled back'}\n", end="")
            wait_for_delivery(db)
            subprocess.run([outboxd, "status", "--config", CONFIG], check=True)
        finally:
            relay.terminate()
    if relay.returncode != 0:
        sys.exit(f"FAILED: outboxd exited with {relay.returncode}")

    orders = [order_id for (order_id,) in db.execute("SELECT id FROM orders")]
    check(sms, orders, ["order.created"])
    check(logistics, orders, ["order.created", "order.paid"])
    rolled_back = len(attempted) - len(orders)
    print(f"\nOK: all {len(orders)} committed orders reached both services; {rolled_back} rolled back reached neither.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as directory:
        main(sys.argv[1], Path(directory, "shop.db"))
