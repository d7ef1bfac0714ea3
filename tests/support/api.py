"""A client of the HTTP API, and the settings that turn the API on."""

import http.client
import json
import ssl
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from email.message import Message
from typing import Any
from urllib.parse import urlencode

from .ports import HOST, Port
from .tls import Certificate
from .waiting import TIMEOUT_SECONDS, wait_until

TOKEN = "token-for-the-tests-only"


@dataclass(frozen=True)
class Answer:
    status: int
    headers: Message
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


class Api:
    """A free port for one relay. Put `settings` under `api` in its config. Any thread may make calls."""

    def __init__(self, certificate: Certificate | None = None) -> None:
        self._port = Port()
        self.port = self._port.number
        self.token = TOKEN
        self.url = f"{'https' if certificate else 'http'}://{HOST}:{self.port}"
        self.settings: dict[str, Any] = {"listen": f"{HOST}:{self.port}", "token": self.token}
        self._tls = ssl.create_default_context(cafile=certificate.ca_file) if certificate else None
        if certificate:
            self.settings |= {"cert_file": str(certificate.cert_file), "key_file": str(certificate.key_file)}

    def connect(self) -> http.client.HTTPConnection:
        if self._tls:
            return http.client.HTTPSConnection(HOST, self.port, timeout=TIMEOUT_SECONDS, context=self._tls)
        return http.client.HTTPConnection(HOST, self.port, timeout=TIMEOUT_SECONDS)

    def call(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        headers: Mapping[str, str] | None = None,
        on: http.client.HTTPConnection | None = None,
    ) -> Answer:
        """Bytes are sent as they are, and other bodies as JSON. `headers` replace the one with the token."""
        if on is None:
            with closing(self.connect()) as connection:
                return self.call(method, path, body, headers=headers, on=connection)
        content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        on.request(method, path, content, {"Authorization": f"Bearer {self.token}"} if headers is None else headers)
        response = on.getresponse()
        return Answer(response.status, response.headers, response.read())

    def expect(self, status: int | None, method: str, path: str, body: Any = None) -> Any:
        """The JSON of an answer that must have this status, or any 2xx if that is None."""
        answer = self.call(method, path, body)
        if answer.status != status and not (status is None and answer.status // 100 == 2):
            raise AssertionError(f"{method} {path[:200]} got {answer.status}: {answer.body[:2000]!r}")
        return answer.json()

    def get(self, path: str, *, expect: int | None = None, **query: Any) -> Any:
        return self.expect(expect, "GET", f"{path}?{urlencode(query, doseq=True)}" if query else path)

    def post(self, path: str, body: Any = None, *, expect: int | None = None) -> Any:
        return self.expect(expect, "POST", path, body)

    def put(self, path: str, body: Any = None, *, expect: int | None = None) -> Any:
        return self.expect(expect, "PUT", path, body)

    def wait_up(self) -> None:
        """Only needed for a relay that is not ready, or that was given the API by a reload."""

        def is_up() -> bool:
            try:
                return self.call("GET", "/healthz").status == 200
            except OSError:
                return False

        wait_until(is_up, "the API to answer")

    def close(self) -> None:
        self._port.close()
