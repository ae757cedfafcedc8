"""The small models that follow the networks: the interval and the risk score.

Export fits them on training photos. A bundle lacks any that its photos' labels did not allow.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta

from cupdisc.clinical.measurement import Measurement
from cupdisc.geometry.shapes import Floats
from cupdisc.tracing import tanh, traceable

UNCERTAINTY_FEATURES, MEASUREMENTS = 4, 3

REFER_FROM_RATIO = 0.6
"""The operating point of a bundle with no risk score: the usual one for a glaucoma suspect."""


@traceable
def uncertainty_features(consensus: Measurement, quality: float) -> Floats:
    """What makes a ratio less sure. None is ever negative, and the first is always 1."""
    small_cup = max(0, 0.6 - consensus.vcdr)
    return np.array([1, consensus.disagreement, small_cup, 1 - quality])


@traceable
def risk_features(consensus: Measurement, appearance: float) -> Floats:
    """SAN's and CSAR's ratio, the thinner of the upper and the lower rim, and `appearance`."""
    _, down, _, up = consensus.rim_widths.tolist()
    return np.array([consensus.vcdr, consensus.vcdr_direct, min(down, up), appearance])


@dataclass(frozen=True)
class Interval:
    """A half-width is the grading's factor times the weighted sum of `uncertainty_features`."""

    weights: Annotated[
        tuple[float, ...], Meta(min_length=UNCERTAINTY_FEATURES, max_length=UNCERTAINTY_FEATURES)
    ]
    factors: dict[str, float]

    @traceable
    def around(self, ratio: float, grading: str, found: Floats) -> tuple[float, float] | None:
        if grading not in self.factors:
            return None
        half = self.factors[grading] * (found @ self.weights).item()
        return max(ratio - half, 0.0), min(ratio + half, 1.0)


@dataclass(frozen=True)
class Risk:
    """`weights` are those of the measurements, and `appearance` that of the glaucoma network."""

    weights: Annotated[tuple[float, ...], Meta(min_length=MEASUREMENTS, max_length=MEASUREMENTS)]
    bias: float
    refer_from: float
    appearance: float = 0.0

    def log_odds(self, found: Floats) -> Floats:
        """Of (..., 4) `risk_features`."""
        odds: Floats = found @ (*self.weights, self.appearance) + self.bias
        return odds

    def score(self, found: Floats) -> float:
        return 0.5 + 0.5 * tanh(self.log_odds(found).item() / 2)


@dataclass(frozen=True)
class Fitted:
    interval: Interval | None = None
    risk: Risk | None = None
    states_eye: bool = False
    """Whether the networks were seen to tell a right eye from a left one."""
