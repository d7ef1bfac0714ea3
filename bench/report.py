"""The results, as Markdown and as JSON."""

import json
import math
import os
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .figures import Figure

VERDICTS = {True: "met", False: "**missed**", None: ""}


@dataclass
class Results:
    runs: int
    scale: float
    figures: dict[str, list[Figure]] = field(default_factory=dict)  # By scenario.
    failed: list[str] = field(default_factory=list)  # Scenarios that did not reach their end.


def markdown(results: Results) -> str:
    rows = [
        ["Scenario", "Figure", "Median", "Range", "Target", "Result", "Details"],
        ["---", "---", "--:", "--:", "--:", "---", "---"],
    ]
    for scenario, figures in results.figures.items():
        rows += [[scenario, *_cells(figure)] for figure in figures]
        if scenario in results.failed:
            rows.append([scenario, "did not finish", "", "", "", "**failed**", ""])
    heading = f"{_machine()}; --runs {results.runs} --scale {results.scale:g}."
    if results.scale != 1:
        heading += " The targets are set for --scale 1."
    return "\n".join([heading, "", *(f"| {' | '.join(row)} |" for row in rows)])


def line(figure: Figure) -> str:
    return f"{figure.name}: {_amount(figure.value, figure.unit)}; {_details(figure)}".removesuffix("; ")


def as_json(results: Results) -> str:
    figures = [
        {
            "scenario": scenario,
            **asdict(figure),
            "samples": [_finite(sample) for sample in figure.samples],
            "median": _finite(figure.value),
            "met": figure.met,
        }
        for scenario, of_scenario in results.figures.items()
        for figure in of_scenario
    ]
    return json.dumps({"machine": _machine(), **asdict(results), "figures": figures}, indent=2) + "\n"


def _finite(value: float) -> float | None:
    """JSON has no infinity, which is the time of something that never happened."""
    return value if math.isfinite(value) else None


def _cells(figure: Figure) -> list[str]:
    spread = f"{_number(min(figure.samples))} to {_number(max(figure.samples))}" if len(figure.samples) > 1 else ""
    target = f"{figure.target[0]} {_amount(figure.target[1], figure.unit)}" if figure.target else ""
    return [figure.name, _amount(figure.value, figure.unit), spread, target, VERDICTS[figure.met], _details(figure)]


def _details(figure: Figure) -> str:
    return "; ".join(f"{detail.name} {_amount(detail.value, detail.unit)}" for detail in figure.details)


def _amount(value: float, unit: str) -> str:
    if math.isinf(value):
        return "never"
    return f"{_number(value)}{'' if unit in ('', '%', 'x', '/s') else ' '}{unit}"


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores ({model[1] if model else os.uname().machine}), {memory_gib:.0f} GiB"
