"""Reads a relay's /metrics."""

from collections.abc import Mapping

from .api import Api
from .waiting import wait_until


def scrape_text(api: Api) -> str:
    answer = api.call("GET", "/metrics", headers={})
    if answer.status != 200:
        raise AssertionError(f"/metrics got {answer.status}: {answer.body!r}")
    return answer.body.decode()


def scrape(api: Api) -> dict[str, float]:
    """By series, written without the prefix and the quotes: `route_dead_messages{database=main,route=hook}`."""
    lines = [line.rpartition(" ") for line in scrape_text(api).splitlines() if not line.startswith("#")]
    return {series.removeprefix("outboxd_").replace('"', ""): float(value) for series, _, value in lines}


def wait_for_metrics(api: Api, wanted: Mapping[str, float]) -> dict[str, float]:
    """Returns the first scrape that has these values."""
    latest: dict[str, float] = {}

    def matching() -> dict[str, float] | None:
        nonlocal latest
        latest = scrape(api)
        return latest if wanted.items() <= latest.items() else None

    try:
        return wait_until(matching, f"the metrics {wanted}")
    except TimeoutError as error:
        error.add_note(f"they are { ({series: latest.get(series) for series in wanted}) }")
        raise
