#!/usr/bin/env python3
"""Prints the next COUNT requests that reach 127.0.0.1:PORT, from the background. Usage: receiver.py PORT COUNT"""

import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

PATIENCE_SECONDS = 1800


class Printer(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"])).decode(errors="replace")
        print(f"{self.path} received {self.headers['ce-type']!r}: {body!r}", flush=True)
        self.send_response_only(422 if self.path == "/broken" else 204)
        self.end_headers()


if __name__ == "__main__":
    port, count = map(int, sys.argv[1:])
    HTTPServer.request_queue_size = 128
    server = HTTPServer(("127.0.0.1", port), Printer)
    server.timeout = PATIENCE_SECONDS
    # The port is open by the time that the next command runs.
    if os.fork() == 0:
        for _ in range(count):
            server.handle_request()
