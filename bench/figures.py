"""A measured figure and its target."""

import operator
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Relation = Literal["at least", "at most", "under"]
Target = tuple[Relation, float]

HOLDS = {"at least": operator.ge, "at most": operator.le, "under": operator.lt}


@dataclass(frozen=True)
class Figure:
    name: str
    samples: Sequence[float]  # One for each run.
    unit: str = ""
    target: Target | None = None
    details: Sequence["Figure"] = ()  # Of the same runs; they share its row.

    @property
    def value(self) -> float:
        return statistics.median(self.samples)

    @property
    def met(self) -> bool | None:
        if self.target is None:
            return None
        relation, limit = self.target
        return bool(HOLDS[relation](self.value, limit))


def share(name: str, part: Figure, whole: Figure, target: Target) -> Figure:
    """One median as a percentage of another."""
    return Figure(name, [100 * part.value / whole.value], "%", target)
