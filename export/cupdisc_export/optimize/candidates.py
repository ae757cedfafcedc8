"""A candidate, what it costs, and the budget that it is held against."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal

Stage = Literal["start", "trial", "trained", "quantised"]
"""A trial is trained only long enough to choose a view. `quantised` had INT8 in the loop."""


@dataclass(frozen=True)
class Cost:
    """Of networks on a CPU: one pass of each on one thread, and the files that it loads."""

    ms: float
    mb: float

    @staticmethod
    def total(costs: Iterable["Cost"]) -> "Cost":
        return Cost(*map(sum, zip(*((cost.ms, cost.mb) for cost in costs), strict=True)))

    def over(self, limit: "Cost") -> float:
        """Up to 1, it fits."""
        return max(self.ms / limit.ms, self.mb / limit.mb)


@dataclass(frozen=True)
class Candidate:
    """One run, as INT8 runs it. `drop` is the largest rise of an error above the start's in FP32.

    `in_float` counts the layers that were left out of INT8.
    """

    name: str
    kind: str
    stage: Stage
    run: str
    views: str
    widths: str
    cost: Cost
    errors: dict[str, float]
    drop: float
    in_float: int


@dataclass(frozen=True)
class Budget:
    """A limit that was not given is infinite."""

    limit: Cost
    max_drop: float

    @property
    def limited(self) -> bool:
        return math.isfinite(min(self.limit.ms, self.limit.mb))

    def excess(self, cost: Cost, drop: float) -> float:
        """0 within the budget. Twice the cost is as far off as a further drop of 0.01."""
        return math.log2(max(cost.over(self.limit), 1)) + max(drop - self.max_drop, 0) / 0.01

    def rank(self, cost: Cost, drops: Sequence[float]) -> tuple[float, ...]:
        """Within a limit the most accurate comes first, and with none the fastest."""
        aim = (max(drops), sum(drops)) if self.limited else ()
        return self.excess(cost, max(drops)), *aim, cost.ms


def best_first(each_run: Sequence[Sequence[Candidate]], budget: Budget) -> list[list[Candidate]]:
    """The ways to take a candidate of each run. Of those with the same shapes, only the best."""
    ways = product(*([each for each in own if each.stage != "trial"] for own in each_run))
    ranked = sorted(
        ways, key=lambda way: budget.rank(Cost.total(c.cost for c in way), [c.drop for c in way])
    )
    by_shapes: dict[tuple[str, ...], list[Candidate]] = {}
    for way in ranked:
        by_shapes.setdefault(tuple(f"{c.views} {c.widths}" for c in way), list(way))
    return list(by_shapes.values())
