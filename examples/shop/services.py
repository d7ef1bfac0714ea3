"""The services that hear of orders."""

import json
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, HTTPServer


class Service(HTTPServer):
    """Listens on a free port. If flaky, it fails every fourth request, half of the time after doing the work."""

    request_queue_size = 128

    def __init__(self, name: str, *, flaky: bool) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.name = name
        self.flaky = flaky
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self.request_count = 0
        self.seen: set[str] = set()
        self.topics_by_order: dict[int, list[str]] = defaultdict(list)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def receive(self, idempotency_key: str, topic: str, order_id: int) -> int:
        """Returns the HTTP status."""
        self.request_count += 1
        if self.flaky and self.request_count % 8 == 4:
            return self.report(topic, order_id, 500, "failed")

        # Delivery is at least once. A real service stores this key in the transaction that does the work.
        if idempotency_key in self.seen:
            return self.report(topic, order_id, 200, "a repeat, ignored")
        self.seen.add(idempotency_key)
        self.topics_by_order[order_id].append(topic)

        if self.flaky and self.request_count % 8 == 0:
            return self.report(topic, order_id, 500, "done, but answered with an error")
        return self.report(topic, order_id, 200, "done")

    def report(self, topic: str, order_id: int, status: int, outcome: str) -> int:
        print(f"{self.name:<10} order {order_id:<3} {topic:<14} {status} {outcome}\n", end="")
        return status


class Handler(BaseHTTPRequestHandler):
    server: Service

    def do_POST(self) -> None:
        order = json.loads(self.rfile.read(int(self.headers["content-length"])))
        status = self.server.receive(self.headers["idempotency-key"], self.headers["ce-type"], order["order_id"])
        self.send_response(status)
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass
