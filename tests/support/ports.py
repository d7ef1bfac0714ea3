"""Free loopback ports."""

import socket

HOST = "127.0.0.1"


class Port:
    """A port that the kernel gives nobody else until close(), even while its server is down.

    It is bound but not listening, so connections are refused and a server with SO_REUSEADDR can still take it.
    """

    def __init__(self) -> None:
        self._socket = socket.socket()
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._socket.bind((HOST, 0))
        self.number: int = self._socket.getsockname()[1]

    def is_listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.number)) == 0

    def close(self) -> None:
        self._socket.close()
