"""Places that alerts go to: a recording stand-in for any channel, and a real Alertmanager."""

import json
import urllib.request
from pathlib import Path
from typing import Any

from .ports import HOST, Port
from .processes import spawn
from .receiver import Receiver
from .waiting import wait_until


class Channel(Receiver):
    """Its methods read what the webhook channel sends."""

    def alerts(self, **wanted: object) -> list[dict[str, Any]]:
        """The acknowledged ones that have these members, without repeats."""
        bodies = {request.id: json.loads(request.body) for request in list(self.requests) if request.acknowledged}
        return [alert for alert in bodies.values() if all(alert.get(name) == value for name, value in wanted.items())]

    def wait_for_alert(self, **wanted: object) -> dict[str, Any]:
        return wait_until(lambda: self.alerts(**wanted), f"an alert with {wanted}")[0]

    def dead_count(self) -> int:
        return sum(alert["count"] for alert in self.alerts(kind="dead_letters"))


class Alertmanager:
    """Alone, with no cluster, and keeping nothing over a restart."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._port = Port()
        self.url = f"http://{HOST}:{self._port.number}"
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        (directory / "alertmanager.yaml").write_text("route: {receiver: nobody}\nreceivers: [{name: nobody}]\n")
        self._start()

    def firing(self) -> list[dict[str, Any]]:
        with self._opener.open(f"{self.url}/api/v2/alerts", timeout=10) as answer:
            alerts: list[dict[str, Any]] = json.load(answer)
        return alerts

    def restart(self) -> None:
        self._stop()
        self._start()

    def close(self) -> None:
        self._stop()
        self._port.close()

    def _start(self) -> None:
        self._process = spawn(
            [
                "prometheus-alertmanager",
                "--config.file=alertmanager.yaml",
                "--storage.path=alertmanager",
                "--cluster.listen-address=",
                f"--web.listen-address={HOST}:{self._port.number}",
            ],
            self._directory / "alertmanager.log",
        )
        wait_until(self._answers, "Alertmanager")

    def _stop(self) -> None:
        self._process.kill()
        self._process.wait()

    def _answers(self) -> bool:
        try:
            self.firing()
        except OSError:
            return False
        return True
